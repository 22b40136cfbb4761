"""One model for a wide topic: a learner, and followers that serve its checkpoints."""

import json
from signal import SIGKILL

import pytest

from ranlsh_worker.settings import RecordSettings
from tests.soak.oracles import follower_violations
from tests.support.application import QUICK_TAKEOVER
from tests.support.checker import Offline, assert_exactly_once, published
from tests.support.faults import After


@pytest.fixture
def learner(narrow_app):
    return narrow_app


def answers(app, partition):
    outputs = published(app)[partition]
    return [json.loads(value) for _, (kind, _, value) in outputs if kind == "prediction"]


def test_under_kills_each_record_is_answered_once_and_each_label_reaches_the_learner_once(
    app, learner
):
    following = ("--follow", learner.name, *QUICK_TAKEOVER)
    app.start(*following)  # before its learner, for which it waits
    learner.start(*QUICK_TAKEOVER, fault=After("manifest", SIGKILL))
    with app.under_load():
        assert learner.workers[0].wait() == -SIGKILL
        learner.start()
        for step in ("prediction", "offsets", "commit"):
            assert app.start(*following, fault=After(step, SIGKILL)).wait() == -SIGKILL
        app.drain()
        assert app.workers[0].series("ranlsh_model_age_seconds")
    app.drain()
    assert_exactly_once(learner)
    assert follower_violations(app, learner, {}).keys() <= {"stale models"}
    assert all(answers(app, number)[-1]["model_version"] > 0 for number in range(3))


def test_the_followers_checker_finds_what_is_planted(new_app, broker, learner):
    app, following = new_app(broker, partitions=1), ("--follow", learner.name)
    learner.run()
    app.send(1000)
    app.run(*following)
    assert follower_violations(app, learner, {}) == {"stale models": 1}
    learner.run()
    app.send(50)
    app.run(*following)
    assert not follower_violations(app, learner, {})

    app.send([(key, json.dumps({"id": key, "x0": 1, "label": "a"})) for key in ("lost", "odd")])
    *_, last = app.read(app.predictions)
    odd = {"id": "odd", "offset": app.ends(app.name)[0] - 1, "prediction": "wrong"}
    app.producer.produce(app.predictions, last.value(), last.key())
    app.producer.produce(app.predictions, json.dumps(json.loads(last.value()) | odd), "odd")
    app.producer.flush()
    kinds = ("lost outputs", "doubled outputs", "different predictions")
    assert follower_violations(app, learner, {}) == dict.fromkeys(kinds, 1) | {"lost examples": 2}


def test_a_follower_answers_as_the_learners_newest_checkpoint_does(new_app, broker, learner):
    app = new_app(broker, partitions=1, seed=1)
    learner.send(1000)
    learner.run()
    model = Offline(0).process(learner.read(learner.name)).partition.model
    app.send(500)
    app.run("--follow", learner.name)

    offline = Offline(0, RecordSettings(follow=True), model).process(app.read(app.name))
    assert dict(published(app)[0]) == offline.outputs
    assert {answer["model_version"] for answer in answers(app, 0)} == {model.version}
    assert "the learner's" in app.checkpoint("show")


def test_a_learner_must_have_one_partition(app, narrow_app):
    app.run()
    assert "one partition" in narrow_app.start("--follow", app.name).error()


def test_a_follower_does_not_serve_an_empty_model_for_a_damaged_one(app, learner):
    learner.send(300)
    learner.run()
    for slot in (0, 1):
        learner.producer.produce(learner.state, b"damage", f"0/{slot}/part/0", partition=0)
    learner.producer.flush()
    assert "no checkpoint is intact" in app.start("--follow", learner.name).error()
