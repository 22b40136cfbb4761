"""When state or input is damaged or gone, the worker heals what it can and names the rest."""

import json
import random
from contextlib import closing

import pytest
from confluent_kafka import Consumer, Producer, TopicPartition
from confluent_kafka.admin import AlterConfigOpType, ConfigEntry, ConfigResource

from tests.support import shared
from tests.support.application import QUICK_TAKEOVER
from tests.support.checker import assert_exactly_once, violations
from tests.support.faults import NoTopicIds
from tests.support.outputs import published, settle
from tests.support.waiting import wait_for


@pytest.fixture
def app(narrow_app):
    """Has run once, over 500 records."""
    narrow_app.send(500)
    narrow_app.run()
    return narrow_app


def overwrite_state(app, key, value):
    app.producer.produce(app.state, value, key, partition=0)
    app.producer.flush()


def expire_input(app, before):
    [answer] = app.admin.delete_records([TopicPartition(app.name, 0, before)]).values()
    answer.result()


def configure(app, topic, name, value):
    entry = ConfigEntry(name, value, incremental_operation=AlterConfigOpType.SET)
    resource = ConfigResource("topic", topic, incremental_configs=[entry])
    app.admin.incremental_alter_configs([resource])[resource].result()


def offsets_published(app):
    return sorted(offset for offset, _ in published(app)[0])


@pytest.mark.parametrize("piece", ["part/0", "manifest"])
def test_a_damaged_newest_checkpoint_gives_way_to_the_one_before(app, piece):
    app.send(500)
    app.run()
    *_, newest = (m.key().decode() for m in app.read(app.state) if m.key().endswith(b"manifest"))
    overwrite_state(app, newest.replace("manifest", piece), b"\xffdamage")
    app.send(500)
    worker = app.start()
    worker.await_log("newest checkpoint is damaged; falling back")
    assert worker.metric("ranlsh_damaged_checkpoints_total") >= 1
    assert_exactly_once(app)


def test_the_groups_offset_stands_in_for_a_damaged_head(app):
    overwrite_state(app, "0/head", b"damage")
    app.send(500)
    app.start()
    assert_exactly_once(app)


def test_twenty_megabytes_are_restored_from_a_compacted_topic_of_bounded_size(narrow_app):
    app, rng = narrow_app, random.Random(0)

    def send_wide_noise(records):
        rows = ([rng.randrange(10) for _ in range(4000)] for _ in range(records))
        app.send((None, json.dumps({"features": x, "label": rng.randrange(500)})) for x in rows)

    def checkpoint_bytes():
        return json.loads(app.checkpoint("show", "--json"))["bytes"]

    def state_bytes():
        return sum(len(message.value() or b"") for message in app.read(app.state))

    send_wide_noise(900)
    worker = app.start("--checkpoint-interval", 0)
    for _ in range(6):
        send_wide_noise(1)
        app.drain()
    worker.stop()
    size = checkpoint_bytes()
    assert size > 20e6
    configure(app, app.state, "min.cleanable.dirty.ratio", "0.01")
    configure(app, app.state, "segment.ms", "1")
    for _ in range(2):  # compaction spares the segment being written
        overwrite_state(app, "roll", b"over")
    wait_for(lambda: state_bytes() < 3 * size, "compaction")
    send_wide_noise(5)
    app.start()
    assert_exactly_once(app)


def test_input_that_expired_unprocessed_stops_the_worker_until_told_to_go_on(app):
    app.send(500)
    expire_input(app, before=700)
    error = app.start().error()
    assert "Offsets 500 to 699" in error
    assert "--skip-expired" in error
    assert "500 to 699" in app.run("--skip-expired").output
    assert not set(offsets_published(app)) & set(range(500, 700))
    assert offsets_published(app)[-1] >= 700


def test_a_loss_that_was_accepted_on_an_idle_partition_stays_accepted(app):
    app.send(200)
    expire_input(app, before=700)
    app.run("--skip-expired")
    successor = app.start().await_ready()
    assert "expired" not in successor.output
    assert successor.metric("ranlsh_units") > 0


def test_input_that_expires_under_a_running_worker_stops_it(app):
    worker = app.start().await_ready()
    with worker.frozen():
        for _ in range(2):  # a fetch that is under way takes the first batch
            app.send(500)
        expire_input(app, before=1500)
    assert "expired before they were processed" in worker.error()


def test_an_expired_replay_is_a_warning_and_a_metric(app):
    worker = app.start(*QUICK_TAKEOVER, "--checkpoint-interval", 3600)
    for _ in range(2):
        app.send(500)
        app.drain()
    worker.kill()
    before = offsets_published(app)
    expire_input(app, before=1500)
    successor = app.start().await_ready()
    assert "cannot be replayed" in successor.output
    assert successor.metric("ranlsh_replay_gaps_total") == 1
    assert successor.metric("ranlsh_units") > 0
    app.send([(None, '{"x0": 1}')])
    app.drain()
    assert offsets_published(app) == [*before, 1500]


def test_an_input_made_anew_is_not_taken_for_the_old_one(app):
    app.delete(app.name)
    app.create(app.name, 1)
    assert "deleted and made anew" in app.start().error()


def test_an_input_made_anew_under_a_running_worker_is_neither_skipped_nor_doubled(app):
    worker = app.start().await_ready()
    with worker.frozen():
        app.delete(app.name)
        app.create(app.name, 1)
        app.producer = Producer(app.config)
        app.send((None, '{"id": "new", "x0": 1}') for _ in range(1500))
    assert "deleted and made anew" in worker.error()
    app.run("--skip-expired")
    answers = [json.loads(message.value()) for message in app.read(app.predictions)]
    assert [each["offset"] for each in answers if each["id"] == "new"] == list(range(1500))


@pytest.mark.parametrize("which", ["labels", "pending", "examples"])
def test_a_shared_models_topic_made_anew_under_a_running_worker(narrow_app, which):
    app, labels = narrow_app, narrow_app.add_label_topic(1)
    topic = labels if which == "labels" else getattr(app, which)
    app.send(300)
    worker = app.start("--labels", labels).await_ready()
    settle(app)
    with worker.frozen():
        *_, last = app.read(topic)
        app.delete(topic)
        app.create(topic, 1)
        producer = Producer(app.config)
        for _ in range(1000):
            producer.produce(topic, last.value())
        producer.flush()
    assert f"{topic} was deleted and made anew" in worker.error()


def test_a_state_topic_made_anew_under_a_running_worker(app):
    worker = app.start().await_ready()
    with worker.frozen():
        app.delete(app.state)
        app.create(app.state, 1, {"cleanup.policy": "compact"})
    app.send(100)
    assert f"{app.state} has lost the state" in worker.error()
    assert offsets_published(app)[-1] < 500


def test_a_history_that_is_deleted_under_a_running_worker_is_written_anew(narrow_app):
    app, options = narrow_app, ("--shared", "--checkpoint-interval", 3600, *QUICK_TAKEOVER)
    worker = app.start(*options).await_ready()
    app.send(300)
    settle(app)
    worker.await_metric("ranlsh_checkpoints_total")
    saved = worker.metric("ranlsh_checkpoints_total")
    app.delete(f"{app.name}.history")
    worker.await_log("(?s)history has been made anew.*is ready")
    worker.await_metric("ranlsh_checkpoints_total", saved + 1)
    worker.kill()
    app.send(300)
    app.start(*options).await_ready()
    settle(app)
    assert not shared.violations(app)


def test_a_broker_that_loses_its_topic_ids_has_not_lost_its_topics(app):
    for fault in (NoTopicIds(), None):
        app.send(100)
        worker = app.start("--skip-expired", fault=fault).await_ready()
        app.drain()
        worker.stop()
    assert not violations(app)


def test_a_state_topic_that_is_not_compacted(narrow_app):
    narrow_app.create(narrow_app.state, 1)
    assert f"{narrow_app.state} is not compacted" in narrow_app.start().error()


@pytest.mark.parametrize("offsets_too", [False, True])
def test_a_state_topic_that_was_deleted(app, offsets_too):
    app.delete(app.state)
    if offsets_too:
        app.admin.delete_consumer_groups([app.name])[app.name].result()
    assert f"{app.state} has lost the state of partition 0" in app.start().error()


def test_both_checkpoints_damaged(app):
    for slot in (0, 1):
        overwrite_state(app, f"0/{slot}/part/0", b"damage")
    assert "no checkpoint is intact" in app.start().error()


def test_state_from_a_newer_release(app):
    overwrite_state(app, "0/head", b'{"format": 3}')
    assert "newer release" in app.start().error()


def test_the_state_of_another_input(app):
    other = f"{app.name}-other"
    app.create(other, 2)
    error = app.start("--input", other, "--name", app.name).error()
    assert f"belongs to the input {app.name}" in error
    assert len(app.partitions(app.state)) == 1


def test_a_consumer_group_that_is_another_programs(narrow_app):
    narrow_app.send(10)
    narrow_app.committed()  # waits for the group's coordinator
    with closing(Consumer(narrow_app.config | {"group.id": narrow_app.name})) as other:
        other.list_topics(narrow_app.name)
        other.commit(offsets=[TopicPartition(narrow_app.name, 0, 5)], asynchronous=False)
    assert "If the group is another program's" in narrow_app.start().error()


@pytest.mark.parametrize("option", ["--label-field", "--id-field"])
def test_a_restart_with_another_field_is_remarked_on(app, option):
    assert f"last ran with {option}" in app.run(option, "other").output


def test_settings_that_contradict_the_checkpoint(app):
    assert "--max-units 77 contradicts the checkpoint" in app.start("--max-units", 77).error()
    assert not violations(app)
