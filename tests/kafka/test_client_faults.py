"""The broker goes away or the client misbehaves, and the guarantee holds."""

import time
from signal import SIGKILL, SIGTERM

import pytest

from tests.support.application import SAME_MEMBER
from tests.support.checker import assert_exactly_once
from tests.support.faults import (
    After,
    LostRequest,
    NewLeaders,
    StalledFetch,
    TornCommit,
)


@pytest.mark.parametrize(("how", "away"), [(SIGTERM, 0), (SIGKILL, 6)], ids=["restart", "outage"])
@pytest.mark.long
def test_the_worker_outlives_the_broker(new_app, local_kafka, how, away):
    app = new_app(local_kafka.address)
    worker = app.start("-X", "transaction.timeout.ms=4000", fault=After("prediction", stall=1.5))
    with app.under_load(500):
        worker.await_log("fault struck")
    with local_kafka.down(how):
        time.sleep(away)
    app.reconnect()
    with app.under_load(500):
        app.drain()
    assert worker.running
    assert_exactly_once(app)


def test_a_worker_starts_while_leaders_move(narrow_app):
    narrow_app.send(200)
    narrow_app.run()
    narrow_app.send(200)
    worker = narrow_app.start(fault=NewLeaders()).await_ready()
    narrow_app.drain()
    assert worker.running
    assert_exactly_once(narrow_app)


def test_a_commit_that_the_state_topic_misses(narrow_app):
    with narrow_app.under_load(500):
        narrow_app.start(*SAME_MEMBER, fault=TornCommit(after_commits=3)).wait()
    narrow_app.start(*SAME_MEMBER).await_log("from the later")
    assert_exactly_once(narrow_app)


@pytest.mark.long
def test_a_call_from_which_the_client_never_returns(narrow_app):
    narrow_app.send(500)
    worker = narrow_app.start("-X", "transaction.timeout.ms=2000", fault=LostRequest())
    worker.await_log("did not return")
    assert_exactly_once(narrow_app)


def test_a_consumer_that_stops_fetching_is_replaced(app):
    app.send(500)
    app.start(fault=StalledFetch()).await_log("connecting anew")
    assert_exactly_once(app)


def test_a_producer_queue_smaller_than_a_chunk(app):
    app.send(600)
    worker = app.start("-X", "queue.buffering.max.messages=50")
    assert_exactly_once(app)
    assert "failed" not in worker.output


def test_sigterm_with_output_still_queued(inline_app):
    app = inline_app
    app.send(3000)
    worker = app.start("-X", "linger.ms=1000", fault=After("prediction", SIGTERM))
    assert worker.wait() == 0
    assert sum(app.committed()) >= 100
    app.start()
    assert_exactly_once(app)
