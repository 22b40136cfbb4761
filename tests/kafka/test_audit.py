"""`history`, `forget`, `explain`, `backtest` and `checkpoint import` on a model that serves."""

import json
import random
import time
from contextlib import closing
from datetime import UTC, datetime

import pytest
from confluent_kafka import TopicPartition

from ranlsh import Model
from tests.support.application import QUICK_TAKEOVER, Application
from tests.support.checker import violations
from tests.support.commands import ranlsh
from tests.support.oracle import OfflinePass
from tests.support.outputs import await_examples, examples, predictions, settle

CLASSES = "abc"


def record(number, **more):
    noise = random.Random(number)
    return {"id": number, "x": number % 3 + noise.gauss(0, 0.3), "noise": noise.random(), **more}


def truth(number):
    return CLASSES[number % 3]


def lie(number):
    return CLASSES[(number + 1) % 3]


def send(app, records):
    app.send((str(each["id"]), json.dumps(each)) for each in records)


def teach(app, numbers, label=truth):
    """The labels come late, and in small steps, so that predictions have many model offsets."""
    for start in range(0, len(numbers), 100):
        send(app, map(record, numbers[start : start + 100]))
        send(app, ({"id": n, "label": label(n)} for n in numbers[start : start + 100]))
        settle(app)


def live_model(app, tmp_path):
    ranlsh(app, "checkpoint", "export", tmp_path / "live")
    return Model.load(tmp_path / "live")


def learned_from(log, model=None):
    return OfflinePass(log, model).model_at(2**62).to_bytes()


def probe(app, number):
    send(app, [record(number)])
    settle(app)
    return next(each for each in predictions(app) if each["id"] == number)


@pytest.fixture(scope="module")
def audited(broker, tmp_path_factory):
    """Wrong labels went in, were forgotten, and right ones followed. Tests only read it."""
    with closing(Application(broker, tmp_path_factory.mktemp("audited"), partitions=2)) as app:
        app.start("--shared", "--positive", "a").await_ready()
        teach(app, range(400))
        time.sleep(1 - time.time() % 1)
        app.bad_since = datetime.now(UTC).isoformat()
        teach(app, range(400, 700), lie)
        time.sleep(1 - time.time() % 1)
        until = datetime.now(UTC).isoformat()
        teach(app, range(700, 900))
        app.forgotten = ranlsh(app, "forget", "--since", app.bad_since, "--until", until, "--json")
        teach(app, range(900, 1100))
        yield app


def test_after_forget_the_model_is_the_one_that_never_saw_those_examples(audited, tmp_path):
    app = audited
    assert (app.forgotten["examples"], app.forgotten["workers"]) == (300, 1)
    kept = [(at, e) for at, e in examples(app) if "label" in e and not 400 <= e["id"] < 700]
    assert live_model(app, tmp_path).to_bytes() == learned_from(kept)
    assert not violations(app)


def test_history_shows_the_bad_stretch_the_command_and_how_far_back_one_can_go(audited):
    facts = ranlsh(audited, "history", "--json")
    periods = facts["periods"]
    assert sum(each["examples"] for each in periods) == 1100
    assert sum(each["forgotten"] for each in periods) == 300
    served = [e["served"]["prediction"] == e["label"] for _, e in examples(audited) if "label" in e]
    assert sum(each["accuracy"] * each["examples"] for each in periods) == pytest.approx(
        sum(served)
    )
    [command] = facts["commands"]
    assert (command["offset"], command["in_force"]) == (audited.forgotten["command_offset"], True)
    assert facts["earliest_offset"] == 0
    later = ranlsh(audited, "history", "--since", audited.bad_since, "--json")
    assert sum(each["examples"] for each in later["periods"]) == 700
    assert all(
        word in ranlsh(audited, "history") for word in ("recall", "forget offsets", "from 0")
    )


@pytest.mark.parametrize("number", [0, 650, 850, 1099])
def test_explain_recomputes_a_prediction_from_before_or_after_a_command(audited, number):
    served = next(each for each in predictions(audited) if each["id"] == number)
    place = ("--partition", served["partition"], "--offset", served["offset"])
    facts = ranlsh(audited, "explain", *place, "--json")
    assert facts["matches"]
    assert facts["served"] == facts["recomputed"] == served
    assert not facts["notes"]
    if number == 1099:
        first, second = facts["reasons"]
        assert (first["field"], first["value"]) == ("x", record(number)["x"])
        assert abs(first["effect"]) > abs(second["effect"])
        text = ranlsh(audited, "explain", *place)
        assert "it matches" in text
        assert f"{first['effect']:+.4f}" in text


@pytest.mark.parametrize("options", [(), ("--afresh",), ("--ignore", "no such field")])
def test_a_backtest_of_the_same_model_gives_the_served_figures(audited, options):
    facts = ranlsh(audited, "backtest", *options, "--json")
    kept = [e for _, e in examples(audited) if "label" in e and not 400 <= e["id"] < 700]
    right = sum(each["served"]["prediction"] == each["label"] for each in kept)
    assert facts["served"]["accuracy"] == right / len(kept)
    assert facts["candidate"] == facts["served"]
    assert facts["served"]["roc_auc"] > 0.5
    assert ("'no such field'" in str(facts["notes"])) == ("--ignore" in options)


def test_a_backtest_shows_a_worse_candidate_in_a_table_and_a_plot(audited, tmp_path):
    facts = ranlsh(audited, "backtest", "--features", "noise", "--json")["second_half"]
    assert facts["candidate"]["accuracy"] < 0.45 < facts["served"]["accuracy"]
    text = ranlsh(audited, "backtest", "--model", "paper", "--plot", tmp_path / "plot.png")
    assert all(word in text for word in ("candidate", "roc auc", "not in the examples"))
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["forget"], "Give either"),
        (["forget", "--offsets", "9:3"], "is not a range"),
        (["forget", "--offsets", "99999:"], "they end at offset"),
        (["forget", "--since", "1m", "--until", "1h"], "in that time"),
        (["forget", "--label", "z"], "No example"),
        (["forget", "--id", "450"], "No example"),
        (["forget", "--undo", "1"], "No command at offset 1"),
        (["explain", "--partition", "2", "--offset", "0"], "has 2 partitions"),
        (["explain", "--partition", "0", "--offset", "99999"], "no record at offset"),
        (["backtest", "--max-units", "1", "--similarity", "x"], "Cannot make a model"),
    ],
)
def test_a_mistake_gets_one_line(audited, arguments, cause):
    assert cause in ranlsh(audited, *arguments, fails=True)


def test_a_class_or_a_record_can_be_forgotten_and_that_can_be_taken_back(narrow_app, tmp_path):
    app = narrow_app
    worker = app.start("--shared", *QUICK_TAKEOVER).await_ready()
    teach(app, range(300))
    before = live_model(app, tmp_path).to_bytes()
    assert "100 of 'c'" in ranlsh(app, "forget", "--label", "c", "--dry-run")
    assert len(examples(app)) == 300

    offset = ranlsh(app, "forget", "--label", "c", "--json")["command_offset"]
    assert "c" not in probe(app, 302)["probabilities"]
    ranlsh(app, "forget", "--undo", offset)
    assert live_model(app, tmp_path).to_bytes() == before
    assert probe(app, 305)["prediction"] == "c"

    worker.stop()
    said = ranlsh(app, "forget", "--id", 7)
    assert all(words in said for words in ("copies", app.examples, "No worker is running"))
    app.start("--shared").await_ready()
    assert probe(app, 306)["model_version"] == 299
    assert not violations(app)


def test_labels_that_are_sent_again_for_forgotten_records_are_learned_once(narrow_app, tmp_path):
    app = narrow_app
    app.start("--shared").await_ready()
    teach(app, range(100), lambda n: lie(n) if n < 50 else truth(n))
    ranlsh(app, "forget", "--offsets", "0:")
    for _ in range(2):
        send(app, ({"id": n, "label": truth(n)} for n in range(100)))
    settle(app)
    again = await_examples(app, 200)[100:]
    assert [(each["id"], each["label"]) for each in again] == [(n, truth(n)) for n in range(100)]
    assert live_model(app, tmp_path).version == 100


def test_once_a_forget_is_taken_back_the_same_labels_are_dropped_again(narrow_app):
    app = narrow_app
    app.start("--shared").await_ready()
    teach(app, range(100))
    first = ranlsh(app, "forget", "--offsets", "0:60", "--json")["command_offset"]
    assert "are forgotten" in ranlsh(app, "forget", "--offsets", "10:20", fails=True)
    ranlsh(app, "forget", "--id", 70)
    ranlsh(app, "forget", "--undo", first)
    send(app, ({"id": n, "label": truth(n)} for n in range(100)))
    settle(app)
    assert [each["id"] for each in await_examples(app, 101)[100:]] == [70]


def test_a_candidate_is_promoted_without_a_stop_and_catches_up(narrow_app, tmp_path):
    app, file = narrow_app, tmp_path / "candidate"
    worker = app.start("--shared").await_ready()
    teach(app, range(300))
    ranlsh(app, "backtest", "--max-units", 8, "--ignore", "noise", "--save", file)
    teach(app, range(300, 400))
    facts = ranlsh(app, "checkpoint", "import", file, "--json")
    assert (facts["installs"]["model_version"], facts["workers"]) == (300, 1)
    teach(app, range(400, 500))

    log = [(at, each) for at, each in examples(app) if "label" in each]
    for _, each in log:
        del each["features"]["noise"]
    assert live_model(app, tmp_path).to_bytes() == learned_from(log, Model(max_units=8))
    served = probe(app, 500)
    assert served["model_version"] == 500
    place = ("--partition", 0, "--offset", served["offset"], "--json")
    assert ranlsh(app, "explain", *place)["matches"]
    same = ranlsh(app, "backtest", "--json")
    assert same["candidate"] == same["served"]
    assert ranlsh(app, "checkpoint", "show", "--json")["partition"] == "shared"

    assert "earliest point" in ranlsh(app, "forget", "--offsets", "0:10", fails=True)
    assert "earliest point" in ranlsh(app, "forget", "--label", "a", fails=True)
    assert "take the import back" in ranlsh(app, "forget", "--id", 5, fails=True)
    ranlsh(app, "forget", "--undo", facts["command_offset"])
    assert live_model(app, tmp_path).settings == Model().settings
    assert worker.running


@pytest.mark.parametrize("shape", [(), ("--shared",)])
def test_import_refuses_a_model_of_another_topic_unless_forced(narrow_app, tmp_path, shape):
    app, file = narrow_app, tmp_path / "other"
    send(app, (record(n, label=truth(n)) for n in range(200)))
    worker = app.start(*shape).await_ready()
    settle(app) if shape else app.drain()
    worker.stop()
    for field, classes, unlike in (("y", "abc", "fields"), ("x", "def", "classes")):
        other = Model()
        other.learn([{field: n % 3} for n in range(90)], list(classes) * 30)
        other.save(file)
        assert f"model's {unlike}" in ranlsh(app, "checkpoint", "import", file, fails=True)
    assert "version 200" in ranlsh(app, "checkpoint", "import", file, "--force")
    assert live_model(app, tmp_path).classes == tuple("def")
    if not shape:
        for command in (["history"], ["forget", "--id", 1], ["backtest"]):
            assert "start them with --shared" in ranlsh(app, *command, fails=True)


def test_import_cures_a_lost_history(narrow_app, tmp_path):
    app = narrow_app
    worker = app.start("--shared").await_ready()
    teach(app, range(100))
    live_model(app, tmp_path)
    worker.stop()
    app.delete(f"{app.name}.history")
    assert "checkpoint import" in app.start("--shared").error()
    ranlsh(app, "checkpoint", "import", tmp_path / "live")
    app.start("--shared").await_ready()
    assert probe(app, 100)["model_version"] == 100


@pytest.mark.parametrize("output", ["msgpack", "connect"])
def test_explain_reads_any_output_and_says_when_the_input_has_expired(narrow_app, output):
    app = narrow_app
    app.start("--shared", "--output-format", output).await_ready()
    for numbers in (range(100), range(100, 4500)):
        send(app, (record(n, label=truth(n)) for n in numbers))
        settle(app)
    assert ranlsh(app, "explain", "--partition", 0, "--offset", 4321, "--json")["matches"]
    for answer in app.admin.delete_records([TopicPartition(app.name, 0, 10)]).values():
        answer.result()
    assert "has expired" in ranlsh(app, "explain", "--partition", 0, "--offset", 9, fails=True)
