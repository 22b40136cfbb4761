"""What a worker writes and exports: predictions, rejections, metrics and checkpoints."""

import json

import msgpack
import pytest
from prometheus_client.parser import text_string_to_metric_families

from ranlsh import Model
from tests.release.shapes import PREDICTION, assert_shape

UNUSABLE = {
    "tombstone": None,
    "format": b"{not json",
    "size": {"note": "x" * 600_000},
    "id": {"id": [1], "features": [1, 2]},
    "empty": {"id": "a"},
    "no_features": {"features": [None, None]},
    "bad_label": {"features": [1, 2], "label": ["cat"]},
    "wrong_length": {"features": [1, 2, 3]},
    "too_deep": b'{"a":' * 20 + b"1" + b"}" * 20,
    "long_name": {"x" * 300: 1},
    "too_many_features": {f"x{n}": n for n in range(9000)},
}
METRICS = {
    "counter": {
        "records": [],
        "rejected_records": ["reason"],
        "label_events": ["event"],
        "labelled_records": [],
        "selected_records": [],
        "scored_predictions": ["result"],
        "class_predictions": ["class", "result"],
        "unfamiliar_records": [],
        "checkpoints": [],
        "replayed_records": [],
        "recoveries": [],
        "damaged_checkpoints": [],
        "replay_gaps": [],
    },
    "gauge": {
        "selection_ratio": [],
        "waiting_records": ["partition"],
        "consumer_lag_records": ["partition"],
        "units": ["partition"],
        "buckets": ["partition"],
        "model_age_seconds": ["partition"],
        "checkpoint_timestamp_seconds": ["partition"],
        "checkpoint_size_bytes": ["partition"],
        "unsaved_records": ["partition"],
        "restoring": ["partition"],
    },
    "histogram": {"chunk_duration_seconds": [], "stage_duration_seconds": ["stage"]},
}
LABEL_VALUES = {
    "event": {"joined", "early", "unmatched", "second_label", "repeated_id", "expired"},
    "stage": {"decode", "model", "encode", "publish", "commit", "checkpoint"},
    "result": {"correct", "wrong"},
    "reason": {"format", "tombstone"},
    "class": set("abcdef"),
    "partition": {"0"},
    "le": {
        *map(str, [0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.15, 0.2, 0.3, 0.5]),
        *map(str, [1.0, 2.5, 5.0, 10.0, 30.0, "+Inf"]),
    },
}
CHECKPOINT = {"partition": int, "offset": int, "age_seconds": int, "bytes": int}
MODEL = {"model": str, "model_version": int, "units": int, "classes": list, "features": dict}


@pytest.mark.parametrize(
    ("format", "encode", "decode"),
    [("json", json.dumps, json.loads), ("msgpack", msgpack.packb, msgpack.unpackb)],
    ids=["json", "msgpack"],
)
def test_predictions(narrow_app, format, encode, decode):
    app = narrow_app
    records = [{"id": n, "kg": n % 5 * 10 + n % 3, "label": n % 5} for n in range(600)]
    app.send([(b"key", encode(record)) for record in [*records, {"kg": 41}]])
    app.run("--format", format)
    messages = list(app.read(app.predictions))
    assert {message.key() for message in messages} == {b"key"}
    first, *_, last = answers = [decode(message.value()) for message in messages]
    for answer in answers:
        assert_shape(answer, PREDICTION)
        assert len(answer["probabilities"]) <= 3
        assert all(0 < p == round(p, 4) for p in answer["probabilities"].values())
    assert [answer["id"] for answer in answers] == [*range(600), None]
    assert [(a["offset"], a["model_version"]) for a in answers] == [(n, n) for n in range(601)]
    assert (first["status"], first["prediction"]) == ("warming_up", None)
    assert (last["status"], last["prediction"]) == ("ready", 4)
    assert next(iter(last["probabilities"].items())) == ("4", last["confidence"])


def test_rejections(narrow_app):
    app = narrow_app
    values = [json.dumps(v).encode() if isinstance(v, dict) else v for v in UNUSABLE.values()]
    records = list(zip(map(str.encode, UNUSABLE), values, strict=True))
    app.send([(b"first", b'{"features": [1, 2], "label": "cat"}'), *records])
    app.run()
    rejected = list(app.read(app.rejected))
    assert [(message.key(), message.value()) for message in rejected] == records
    for offset, message in enumerate(rejected, start=1):
        headers = {name: value.decode() for name, value in message.headers()}
        place = {"topic": app.name, "partition": "0", "offset": str(offset)}
        assert headers.items() >= (place | {"reason": message.key().decode()}).items()
        assert headers["message"]


def test_metrics_and_checkpoints(new_app, broker, tmp_path):
    learner, follower = (new_app(broker, partitions=1) for _ in range(2))
    workers = [learner.start(), follower.start("--follow", learner.name)]
    follower.send(500)
    follower.drain()
    learner.drain()
    for worker in workers:
        worker.await_metric("ranlsh_checkpoints_total")
        worker.await_ready()
        assert worker.get("/healthz") is not None

    shapes, values = set(), set()
    for worker in workers:
        for family in text_string_to_metric_families(worker.get("/metrics")):
            for sample in family.samples:
                shapes.add((family.type, family.name, *sorted(sample.labels.keys() - {"le"})))
                values |= sample.labels.items()
        worker.stop()
    assert shapes >= {
        (kind, f"ranlsh_{name}", *labels)
        for kind, metrics in METRICS.items()
        for name, labels in metrics.items()
    }
    assert values >= {(label, value) for label, each in LABEL_VALUES.items() for value in each}

    assert_shape(json.loads(follower.checkpoint("show", "--json")), CHECKPOINT)
    shown = json.loads(learner.checkpoint("show", "--json"))
    assert_shape(shown, CHECKPOINT | MODEL)
    learner.checkpoint("export", tmp_path / "exported.model")
    assert Model.load(tmp_path / "exported.model").version == shown["model_version"] > 0
