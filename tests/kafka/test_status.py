"""`ranlsh status` on real Kafka."""

import json
import os
from contextlib import closing

import pytest
from confluent_kafka import KafkaException

from ranlsh_worker.kafka.client.cluster import Cluster
from ranlsh_worker.monitoring.status.board import Board
from tests.support.application import QUICK_TAKEOVER
from tests.support.waiting import PATIENCE, wait_for


def status(app, is_done):
    def ask():
        process = app.command("status", "--name", app.name, "--json")
        assert process.wait() == 0, process.output
        facts = json.loads(process.output)
        return is_done(facts) and facts

    return wait_for(ask, "the status")


def test_status_adds_up_the_workers_and_knows_the_lag_when_none_runs(app):
    assert "Check --name" in app.command("status", "--name", app.name).error()
    workers = [app.start(*QUICK_TAKEOVER).await_ready() for _ in range(2)]
    status(app, lambda facts: facts["workers"] == 2 and facts["state"] == "ok")
    app.send(900)
    app.drain()
    assert status(app, lambda facts: facts["recent"]["records"] == 900)["lag"] == 0

    for worker in workers:
        worker.stop()
    app.send(70)
    facts = status(app, lambda facts: not facts["workers"])
    assert (facts["state"], facts["lag"]) == ("error", 70)
    screen = app.command("status", "--name", app.name)
    assert screen.wait() == 0
    assert f"70 on {app.name}" in screen.output
    assert "Start one with `ranlsh run`" in screen.output


def test_a_note_that_kafka_refuses_is_not_taken_for_stored(app):
    app.create(app.state, 1, {"max.message.bytes": 500})
    with closing(Board(Cluster(app.broker), app.name, "desk", bytes)) as board:
        board.post([("large", os.urandom(2000))])
        with pytest.raises(KafkaException, match="TOO_LARGE"):
            board.flush(PATIENCE)
        board.post([("small", b"x")])
        board.flush(PATIENCE)
        assert board.read() == {"small": b"x"}
