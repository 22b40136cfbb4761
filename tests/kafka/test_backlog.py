"""A backlog teaches what live traffic would, and nobody pays for a join that they do not need."""

import json
import time
from collections import Counter

import pytest

from tests.support.checker import violations
from tests.support.offline import payments, pendigits, ranlsh, write_csv
from tests.support.outputs import await_examples, examples, predictions, settle
from tests.support.traffic import send
from tests.support.waiting import wait_for

LONG_AGO = 1_500_000_000
LEAD = 300
"""In records: how far a task may run ahead of what has been learned."""


def spread(app, rows):
    width = len(app.partitions(app.name))
    for number in range(width):
        send(app, rows[number::width], partition=number)


@pytest.mark.parametrize("workers", [1, 2])
@pytest.mark.long
def test_a_backlog_is_served_by_the_model_that_it_would_have_met(app, tmp_path, workers):
    rows = [{"id": n, "at": LONG_AGO + n, **row} for n, row in enumerate(payments(3200))]
    labels = [{"id": r["id"], "at": r["at"] + 900} for r in rows if r.pop("label") == "fraud"]
    options = ("--time-field", "at", "--labels-value", "fraud", "--default-label", "fine")
    options += ("--label-wait", "2000s", "--positive", "fraud")
    files = write_csv(tmp_path / "rows.csv", rows), write_csv(tmp_path / "labels.csv", labels)
    ranlsh("evaluate", files[0], "--labels", files[1], *options, "--predictions", tmp_path / "out")
    offline = list(map(json.loads, (tmp_path / "out").read_text().splitlines()))

    send(app, labels, topic := app.add_label_topic(1))
    spread(app, rows)
    for _ in range(workers):
        app.start("--labels", topic, *options)
    app.drain()
    served = predictions(app)
    nulls, expected = (sum(e["score"] is None for e in each) for each in (served, offline))
    assert nulls == pytest.approx(expected, abs=LEAD)
    assert all(each["model_version"] <= max(each["id"] - 1990, 0) for each in served)
    # Waits end in the order of NAME.pending, so a record can wait behind another task's lead too.
    assert max(each["id"] - each["model_version"] for each in served) <= 2000 + 2 * LEAD


def test_labelled_records_go_straight_to_a_model_that_keeps_up(new_app, broker):
    app = new_app(broker, partitions=6)
    spread(app, [{"id": n, **row} for n, row in enumerate(pendigits(6000))])
    app.start()
    await_examples(app, 6000)
    assert not violations(app)
    assert all(e["model_version"] >= 0.7 * n - 400 for n, e in enumerate(by_version(app)))
    assert sum(app.ends(app.pending)) == 0
    assert not app.state_dir.exists()


def by_version(app):
    return sorted(predictions(app), key=lambda each: each["model_version"])


def test_without_a_wait_there_is_no_join(app):
    send(app, ({"id": n, "x": n, "label": "a" if n % 2 else None} for n in range(100)))
    app.start("--label-wait", "0s", "--default-label", "b")
    sources = Counter((each["label"], each["source"]) for each in await_examples(app, 100))
    assert sources == {("a", "inline"): 50, ("b", "default"): 50}
    assert not app.partitions(app.pending)
    assert not app.state_dir.exists()


def test_the_disk_is_foretold_and_records_that_wait_cost_nothing_more(app):
    send(app, ({"id": n, "at": time.time() - 300 + n, "x": n} for n in range(300)), partition=0)
    options = ("--time-field", "at", "--label-wait", "1h")
    check = app.command("check", *app.with_defaults(options, {}))
    assert check.wait() == 0
    assert "at 1.0 records a second, a --label-wait of 1:00:00 will take about" in check.output
    worker = app.start(*options)
    worker.await_log("will take about .* of disk")
    settle(app)
    wait_for(lambda: worker.metric("ranlsh_join_waiting_records") == 300, "the gauge")
    before = app.ends(app.pending)
    time.sleep(3)
    assert (app.ends(app.pending), examples(app)) == (before, [])
