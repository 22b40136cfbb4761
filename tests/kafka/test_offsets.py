"""A worker goes by its own progress, whatever happens to the group's offsets."""

import time
from contextlib import closing

import pytest
from confluent_kafka import Consumer, TopicPartition

from tests.support.checker import assert_equals_evaluate, assert_exactly_once
from tests.support.commands import ranlsh
from tests.support.outputs import published


@pytest.fixture
def app(inline_app):
    """Has served 500 records, and has 500 more to serve."""
    inline_app.send(500)
    inline_app.run()
    inline_app.send(500)
    return inline_app


def reset(app, offset):
    with closing(Consumer(app.config | {"group.id": app.name})) as other:
        other.list_topics(app.name)
        other.commit(offsets=[TopicPartition(app.name, 0, offset)], asynchronous=False)


@pytest.mark.parametrize("offset", [100, 900], ids=["back", "forward"])
def test_moving_them_repeats_nothing_and_skips_nothing(app, offset):
    reset(app, offset)
    app.start().await_log("going on from the state topic's.*ranlsh skip")
    assert_equals_evaluate(app)


def test_they_are_deleted(app):
    app.admin.delete_consumer_groups([app.name])[app.name].result()
    app.start()
    assert_exactly_once(app)


def test_they_stand_in_for_a_damaged_head(app):
    app.producer.produce(app.state, b"damage", "0/head", partition=0)
    app.producer.flush()
    app.start().await_log("its progress is damaged")
    assert_equals_evaluate(app)


def test_an_operator_skips_to_a_time_and_to_the_end(app):
    time.sleep(0.01)
    moment = time.time()
    time.sleep(0.01)  # timestamps are in milliseconds
    app.send(100)
    assert "none is skipped" in ranlsh(app, "skip", "--to", "1d")
    assert "goes on at offset 1000" in ranlsh(app, "skip", "--to", moment)
    worker = app.start().await_ready()
    app.drain()
    with worker.frozen():
        app.send(50)
        assert "Stop them first" in ranlsh(app, "skip", "--to", "latest", fails=True)
    app.drain()
    worker.stop()
    app.send(100)
    assert "not an input" in ranlsh(app, "skip", "--to", "latest", "--input", "other", fails=True)
    ranlsh(app, "skip", "--to", "latest")
    app.send(10)
    app.run()
    served = sorted(offset for offset, _ in published(app)[0])
    assert served == [*range(500), *range(1000, 1150), *range(1250, 1260)]


def test_a_consumer_group_that_is_another_programs(narrow_app):
    narrow_app.send(10)
    narrow_app.committed()  # waits for the group's coordinator
    reset(narrow_app, 5)
    assert "If the group is another program's" in narrow_app.start().error()
