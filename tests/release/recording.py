"""An application's topics as a file, and back into a broker.

Each file in tests/fixtures/applications-v1 (release 0.1.0), -v2 (0.2.0), -v3 (0.3.0) and -v4
(0.3.1) was read from the topics of that release's own workers, and never changes. By the end of
each topic's name, it has the topic's `id`, its `messages` as partition, offset, key, value and
headers, the `ends` of its partitions, and the offsets that the group had `committed` there.
"""

import lzma
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import pairwise
from pathlib import Path

import msgpack
from confluent_kafka import Consumer, Producer, TopicCollection, TopicPartition
from confluent_kafka.admin import OffsetSpec

from ranlsh_worker.compression import compress, decompress, is_compressed
from tests.support.waiting import wait_for

FIXTURES = Path(__file__).parents[1] / "fixtures"
TIMESTAMP = 1_700_000_000_000
"""Of every input record, then and now, so that no label is too late for its record."""


def save(name, app):
    topics = {
        topic.removeprefix(app.name): {
            "id": _topic_id(app, topic),
            "messages": sorted(
                [m.partition(), m.offset(), m.key(), m.value(), m.headers()]
                for m in app.read(topic)
            ),
            "ends": app.ends(topic),
            "committed": any(offsets := app.committed(topic=topic)) and offsets,
        }
        for topic in sorted(app.admin.list_topics().topics)
        if topic.startswith(app.name)
    }
    file_of(name).parent.mkdir(exist_ok=True)
    recorded = {"app": {"name": app.name, "topics": topics}}
    file_of(name).write_bytes(lzma.compress(msgpack.packb(recorded)))


def file_of(name):
    return FIXTURES / f"applications-{name}.msgpack.xz"


def _topic_id(app, topic):
    [found] = app.admin.describe_topics(TopicCollection([topic])).values()
    return str(found.result().topic_id)


def load(name):
    """With the `app`, perhaps its `learner`, and perhaps `probes`: what it went on to answer."""
    found = msgpack.unpackb(lzma.decompress(file_of(name).read_bytes()))
    if "topics" in found:
        return {"app": found, "probes": found["probes"]}
    return found | {role: _by_topic(found[role]) for role in {"app", "learner"} & found.keys()}


def _by_topic(app):
    """Those of 0.1.0 have less, since it cited no offset of any topic but the input."""
    if "topics" in app:
        return app
    ends = app["progress"]
    topics = {"": {"id": app["input_id"], "messages": app["input"], "committed": ends}}
    topics |= {f".{kind}": {"messages": app[kind]} for kind in ("predictions", "rejected", "state")}
    return {"name": app["name"], "topics": {end: {"ends": ends} | t for end, t in topics.items()}}


def restore(app, recorded, renamed):
    """All is as recorded but the topics' names and ids, which are added to `renamed`."""
    app.configure(app.name, "retention.ms", -1)
    renamed[recorded["name"]] = app.name
    topics = {app.name + end: topic for end, topic in recorded["topics"].items()}
    for name, topic in topics.items():
        if name != app.name:
            policy = "compact" if name in (app.state, app.history) else "delete"
            app.create(name, len(topic["ends"]), {"cleanup.policy": policy, "retention.ms": "-1"})
        if "id" in topic:
            renamed[topic["id"]] = _topic_id(app, name)
    logs = [
        (name, number) for name, topic in topics.items() for number in range(len(topic["ends"]))
    ]
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda log: _restore_log(app, *log, topics[log[0]], renamed), logs))
    for name, topic in topics.items():
        if topic.get("committed"):
            _commit(app, name, topic["committed"])
    app.label_topics += [name for name in topics if "-labels" in name]


def _restore_log(app, name, partition, topic, renamed):
    """Each record gets its own offset again. A transaction's marker fills a gap of one."""
    own = [message[1:] for message in topic["messages"] if message[0] == partition]
    how = {"transactional.id": f"{name}-{partition}-restorer", "retry.backoff.ms": 10}
    plain, filler = Producer(app.config), Producer(app.config | how)
    filler.list_topics(name)
    filler.init_transactions()

    def send(producer, key, value, headers):
        key, value = (_renamed(each, renamed) for each in (key, value))
        headers = {header: _renamed(each, renamed) for header, each in headers or ()}
        producer.produce(name, value, key, partition, headers=headers, timestamp=TIMESTAMP)

    for (offset, *message), (following, *_) in pairwise([*own, [topic["ends"][partition]]]):
        gap = following - offset - 1 if "id" in topic else 0
        if gap != 1:
            send(plain, *message)
        if gap:
            assert plain.flush() == 0
            filler.begin_transaction()
            for each in [message] if gap == 1 else [(b"filler", b"", None)] * (gap - 1):
                send(filler, *each)
            assert filler.flush() == 0
            filler.commit_transaction() if gap == 1 else filler.abort_transaction()
            _await_end(app, TopicPartition(name, partition), following)
    assert plain.flush() == 0


def _await_end(app, log, end):
    """A transaction's last call returns before its marker is written."""

    def is_there():
        return app.admin.list_offsets({log: OffsetSpec.latest()})[log].result().offset == end

    wait_for(is_there, "the marker")


def _renamed(data, renamed):
    """Old and new are of one length, so nothing else in a message has to change."""
    if data and is_compressed(data):
        plain = decompress(data)
        return data if (new := _renamed(plain, renamed)) == plain else compress(new)
    for old, new in renamed.items():
        data = data and data.replace(old.encode(), new.encode())
    return data


def _commit(app, topic, offsets):
    app.committed()  # waits for the group's coordinator
    with closing(Consumer(app.config | {"group.id": app.name})) as consumer:
        consumer.list_topics(topic)
        places = [TopicPartition(topic, *place) for place in enumerate(offsets)]
        consumer.commit(offsets=places, asynchronous=False)
