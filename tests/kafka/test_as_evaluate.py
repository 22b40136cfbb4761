"""On one partition with inline labels, predictions are those of `evaluate`, whatever fails."""

from signal import SIGCONT, SIGKILL, SIGSTOP

import pytest

from tests.support.application import QUICK_TAKEOVER, SAME_MEMBER
from tests.support.checker import assert_equals_evaluate, assert_exactly_once, evaluated
from tests.support.faults import STEPS, Aborts, After
from tests.support.waiting import wait_for


@pytest.fixture
def app(inline_app):
    return inline_app


def test_through_a_kill_after_every_step_of_a_transaction_and_a_checkpoint(app):
    with app.under_load(500):
        for step in STEPS:
            worker = app.start(*SAME_MEMBER, fault=After(step, SIGKILL, predictions=200))
            assert worker.wait() == -SIGKILL
        app.start(*SAME_MEMBER)
    assert_equals_evaluate(app)


@pytest.mark.parametrize("fails", [False, True], ids=["refused", "failed"])
def test_through_aborted_transactions(app, fails):
    with app.under_load(500):
        app.start(fault=Aborts(every=5, fails=fails)).await_log("(?s)(fault struck.*){3}")
    assert_equals_evaluate(app)


@pytest.mark.parametrize("step", ["example", "offsets"])
def test_through_a_freeze_a_takeover_and_the_frozen_workers_return(app, step):
    with app.under_load(300):
        frozen = app.start(*QUICK_TAKEOVER, fault=After(step, SIGSTOP))
        frozen.await_log("fault struck")
        second = app.start(*QUICK_TAKEOVER)
        app.drain()
        frozen.signal(SIGCONT)
        frozen.await_log("are lost")
        second.stop()
        frozen.await_log("(?s)are lost.*is ready")
    assert_equals_evaluate(app)


def test_until_partitions_are_added_and_by_the_log_from_then_on(app):
    for _ in range(2):
        app.start("-X", "topic.metadata.refresh.interval.ms=200").await_ready()
    with app.under_load(500):
        wait_for(lambda: app.committed()[0] > 500, "some predictions")
        before = len(list(app.read(app.predictions)))
        app.add_partitions(3)
        wait_for(lambda: min(app.committed()) > 300, "predictions for the new partitions")
    assert_exactly_once(app)
    served = [message.value() for message in app.read(app.predictions, 0)]
    assert served[:before] == evaluated(app)[:before]
