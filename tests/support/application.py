"""One application on a real broker: its input topic, its workers, and readers for its topics."""

import threading
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from itertools import chain, count, islice

from confluent_kafka import (
    OFFSET_BEGINNING,
    Consumer,
    KafkaError,
    KafkaException,
    Producer,
    TopicPartition,
)
from confluent_kafka.admin import (
    AdminClient,
    AlterConfigOpType,
    ConfigEntry,
    ConfigResource,
    NewPartitions,
    NewTopic,
)

from ranlsh_worker.kafka.client.cluster import Cluster
from ranlsh_worker.kafka.client.offsets import Log, held_offsets
from tests.support.process import Process
from tests.support.traffic import is_late_label, traffic
from tests.support.waiting import PATIENCE, wait_for

QUICK_TAKEOVER = ("-X", "session.timeout.ms=2000", "-X", "heartbeat.interval.ms=200")
SAME_MEMBER = ("-X", "group.instance.id=one")
"""A restarted worker takes its predecessor's place without waiting for a timeout."""
PRODUCER = {
    "allow.auto.create.topics": False,  # or it would bring a deleted topic back
    "enable.idempotence": True,
    "topic.metadata.refresh.interval.ms": 1000,
    "metadata.recovery.strategy": "none",  # starting over can lose a request for good
}


class Application:
    def __init__(self, broker, folder, partitions=3, seed=0, late=True, suffix=""):
        """Unless some labels are `late`, those of the usual traffic come with their records."""
        self.broker, self.folder = broker, folder
        self.connection = ["--brokers", broker]
        self.name = f"test-{uuid.uuid4().hex[:8]}{suffix}"
        self.predictions, self.rejected, self.state, self.pending, self.examples, self.history = (
            f"{self.name}.{ending}"
            for ending in ("predictions", "rejected", "state", "pending", "examples", "history")
        )
        self.inputs, self.label_topics = [self.name], []
        self.state_dir = folder / f"{self.name}-stores"
        self.config = {"bootstrap.servers": broker, "log_level": 0, "reconnect.backoff.max.ms": 500}
        self.admin = AdminClient(self.config | {"allow.auto.create.topics": False})
        self._askers = {}
        self.reconnect()
        self.traffic = traffic(seed, late)
        self.delivered_at = []
        """When each call of `send` was done, in milliseconds."""
        self.workers = []
        self.processes = []
        self._outputs = (folder / f"{self.name}-{number}.log" for number in count())
        self.create(self.name, partitions)

    def reconnect(self):
        """A producer that has seen the last broker go may never find one again."""
        self.producer = Producer(self.config | PRODUCER)

    def close(self):
        for process in self.processes:
            process.kill()
        while self._askers:
            self._askers.popitem()[1].close()

    def command(self, *arguments, fault=None):
        process = Process([*arguments, *self.connection], next(self._outputs), fault)
        self.processes.append(process)
        return process

    def start(self, *options, fault=None):
        """Start a worker. An application keeps the options of its last start that are left out."""
        options = self.with_defaults(options, {"--metrics-port": 0, "--checkpoint-interval": 0.5})
        self.workers.append(self.command("run", *options, fault=fault))
        return self.workers[-1]

    def with_defaults(self, options, defaults):
        """Its input, its folder and these defaults, where the options do not name them."""
        given = {str(each).partition("=")[0] for each in options}
        defaults = {"--input": self.name, "--state-dir": self.state_dir} | defaults
        return [*chain(*(pair for pair in defaults.items() if pair[0] not in given)), *options]

    def run(self, *options):
        """Have one worker process all the input, and stop it."""
        worker = self.start(*options).await_ready()
        self.drain()
        worker.stop()
        return worker

    def checkpoint(self, *arguments):
        process = self.command("checkpoint", *arguments, "--name", self.name)
        assert process.wait() == 0, process.output
        return process.output

    def create(self, topic, partitions, config=None, only_on=None):
        """`only_on` is the id of a broker."""
        where = {"replica_assignment": [[only_on]] * partitions} if only_on else {}
        new = NewTopic(topic, partitions, config=config or {}, **where)
        self.admin.create_topics([new])[topic].result()
        wait_for(lambda: len(self.partitions(topic)) == partitions, f"the topic {topic}")

    def add_label_topic(self, partitions):
        """From now on, most late labels of the usual traffic go there, under no key."""
        self.label_topics.append(f"{self.name}-labels{len(self.label_topics)}")
        self.create(self.label_topics[-1], partitions)
        return self.label_topics[-1]

    def add_input(self, partitions):
        """From now on, about half of the usual traffic goes there."""
        self.inputs.append(f"{self.name}-input{len(self.inputs)}")
        self.create(self.inputs[-1], partitions)
        return self.inputs[-1]

    def add_partitions(self, total, topic=None):
        topic = topic or self.name
        self.admin.create_partitions([NewPartitions(topic, total)])[topic].result()
        wait_for(lambda: len(self.partitions(topic)) == total, "the new partitions")
        self.producer.list_topics(topic)

    def configure(self, topic, name, value):
        entry = ConfigEntry(name, str(value), incremental_operation=AlterConfigOpType.SET)
        resource = ConfigResource("topic", topic, incremental_configs=[entry])
        self.admin.incremental_alter_configs([resource])[resource].result()
        wait_for(lambda: self.setting(topic, name) == str(value), f"{name} to change")

    def setting(self, topic, name):
        [answer] = self.admin.describe_configs([ConfigResource("topic", topic)]).values()
        return answer.result()[name].value

    def delete(self, topic):
        self.admin.delete_topics([topic])[topic].result()
        wait_for(lambda: not self.partitions(topic), f"{topic} to go")

    def partitions(self, topic):
        found = self.admin.list_topics(topic, timeout=PATIENCE).topics[topic]
        return [TopicPartition(topic, number) for number in sorted(found.partitions)]

    def send(self, records, *, may_drop=False):
        """Send keys and values, or that many records of the usual traffic.

        After a crash of every broker the producer can be stuck. With `may_drop` it is replaced.
        """
        for key, value in islice(self.traffic, records) if isinstance(records, int) else records:
            while len(self.producer) > 50_000:
                self.producer.poll(0.1)
            if self.label_topics and is_late_label(value) and key[-1:] > b"1":
                self.producer.produce(self.label_topics[-1], value)
            else:
                self.producer.produce(self.inputs[len(value or b"") % len(self.inputs)], value, key)
        if self.producer.flush(30 if may_drop else PATIENCE):
            assert may_drop, "the brokers did not take the input"
            self.producer.purge(blocking=False)
            self.reconnect()
        self.delivered_at.append(time.time_ns() // 1_000_000)

    @contextmanager
    def under_load(self, rate=1000, *, makes_up=False):
        """With `makes_up`, what a slow or absent broker held back is sent afterwards."""
        stop = threading.Event()

        def feed():
            started, sent = time.monotonic(), 0
            while not stop.wait(0.2 if makes_up else 0.05):
                due = int(rate * (time.monotonic() - started)) - sent if makes_up else rate // 20
                self.send(due, may_drop=makes_up)
                sent += due

        with ThreadPoolExecutor(1) as pool:
            feeding = pool.submit(feed)
            try:
                yield
            finally:
                stop.set()
            feeding.result()

    def ends(self, topic):
        def ask():
            logs = [Log(topic, where.partition) for where in self.partitions(topic)]
            found = held_offsets(Cluster(self.broker), "reader", logs)
            return [held.stop for held in found.values()]

        return _persistently(ask)

    def committed(self, group=None, topic=None):
        """Not through the admin client, which can crash while a group has no coordinator."""
        group = group or self.name

        def ask():
            settings = {"group.id": group, "isolation.level": "read_uncommitted"}
            asker = self._askers.pop(group, None) or Consumer(self.config | settings)
            found = asker.committed(self.partitions(topic or self.name), 5)
            self._askers[group] = asker  # only one that works is kept
            return [max(each.offset, 0) for each in sorted(found, key=lambda w: w.partition)]

        return _persistently(ask)

    def drain(self, topic=None):
        """Wait until all that has been sent so far is processed."""
        ends = self.ends(topic or self.name)

        def drained():
            running = any(worker.running for worker in self.workers)
            done = all(map(int.__ge__, self.committed(topic=topic), ends))
            assert done or running, "no worker is running"
            return done

        wait_for(drained, "the workers to catch up")

    def read(self, topic, partition=None):
        """Yield what a `read_committed` reader finds."""
        wanted = [w for w in self.partitions(topic) if partition in (None, w.partition)]
        ends = self.ends(topic)
        settings = {
            "group.id": "reader",
            "isolation.level": "read_committed",
            "enable.auto.commit": False,
            "enable.partition.eof": True,
            "fetch.wait.max.ms": 10,
            "fetch.queue.backoff.ms": 10,
        }
        with closing(Consumer(self.config | settings)) as consumer:
            consumer.list_topics(topic, timeout=PATIENCE)
            consumer.assign([TopicPartition(topic, w.partition, OFFSET_BEGINNING) for w in wanted])
            unfinished = {where.partition for where in wanted}
            while unfinished:
                message = consumer.poll(PATIENCE)
                assert message is not None, f"a transaction on {topic} stays open"
                if message.error() is None:
                    yield message
                elif message.error().code() != KafkaError._PARTITION_EOF:
                    raise KafkaException(message.error())
                elif message.offset() >= ends[message.partition()]:
                    unfinished.discard(message.partition())


def _persistently(ask):
    """A broker that has just started, or a topic just made, fails its first requests."""

    def attempt():
        try:
            return ask()
        except (KafkaException, ValueError):
            return None

    return wait_for(attempt, "the broker to answer")
