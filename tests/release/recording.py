"""An application's topics and progress as a file, and back into a broker."""

import lzma
from contextlib import closing
from pathlib import Path

import msgpack
from confluent_kafka import Consumer, Producer, TopicCollection, TopicPartition
from confluent_kafka.admin import AlterConfigOpType, ConfigEntry, ConfigResource

FOLDER = Path(__file__).parents[1] / "fixtures" / "applications-v1"
TIMESTAMP = 1_700_000_000_000
"""Of every input record, then and now, so that none gets too old to await its label."""


def save(name, recording):
    (FOLDER / f"{name}.msgpack.xz").write_bytes(lzma.compress(msgpack.packb(recording)))


def load(name):
    return msgpack.unpackb(lzma.decompress((FOLDER / f"{name}.msgpack.xz").read_bytes()))


def record(app):
    def messages(topic):
        return sorted(
            [m.partition(), m.offset(), m.key(), m.value(), m.headers()] for m in app.read(topic)
        )

    return {
        "name": app.name,
        "input_id": _input_id(app),
        "progress": app.committed(),
        "input": messages(app.name),
        **{kind: messages(getattr(app, kind)) for kind in ("predictions", "rejected", "state")},
    }


def restore(app, recording):
    """Everything is as recorded, except for the input's name and id, which progress cites."""
    keep_input(app)
    _restore_input(app, recording["input"], recording["progress"])
    for kind in ("predictions", "rejected", "state"):
        topic, policy = getattr(app, kind), "compact" if kind == "state" else "delete"
        app.create(topic, len(recording["progress"]), {"cleanup.policy": policy})
        renamed = {recording["name"]: app.name, recording["input_id"]: _input_id(app)}
        for partition, _, key, value, headers in recording[kind]:
            if kind == "state" and key.endswith(b"/head"):
                for old, new in renamed.items():
                    value = value.replace(old.encode(), new.encode())
            app.producer.produce(topic, value, key, partition, headers=dict(headers or ()))
    assert app.producer.flush() == 0
    app.committed()  # waits for the group's coordinator
    with closing(Consumer(app.config | {"group.id": app.name})) as consumer:
        consumer.list_topics(app.name)
        offsets = [TopicPartition(app.name, *place) for place in enumerate(recording["progress"])]
        consumer.commit(offsets=offsets, asynchronous=False)


def keep_input(app):
    """Or the broker would delete records as old as `TIMESTAMP`."""
    forever = ConfigEntry("retention.ms", "-1", incremental_operation=AlterConfigOpType.SET)
    topic = ConfigResource("topic", app.name, incremental_configs=[forever])
    app.admin.incremental_alter_configs([topic])[topic].result()


def send(app, records):
    for key, value in records:
        app.producer.produce(app.name, value, key, timestamp=TIMESTAMP)
    assert app.producer.flush() == 0


def _restore_input(app, messages, ends):
    """Each record gets its own offset again. In a learner's input, markers have left gaps."""
    filler = Producer(app.config | {"transactional.id": f"{app.name}-filler"})
    filler.list_topics(app.name)
    filler.init_transactions()
    for partition, end in enumerate(ends):
        own = [message for message in messages if message[0] == partition]
        following = [*(message[1] for message in own[1:]), end]
        for (_, offset, key, value, _), next_offset in zip(own, following, strict=True):
            if next_offset == offset + 1:
                app.producer.produce(app.name, value, key, partition, timestamp=TIMESTAMP)
            else:
                _send_with_gap(app, filler, partition, key, value, next_offset - offset - 1)
    assert app.producer.flush() == 0
    found = sorted([m.partition(), m.offset(), m.key()] for m in app.read(app.name))
    assert found == [message[:3] for message in messages]


def _send_with_gap(app, filler, partition, key, value, gap):
    """A gap of one is the record's own commit marker. A longer one is an aborted transaction."""
    app.producer.flush()
    filler.begin_transaction()
    if gap == 1:
        filler.produce(app.name, value, key, partition, timestamp=TIMESTAMP)
        filler.commit_transaction()
    else:
        app.producer.produce(app.name, value, key, partition, timestamp=TIMESTAMP)
        app.producer.flush()
        for _ in range(gap - 1):
            filler.produce(app.name, b"", partition=partition)
        filler.flush()
        filler.abort_transaction()
    # The call returns before the marker is written.
    list(app.read(app.name, partition))


def _input_id(app):
    return str(app.admin.describe_topics(TopicCollection([app.name]))[app.name].result().topic_id)
