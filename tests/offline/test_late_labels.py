"""Labels that come among the records: late, early, again, corrected, or with the whole row."""

import pytest

from ranlsh import Model
from ranlsh_worker.offline.log import with_late_labels
from tests.support.offline import answers, feed, pendigits, reasons, scored, worker

ROW = {"id": 1, "amount": 9, "shop": "kiosk", "state": "open"}


def started(**how):
    """One that has seen a single record, and so predicts "a"."""
    running = worker(**how)
    feed(running, [{"amount": 0, "label": "a"}])
    return running


def events(outcome):
    return +outcome.label_events


def test_a_late_label_scores_what_was_served_and_is_not_answered():
    running = started()
    assert answers(feed(running, [ROW]))[0]["prediction"] == "a"
    feed(running, [{"amount": 9, "label": "b"}] * 20)

    outcome = feed(running, [{"id": 1, "label": "b"}])
    assert scored(outcome) == [("b", "a")]
    assert (answers(outcome), outcome.rejections) == ([], [])
    assert events(outcome) == {"joined": 1}
    assert running.model.version == 22


def test_late_labels_teach_what_labelled_records_would():
    rows, late, direct = pendigits(300), started(), started()
    feed(direct, rows)
    feed(late, list(with_late_labels(rows, 0, "id", "label", always=True)))
    assert late.model.to_bytes() == direct.model.to_bytes()


def test_the_model_is_told_how_many_labels_it_learned_while_each_was_awaited():
    rows, late, direct = pendigits(900), worker(), Model()
    labels = [row.pop("label") for row in rows]
    direct.learn(rows, labels, delay=[min(number, 100) for number in range(900)])
    labelled = (row | {"label": label} for row, label in zip(rows, labels, strict=True))
    feed(late, list(with_late_labels(labelled, 100, "id", "label")))
    assert late.model.to_bytes() == direct.to_bytes()


def test_a_label_before_its_record_waits_and_does_not_leak_into_the_prediction():
    running = started()
    outcome = feed(running, [{"id": 1, "label": "b"}, ROW])
    assert events(outcome) == {"early": 1}
    assert scored(outcome) == [("b", "a")]
    assert running.model.classes == ("a", "b")


def test_the_same_label_again_is_dropped_and_another_is_a_correction():
    running = started()
    labels = [{"id": 1, "label": label} for label in "bbc"]
    outcome = feed(running, [ROW, *labels])
    assert events(outcome) == {"joined": 1, "second_label": 1, "corrected": 1}
    assert (outcome.checks.truths, outcome.retracted.truths) == (["b", "c"], ["b"])
    assert running.model.version == 3


def test_a_label_dated_before_the_one_that_stands_is_dropped():
    running = worker(time_field="at")
    first, final = ({"id": 1, "at": at, "label": label} for at, label in ((20, "a"), (30, "b")))
    outcome = feed(running, [ROW | {"at": 10}, first, final, first])
    assert events(outcome) == {"joined": 1, "corrected": 1, "outdated": 1}
    assert outcome.checks.truths[-1] == "b"


@pytest.mark.parametrize("label_at", [1, 2, 3])
def test_a_record_that_comes_again_is_answered_and_makes_one_example(label_at):
    running, log = started(), [ROW] * 3
    log.insert(label_at, {"id": 1, "label": "b"})
    outcome = feed(running, log)
    assert (len(answers(outcome)), scored(outcome)) == (3, [("b", "a")])
    assert running.model.version == 2


def test_a_label_teaches_the_first_and_the_latest_versions_as_they_were_served():
    running = started()
    versions = [ROW | {"amount": amount} for amount in range(10)]
    outcome = feed(running, [*versions, {"id": 1, "label": "b"}])
    assert outcome.checks.stated["offset"].tolist() == [0, 7, 8, 9]
    assert running.model.version == 5


def test_a_version_after_the_label_is_never_learned():
    running = started()
    log = [ROW, {"id": 1, "label": "b"}, ROW | {"state": "refunded"}, {"id": 1, "label": "c"}]
    assert feed(running, log).checks.stated["offset"].tolist() == [0, 0]


def test_a_row_that_comes_back_with_its_label_teaches_only_what_was_served():
    running, twin = started(), started()
    feed(running, [ROW, ROW | {"state": "refunded", "refund": 9, "label": "b"}])
    feed(twin, [ROW, {"id": 1, "label": "b"}])
    assert running.model.to_bytes() == twin.model.to_bytes()


def test_a_label_with_a_field_of_its_own_gets_no_prediction():
    outcome = feed(started(), [ROW, {"id": 1, "label": "b", "by": "desk"}])
    assert (len(answers(outcome)), scored(outcome)) == (1, [("b", "a")])


@pytest.mark.parametrize("inline", [False, True])
def test_an_id_that_is_used_again_after_its_label_names_another_record(inline):
    running, other = started(), {"id": 1, "amount": 70, "shop": "web", "state": "new"}
    second = [other | {"label": "c"}] if inline else [other, {"id": 1, "label": "c"}]
    outcome = feed(running, [ROW, {"id": 1, "label": "b"}, *second])
    assert (outcome.checks.truths, outcome.retracted.truths) == (["b", "c"], [])
    assert running.model.version == 3


def test_an_unknown_id_teaches_nothing():
    running = started()
    assert scored(feed(running, [{"id": "never seen", "label": "b"}])) == []
    assert running.model.version == 1


@pytest.mark.parametrize(("record_id", "label_id"), [(7, "7"), ("7", 7.0), (0, 0)])
def test_ids_match_across_types(record_id, label_id):
    outcome = feed(started(), [{"id": record_id, "x": 1}, {"id": label_id, "label": 0}])
    assert events(outcome) == {"joined": 1}


def test_a_label_may_come_in_the_records_own_schema_with_null_features():
    outcome = feed(started(), [{"id": 1, "x": 1}, {"id": 1, "x": None, "label": "b"}])
    assert events(outcome) == {"joined": 1}


def test_a_bad_late_label_is_rejected_and_the_record_goes_on_waiting():
    outcome = feed(started(), [ROW, {"id": 1, "label": ["b"]}, {"id": 1, "label": "b"}])
    assert (reasons(outcome), events(outcome)) == (["bad_label"], {"joined": 1})


def test_no_number_of_other_records_ends_a_wait():
    running = started()
    feed(running, [ROW])
    for start in range(2, 110_000, 10_000):
        feed(running, [{"id": n, "amount": 1} for n in range(start, start + 10_000)])
    assert scored(feed(running, [{"id": 1, "label": "b"}])) == [("b", "a")]


def test_without_a_wait_a_late_label_is_unmatched_and_the_default_comes_at_once():
    running = worker(join={"wait": 0, "default_label": "fine"})
    outcome = feed(running, [ROW, ROW | {"id": 2, "label": "fraud"}, {"id": 1, "label": "fraud"}])
    assert (outcome.checks.truths, events(outcome)) == (["fine", "fraud"], {"unmatched": 1})


@pytest.mark.parametrize(
    ("settings", "record"),
    [
        ({"ignore": ("email",)}, {"x": 1, "email": "a@example.com"}),
        ({"ignore": ("user.email",)}, {"user": {"x": 1, "email": "a@example.com"}}),
        ({"features": ("x",)}, {"x": 1, "email": "a@example.com"}),
        ({"features": ("features", "x")}, {"features": [1], "x": 1, "email": "a@example.com"}),
    ],
)
def test_unused_fields_do_not_wait_with_their_records(settings, record):
    late, direct = worker(**settings), worker(**settings)
    feed(direct, [{**record, "label": "a"}])
    feed(late, [{"id": 1, **record}, {"id": 1, "label": "a"}])
    assert late.model.to_bytes() == direct.model.to_bytes()
    assert b"example.com" not in late.model.to_bytes()


def test_a_label_that_is_read_first_but_dated_after_the_wait_is_too_late():
    partition = worker(time_field="at", join={"wait": 60_000})
    labels = [
        {"id": n, "label": "a", "at": 1_700_000_000 + late} for n, late in enumerate((50, 70))
    ]
    events = feed(partition, labels).label_events
    records = [{"id": n, "x": n, "at": 1_700_000_000} for n in range(2)]
    events += feed(partition, records, start=2).label_events
    assert (events["early"], events["too_late"], partition.model.version) == (1, 1, 1)
