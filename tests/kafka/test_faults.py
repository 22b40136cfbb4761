"""Whatever fails, each record has one output, each label one example, and the model follows."""

import random
import time
from itertools import islice
from signal import SIGCONT, SIGKILL, SIGSTOP

import pytest
from confluent_kafka import Producer

from tests.support.application import QUICK_TAKEOVER, SAME_MEMBER
from tests.support.checker import JUNK, assert_exactly_once, finish, violations
from tests.support.faults import (
    Aborts,
    After,
    LateAssignment,
    WrongCommitOrder,
)
from tests.support.outputs import examples, predictions, settle
from tests.support.waiting import wait_for


def test_kill_within_a_transaction_and_a_checkpoint_while_labels_are_joined(app):
    with app.under_load(500):
        for step in ("pending", "example", "head", "offsets", "commit", "save"):
            worker = app.start(*SAME_MEMBER, fault=After(step, SIGKILL, predictions=200))
            assert worker.wait() == -SIGKILL
        app.start(*SAME_MEMBER)
    assert_exactly_once(app)


def test_transactions_are_aborted_while_labels_are_joined(app):
    with app.under_load(500):
        app.start(fault=Aborts(every=4)).await_log("(?s)(fault struck.*){4}")
    assert_exactly_once(app)


@pytest.mark.long
def test_kill_at_random_moments(app):
    rng = random.Random(1)
    with app.under_load(500):
        workers = [app.start(*QUICK_TAKEOVER) for _ in range(2)]
        for _ in range(4):
            app.drain()
            time.sleep(rng.random())
            workers.pop(rng.randrange(2)).kill()
            workers.append(app.start(*QUICK_TAKEOVER))
    assert_exactly_once(app)


def test_examples_since_the_checkpoint_are_learned_again_but_not_published_or_counted(app):
    worker = app.start(*SAME_MEMBER, "--checkpoint-interval", 3600)
    worker.await_metric("ranlsh_checkpoints_total")
    app.send(900)
    settle(app)
    worker.kill()
    successor = app.start(*SAME_MEMBER).await_ready()
    assert successor.metric("ranlsh_records_total") == 0
    learned = len(examples(app))
    app.send([("last", '{"id": "last", "x0": 1}')])
    assert_exactly_once(app)
    assert {each["id"]: each for each in predictions(app)}["last"]["model_version"] == learned


def test_workers_join_during_restores_and_leave_under_load(new_app, broker):
    app, rng = new_app(broker, partitions=8), random.Random(2)
    app.send(3000)
    with app.under_load(500):
        workers = []
        for _ in range(4):
            workers.append(app.start())
            time.sleep(rng.uniform(0.3, 1))
        for worker in workers:
            worker.await_metric("ranlsh_records_total")
        for worker in workers[:3]:
            worker.stop()
            app.drain()
    assert_exactly_once(app)


def test_an_owner_frozen_past_the_group_timeout_wakes_after_the_takeover(app):
    with app.under_load(500):
        frozen = app.start(*QUICK_TAKEOVER, fault=After("example", SIGSTOP))
        frozen.await_log("fault struck")
        app.start(*QUICK_TAKEOVER)
        app.drain()
        frozen.signal(SIGCONT)
        frozen.await_log("(?s)are lost.*is ready")
        app.drain()
    assert frozen.running
    assert_exactly_once(app)


@pytest.mark.long
def test_a_stall_past_the_poll_interval(app):
    impatient = (*QUICK_TAKEOVER, "-X", "max.poll.interval.ms=2000")
    with app.under_load(500):
        worker = app.start(*impatient, fault=After("prediction", stall=4))
        worker.await_log("(?s)fault struck.*are lost")
        app.drain()
    assert_exactly_once(app)


def test_a_freeze_before_the_first_assignment(app):
    app.send(500)
    worker = app.start(*QUICK_TAKEOVER, fault=LateAssignment())
    worker.await_log("fault struck")
    time.sleep(4)  # two sessions
    worker.signal(SIGCONT)
    assert_exactly_once(app)
    assert "Traceback" not in worker.output


def test_a_transactional_input_with_aborted_records(app):
    producer = Producer(app.config | {"transactional.id": f"{app.name}-source"})
    producer.init_transactions()

    def send(*endings):
        for end in endings:
            producer.begin_transaction()
            for key, value in islice(app.traffic, 300):
                producer.produce(app.name, value, key)
            producer.flush()
            end()

    commit, abort = producer.commit_transaction, producer.abort_transaction
    worker = app.start(*SAME_MEMBER, "--checkpoint-interval", 3600)
    for _ in range(2):
        send(abort, commit, commit, abort)
        app.drain()  # past the last aborted record and its marker, too
    worker.kill()
    app.start(*SAME_MEMBER).await_ready()
    send(commit, abort)
    assert_exactly_once(app)


def test_partitions_are_added_while_running(app):
    app.start("-X", "topic.metadata.refresh.interval.ms=500").await_ready()
    with app.under_load(500):
        app.add_partitions(5)
        wait_for(lambda: sum(app.ends(app.name)[3:]) > 300, "records in the new partitions")
    assert_exactly_once(app)
    assert len(app.partitions(app.state)) == 5


def test_junk_halts_its_own_partition_until_a_start_that_accepts_it(app):
    """A topic of labels is never halted."""
    labels = app.add_label_topic(1)
    for _ in range(1000):
        app.producer.produce(app.name, JUNK[1], partition=1)
        app.producer.produce(labels, JUNK[1])
    app.send(600)
    worker = app.start("--labels", labels)
    worker.await_metric("ranlsh_halted")
    app.send(600)
    wait_for(lambda: app.committed()[::2] == app.ends(app.name)[::2], "the other partitions")
    app.drain(labels)
    [halted] = worker.series("ranlsh_halted")
    assert halted.labels == {"topic": app.name, "partition": "1"}
    worker.stop()
    assert "--max-rejected 1" in worker.output
    app.start("--labels", labels, "--max-rejected", 1)
    assert_exactly_once(app)


def test_sixty_four_partitions_on_one_worker(new_app, broker):
    app = new_app(broker, partitions=64)
    app.send(1500)
    app.start()
    assert_exactly_once(app)


@pytest.mark.parametrize(("first", "harm"), [("outputs", "doubled"), ("progress", "lost")])
def test_the_checker_catches_a_wrong_commit_order(inline_app, first, harm):
    app = inline_app
    app.send(2000)
    assert app.start(*SAME_MEMBER, fault=WrongCommitOrder(first)).wait() == -SIGKILL
    app.start(*SAME_MEMBER).await_ready()
    finish(app)
    found = {each for each in violations(app) if not each.startswith("different")}
    assert found == {f"{harm} outputs", f"{harm} examples"}
