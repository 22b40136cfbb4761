"""Faults planted in a worker's process from outside, by swapping the Kafka producer's class."""

import os
import resource
import signal
import threading
import time
import traceback
from dataclasses import dataclass
from itertools import count
from pathlib import Path

import confluent_kafka
import lmdb
from confluent_kafka import KafkaError
from confluent_kafka.admin import ClusterMetadata, TopicDescription

from ranlsh_worker.join import store
from ranlsh_worker.kafka.client import cluster
from ranlsh_worker.runtime.settings import WorkerSettings
from tests.support.waiting import wait_for

STEPS = ("begin", "prediction", "rejection", "example", "head", "offsets", "commit", "save")
"""Those of a transaction, in order, and a message of a checkpoint. A join adds "pending"."""
_OUTPUTS = {"rejected": "rejection", "pending": "pending", "examples": "example", "history": "save"}


class _Observed(confluent_kafka.Producer):
    """Calls `after` when each step is done."""

    def begin_transaction(self):
        super().begin_transaction()
        self.after("begin")

    def produce(self, topic, value, key, *more, **named):
        super().produce(topic, value, key, *more, **named)
        if topic.endswith(".state"):
            self.after(key.decode().rpartition("/")[2])
        else:
            self.after(_OUTPUTS.get(topic.rpartition(".")[2], "prediction"))

    def send_offsets_to_transaction(self, *arguments):
        super().send_offsets_to_transaction(*arguments)
        self.after("offsets")

    def commit_transaction(self, *arguments):
        super().commit_transaction(*arguments)
        self.after("commit")


@dataclass
class After:
    """Strike once: after `step`, when the worker has written `predictions` of them.

    A worker in company may have no partition of the input. For it, count `writes` of any kind.
    """

    step: str
    signal: int | None = None
    stall: float = 0
    predictions: int = 100
    writes: int | None = None

    def install(self):
        fault = self
        fault.predictions = fault.writes or fault.predictions

        class Faulty(_Observed):
            def after(self, step):
                fault.predictions -= step == "prediction" or bool(fault.writes)
                if step == fault.step and fault.predictions <= 0:
                    fault.step = None
                    fault.strike(self)

        cluster.Producer = Faulty

    def strike(self, producer):
        if self.signal != signal.SIGTERM:
            producer.flush(10)  # what was sent is to be in the log, not lost with the process
        print("fault struck", flush=True)
        if self.signal == signal.SIGSTOP:  # sent to the process, it would let this thread run on
            signal.raise_signal(self.signal)
        elif self.signal:
            os.kill(os.getpid(), self.signal)
        time.sleep(self.stall)


@dataclass
class FullDisk:
    """No file can grow past this many bytes."""

    room: int

    def install(self):
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (self.room, self.room))


class LostRequest:
    """The client never returns from one call, as librdkafka may when a broker stops."""

    def install(self):
        calls = count()

        class Forgetful(confluent_kafka.Producer):
            def send_offsets_to_transaction(self, *arguments):
                if next(calls) == 1:
                    threading.Event().wait()
                super().send_offsets_to_transaction(*arguments)

        cluster.Producer = Forgetful


@dataclass
class TornCommit:
    """One commit lands everywhere but on the state topic, as when a broker loses that marker."""

    after_commits: int

    def install(self):
        class Torn(confluent_kafka.Producer):
            intact = self.after_commits

            def produce(self, topic, *more, **named):
                if self.intact or not topic.endswith(".state"):
                    super().produce(topic, *more, **named)

            def commit_transaction(self, seconds):
                super().commit_transaction(seconds)
                if not self.intact:
                    os._exit(1)
                self.intact -= 1

        cluster.Producer = Torn


@dataclass
class Aborts:
    """Every so many transactions, one is refused as during a rebalance, or else `fails`."""

    every: int = 3
    fails: bool = False

    def install(self):
        fault, calls = self, count(1)

        class Aborting(confluent_kafka.Producer):
            def send_offsets_to_transaction(self, *arguments):
                if next(calls) % fault.every:
                    return super().send_offsets_to_transaction(*arguments)
                print("fault struck", flush=True)
                raise cluster.timed_out("as planted") if fault.fails else rebalance()

        cluster.Producer = Aborting


class NewLeaders:
    """Each place that asks for offsets is told once that a new leader has yet to catch up."""

    def install(self):
        told = set()

        class Asking(confluent_kafka.Consumer):
            def offsets_for_times(self, *arguments):
                place = tuple((each.filename, each.lineno) for each in traceback.extract_stack())
                if place in told:
                    return super().offsets_for_times(*arguments)
                told.add(place)
                raise confluent_kafka.KafkaException(KafkaError(KafkaError.OFFSET_NOT_AVAILABLE))

        cluster.Consumer = Asking


def rebalance():
    error = KafkaError(KafkaError.ILLEGAL_GENERATION, txn_requires_abort=True)
    return confluent_kafka.KafkaException(error)


@dataclass
class LittleAddressSpace:
    """As under `ulimit -v`: it may map so many more bytes than it has when it opens a store."""

    room: int

    def install(self):
        open_store = lmdb.open

        def limited(*arguments, **named):
            pages = int(Path("/proc/self/statm").read_text().split()[0])
            most = pages * resource.getpagesize() + self.room
            resource.setrlimit(resource.RLIMIT_AS, (most, most))
            lmdb.open = open_store
            return open_store(*arguments, **named)

        lmdb.open = limited


@dataclass
class Reboot:
    """The machine has started again, and `file` is to hold its new boot id."""

    file: Path

    def install(self):
        self.file.write_text("another")
        store._BOOT_ID = self.file


class NoTopicIds:
    """The brokers report the zero id for every topic."""

    def install(self):
        zero = confluent_kafka.Uuid(0, 0)
        TopicDescription.topic_id = property(lambda _: zero, lambda *_: None)


class NoController:
    """The brokers report a controller of -1."""

    def install(self):
        ClusterMetadata.controller_id = property(lambda _: -1, lambda *_: None)


class StalledFetch:
    """The first consumer of the input never delivers, as may happen after a broker's restart."""

    def install(self):
        stalled = []

        class Stalling(confluent_kafka.Consumer):
            def consume(self, size, seconds):
                if size == WorkerSettings.chunk_size and not stalled:
                    stalled.append(self)
                messages = super().consume(size, seconds)
                return [] if self in stalled else messages

        cluster.Consumer = Stalling


class LateAssignment:
    """The worker freezes before it hears of its first assignment, until it is sent SIGCONT."""

    def install(self):
        calls = count()

        class Late(confluent_kafka.Consumer):
            def subscribe(self, topics, on_assign, **callbacks):
                def late(consumer, partitions):
                    if next(calls) == 0:
                        print("fault struck", flush=True)
                        signal.raise_signal(signal.SIGSTOP)
                        wait_for(lambda: not consumer.memberid(), "the session to end", 5)
                    on_assign(consumer, partitions)

                super().subscribe(topics, on_assign=late, **callbacks)

        cluster.Consumer = Late


@dataclass
class WrongCommitOrder:
    """A broken worker, which commits only one half of a transaction and then dies."""

    first: str
    """Either "outputs" or "progress"."""

    def install(self):
        first = self.first

        class Broken(confluent_kafka.Producer):
            has_news = False

            def produce(self, topic, value, key, *more, **named):
                is_output = not topic.endswith(".state")
                self.has_news |= is_output and topic.endswith(".predictions")
                if not self.has_news or is_output == (first == "outputs"):
                    super().produce(topic, value, key, *more, **named)

            def send_offsets_to_transaction(self, *arguments):
                if not self.has_news or first == "progress":
                    super().send_offsets_to_transaction(*arguments)

            def commit_transaction(self, *arguments):
                super().commit_transaction(*arguments)
                if self.has_news:
                    os.kill(os.getpid(), signal.SIGKILL)

        cluster.Producer = Broken
