"""Upgrading a running group, as docs/operations.md says to, with the release's real workers."""

import re
from signal import SIGCONT, SIGTERM, SIGUSR1

import pytest

from tests.release.oracle import (
    assert_answered_once,
    assert_forwarded_once,
    assert_learned_once,
)
from tests.support.application import QUICK_TAKEOVER
from tests.support.outputs import predictions
from tests.support.waiting import wait_for

RECORDS = "ranlsh_records_total"
LOAD = 300


def stop_together(old_workers):
    for worker in old_workers:
        if worker.running:
            worker.signal(SIGTERM)
    for worker in old_workers:
        assert_ended_well(worker)


def assert_ended_well(old):
    """An old worker that is handed a newer checkpoint gives up, and says why."""
    if old.wait() != 0:
        assert re.search("(?i)format.*upgrade", old.error())


def finish(app, workers):
    app.drain()
    for worker in workers:
        worker.await_ready()
    for worker in workers:
        worker.stop()
    app.run()  # a stop that meets another's rebalance leaves no last checkpoint
    assert_answered_once(app)


def test_new_workers_join_and_then_the_old_ones_stop(new_app, broker, release):
    app = new_app(broker, partitions=4)
    with app.under_load(LOAD):
        old = [release.start(app) for _ in range(2)]
        for worker in old:
            worker.await_metric(RECORDS, 100)
        new = [app.start() for _ in range(2)]
        for worker in new:
            worker.await_metric(RECORDS, 100)
        stop_together(old)
        app.drain()
    finish(app, new)
    assert_learned_once(app)


@pytest.mark.parametrize("call", ["send_offsets_to_transaction", "commit_transaction"])
def test_an_old_worker_that_froze_in_a_transaction_wakes_after_the_takeover(app, release, call):
    with app.under_load(LOAD):
        old = release.start(app, *QUICK_TAKEOVER, freeze_before=call)
        old.await_metric(RECORDS, 200)
        old.signal(SIGUSR1)
        old.await_log("freezing")
        new = app.start(*QUICK_TAKEOVER)
        app.drain()
        new.await_metric("ranlsh_checkpoints_total", 3)
        old.signal(SIGCONT)
        # It joins again and is handed a partition, whose checkpoint it either reads or refuses.
        rejoined = "(?s)are lost.*is ready"
        wait_for(lambda: not old.running or re.search(rejoined, old.output), "the old worker")
        stop_together([old])
        app.drain()
    finish(app, [new])
    assert_learned_once(app)


def test_followers_and_then_their_learner(new_app, broker, release):
    app, learner = new_app(broker, partitions=2), new_app(broker, partitions=1)
    following = ("--follow", learner.name)

    def await_serving(version):
        wait_for(lambda: predictions(app)[-1]["model_version"] > version, "a newer model")

    with app.under_load(LOAD):
        old_learner = release.start(learner, "--checkpoint-interval", 0.5)
        old_follower = release.start(app, *following)
        old_follower.await_metric(RECORDS, 100)
        follower = app.start(*following)
        follower.await_metric(RECORDS, 100)
        stop_together([old_follower])
        await_serving(old_learner.metric(RECORDS))

        successor = learner.start().await_ready()
        stop_together([old_learner])
        await_serving(sum(learner.ends(learner.name)))
    app.drain()
    follower.stop()
    assert_answered_once(app)
    assert_forwarded_once(app, learner)
    finish(learner, [successor])
    assert_learned_once(learner)
