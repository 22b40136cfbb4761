"""`ranlsh forget`: of a class, of a record wherever it is, and with labels that are sent again."""

import signal
import uuid

from confluent_kafka import Message

from ranlsh_worker.audit.past import past_of
from ranlsh_worker.compression import decompress
from ranlsh_worker.kafka.client.cluster import Cluster
from ranlsh_worker.learning.snapshot import saved_model
from tests.support.checker import exported_model, violations
from tests.support.commands import ranlsh
from tests.support.erasure import await_checkpoint_with, erase, profile_has
from tests.support.faults import After
from tests.support.outputs import await_examples, examples
from tests.support.teaching import (
    ShortMemory,
    labelled_examples,
    learned_from,
    lie,
    probe,
    record,
    send,
    teach,
    teach_inline,
    truth,
)
from tests.support.waiting import wait_for


def labels(numbers):
    return [{"id": number, "label": truth(number)} for number in numbers]


def test_a_class_or_a_record_can_be_forgotten_and_that_can_be_taken_back(narrow_app):
    app = narrow_app
    worker = app.start().await_ready()
    teach_inline(app, range(300))
    before = exported_model(app).to_bytes()
    assert "100 of 'c'" in ranlsh(app, "forget", "--label", "c", "--dry-run")
    assert len(examples(app)) == 300

    offset = ranlsh(app, "forget", "--label", "c", "--json")["command_offset"]
    assert "c" not in probe(app, 302)["probabilities"]
    ranlsh(app, "forget", "--undo", offset)
    assert exported_model(app).to_bytes() == before
    assert probe(app, 305)["prediction"] == "c"

    worker.stop()
    said = ranlsh(app, "forget", "--id", 7)
    assert all(words in said for words in ("copies", app.examples, "No worker is running"))
    assert "forgotten already" in ranlsh(app, "forget", "--id", 7, fails=True)
    app.start().await_ready()
    teach_inline(app, [7, 300])
    assert probe(app, 306)["model_version"] == 300
    assert [each["id"] for _, each in labelled_examples(app)[300:]] == [300]


def test_labels_that_are_sent_again_are_learned_once_and_only_while_forgotten(narrow_app):
    app = narrow_app
    app.start().await_ready()
    teach(app, range(100), lambda n: lie(n) if n < 50 else truth(n))
    ranlsh(app, "forget", "--offsets", "0:")
    send(app, labels(range(100)) * 2)
    again = await_examples(app, 200)[100:]
    assert [(each["id"], each["label"]) for each in again] == [(n, truth(n)) for n in range(100)]
    assert exported_model(app).version == 100

    offset = ranlsh(app, "forget", "--offsets", "0:", "--json")["command_offset"]
    assert "are forgotten" in ranlsh(app, "forget", "--offsets", "10:20", fails=True)
    ranlsh(app, "forget", "--undo", offset)
    send(app, labels(range(100)))
    teach(app, [100])
    assert [each["id"] for each in await_examples(app, 201)[200:]] == [100]


def test_an_id_stays_out_whether_it_waits_was_learned_or_is_yet_to_come(app):
    app.start().await_ready()
    teach(app, range(100))
    send(app, [record(100, secret="waits"), record(101, secret="was learned"), *labels([101])])
    assert ranlsh(app, "explain", "--id", 100, "--json")["label"] is None
    said = [ranlsh(app, "forget", "--id", number, "--json") for number in (100, 101, 102)]
    assert [each["examples"] for each in said] == [0, 1, 0]

    send(app, [record(102, secret="comes later"), *labels([100, 101, 102])])
    send(app, [record(101, secret="comes again", label="a"), {"id": 101, "label": "b"}])
    teach(app, [103])
    assert [each["id"] for each in await_examples(app, 102)[100:]] == [101, 103]
    assert exported_model(app).to_bytes() == learned_from(labelled_examples(app, but=[101]))

    ranlsh(app, "forget", "--undo", said[0]["command_offset"])
    send(app, labels([100]))
    assert await_examples(app, 103)[-1]["features"]["secret"] == "waits"


def test_more_forgotten_ids_than_a_record_can_hold_are_checkpointed_and_stay_out(narrow_app):
    app, ids = narrow_app, [str(uuid.uuid4()) for _ in range(50_000)]
    worker = app.start().await_ready()
    teach_inline(app, range(100))
    worker.stop()
    size = erase(app, ids)
    worker = app.start().await_ready()
    saved = await_checkpoint_with(app, len(ids))
    assert [each.of_id for each in saved.commands] == ids

    ranlsh(app, "forget", "--id", 7)
    await_checkpoint_with(app, len(ids) + 1)
    stored = sum(len(each.value() or b"") for each in app.read(app.history, 0))
    assert stored < 1.5 * size, "the ids are stored once"
    ranlsh(app, "forget", "--undo", saved.commands[0].offset)
    worker.stop()
    app.start().await_ready()
    send(app, [record(0, label="a") | {"id": each} for each in (ids[1], ids[-1], 7, ids[0])])
    assert probe(app, 100)["model_version"] == 100
    assert examples(app)[-1][1]["id"] == ids[0]


def test_the_profile_of_fields_loses_a_forgotten_records_numbers(narrow_app):
    app, own, other = narrow_app, record(7)["noise"], record(8)["noise"]
    worker = app.start().await_ready()
    teach_inline(app, range(200))
    wait_for(lambda: profile_has(app, own), "the profile")
    worker.stop()
    app.start().await_ready()
    ranlsh(app, "forget", "--id", 7)
    wait_for(lambda: not profile_has(app, own), "the profile without it")
    assert profile_has(app, other)

    teach_inline(app, [7])
    teach_inline(app, [200])
    wait_for(lambda: profile_has(app, record(200)["noise"]), "the record that fills the gap")
    assert not profile_has(app, own)


def test_a_forgotten_record_that_waits_gets_no_default_label(narrow_app):
    app = narrow_app
    app.start("--default-label", "a", "--time-field", "at", "--label-wait", "1h").await_ready()
    send(app, (record(number, at="2020-01-01T00:00:00Z") for number in range(10)))
    ranlsh(app, "forget", "--id", 4)
    send(app, (record(number, at="2020-01-01T02:00:00Z") for number in range(10, 200)))
    assert [each["id"] for each in await_examples(app, 9)[:9]] == [0, 1, 2, 3, 5, 6, 7, 8, 9]


def test_a_forgotten_record_leaves_an_idle_application_when_the_history_has_passed(narrow_app):
    app = narrow_app

    def checkpoints_that_know():
        past = past_of(Cluster(app.broker), app.name)
        models = {each.id: saved_model(past.models.history.load(each)) for each in past.saved}
        return {key for key, model in models.items() if "secret" in model.fields}

    def is_in_the_examples():
        return any(b"secret" in message.value() for message in app.read(app.examples))

    def is_pending():
        return any(b"secret" in decompress(message.value()) for message in app.read(app.pending))

    def stored_checkpoints():
        parts = filter(Message.value, app.read(app.history, 1))
        return {each.key().decode().partition("/")[0] for each in parts}

    worker = app.start().await_ready()
    send(app, [record(0, secret="a diagnosis"), *labels([0])])
    teach(app, range(1, 100))
    wait_for(checkpoints_that_know, "a checkpoint")
    ranlsh(app, "forget", "--id", 0)
    worker.stop()
    knowing = checkpoints_that_know()
    assert knowing & stored_checkpoints()
    assert is_in_the_examples()
    assert is_pending()

    app.start("--history", "2s", "--label-wait", "1s", fault=ShortMemory()).await_ready()
    wait_for(lambda: not is_in_the_examples(), "the example to go")
    wait_for(lambda: not knowing & stored_checkpoints(), "Kafka to compact the history")
    assert not checkpoints_that_know()
    wait_for(lambda: not is_pending(), "the record to leave the pending ones")
    send(app, [record(0, secret="a diagnosis"), *labels([0])])
    assert not is_pending()
    assert not is_in_the_examples()
    assert probe(app, 100)["model_version"] == 99


def test_a_forget_that_is_killed_halfway_changes_nothing(narrow_app):
    app = narrow_app
    app.start().await_ready()
    teach(app, range(100))
    fault = After("pending", signal.SIGKILL, writes=1)
    options = ("--offsets", "0:", "--name", app.name, "-X", "transaction.timeout.ms=5000")
    command = app.command("forget", *options, fault=fault)
    assert command.wait() == -signal.SIGKILL
    send(app, labels(range(100)))
    teach(app, [100])
    assert [each["id"] for each in await_examples(app, 101)] == list(range(101))
    assert not violations(app)


def test_a_class_is_one_in_all_its_spellings(narrow_app):
    app, spellings = narrow_app, [("on time", "On Time"), ("late", "LATE"), ("1", "1.0")]
    app.start().await_ready()
    teach_inline(app, range(1500), lambda n: spellings[n % 3][n >= 900])
    facts = ranlsh(app, "history", "--json")
    assert sum(each["accuracy"] * each["examples"] for each in facts["periods"]) > 1400
    assert not facts["contradictions"]
    assert ranlsh(app, "forget", "--label", "Late", "--json")["examples"] == 500
    assert exported_model(app).classes == ("on time", "1")


def test_a_lost_block_of_forgotten_ids_is_made_again_from_the_examples(narrow_app):
    app, ids = narrow_app, [f"gone-{number}" for number in range(1200)]
    worker = app.start().await_ready()
    teach_inline(app, range(30))
    worker.stop()
    erase(app, ids)
    worker = app.start().await_ready()
    await_checkpoint_with(app, len(ids))
    worker.stop()
    block = next(m for m in app.read(app.history, 0) if b'"kind":"commands"' in (m.value() or b""))
    app.producer.produce(app.history, None, block.key(), 0)
    app.producer.flush()
    assert not any(each.commands for each in past_of(Cluster(app.broker), app.name).saved)

    app.start().await_ready()
    assert [each.of_id for each in await_checkpoint_with(app, len(ids)).commands] == ids
    send(app, [record(0, label="a") | {"id": ids[0]}])
    assert probe(app, 30)["model_version"] == 30
