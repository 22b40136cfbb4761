"""A worker takes over from a release that had a model for each partition."""

import json
from contextlib import closing
from signal import SIGKILL

import pytest
from confluent_kafka import Consumer

from ranlsh import Model
from tests.release import recording
from tests.release.oracle import (
    assert_is_one_pass,
    assert_taken_over,
    labelled_by,
    send,
    send_other_halves,
)
from tests.support.application import QUICK_TAKEOVER
from tests.support.check import check
from tests.support.checker import read_input
from tests.support.commands import ranlsh
from tests.support.faults import After
from tests.support.outputs import predictions
from tests.support.waiting import wait_for


def checkpoints(app, *options):
    lines = app.checkpoint("show", "--json", *options).splitlines()
    return [json.loads(line) for line in lines]


def own_models(app):
    files = [app.folder / f"{number}.model" for number in range(len(app.partitions(app.name)))]
    for number, file in enumerate(files):
        ranlsh(app, "checkpoint", "export", file, "--partition", number)
    return [file.read_bytes() for file in files]


def not_in_checkpoints(app):
    """The labels that came since each partition's model was saved."""
    saved = [each["offset"] for each in checkpoints(app)]
    return labelled_by(app, app.ends(app.name)) - labelled_by(app, saved)


@pytest.mark.parametrize("name", ["v1/awaiting-labels", "v1/killed", "v2/partitions"])
def test_halves_still_meet_and_the_model_that_learned_most_goes_on(restored, name):
    app = restored(recording.load(name)["app"])
    models, unsaved = own_models(app), not_in_checkpoints(app)
    assert bool(unsaved) == (name != "v1/awaiting-labels"), "the others were killed"
    expected = unsaved | send_other_halves(app)
    app.start().await_ready()
    assert_taken_over(app, expected)
    assert_is_one_pass(app, max(map(Model.from_bytes, models), key=lambda each: each.version))
    assert own_models(app) == models


def test_the_model_answers_as_it_did_and_check_says_which_it_is(restored):
    recorded = recording.load("v1/own-model")
    app = restored(recorded["app"])
    best = max(checkpoints(app), key=lambda each: each["model_version"])
    report = check(app)
    assert report["ok"]
    assert "is of an earlier release" in report["lines"]["warning"]
    assert f"partition {best['partition']}, which has learned most" in report["lines"]["ok"]
    assert not app.partitions(app.history)

    send(app, [record for record, _ in recorded["probes"]])
    app.run()
    answers = {answer["id"]: answer for answer in predictions(app)}
    probes = [then for _, then in recorded["probes"] if then["partition"] == best["partition"]]
    assert probes
    for then in probes:
        now = answers[then["id"]]
        for field in ("offset", "prediction", "status", "model_version"):
            assert now[field] == then[field]
        assert now["confidence"] == pytest.approx(then["confidence"], abs=1e-3)
    assert "before 0.3.0" in ranlsh(app, "explain", "--partition", 0, "--offset", 0, fails=True)
    assert "earlier release" not in check(app)["lines"]["warning"]


@pytest.mark.parametrize("options", [(), ("--label-wait", "0s")], ids=["default", "no wait"])
def test_one_partition_with_inline_labels_goes_on_learning_each_at_once(restored, options):
    app = restored(recording.load("v2/inline")["app"])
    [first], unsaved, before = own_models(app), not_in_checkpoints(app), len(predictions(app))
    news = [{"id": f"new{n}", "x0": n % 2, "x1": n / 50, "label": "ab"[n % 2]} for n in range(50)]
    send(app, news)
    app.start(*options).await_ready()
    assert len(unsaved) > 100
    assert_taken_over(app, unsaved | {(each["id"], each["label"]) for each in news})
    versions = [answer["model_version"] for answer in predictions(app)]
    assert versions == list(range(before + len(news)))
    assert_is_one_pass(app, Model.from_bytes(first))
    assert not (app.partitions(app.pending) and any(app.ends(app.pending)))


@pytest.mark.parametrize("step", ["pending", "offsets", "commit"])
def test_an_upgrade_that_is_killed_goes_on(restored, step):
    app = restored(recording.load("v2/partitions")["app"])
    models, expected = own_models(app), not_in_checkpoints(app)
    worker = app.start(*QUICK_TAKEOVER, fault=After(step, SIGKILL, writes=1))
    assert worker.wait() == -SIGKILL
    expected |= send_other_halves(app)
    app.start().await_ready()
    assert_taken_over(app, expected)
    assert own_models(app) == models


def test_a_worker_stands_by_while_the_old_ones_run(restored):
    app = restored(recording.load("v2/partitions")["app"])
    expected = not_in_checkpoints(app) | send_other_halves(app)
    settings = {"group.id": app.name, "enable.auto.commit": False}
    settings["partition.assignment.strategy"] = "cooperative-sticky"
    with closing(Consumer(app.config | settings)) as old:
        old.subscribe([app.name])
        wait_for(lambda: [old.poll(0.1), old.assignment()][1], "the old worker to join")
        workers = [app.start(), app.start()]
        for worker in workers:
            worker.await_ready().await_log("stands by")
        assert "would stand by" in check(app)["lines"]["warning"]
        assert len(old.assignment()) == 3
        assert not any(app.ends(app.history))
    assert_taken_over(app, expected)


@pytest.mark.parametrize("name", ["v1/follower", "v2/follower"])
def test_a_follower_goes_on_with_all_that_its_learner_was_sent(restored, name):
    recorded = recording.load(name)
    learner, app = restored(recorded["learner"]), restored(recorded["app"])
    assert f"that of its learner {learner.name}" in check(app)["lines"]["ok"]
    [saved], [file] = checkpoints(learner), own_models(learner)
    first = Model.from_bytes(file)
    for message in learner.read(learner.name):
        if message.offset() >= saved["offset"]:
            forward = json.loads(message.value())
            first.learn([forward["features"]], [forward["label"]])
    assert first.version == len(labelled_by(app, app.ends(app.name)))
    expected = send_other_halves(app)
    app.start().await_ready()
    assert_taken_over(app, expected)
    assert_is_one_pass(app, first)


def test_a_follower_whose_learner_is_gone_is_given_a_model(restored, tmp_path):
    app = restored(recording.load("v2/follower")["app"])
    assert "its learner is not found" in app.start().error()
    model = Model()
    model.learn([fields for _, fields in read_input(app).records.values()][:2], ["a", "b"])
    model.save(tmp_path / "given.model")
    ranlsh(app, "checkpoint", "import", tmp_path / "given.model")
    expected = send_other_halves(app)
    app.start().await_ready()
    assert_taken_over(app, expected)
    assert_is_one_pass(app, model)
