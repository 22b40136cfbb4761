from dataclasses import replace

import pytest

from ranlsh import Model
from ranlsh_worker.offline.log import with_late_labels
from ranlsh_worker.settings import RecordSettings
from tests.support.offline import answers, feed, pendigits, reasons, scored, worker

HOUR = 3_600_000


def partition_with(**settings):
    """One that has seen a single record, and so predicts "a"."""
    partition = worker(replace(RecordSettings(), **settings))
    feed(partition, [{"x": 0, "label": "a"}])
    return partition


def test_a_late_label_scores_what_was_served_and_is_not_answered():
    partition = partition_with()
    assert answers(feed(partition, [{"id": 1, "x": 9}]))[0]["prediction"] == "a"
    assert partition.waiting == 1
    feed(partition, [{"x": 9, "label": "b"}] * 20)

    outcome = feed(partition, [{"id": 1, "label": "b"}])
    assert scored(outcome) == [("b", "a")]
    assert (answers(outcome), outcome.rejections) == ([], [])
    assert outcome.label_events == {"joined": 1}
    assert (partition.waiting, partition.model.version) == (0, 22)


def test_late_labels_teach_what_labelled_records_would():
    rows, late, direct = pendigits(300), partition_with(), partition_with()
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
    partition = partition_with()
    outcome = feed(partition, [{"id": 1, "label": "b"}, {"id": 1, "x": 9}])
    assert outcome.label_events == {"unmatched": 1, "early": 1}
    assert scored(outcome) == [("b", "a")]
    assert (partition.waiting, partition.model.classes) == (0, ("a", "b"))


@pytest.mark.parametrize("record_at", [0, 1, 2])
def test_the_first_label_counts(record_at):
    log = [{"id": 1, "label": "b"}, {"id": 1, "label": "c"}]
    log.insert(record_at, {"id": 1, "x": 9})
    partition = partition_with()
    assert feed(partition, log).label_events["second_label"] == 1
    assert partition.model.classes == ("a", "b")


def test_a_repeated_id_is_answered_and_the_newer_record_gets_the_label():
    log = [{"id": 1, "x": 5}, {"id": 1, "x": 9}, {"id": 1, "label": "b"}]
    outcome = feed(partition_with(follow=True), log)
    assert len(answers(outcome)) == 2
    assert outcome.label_events == {"repeated_id": 1, "joined": 1}
    assert outcome.forwards.values == [b'{"features":{"x":9},"label":"b"}']


def test_an_unknown_id_teaches_nothing():
    partition = partition_with()
    outcome = feed(partition, [{"id": "never seen", "label": "b"}])
    assert (outcome.label_events, scored(outcome)) == ({"unmatched": 1}, [])
    assert partition.model.version == 1


@pytest.mark.parametrize(("record_id", "label_id"), [(7, "7"), ("7", 7.0), (0, 0)])
def test_ids_match_across_types(record_id, label_id):
    outcome = feed(partition_with(), [{"id": record_id, "x": 1}, {"id": label_id, "label": 0}])
    assert outcome.label_events == {"joined": 1}


def test_a_label_may_come_in_the_records_own_schema_with_null_features():
    outcome = feed(partition_with(), [{"id": 1, "x": 1}, {"id": 1, "x": None, "label": "b"}])
    assert outcome.label_events == {"joined": 1}


def test_a_bad_late_label_is_rejected_and_the_record_goes_on_waiting():
    partition = partition_with()
    outcome = feed(partition, [{"id": 1, "x": 1}, {"id": 1, "label": ["b"]}])
    assert (reasons(outcome), partition.waiting) == (["bad_label"], 1)


def test_the_oldest_records_make_room():
    partition = partition_with(label_store_records=3)
    assert feed(partition, [{"id": n, "x": n} for n in range(5)]).label_events == {"expired": 2}
    outcome = feed(partition, [{"id": 2, "label": "a"}, {"id": 1, "label": "a"}])
    assert (outcome.label_events["joined"], outcome.label_events["unmatched"]) == (1, 1)


def test_wide_records_and_stray_labels_are_bounded_by_bytes():
    partition = partition_with(label_store_megabytes=1)
    for id_size, extra in ((1, {"note": "." * 10_000}), (10_000, {"label": "a"})):
        feed(partition, [{"id": f"{n:0{id_size}}", **extra} for n in range(300)])
        assert 0.9 < (len(partition.to_bytes()) - len(partition.model.to_bytes())) / 2**20 < 1.1


def test_age_is_measured_in_record_time():
    log = [{"id": 1, "x": 1}, {"id": 2, "x": 1}, {"id": 2, "label": "a"}, {"id": 1, "label": "a"}]
    times = [0, 2 * HOUR, 3 * HOUR, 0]
    outcome = feed(partition_with(label_store_hours=2), log, timestamps=times)
    assert outcome.label_events == {"expired": 1, "joined": 1, "unmatched": 1}


def test_a_restored_store_makes_room_in_the_same_order():
    partition = partition_with(label_store_records=3)
    feed(partition, [{"id": n, "x": n} for n in (0, 1, 2, 3, 1)])
    restored = Partition.from_bytes(0, partition.settings, partition.to_bytes())
    feed(restored, [{"id": n, "x": n} for n in (4, 5)])
    assert feed(restored, [{"id": 1, "label": "a"}]).label_events == {"joined": 1}
    assert scored(feed(restored, [{"id": 3, "label": "a"}])) == []


@pytest.mark.parametrize("chunks", [1, 3])
@pytest.mark.parametrize(
    ("settings", "record"),
    [
        ({"ignore": ("email",)}, {"x": 1, "email": "a@example.com"}),
        ({"ignore": ("user.email",)}, {"user": {"x": 1, "email": "a@example.com"}}),
        ({"features": ("x",)}, {"x": 1, "email": "a@example.com"}),
        ({"features": ("features", "x")}, {"features": [1], "x": 1, "email": "a@example.com"}),
        ({}, {"features": {"x": 1}, "email": "a@example.com"}),
    ],
)
def test_unused_fields_are_not_stored(settings, record, chunks):
    late, direct = (worker(**settings) for _ in range(2))
    for n in range(chunks):
        feed(late, [{"id": n, **record}])
        feed(direct, [{**record, "label": "a"}])
    assert b"example.com" not in late.to_bytes()
    feed(late, [{"id": n, "label": "a"} for n in range(chunks)])
    assert b"example.com" not in late.to_bytes()
    assert late.model.version == direct.model.version
    assert late.model.relevance() == direct.model.relevance()


def test_a_field_that_is_ignored_from_now_on_leaves_the_store():
    before = partition_with()
    feed(before, [{"id": 1, "x": 1, "email": "a@example.com"}])
    after = Partition.from_bytes(0, RecordSettings(ignore=("email",)), before.to_bytes())
    assert b"example.com" not in after.to_bytes()
    assert scored(feed(after, [{"id": 1, "label": "b"}])) == [("b", "a")]
