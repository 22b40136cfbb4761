"""Labels in several spellings, labels that look like numbers, and numbers that are no labels."""

import random

import pytest

from ranlsh_worker.monitoring.metrics import Metrics
from tests.support.offline import feed, worker, write_csv

CODES = ["250", "250.0", "250.00", "250.1", "250.10", "018.80"]


def rows_of(labels, count=600):
    return [{"kind": f"k{n % len(labels)}", "label": labels[n % len(labels)]} for n in range(count)]


def predicted(outputs):
    return [each["prediction"] for each in outputs[-6:]]


def test_the_spellings_of_a_class_are_scored_as_that_class(evaluated):
    rows = rows_of(["spam", "ham", "Spam", "HAM", "spam ", "ham"])
    report, outputs = evaluated(rows, "--positive", "SPAM")
    assert predicted(outputs) == ["spam", "ham"] * 3
    assert min(report["accuracy"], report["precision"], report["recall"]) > 0.97
    assert report["log_loss"] < 0.2


def test_the_metrics_count_them_as_that_class_too():
    metrics = Metrics()
    metrics.count(feed(worker(), rows_of(["spam", "ham", "Spam", "HAM"])))
    wrong = metrics.registry.get_sample_value(
        "ranlsh_scored_predictions_total", {"result": "wrong"}
    )
    assert wrong < 20


def test_codes_stay_as_written_and_what_is_in_doubt_is_told(evaluated, cli, tmp_path):
    assert predicted(evaluated(rows_of(CODES))[1]) == [250, 250, 250, 250.1, "250.10", "018.80"]
    assert "'250' and '250.0' are taken for one class" in cli("evaluate", tmp_path / "in.csv")[2]


def test_a_categorical_label_has_a_class_for_each_spelling(evaluated):
    report, outputs = evaluated(rows_of(CODES), "--categorical", "label")
    assert list(map(str, predicted(outputs))) == CODES
    assert report["accuracy"] > 0.95


@pytest.mark.parametrize("digits", [2, None])
def test_quantities_are_refused(refusal, tmp_path, digits):
    rng = random.Random(0)
    rows = [{"x": n % 7, "label": round(rng.uniform(0, 90_000), digits)} for n in range(1000)]
    assert "look like quantities" in refusal("evaluate", write_csv(tmp_path / "a.csv", rows))


def test_many_numbered_classes_are_not(evaluated):
    rng = random.Random(0)
    assert evaluated([{"x": n % 7, "label": rng.randrange(1000)} for n in range(1000)])[0]["rows"]
