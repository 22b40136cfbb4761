"""What only a cluster shows: topics that are slow to appear, and partitions without a leader."""

from signal import SIGCONT, SIGKILL, SIGSTOP

import pytest

from tests.support.checker import assert_exactly_once
from tests.support.cluster import ThreeBrokers
from tests.support.faults import After, NoController
from tests.support.wire import unregister

pytestmark = pytest.mark.long


@pytest.fixture(scope="module")
def cluster(start_kafka):
    return start_kafka(ThreeBrokers)


def test_first_starts_on_topics_that_were_just_made(new_app, cluster):
    workers = [new_app(cluster.address).start() for _ in range(4)]
    for worker in workers:
        worker.await_ready()


def test_topics_are_replicated_as_the_input_although_no_controller_is_named(new_app, cluster):
    app = new_app(cluster.address, partitions=1)
    app.start(fault=NoController()).await_ready()
    state = app.admin.list_topics(app.state).topics[app.state]
    assert len(state.partitions[0].replicas) == 3


@pytest.mark.parametrize("which", ["predictions", "examples"])
def test_a_partition_really_has_no_leader_at_the_commit(new_app, cluster, which):
    """The worker is told that the commit has succeeded, and no later one makes up for it."""
    app, broker = new_app(cluster.address, partitions=1, late=False), cluster.brokers[3]
    config = {"min.insync.replicas": 1, "retention.ms": -1}
    app.create(getattr(app, which), 1, config, only_on=broker.number)
    app.send(500)
    patient = ("-X", "transaction.timeout.ms=60000", "-X", "session.timeout.ms=60000")
    worker = app.start(*patient, "--chunk-wait", 2, fault=After("offsets", SIGSTOP))
    worker.await_log("fault struck")
    with broker.down():
        worker.signal(SIGCONT)
        app.drain()
    worker.await_log("(?s)stays open.*is ready")
    assert_exactly_once(app)


def test_a_new_partition_waits_alone_while_too_few_brokers_are_up_to_grow_the_state(
    new_app, cluster
):
    app, broker = new_app(cluster.address, partitions=1), cluster.brokers[2]
    app.run()
    app.add_partitions(2)
    app.send(500)
    with broker.down():
        unregister(cluster.brokers[1].address, broker.number)
        worker = app.start()
        worker.await_log("cannot grow yet")
        worker.await_metric("ranlsh_records_total", app.ends(app.name)[0])
    assert_exactly_once(app)


def test_the_groups_coordinator_is_killed(new_app, cluster):
    app = new_app(cluster.address)
    with app.under_load(200):
        worker = app.start().await_ready()
        group = app.admin.describe_consumer_groups([app.name])[app.name].result()
        with cluster.brokers[group.coordinator.id].down(SIGKILL):
            worker.await_metric("ranlsh_records_total", worker.metric("ranlsh_records_total") + 500)
            assert "did not return" not in worker.output
    assert_exactly_once(app)
