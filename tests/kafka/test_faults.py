"""Whatever fails, the outputs and the final models are those of an uninterrupted run."""

import random
import time
from itertools import islice
from signal import SIGCONT, SIGKILL, SIGSTOP, SIGTERM

import pytest
from confluent_kafka import Producer
from confluent_kafka.admin import NewPartitions

from ranlsh_worker.settings import RecordSettings
from tests.support.application import QUICK_TAKEOVER
from tests.support.checker import assert_exactly_once, finish, violations
from tests.support.faults import (
    STEPS,
    After,
    LateAssignment,
    LostRequest,
    StalledFetch,
    TornCommit,
    WrongCommitOrder,
)
from tests.support.waiting import wait_for

SAME_MEMBER = ("-X", "group.instance.id=one")
"""A restarted worker takes its predecessor's place without waiting for a timeout."""


def test_kill_after_every_step_of_a_transaction_and_a_checkpoint(app):
    with app.under_load():
        for step in STEPS:
            worker = app.start(*SAME_MEMBER, fault=After(step, SIGKILL, predictions=1000))
            assert worker.wait() == -SIGKILL
        app.start(*SAME_MEMBER)
    assert_exactly_once(app)


def test_kill_at_random_moments(app):
    rng = random.Random(1)
    with app.under_load():
        workers = [app.start(*QUICK_TAKEOVER) for _ in range(2)]
        for _ in range(4):
            app.drain()
            time.sleep(rng.random())
            workers.pop(rng.randrange(2)).kill()
            workers.append(app.start(*QUICK_TAKEOVER))
    assert_exactly_once(app)


def test_records_since_the_checkpoint_are_replayed_but_not_published_or_counted(app):
    app.send(600)
    app.run()
    worker = app.start(*SAME_MEMBER, "--checkpoint-interval", 3600)
    for _ in range(2):  # the first commit after a restore has a checkpoint, the second has none
        app.send(900)
        app.drain()
    worker.kill()
    successor = app.start(*SAME_MEMBER).await_ready()
    assert successor.metric("ranlsh_replayed_records_total") >= 900
    assert successor.metric("ranlsh_records_total") == 0
    assert_exactly_once(app)


def test_workers_join_during_restores_and_leave_under_load(new_app, broker):
    app, rng = new_app(broker, partitions=8), random.Random(2)
    app.send(20_000)
    with app.under_load():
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


@pytest.mark.parametrize("step", ["prediction", "offsets", "commit"])
def test_an_owner_frozen_past_the_group_timeout_wakes_after_the_takeover(app, step):
    with app.under_load():
        frozen = app.start(*QUICK_TAKEOVER, fault=After(step, SIGSTOP))
        frozen.await_log("fault struck")
        app.start(*QUICK_TAKEOVER)
        app.drain()
        frozen.signal(SIGCONT)
        frozen.await_log("(?s)are lost.*is ready")
        app.drain()
    assert frozen.running
    assert_exactly_once(app)


def test_a_stall_past_the_poll_interval(app):
    impatient = (*QUICK_TAKEOVER, "-X", "max.poll.interval.ms=2000")
    with app.under_load():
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


@pytest.mark.parametrize(("how", "away"), [(SIGTERM, 0), (SIGKILL, 6)], ids=["restart", "outage"])
def test_the_worker_outlives_the_broker(new_app, local_kafka, how, away):
    app = new_app(local_kafka.address)
    worker = app.start("-X", "transaction.timeout.ms=4000", fault=After("prediction", stall=1.5))
    with app.under_load():
        worker.await_log("fault struck")
    with local_kafka.down(how):
        time.sleep(away)
    app.reconnect()
    with app.under_load():
        app.drain()
    assert worker.running
    assert_exactly_once(app)


@pytest.mark.parametrize("commits", [1, 2], ids=["before a checkpoint", "after one"])
def test_a_commit_that_the_state_topic_misses(narrow_app, commits):
    narrow_app.send(500)
    with narrow_app.under_load():
        narrow_app.start(*SAME_MEMBER, fault=TornCommit(commits)).wait()
    narrow_app.start(*SAME_MEMBER).await_log("from the later")
    assert_exactly_once(narrow_app)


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
    app.send(6000)
    worker = app.start("-X", "queue.buffering.max.messages=50")
    assert_exactly_once(app)
    assert "failed" not in worker.output


def test_sigterm_with_output_still_queued(app):
    app.send(6000)
    worker = app.start("-X", "linger.ms=1000", fault=After("prediction", SIGTERM))
    assert worker.wait() == 0
    assert sum(app.committed()) >= 100
    successor = app.start().await_ready()
    assert successor.metric("ranlsh_replayed_records_total") == 0
    assert_exactly_once(app)


def test_the_groups_offsets_are_deleted(app):
    app.send(3000)
    app.run()
    app.admin.delete_consumer_groups([app.name])[app.name].result()
    app.send(3000)
    app.start()
    assert_exactly_once(app)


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
    with app.under_load():
        app.admin.create_partitions([NewPartitions(app.name, 5)])[app.name].result()
        wait_for(lambda: sum(app.ends(app.name)[3:]) > 300, "records in the new partitions")
    assert_exactly_once(app)
    assert len(app.partitions(app.state)) == 5


def test_junk_halts_its_own_partition_until_a_start_that_accepts_it(app):
    for _ in range(1000):
        app.producer.produce(app.name, b"junk", partition=1)
    app.send(600)
    worker = app.start()
    worker.await_metric("ranlsh_halted")
    assert [each.labels["partition"] for each in worker.series("ranlsh_halted")] == ["1"]
    app.send(600)
    wait_for(lambda: app.committed()[::2] == app.ends(app.name)[::2], "the other partitions")
    worker.stop()
    assert "--max-rejected 1" in worker.output
    app.run("--max-rejected", 1)
    assert not violations(app, RecordSettings(max_rejected=1))


def test_junk_in_the_input_and_on_a_whole_topic_of_labels_stops_no_shared_model(app):
    labels = app.add_label_topic(1)
    for _ in range(1000):
        app.producer.produce(app.name, b"junk", partition=1)
        app.producer.produce(labels, b"junk")
    app.send(600)
    worker = app.start("--labels", labels)
    worker.await_metric("ranlsh_halted", 2)
    app.send(600)
    wait_for(lambda: app.committed()[::2] == app.ends(app.name)[::2], "the other partitions")
    worker.stop()


def test_sixty_four_partitions_on_one_worker(new_app, broker):
    app = new_app(broker, partitions=64)
    app.send(10_000)
    app.start()
    assert_exactly_once(app)


@pytest.mark.parametrize(("first", "harm"), [("outputs", "doubled"), ("progress", "lost")])
def test_the_checker_catches_a_wrong_commit_order(narrow_app, first, harm):
    narrow_app.send(2000)
    assert narrow_app.start(*SAME_MEMBER, fault=WrongCommitOrder(first)).wait() == -SIGKILL
    narrow_app.start(*SAME_MEMBER).await_ready()
    finish(narrow_app)
    assert violations(narrow_app).keys() == {harm}
