"""`history`, `explain` and `backtest` on a model that serves."""

import time
from contextlib import closing
from datetime import UTC, datetime

import numpy as np
import pytest
from confluent_kafka import TopicPartition
from sklearn.metrics import roc_auc_score

from tests.support.application import Application
from tests.support.checker import exported_model, violations
from tests.support.commands import ranlsh
from tests.support.outputs import predictions, settle
from tests.support.teaching import (
    SlowWorkers,
    labelled_examples,
    learned_from,
    lie,
    record,
    send,
    teach,
    teach_inline,
    truth,
)
from tests.support.waiting import wait_for

BAD = range(400, 700)


def next_second():
    time.sleep(1 - time.time() % 1)
    return datetime.now(UTC).isoformat()


@pytest.fixture(scope="module", params=["late labels", "one partition"])
def audited(request, broker, tmp_path_factory):
    """Wrong labels went in, were forgotten, and right ones followed. Tests only read it."""
    partitions, give = (2, teach) if request.param == "late labels" else (1, teach_inline)
    with closing(Application(broker, tmp_path_factory.mktemp("audited"), partitions)) as app:
        app.start("--positive", "a").await_ready()
        give(app, range(BAD.start))
        app.bad_since = next_second()
        give(app, BAD, lie)
        until = next_second()
        give(app, range(BAD.stop, 900))
        app.forgotten = ranlsh(app, "forget", "--since", app.bad_since, "--until", until, "--json")
        give(app, range(900, 1700), step=400)
        app.served = {each["id"]: each for each in predictions(app)}
        assert (app.served[850]["model_offset"] is None) == (partitions == 1)
        yield app


def test_after_forget_the_model_is_the_one_that_never_saw_those_examples(audited):
    app = audited
    assert (app.forgotten["examples"], app.forgotten["workers"]) == (len(BAD), 1)
    assert exported_model(app).to_bytes() == learned_from(labelled_examples(app, but=BAD))
    assert not violations(app)


def test_history_shows_the_bad_stretch_the_command_and_how_far_back_one_can_go(audited):
    facts = ranlsh(audited, "history", "--json")
    periods = facts["periods"]
    assert sum(each["examples"] for each in periods) == 1700
    assert sum(each["forgotten"] for each in periods) == len(BAD)
    right = sum(
        each["served"]["prediction"] == each["label"] for _, each in labelled_examples(audited)
    )
    assert sum(each["accuracy"] * each["examples"] for each in periods) == pytest.approx(right)
    [command] = facts["commands"]
    assert (command["offset"], command["in_force"]) == (audited.forgotten["command_offset"], True)
    assert facts["earliest_offset"] == 0
    later = ranlsh(audited, "history", "--since", audited.bad_since, "--json")
    assert sum(each["examples"] for each in later["periods"]) == 1700 - BAD.start
    text = ranlsh(audited, "history")
    assert all(word in text for word in ("recall", "forget offsets", "from 0"))


@pytest.mark.parametrize("number", [0, 650, 850, 900])
def test_explain_recomputes_a_prediction_from_before_or_after_a_command(audited, number):
    served = audited.served[number]
    place = ("--partition", served["partition"], "--offset", served["offset"])
    facts = ranlsh(audited, "explain", *place, "--json")
    assert facts["matches"]
    assert facts["served"] == facts["recomputed"] == served
    assert (facts["label"]["learned"], facts["label"]["forgotten"]) == (True, number in BAD)
    assert not facts["notes"]


def test_explain_finds_a_record_by_its_id_and_gives_its_reasons(audited):
    facts = ranlsh(audited, "explain", "--id", 1698, "--json")
    assert (facts["served"], facts["label"]["label"]) == (audited.served[1698], truth(1698))
    first, second = facts["reasons"]
    assert (first["field"], first["value"]) == ("x", record(1698)["x"])
    assert abs(first["effect"]) > abs(second["effect"])
    text = ranlsh(audited, "explain", "--id", 1698)
    assert "it matches" in text
    assert f"{first['effect']:+.4f}" in text


@pytest.mark.parametrize("options", [(), ("--ignore", "no such field")])
def test_a_backtest_of_the_same_model_gives_the_served_figures(audited, options):
    facts = ranlsh(audited, "backtest", *options, "--json")
    log = [
        each
        for _, each in labelled_examples(audited, but=BAD)
        if each["served"]["score"] is not None
    ]
    right = sum(each["served"]["prediction"] == each["label"] for each in log)
    area = roc_auc_score([e["label"] == "a" for e in log], [e["served"]["score"] for e in log])
    assert facts["served"]["accuracy"] == right / len(log)
    assert facts["served"]["roc_auc"] == pytest.approx(area, abs=0.002)
    assert facts["second_half"]["served"]["roc_auc"] > 0.97
    assert facts["candidate"] == facts["served"]
    assert ("'no such field'" in str(facts["notes"])) == bool(options)


def test_a_backtest_shows_a_worse_candidate_in_a_table_and_a_plot(audited, tmp_path):
    facts = ranlsh(audited, "backtest", "--features", "noise", "--json")["second_half"]
    assert facts["candidate"]["accuracy"] < 0.45 < 0.9 < facts["served"]["accuracy"]
    text = ranlsh(audited, "backtest", "--model", "paper", "--plot", tmp_path / "plot.png")
    assert all(word in text for word in ("candidate", "roc auc", "not in the examples"))
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize("audited", ["one partition"], indirect=True)
@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["forget"], "Give either"),
        (["forget", "--offsets", "9:3"], "is not a range"),
        (["forget", "--offsets", "99999:"], "they end at offset"),
        (["forget", "--since", "1m", "--until", "1h"], "in that time"),
        (["forget", "--label", "z"], "No example"),
        (["forget", "--id", "450", "--offsets", "0:"], "are forgotten"),
        (["forget", "--undo", "1"], "No command at offset 1"),
        (["explain", "--partition", "0"], "Give either"),
        (["explain", "--id", "nobody"], "no prediction for the id"),
        (["explain", "--partition", "2", "--offset", "0"], "has 1 partitions"),
        (["explain", "--partition", "0", "--offset", "99999"], "no record at offset"),
        (["backtest", "--max-units", "1", "--similarity", "x"], "Cannot make a model"),
    ],
)
def test_a_mistake_gets_one_line(audited, arguments, cause):
    assert cause in ranlsh(audited, *arguments, fails=True)


@pytest.mark.parametrize("output", ["msgpack", "connect"])
def test_explain_reads_any_output_and_says_when_the_input_has_expired(narrow_app, output):
    app = narrow_app
    app.start("--output-format", output).await_ready()
    teach_inline(app, range(100))
    teach_inline(app, range(100, 4500), step=5000)
    assert ranlsh(app, "explain", "--partition", 0, "--offset", 4321, "--json")["matches"]
    for answer in app.admin.delete_records([TopicPartition(app.name, 0, 10)]).values():
        answer.result()
    assert "has expired" in ranlsh(app, "explain", "--partition", 0, "--offset", 9, fails=True)


def test_history_and_backtest_count_each_example_for_its_weight(narrow_app):
    app = narrow_app
    app.start("--weight-field", "w", "--positive", "a").await_ready()
    weights = {"a": 1, "b": 10, "c": 2.5}
    send(app, (record(n, label=truth(n), w=weights[truth(n)]) for n in range(300)))
    send(app, (record(n, label=lie(n), w=weights[lie(n)]) for n in range(300, 330)))
    log = [each for _, each in labelled_examples(app)]
    assert [each["weight"] for each in log] == [weights[each["label"]] for each in log]

    def accuracy(log):
        right = [each for each in log if each["served"]["prediction"] == each["label"]]
        return sum(each["weight"] for each in right) / sum(each["weight"] for each in log)

    facts = ranlsh(app, "backtest", "--afresh", "--json")
    scored = [each for each in log if each["served"]["score"] is not None]
    assert facts["served"]["accuracy"] == pytest.approx(accuracy(scored))
    assert facts["served"]["positive_rate"] == pytest.approx(1 / 13.5, rel=0.05)
    assert facts["candidate"] == facts["served"]
    by_offset = dict(labelled_examples(app))
    for period in ranlsh(app, "history", "--json")["periods"]:
        offsets = range(*map(int, period["offsets"].split(":")))
        own = [by_offset[offset] for offset in offsets if offset in by_offset]
        assert period["accuracy"] == pytest.approx(accuracy(own))


def test_default_labels_that_are_sampled_out_leave_the_figures_true(narrow_app):
    def views(numbers, hour):
        start = 1_600_000_000_000 + hour * 3_600_000
        for number in numbers:
            click = {"label": "yes"} if number % 3 == 0 and number % 7 == 0 else {}
            yield record(number, at=start + number, **click)

    app, first, second = narrow_app, range(1000), range(1000, 7000)
    options = ("--default-label", "no", "--positive", "yes", "--threshold", 0.1)
    app.start(*options, "--time-field", "at", "--label-wait", "1h", fault=SlowWorkers())
    send(app, [*views(first, 0), *views(second[:100], 2)])
    wait_for(lambda: any(e["id"] == 987 for _, e in labelled_examples(app)), "the first clicks")
    send(app, [*views(second[100:], 2), *views(range(7000, 7100), 4)])
    wait_for(lambda: any(e["id"] == 6993 for _, e in labelled_examples(app)), "the last click")
    settle(app)

    served = [each for each in predictions(app)[:7000] if each["score"] is not None]
    clicked = np.array([each["id"] % 21 == 0 for each in served])
    flagged = np.array([each["prediction"] == "yes" for each in served])
    facts = ranlsh(app, "backtest", "--json")
    assert facts["examples"] < 7000 / 2
    assert len(served) > 5000
    assert facts["served"]["positive_rate"] == pytest.approx(clicked.mean(), rel=0.2)
    assert facts["served"]["accuracy"] == pytest.approx((clicked == flagged).mean(), abs=0.05)
    assert facts["candidate"] == facts["served"]
