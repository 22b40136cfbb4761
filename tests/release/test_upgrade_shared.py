"""A worker takes over from release 0.2.0 under its --shared."""

import json

import pytest

from tests.release import recording
from tests.release.oracle import (
    assert_taken_over,
    labelled_by,
    send,
    send_other_halves,
)
from tests.support.check import check
from tests.support.checker import (
    exported_model,
    finish,
)
from tests.support.commands import ranlsh
from tests.support.outputs import await_examples, examples, predictions, settle

FOR_GOOD = ("--label-wait", "3650d", "--history", "3650d")


def test_labels_on_the_input_after_a_kill(restored):
    app = restored(recording.load("v2/shared-killed")["app"])
    report = check(app, *FOR_GOOD)
    assert report["ok"]
    assert "is of an earlier release" in report["lines"]["warning"]
    expected = labelled_by(app, app.ends(app.name)) | send_other_halves(app)
    app.start(*FOR_GOOD).await_ready()
    assert_taken_over(app, expected)
    assert exported_model(app).version == len(expected)


def test_a_topic_of_labels_with_a_forget_in_force(restored):
    """Of 400 records the last 100 still wait, and the label of the next has come."""
    recorded = recording.load("v2/shared")
    app = restored(recorded["app"])
    [topic], at = app.label_topics, {"at": "2026-12-27T00:00:00Z"}

    def record(n):
        return {"id": n, "x": n % 2 + n % 7 / 10, "note": f"from shop {n % 5}"} | at

    send(app, map(record, range(1000, 1020)))
    app.start("--labels", topic, "--time-field", "at", *FOR_GOOD).await_ready()
    settle(app)
    for now, then in zip(predictions(app)[400:], recorded["probes"], strict=True):
        for name in ("id", "offset", "prediction", "model_version", "model_offset"):
            assert now[name] == then[name]
        assert now["confidence"] == pytest.approx(then["confidence"], abs=1e-3)
    send(app, [record(400)])
    send(app, [{"id": n, "label": "ab"[n % 2]} | at for n in range(300, 400)], topic)
    assert_answered_and_learned(app, [(n, "ab"[n % 2]) for n in range(401)])
    assert exported_model(app).version == 391

    history = ranlsh(app, "history", "--json")
    assert sum(each["examples"] for each in history["periods"]) == 401
    assert ranlsh(app, "backtest", "--afresh", "--json")["examples"] >= 391
    for number in (15, 350):
        why = ranlsh(app, "explain", "--id", number, "--json")
        assert why["matches"]
        assert why["label"]["label"] == "ab"[number % 2]
    [command] = history["commands"]
    ranlsh(app, "forget", "--undo", command["offset"])
    assert exported_model(app).version == 401
    ranlsh(app, "forget", "--id", 5)
    assert exported_model(app).version == 400


def test_a_default_label_after_a_kill(restored):
    """Each fifth record is a 1. The waits of 300 are over, and ten of their examples forgotten.

    Of the 100 that wait, those before 350 have had their labels, as has the next record. The ids
    are UUIDs without dashes, which only this release knows for such.
    """
    app, ids = (
        restored(recording.load("v2/default-label")["app"]),
        [f"{n:032x}" for n in range(401)],
    )
    [topic], at = app.label_topics, {"at": "2026-12-27T00:00:00Z"}
    send(app, [{"id": ids[400], "x": 1} | at])
    send(app, [{"id": each} | at for each in ids[350:400:5]], topic)
    app.start("--labels-value", 1, "--history", "3650d").await_ready().await_log("--exact-ids")
    finish(app)
    assert len(examples(app)) == 300 + 1
    assert ranlsh(app, "explain", "--id", ids[355], "--json")["label"]["label"] == 1
    ranlsh(app, "forget", "--id", ids[399])

    app.start("--label-wait", "1h").await_ready()
    expected = [(each, int(n % 5 == 0)) for n, each in enumerate(ids) if n != 399]
    assert_answered_and_learned(app, expected)
    assert exported_model(app).version == 390


def assert_answered_and_learned(app, expected):
    await_examples(app, len(expected))
    finish(app)
    answered = [answer["id"] for answer in predictions(app)]
    assert sorted(answered) == sorted(json.loads(m.value())["id"] for m in app.read(app.name))
    learned = [(each["id"], each["label"]) for _, each in examples(app) if "label" in each]
    assert sorted(learned) == expected
