"""An application's topics and progress as a file, and back into a broker."""

import lzma
from contextlib import closing
from pathlib import Path

import msgpack
from confluent_kafka import Consumer, Producer, TopicCollection, TopicPartition
from confluent_kafka.admin import AlterConfigOpType, ConfigEntry, ConfigResource

FIXTURES = Path(__file__).parents[1] / "fixtures"
TIMESTAMP = 1_700_000_000_000
"""Of every input record, then and now, so that none gets too old to await its label."""


def save(name, recording, version=1):
    _file(name, version).write_bytes(lzma.compress(msgpack.packb(recording)))


def load(name, version=1):
    return msgpack.unpackb(lzma.decompress(_file(name, version).read_bytes()))


def _file(name, version):
    return FIXTURES / f"applications-v{version}" / f"{name}.msgpack.xz"


def record(app):
    def messages(topic):
        return sorted(
            [m.partition(), m.offset(), m.key(), m.value(), m.headers()] for m in app.read(topic)
        )

    return {
        "name": app.name,
        "input_id": topic_id(app, app.name),
        "progress": app.committed(),
        "input": messages(app.name),
        **{kind: messages(getattr(app, kind)) for kind in ("predictions", "rejected", "state")},
    }


def restore(app, recording):
    """Everything is as recorded, except for the input's name and id, which progress cites."""
    keep_input(app)
    restore_log(app, app.name, recording["input"], recording["progress"])
    for kind in ("predictions", "rejected", "state"):
        topic, policy = getattr(app, kind), "compact" if kind == "state" else "delete"
        app.create(topic, len(recording["progress"]), {"cleanup.policy": policy})
        renamed = {recording["name"]: app.name, recording["input_id"]: topic_id(app, app.name)}
        for partition, _, key, value, headers in recording[kind]:
            if kind == "state" and key.endswith(b"/head"):
                for old, new in renamed.items():
                    value = value.replace(old.encode(), new.encode())
            app.producer.produce(topic, value, key, partition, headers=dict(headers or ()))
    assert app.producer.flush() == 0
    commit(app, app.name, recording["progress"])


def commit(app, topic, offsets):
    app.committed()  # waits for the group's coordinator
    with closing(Consumer(app.config | {"group.id": app.name})) as consumer:
        consumer.list_topics(topic)
        places = [TopicPartition(topic, *place) for place in enumerate(offsets)]
        consumer.commit(offsets=places, asynchronous=False)


def keep_input(app):
    """Or the broker would delete records as old as `TIMESTAMP`."""
    forever = ConfigEntry("retention.ms", "-1", incremental_operation=AlterConfigOpType.SET)
    topic = ConfigResource("topic", app.name, incremental_configs=[forever])
    app.admin.incremental_alter_configs([topic])[topic].result()


def send(app, records):
    for key, value in records:
        app.producer.produce(app.name, value, key, timestamp=TIMESTAMP)
    assert app.producer.flush() == 0


def restore_log(app, topic, messages, ends):
    """Each record gets its own offset again, where markers have left gaps too."""
    filler = Producer(app.config | {"transactional.id": f"{app.name}-filler"})
    filler.list_topics(topic)
    filler.init_transactions()
    for partition, end in enumerate(ends):
        own = [message for message in messages if message[0] == partition]
        for (_, offset, key, value, headers), after in zip(own, [*own[1:], [0, end]], strict=False):
            message = {"value": value, "key": key, "headers": dict(headers or ())}
            _send(app, filler, topic, partition, message, gap=after[1] - offset - 1)
    assert app.producer.flush() == 0
    found = sorted([m.partition(), m.offset(), m.key()] for m in app.read(topic))
    assert found == [message[:3] for message in messages]


def _send(app, filler, topic, partition, message, gap):
    """A gap of one is the record's own commit marker. A longer one is an aborted transaction."""
    message |= {"partition": partition, "timestamp": TIMESTAMP}
    if gap != 1:
        app.producer.produce(topic, **message)
    if gap == 0:
        return
    app.producer.flush()
    filler.begin_transaction()
    if gap == 1:
        filler.produce(topic, **message)
        filler.commit_transaction()
    else:
        for _ in range(gap - 1):
            filler.produce(topic, b"", b"filler", partition)
        filler.flush()
        filler.abort_transaction()
    # The call returns before the marker is written.
    list(app.read(topic, partition))


def topic_id(app, topic):
    return str(app.admin.describe_topics(TopicCollection([topic]))[topic].result().topic_id)
