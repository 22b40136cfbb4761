"""When state or input is damaged or gone, the worker heals what it can and names the rest."""

import json
import shutil

import pytest
from confluent_kafka import Producer, TopicPartition

from tests.support.application import QUICK_TAKEOVER
from tests.support.checker import assert_exactly_once, violations
from tests.support.faults import NoTopicIds
from tests.support.outputs import await_examples, predictions, published, settle
from tests.support.traffic import wide_noise
from tests.support.waiting import wait_for


@pytest.fixture
def app(narrow_app):
    """Has run once, over 500 records."""
    narrow_app.send(500)
    worker = narrow_app.start().await_ready()
    settle(narrow_app)
    worker.stop()
    return narrow_app


def overwrite(app, topic, key, value, partition=0):
    app.producer.produce(topic, value, key, partition=partition)
    app.producer.flush()


def expire(app, topic, before):
    [answer] = app.admin.delete_records([TopicPartition(topic, 0, before)]).values()
    answer.result()


def saved_models(app):
    """The entries of those in the history, the newest last."""
    entries = {message.key(): message.value() for message in app.read(app.history, 0)}
    found = map(json.loads, filter(None, entries.values()))
    return sorted((each for each in found if "crc32" in each), key=lambda each: each["timestamp"])


def damage(app, entry):
    overwrite(app, app.history, entry["id"], json.dumps(entry | {"crc32": entry["crc32"] ^ 1}))


def offsets_published(app):
    return sorted(offset for offset, _ in published(app)[0])


@pytest.mark.long
def test_damaged_checkpoints_give_way_to_the_one_before(app):
    app.send(500)
    app.run()
    *_, older, newest = saved_models(app)
    overwrite(app, app.history, newest["id"], b"\xffdamage")
    damage(app, older)
    app.send(500)
    worker = app.start()
    worker.await_log("(?s)passing over a damaged entry.*cannot be used")
    worker.await_metric("ranlsh_damaged_checkpoints_total")
    assert_exactly_once(app)


@pytest.mark.long
def test_twenty_megabytes_are_restored_from_a_compacted_topic_of_bounded_size(narrow_app):
    app, narrow_app.traffic = narrow_app, wide_noise()

    def history_bytes():
        for partition in (0, 1):  # compaction spares the segment being written
            overwrite(app, app.history, "roll", None, partition)
        return sum(len(message.value() or b"") for message in app.read(app.history))

    app.send(300)
    worker = app.start("--checkpoint-interval", 3600, "--history", "0s").await_ready()
    app.drain()
    worker.stop()
    worker = app.start("--checkpoint-interval", 0, "--history", "0s")
    for number in range(1, 6):
        app.send(1)
        worker.await_metric("ranlsh_checkpoints_total", number)
    app.drain()
    worker.stop()
    size = saved_models(app)[-1]["size"]
    assert size > 20e6
    app.configure(app.history, "min.cleanable.dirty.ratio", 0.01)
    app.configure(app.history, "segment.ms", 1)
    wait_for(lambda: history_bytes() < 3 * size, "compaction")
    app.send(1)
    app.run()
    assert [each["model_version"] for each in predictions(app)] == list(range(306))


def test_input_that_expired_unprocessed_stops_the_worker_until_told_to_go_on(app):
    app.send(500)
    expire(app, app.name, before=700)
    error = app.start().error()
    assert "Offsets 500 to 699" in error
    assert "--skip-expired" in error
    assert "500 to 699" in app.run("--skip-expired").output
    assert not set(offsets_published(app)) & set(range(500, 700))
    assert offsets_published(app)[-1] >= 700


def test_a_loss_that_was_accepted_on_an_idle_partition_stays_accepted(app):
    app.send(200)
    expire(app, app.name, before=700)
    app.run("--skip-expired")
    successor = app.start().await_ready()
    assert "expired" not in successor.output
    assert successor.metric("ranlsh_units") > 0


def test_input_that_expires_under_a_running_worker_stops_it(app):
    worker = app.start().await_ready()
    with worker.frozen():
        for _ in range(2):  # a fetch that is under way takes the first batch
            app.send(500)
        expire(app, app.name, before=1500)
    assert "expired before they were processed" in worker.error()


def test_input_that_expired_once_it_was_served_is_not_missed(app):
    before = offsets_published(app)
    expire(app, app.name, before=500)
    app.send([(None, '{"x0": 1}')])
    assert "WARNING" not in app.run().output
    assert offsets_published(app) == [*before, 500]


def test_waiting_records_that_expired_are_a_warning_and_a_metric(app):
    learned = len(list(app.read(app.examples)))
    shutil.rmtree(app.state_dir)
    expire(app, app.pending, before=app.ends(app.pending)[0])
    worker = app.start().await_ready()
    assert "labels will not find their records" in worker.output
    assert worker.metric("ranlsh_replay_gaps_total") == 1
    app.send([(None, '{"id": "new", "x0": 1}'), (None, '{"id": "new", "label": "a"}')])
    assert await_examples(app, learned + 1)[-1]["id"] == "new"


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
def test_another_topic_made_anew_under_a_running_worker(narrow_app, which):
    app, labels = narrow_app, narrow_app.add_label_topic(1)
    topic = labels if which == "labels" else getattr(app, which)
    app.send(300)
    worker = app.start("--labels", labels).await_ready()
    settle(app)
    with worker.frozen():
        *_, last = app.read(topic)
        app.delete(topic)
        app.create(topic, 1, {"retention.ms": -1})
        producer = Producer(app.config)
        for _ in range(1000):
            producer.produce(topic, last.value())
        producer.flush()
    app.send([(None, b'{"x0": 1}')])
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
    app, options = narrow_app, ("--checkpoint-interval", 3600, *QUICK_TAKEOVER)
    worker = app.start(*options).await_ready()
    app.send(300)
    settle(app)
    worker.await_metric("ranlsh_checkpoints_total")
    saved = worker.metric("ranlsh_checkpoints_total")
    app.delete(app.history)
    with app.under_load(40):
        worker.await_log("(?s)history has been made anew.*is ready")
        worker.await_metric("ranlsh_checkpoints_total", saved + 1)
    worker.kill()
    app.send(300)
    app.start(*options).await_ready()
    assert_exactly_once(app)


def test_a_broker_that_loses_its_topic_ids_has_not_lost_its_topics(app):
    for fault in (NoTopicIds(), None):
        app.send(100)
        worker = app.start("--skip-expired", fault=fault).await_ready()
        settle(app)
        worker.stop()
    assert not violations(app)


@pytest.mark.parametrize(
    ("which", "setting", "cure"),
    [
        ("state", {}, "cleanup.policy=compact"),
        ("pending", {"retention.ms": 14 * 86_400_000}, "retention.ms=-1"),
        ("examples", {"retention.ms": 86_400_000}, "retention.ms=-1"),
        ("examples", {"retention.ms": -1, "retention.bytes": 1 << 30}, "retention.bytes=-1"),
        ("examples", {"retention.ms": -1, "cleanup.policy": "compact"}, "cleanup.policy=delete"),
    ],
)
def test_a_topic_from_which_kafka_would_delete_too_much(narrow_app, which, setting, cure):
    narrow_app.create(topic := getattr(narrow_app, which), 1, setting)
    error = narrow_app.start().error()
    assert topic in error
    assert f"Set {cure}" in error


def test_a_retention_that_outlasts_the_wait_and_the_history_is_accepted(narrow_app):
    for topic in (narrow_app.pending, narrow_app.examples):
        narrow_app.create(topic, 1, {"retention.ms": 86_400_000})
    narrow_app.run("--label-wait", "1h", "--history", "12h")


@pytest.mark.parametrize("offsets_too", [False, True])
def test_a_state_topic_that_was_deleted(app, offsets_too):
    app.delete(app.state)
    if offsets_too:
        app.admin.delete_consumer_groups([app.name])[app.name].result()
    assert f"{app.state} has lost the state of partition 0" in app.start().error()


def test_all_checkpoints_damaged(app):
    for entry in saved_models(app):
        damage(app, entry)
    assert "no checkpoint is intact" in app.start().error()


def test_state_from_a_newer_release(app):
    overwrite(app, app.state, "0/head", b'{"format": 4}')
    assert "newer release" in app.start().error()


def test_the_state_of_another_input(app):
    other = f"{app.name}-other"
    app.create(other, 2)
    error = app.start("--input", other, "--name", app.name).error()
    assert f"belongs to the input {app.name}" in error
    assert len(app.partitions(app.state)) == 1


def test_a_restart_with_other_fields_is_remarked_on(app):
    output = app.run("--label-field", "verdict", "--id-field", "order").output
    assert "--label-field" in output
    assert "--id-field" in output


def test_settings_that_contradict_the_checkpoint(app):
    assert "--max-units 77 contradicts the checkpoint" in app.start("--max-units", 77).error()
    assert not violations(app)
