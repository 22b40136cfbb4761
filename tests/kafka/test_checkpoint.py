"""`ranlsh checkpoint` and `run --no-learn`."""

import json

import pytest

from ranlsh import Model
from tests.support.application import QUICK_TAKEOVER
from tests.support.checker import Offline, compare
from tests.support.outputs import published


@pytest.fixture
def app(narrow_app):
    return narrow_app


@pytest.fixture
def model_file(tmp_path):
    model = Model()
    model.learn([{"x0": n % 2} for n in range(200)], ["even", "odd"] * 100)
    model.save(tmp_path / "model")
    return tmp_path / "model"


def test_show_and_export_while_the_worker_runs(app, tmp_path):
    app.send(1000)
    app.run()
    app.start().await_ready()
    expected = Offline(0).process(app.read(app.name)).partition.model

    facts = json.loads(app.checkpoint("show", "--json"))
    assert (facts["partition"], facts["offset"], facts["units"]) == (0, 1000, expected.units)
    assert sorted(facts["classes"]) == list("abcdef")
    assert facts["fields"] == expected.fields
    text = app.checkpoint("show")
    assert "read as number: " in text
    assert all(word in text for word in ("age", "size", next(iter(expected.relevance()))))

    app.checkpoint("export", tmp_path / "exported")
    assert Model.load(tmp_path / "exported").to_bytes() == expected.to_bytes()


def test_import_gives_a_new_application_a_warm_start(new_app, broker, model_file):
    app = new_app(broker, partitions=2)
    app.send((str(n), '{"x0": 1}') for n in range(20))
    app.checkpoint("import", model_file)
    app.run()
    assert [json.loads(m.value())["prediction"] for m in app.read(app.predictions)] == ["odd"] * 20


def test_a_roll_back_keeps_the_waiting_records_and_loses_and_repeats_nothing(app, tmp_path):
    good = tmp_path / "good"
    app.send(500)
    app.run()
    app.checkpoint("export", good)
    app.send(1000)
    worker = app.start()
    app.drain()
    assert "are running" in app.command("checkpoint", "import", good, "--name", app.name).error()
    worker.stop()
    app.checkpoint("import", good)
    app.send(1000)
    app.run()

    records = list(app.read(app.name))
    offline = Offline(0).process(records[:1500])
    offline.partition.model = Model.load(good)
    assert not compare(offline.process(records[1500:]).outputs, published(app)[0])


def test_import_cures_a_lost_state_topic(app, model_file):
    app.send([(None, '{"x0": 0}')])
    app.run()
    app.delete(app.state)
    app.checkpoint("import", model_file)
    app.send([(None, '{"x0": 0}')])
    app.run()
    assert [json.loads(m.value())["prediction"] for m in app.read(app.predictions)] == [
        None,
        "even",
    ]


def test_no_learn_serves_what_was_learned_up_to_a_crash(app, tmp_path):
    learner = app.start(*QUICK_TAKEOVER, "--checkpoint-interval", 3600)
    for _ in range(2):
        app.send(500)
        app.drain()
    learner.kill()
    learned = Offline(0).process(app.read(app.name)).partition.model
    app.send(500)
    app.run("--no-learn")
    app.checkpoint("export", tmp_path / "served")
    assert Model.load(tmp_path / "served").to_bytes() == learned.to_bytes()


def test_mistakes_get_one_line(app, tmp_path):
    def error(*arguments):
        return app.command("checkpoint", *arguments, "--name", app.name).error()

    assert "There is no topic" in error("show")
    app.run()
    assert "no checkpoint" in error("export", tmp_path / "model")
    assert "no partition 1" in error("show", "--partition", 1)
    (tmp_path / "text").write_text("not a model")
    assert "model" in error("import", tmp_path / "text")
