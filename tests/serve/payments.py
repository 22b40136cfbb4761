"""Records for the tests of the server. Large amounts are fraud."""

from tests.support.outputs import examples, predictions
from tests.support.waiting import wait_for

OPTIONS = (
    *("--entity", "card", "--ignore", "email", "--positive", "fraud", "--threshold", 0.5),
    *("--reasons", 2, "--ask", 0.2),
)


def payment(record_id, number, *, labelled=False):
    is_fraud = number % 4 == 0
    record = {"id": record_id, "card": f"card-{number % 7}", "email": "ann@example.org"}
    record["amount"] = (900 if is_fraud else 20) + number % 13
    return record | ({"label": "fraud" if is_fraud else "ok"} if labelled else {})


def published(app, prefix, count):
    """The predictions for ids that begin so."""

    def enough():
        found = [each for each in predictions(app) if str(each["id"]).startswith(prefix)]
        return len(found) >= count and found

    return wait_for(enough, f"{count} predictions")


def learned(app, prefix, count):
    def enough():
        found = [each for _, each in examples(app) if str(each.get("id")).startswith(prefix)]
        return len(found) >= count and found

    return wait_for(enough, f"{count} examples")
