"""Today's worker goes on from the topics that the release left behind."""

import json

import pytest

from tests.release import recording
from tests.release.oracle import (
    assert_answered_once,
    assert_forwarded_once,
    assert_learned_once,
)
from tests.support.outputs import predictions

EVENTS = "ranlsh_label_events_total"


@pytest.fixture
def restored(new_app, broker):
    def restore(recorded):
        app = new_app(broker, partitions=len(recorded["progress"]))
        recording.restore(app, recorded)
        return app

    return restore


def send(app, records):
    recording.send(app, [(record["id"].encode(), json.dumps(record)) for record in records])


def missing_labels(recorded):
    """A late label for each record that the release left waiting."""
    records = [json.loads(m[3]) for m in recorded["input"] if m[3] not in (None, b"{not json")]
    labels = {record["id"]: record["label"] for record in records}
    return [{"id": key, "label": "late"} for key, label in labels.items() if label is None]


def go_on(app, recorded, *options):
    """Send the probes, the missing labels and new labelled records, and have them processed.

    Returns how many labels found their record, and how many records were replayed.
    """
    probes = [record for record, _ in recorded.get("probes", [])]
    news = [{"id": f"new{n}", "x0": n / 10, "x1": 1, "label": "new"} for n in range(20)]
    send(app, [*probes, *missing_labels(recorded["app"]), *news])
    worker = app.start(*options).await_ready()
    app.drain()
    total = len(probes) + len(missing_labels(recorded["app"])) + len(news)
    worker.await_metric("ranlsh_records_total", total)
    [joined] = [each.value for each in worker.series(EVENTS) if each.labels["event"] == "joined"]
    replayed = worker.metric("ranlsh_replayed_records_total")
    worker.stop()
    assert_answered_once(app)
    return joined, replayed


def assert_predicts_as_the_release_did(app, probes):
    answers = {answer["id"]: answer for answer in predictions(app)}
    for record, then in probes:
        now = answers[record["id"]]
        for name in ("partition", "offset", "prediction", "status", "model_version"):
            assert now[name] == then[name]
        for name in ("confidence", "similarity"):
            assert now[name] == pytest.approx(then[name], abs=1e-3)


def test_a_model_for_each_partition(restored):
    recorded = recording.load("own-model")
    app = restored(recorded["app"])
    assert go_on(app, recorded) == (0, 0)
    assert_predicts_as_the_release_did(app, recorded["probes"])
    assert_learned_once(app)


def test_records_that_await_their_labels(restored):
    recorded = recording.load("awaiting-labels")
    app = restored(recorded["app"])
    joined, _ = go_on(app, recorded)
    assert joined == len(missing_labels(recorded["app"])) > 100
    assert_predicts_as_the_release_did(app, recorded["probes"])
    assert_learned_once(app)


def test_a_worker_that_was_killed_between_checkpoints(restored):
    recorded = recording.load("killed")
    app = restored(recorded["app"])
    joined, replayed = go_on(app, recorded)
    assert joined == len(missing_labels(recorded["app"])) > 100
    assert replayed >= 200
    assert_learned_once(app)


def test_a_follower_and_its_learner(restored):
    recorded = recording.load("follower")
    app, learner = restored(recorded["app"]), restored(recorded["learner"])
    joined, _ = go_on(app, recorded, "--follow", learner.name)
    assert joined == len(missing_labels(recorded["app"])) > 100
    assert_predicts_as_the_release_did(app, recorded["probes"])
    assert_forwarded_once(app, learner)
    learner.run()
    assert_answered_once(learner)
    assert_learned_once(learner)
