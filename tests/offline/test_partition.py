import json
import logging
import random
from dataclasses import replace
from pathlib import Path

import msgspec
import pytest

from ranlsh import Model
from ranlsh_worker.errors import UserError
from ranlsh_worker.kafka.transactions.state import StateCheckpoint, TaskState, Upload, input_place
from ranlsh_worker.learning import snapshot
from ranlsh_worker.settings import RecordSettings
from tests.support.offline import answers, feed, pendigits, scored, worker

DEFAULTS = RecordSettings()
FIXTURE = Path(__file__).parents[1] / "fixtures" / "partition-v1.msgpack"


def busy_log(count):
    """Labelled records, late and early labels, repeated ids and rubbish, with their timestamps."""
    rng, log = random.Random(7), []
    for number, row in enumerate(pendigits(count)):
        if rng.random() < 0.3:
            log.append((number, row))
            continue
        record_id = number - rng.choice([0] * 20 + [3])
        label = {"id": record_id, "label": row.pop("label")}
        log.append((number, {"id": record_id, **row}))
        log += [(number + rng.randint(-5, 60), label) for _ in range(rng.choice([0, 1, 1, 1, 2]))]
        if rng.random() < 0.05:
            log.append((number, rng.choice([None, b"{", {"id": number + 1, "x": "?"}, {}])))
    log.sort(key=lambda entry: entry[0])
    return [record for _, record in log], [60_000 * minute for minute, _ in log]


def run(size, *, reload=False):
    settings = replace(DEFAULTS, label_store_records=30, label_store_hours=0.7)
    records, times = busy_log(700)
    partition, outcomes = worker(settings), []
    for at in range(0, len(records), size):
        chunk = slice(at, at + size)
        outcomes.append(feed(partition, records[chunk], start=at, timestamps=times[chunk]))
        if reload:
            partition = Partition.from_bytes(0, settings, partition.to_bytes())
    return (
        [value for outcome in outcomes for value in outcome.predictions.values],
        [rejection[1:] for outcome in outcomes for rejection in outcome.rejections],
        [score for outcome in outcomes for score in scored(outcome)],
        sorted(event for outcome in outcomes for event in outcome.label_events.elements()),
        partition.to_bytes(),
    )


@pytest.mark.parametrize(("size", "reload"), [(1, False), (7, False), (23, True)])
def test_chunks_and_checkpoints_change_nothing(size, reload):
    assert run(size, reload=reload) == run(10_000)


def test_a_prediction_has_the_promised_fields_and_precedes_learning():
    records = [{"id": "a", "x": 1, "label": "ok"}, {"id": 2, "x": 1}]
    first, second = answers(feed(Partition(3, DEFAULTS), records, start=40))
    assert first == {
        "id": "a",
        "partition": 3,
        "offset": 40,
        "prediction": None,
        "confidence": 0,
        "probabilities": {},
        "similarity": 0,
        "status": "warming_up",
        "model_version": 0,
    }
    assert (second["id"], second["prediction"], second["model_version"]) == (2, "ok", 1)
    assert second["probabilities"] == {"ok": second["confidence"]}


def test_predictions_are_the_librarys_with_the_likeliest_classes_first():
    rows = pendigits(500)
    served = answers(feed(worker(replace(DEFAULTS, top=2)), rows))
    labels = [row.pop("label") for row in rows]
    assert [s["prediction"] for s in served] == Model().predict_learn(rows, labels).labels
    assert {len(s["probabilities"]) for s in served} <= {0, 1, 2}
    for shares in (list(s["probabilities"].values()) for s in served):
        assert shares == sorted(shares, reverse=True)


def test_messagepack_is_answered_in_messagepack():
    rows = pendigits(200)
    partition = worker(replace(DEFAULTS, format="msgpack"))
    values = feed(partition, map(msgspec.msgpack.encode, rows)).predictions.values
    assert list(map(msgspec.msgpack.decode, values)) == answers(feed(worker(DEFAULTS), rows))


def test_without_learning_labels_are_scored_and_the_model_stays():
    learner = worker(DEFAULTS)
    feed(learner, pendigits(300))
    before = learner.model.to_bytes()
    outcome = feed(worker(replace(DEFAULTS, learn=False), learner.model), pendigits(400))
    assert len(scored(outcome)) == 400
    assert learner.model.to_bytes() == before


def test_a_follower_forwards_what_a_learner_would_have_learned():
    records, _ = busy_log(300)
    follower, learner, alone = (
        worker(replace(DEFAULTS, follow=follow)) for follow in (True, False, False)
    )
    forwards = feed(follower, records).forwards.values
    assert feed(learner, forwards).truths == feed(alone, records).truths
    assert follower.model.version == 0
    assert learner.model.version == alone.model.version > 200
    unseen = pendigits(600)[300:]
    pairs = zip(*(each.model.predict(unseen).labels for each in (learner, alone)), strict=True)
    assert sum(ours == theirs for ours, theirs in pairs) > 270  # it is not told how late they were


def test_an_ignored_identifier_is_logged_once(caplog):
    rows = [{"order": f"o-{number}", **row} for number, row in enumerate(pendigits(2000))]
    partition = worker(replace(DEFAULTS, model="kmeans"))
    with caplog.at_level(logging.WARNING):
        for at in range(0, 2000, 500):
            feed(partition, rows[at : at + 500])
    (message,) = caplog.messages
    assert "'order'" in message


def test_a_checkpoint_keeps_its_model_settings_unless_contradicted():
    data = worker(replace(DEFAULTS, model_settings={"max_units": 50})).to_bytes()
    assert Partition.from_bytes(0, DEFAULTS, data).model.settings["max_units"] == 50
    with pytest.raises(UserError, match="--max-units 60 contradicts the checkpoint, which has 50"):
        Partition.from_bytes(0, replace(DEFAULTS, model_settings={"max_units": 60}), data)
    with pytest.raises(UserError, match="--model paper contradicts"):
        Partition.from_bytes(0, replace(DEFAULTS, model="paper"), data)


def test_damaged_and_newer_checkpoints_are_told_apart():
    data = worker(DEFAULTS).to_bytes()
    with pytest.raises(ValueError, match="truncated"):
        Partition.from_bytes(0, DEFAULTS, data[:-9])
    with pytest.raises(UserError, match="newer"):
        Partition.from_bytes(0, DEFAULTS, msgspec.msgpack.encode({"version": 2}))


def test_another_model_keeps_the_records_that_wait():
    partition, other = worker(DEFAULTS), Model()
    feed(partition, [{"id": 1, "x": 2}])
    other.learn_one({"x": 5}, "b")
    swapped = Partition.from_bytes(0, DEFAULTS, snapshot.with_model(partition.to_bytes(), other))
    assert (swapped.waiting, swapped.model.classes) == (1, ("b",))


def test_a_checkpoint_of_the_first_format_still_loads():
    partition = Partition.from_bytes(0, replace(DEFAULTS, follow=True), FIXTURE.read_bytes())
    outcome = feed(partition, [{"id": "waits", "label": "b"}, {"id": "early", "x": 3}])
    assert [json.loads(value) for value in outcome.forwards.values] == [
        {"features": {"x": 2}, "label": "b"},
        {"features": {"x": 3}, "label": "c"},
    ]
    assert scored(outcome)[0] == ("b", "a")


@pytest.mark.parametrize("version", [1, 2])
def test_a_state_topic_of_each_format_still_loads(version):
    file = FIXTURE.with_name(f"state-topic-v{version}.msgpack")
    values = msgspec.msgpack.decode(file.read_bytes())
    state = TaskState(input_place(0), values)
    head, checkpoint = state.progress(), state.checkpoint()
    assert (head.input, head.offset, checkpoint.offset) == ("shipments", 5, 3)
    partition = Partition.from_bytes(0, DEFAULTS, checkpoint.data)
    assert scored(feed(partition, [{"id": "waits", "label": "b"}])) == [("b", "b")]
    assert (partition.model.kind, partition.model.version) == ("kmeans", 3)


def test_a_checkpoint_is_compressed_and_leaves_no_part_of_a_larger_one_behind():
    place, values = input_place(0), {}
    for room, data in ((100, random.Random(0).randbytes(5000)), (1000, b"again " * 100_000)):
        upload, records = Upload(StateCheckpoint(1, 7, 0.0, data), place, set(values)), []
        while not upload.is_completed_by(records):
            upload.advance(records := upload.next_records(room))
            values.update(records)
        assert TaskState(place, values).checkpoint().data == data
    assert sum(len(value or b"") for value in values.values()) < 500
