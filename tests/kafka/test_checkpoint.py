"""`ranlsh checkpoint`, `run --no-learn`, and a history that is lost."""

import pytest
from confluent_kafka import TopicPartition

from ranlsh import Model
from tests.support.application import SAME_MEMBER
from tests.support.checker import exported_model
from tests.support.commands import ranlsh
from tests.support.outputs import predictions
from tests.support.teaching import (
    labelled_examples,
    learned_from,
    probe,
    record,
    send,
    teach,
    teach_inline,
    truth,
)


@pytest.fixture
def app(narrow_app):
    return narrow_app


def saved(file, field, classes):
    model = Model()
    model.learn([{field: number % 3} for number in range(90)], list(classes) * 30)
    model.save(file)
    return file


def test_show_and_export_and_no_learn_after_a_crash(app):
    learner = app.start(*SAME_MEMBER, "--checkpoint-interval", 3600).await_ready()
    teach_inline(app, range(600), step=300)
    learner.kill()
    learned = Model.from_bytes(learned_from(labelled_examples(app)))
    worker = app.start(*SAME_MEMBER, "--no-learn").await_ready()
    teach_inline(app, range(600, 700))
    assert exported_model(app).to_bytes() == learned.to_bytes()
    assert {each["model_version"] for each in predictions(app)[600:]} == {600}

    worker.stop()
    facts = ranlsh(app, "checkpoint", "show", "--json")
    assert (facts["model_version"], facts["units"]) == (600, learned.units)
    assert (facts["classes"], facts["fields"]) == (list("abc"), learned.fields)
    text = ranlsh(app, "checkpoint", "show")
    assert all(words in text for words in ("age", "size", "read as number: "))
    assert "no model of its own" in ranlsh(app, "checkpoint", "show", "--partition", 0, fails=True)


def test_import_gives_a_warm_start_and_refuses_a_model_of_another_topic(new_app, broker, tmp_path):
    app, file = new_app(broker, partitions=2), tmp_path / "model"
    assert "no model yet" in ranlsh(app, "checkpoint", "show", fails=True)
    file.write_text("not a model")
    assert "model" in ranlsh(app, "checkpoint", "import", file, fails=True)

    ranlsh(app, "checkpoint", "import", saved(file, "x", "abc"))
    app.start().await_ready()
    send(app, ({"id": number, "x": 1} for number in range(20)))
    assert [each["prediction"] for each in predictions(app)] == ["b"] * 20

    for field, classes, unlike in (("y", "abc", "fields"), ("x", "def", "classes")):
        said = ranlsh(app, "checkpoint", "import", saved(file, field, classes), fails=True)
        assert f"model's {unlike}" in said
    assert "version 90" in ranlsh(app, "checkpoint", "import", file, "--force")
    assert probe(app, 3)["prediction"] == "d"


def test_a_roll_back_keeps_the_waiting_records_and_loses_and_repeats_nothing(app, tmp_path):
    good = tmp_path / "good"
    app.start().await_ready()
    teach(app, range(200))
    ranlsh(app, "checkpoint", "export", good)
    teach(app, range(200, 300))
    send(app, map(record, range(300, 400)))
    ranlsh(app, "checkpoint", "import", good)
    send(app, ({"id": number, "label": truth(number)} for number in range(300, 400)))
    assert [each["id"] for each in predictions(app)] == list(range(400))
    expected = learned_from(labelled_examples(app, but=range(300)), Model.load(good))
    assert exported_model(app).to_bytes() == expected
    assert Model.from_bytes(expected).version == 300


def test_a_candidate_is_promoted_without_a_stop_and_catches_up(app, tmp_path):
    file = tmp_path / "candidate"
    worker = app.start().await_ready()
    teach_inline(app, range(300))
    ranlsh(app, "backtest", "--max-units", 8, "--ignore", "noise", "--save", file)
    teach_inline(app, range(300, 400))
    facts = ranlsh(app, "checkpoint", "import", file, "--json")
    assert (facts["installs"]["model_version"], facts["workers"]) == (300, 1)
    teach_inline(app, range(400, 500), step=50)

    log = labelled_examples(app)
    for _, each in log:
        del each["features"]["noise"]
    assert exported_model(app).to_bytes() == learned_from(log, Model(max_units=8))
    for number in (350, 480):
        assert ranlsh(app, "explain", "--id", number, "--json")["matches"]
    same = ranlsh(app, "backtest", "--json")
    assert same["candidate"] == same["served"]

    assert "earliest point" in ranlsh(app, "forget", "--offsets", "0:10", fails=True)
    assert "earliest point" in ranlsh(app, "forget", "--label", "a", fails=True)
    assert "take the import back" in ranlsh(app, "forget", "--id", 5, fails=True)
    ranlsh(app, "forget", "--undo", facts["command_offset"])
    assert exported_model(app).settings == Model().settings
    assert worker.running


def test_a_lost_history_is_made_again_from_the_examples(app, tmp_path):
    worker = app.start("--max-units", 50).await_ready()
    teach_inline(app, range(200))
    ranlsh(app, "forget", "--id", 150)
    before = exported_model(app).to_bytes()
    worker.stop()
    app.delete(app.history)
    assert exported_model(app).to_bytes() == before
    assert "history is lost" in ranlsh(app, "backtest")
    worker = app.start().await_ready()
    assert probe(app, 200)["model_version"] == 199
    assert exported_model(app).to_bytes() == before

    # Without the first examples it is another model, so the operator must choose it.
    worker.stop()
    app.delete(app.history)
    for answer in app.admin.delete_records([TopicPartition(app.examples, 0, 50)]).values():
        answer.result()
    left = len(labelled_examples(app, but=[150]))
    assert "checkpoint export" in app.start().error()
    assert "from offset 50 on" in ranlsh(app, "checkpoint", "export", tmp_path / "rest")
    ranlsh(app, "checkpoint", "import", tmp_path / "rest")
    app.start().await_ready()
    teach_inline(app, [150, 201])
    assert probe(app, 202)["model_version"] == left + 1
