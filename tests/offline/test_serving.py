import logging
import random
from dataclasses import replace
from pathlib import Path

import msgspec
import pytest

from ranlsh import Model
from ranlsh_worker.errors import UserError
from ranlsh_worker.kafka.transactions.state import StateCheckpoint, TaskState, input_place
from ranlsh_worker.learning.models import check_model
from ranlsh_worker.learning.snapshot import saved_model, snapshot
from ranlsh_worker.migrate.partitions import FormerPartition, partition_snapshot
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


def run(size):
    records, _ = busy_log(700)
    running = worker()
    outcomes = [
        feed(running, records[at : at + size], start=at) for at in range(0, len(records), size)
    ]
    return (
        [value for outcome in outcomes for value in outcome.predictions.values],
        [rejection[1:] for outcome in outcomes for rejection in outcome.rejections],
        sorted((truth, str(served)) for outcome in outcomes for truth, served in scored(outcome)),
        running.model.to_bytes(),
    )


@pytest.mark.parametrize("size", [1, 7, 23])
def test_chunks_change_nothing(size):
    assert run(size) == run(10_000)


def test_a_prediction_has_the_promised_fields_and_precedes_learning():
    records = [{"id": "a", "x": 1, "label": "ok"}, {"id": 2, "x": 1}]
    first, second = answers(feed(worker(), records, start=40))
    assert first == {
        "id": "a",
        "partition": 0,
        "offset": 40,
        "prediction": None,
        "confidence": 0,
        "probabilities": {},
        "similarity": 0,
        "status": "warming_up",
        "model_version": 0,
        "model_offset": None,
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


def test_an_ignored_identifier_is_logged_once(caplog):
    rows = [{"order": f"o-{number}", **row} for number, row in enumerate(pendigits(2000))]
    partition = worker(replace(DEFAULTS, model="kmeans"))
    with caplog.at_level(logging.WARNING):
        for at in range(0, 2000, 500):
            feed(partition, rows[at : at + 500])
    (message,) = caplog.messages
    assert "'order'" in message


def test_a_checkpoint_keeps_its_model_settings_unless_contradicted():
    model = saved_model(snapshot(DEFAULTS, Model(max_units=50)))
    check_model(DEFAULTS, model)
    with pytest.raises(UserError, match="--max-units 60 contradicts the checkpoint, which has 50"):
        check_model(replace(DEFAULTS, model_settings={"max_units": 60}), model)
    with pytest.raises(UserError, match="--model paper contradicts"):
        check_model(replace(DEFAULTS, model="paper"), model)


def test_damaged_and_newer_checkpoints_are_told_apart():
    with pytest.raises(ValueError, match="truncated"):
        saved_model(snapshot(DEFAULTS, Model())[:-9])
    with pytest.raises(UserError, match="newer"):
        saved_model(msgspec.msgpack.encode({"version": 99}))


def test_a_partition_s_checkpoint_of_the_first_format_still_gives_what_waits():
    stored = StateCheckpoint(1, 0, 0, FIXTURE.read_bytes()).records(input_place(0))
    former = FormerPartition(TaskState(input_place(0), dict(stored)), DEFAULTS)
    records, labels = former.waiting(now=10**13)
    assert (records.keys, records.features, records.classes) == ([b"waits"], [b'{"x":2}'], ["a"])
    assert (labels.keys, labels.labels) == ([b"early"], [b'"c"'])


@pytest.mark.parametrize("version", [1, 2])
def test_a_state_topic_of_each_format_still_loads(version):
    file = FIXTURE.with_name(f"state-topic-v{version}.msgpack")
    state = TaskState(input_place(0), msgspec.msgpack.decode(file.read_bytes()))
    head, checkpoint = state.progress(), state.checkpoint()
    assert (head.input, head.offset, checkpoint.offset) == ("shipments", 5, 3)
    model = Model.from_bytes(partition_snapshot(checkpoint).model)
    assert (model.kind, model.version) == ("kmeans", 2)
