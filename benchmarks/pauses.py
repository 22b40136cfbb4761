"""For how long output pauses when one of three brokers is killed, beside a bare transactional loop.

python -m benchmarks.pauses
"""

import tempfile
import threading
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import cycle, islice, pairwise
from pathlib import Path
from signal import SIGKILL

import click
from confluent_kafka import Consumer, ElectionType, KafkaException, Producer

from benchmarks.rig import Worker
from tests.support.application import Application
from tests.support.cluster import ThreeBrokers
from tests.support.waiting import wait_for

PARTITIONS = 3
LONG_PAUSE = 2.0
PROMPT = {"retry.backoff.ms": 10, "retry.backoff.max.ms": 100, "reconnect.backoff.max.ms": 500}
KAFKAS_DEFAULTS = {"broker.heartbeat.interval.ms": 2000, "broker.session.timeout.ms": 9000}


class Arrivals:
    """When a read_committed reader got something from each partition."""

    def __init__(self, app: Application, topics: list[str]) -> None:
        self._times: dict[tuple[str, int], list[float]] = defaultdict(list)
        self._consumer = Consumer(
            app.config | PROMPT | {"group.id": "reader", "enable.auto.commit": False}
        )
        self._consumer.assign([where for topic in topics for where in app.partitions(topic)])

    def poll(self) -> None:
        messages = self._consumer.consume(10_000, 0.05)
        for where in {(each.topic(), each.partition()) for each in messages if not each.error()}:
            self._times[where].append(time.monotonic())

    def pauses(self, topic: str, since: float) -> list[tuple[float, float]]:
        """The length and the end of each, on any partition. One that still lasts ends now."""
        return [
            (later - earlier, later)
            for (name, _), times in self._times.copy().items()
            for earlier, later in pairwise([*times, time.monotonic()])
            if name == topic and later > since
        ]

    def disturbed_for(self, topic: str, since: float) -> float:
        """Up to the end of the last long pause."""
        ends = (end for length, end in self.pauses(topic, since) if length > LONG_PAUSE)
        return max(ends, default=since) - since


@contextmanager
def repeating(step) -> Iterator[None]:
    done = threading.Event()

    def run() -> None:
        while not done.is_set():
            step()

    threading.Thread(target=run, daemon=True).start()
    try:
        yield
    finally:
        done.set()


class BareLoop:
    """Ten transactions a second. It reads nothing and has no group, so it needs the least."""

    def __init__(self, app: Application, topic: str) -> None:
        self._topic, self._producer = topic, None
        self._config = app.config | PROMPT | {"transactional.id": topic}

    def step(self) -> None:
        time.sleep(0.1)
        try:
            if self._producer is None:
                self._producer = Producer(self._config)
                self._producer.init_transactions(30)
            self._producer.begin_transaction()
            for partition in range(PARTITIONS):
                self._producer.produce(self._topic, b"output", partition=partition)
            self._producer.commit_transaction(30)
        except KafkaException:
            self._producer = None


def kill_brokers(rounds: int) -> None:
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        cluster = stack.enter_context(ThreeBrokers(folder, KAFKAS_DEFAULTS))
        app = Application(cluster.address, folder, PARTITIONS)
        app.create("bare", PARTITIONS)
        stack.enter_context(Worker(app))
        stack.enter_context(repeating(BareLoop(app, "bare").step))
        topics = {"bare loop": "bare", "ranlsh": app.predictions}
        arrivals = Arrivals(app, list(topics.values()))
        stack.enter_context(repeating(arrivals.poll))
        app.producer = Producer(app.config | PROMPT | {"enable.idempotence": True})
        stack.enter_context(app.under_load(200))

        def await_flow() -> None:
            def flows() -> bool:
                since = time.monotonic() - 3
                return not any(arrivals.disturbed_for(each, since) for each in topics.values())

            wait_for(flows, "output on every partition", 300)

        time.sleep(10)
        print("| Broker |", " | ".join(topics), "|")
        for broker in islice(cycle(cluster.brokers.values()), rounds):
            await_flow()
            broker.stop(SIGKILL)
            since = time.monotonic()
            time.sleep(18)
            await_flow()
            pauses = (f"{arrivals.disturbed_for(each, since):.1f} s" for each in topics.values())
            print(f"| {broker.number} |", " | ".join(pauses), "|", flush=True)
            broker.start()
            wait_for(lambda: _in_sync(app), "the broker to catch up", 300)
            app.admin.elect_leaders(ElectionType.PREFERRED).result()
            time.sleep(5)


def _in_sync(app: Application) -> bool:
    topics = app.admin.list_topics(timeout=30).topics.values()
    return all(len(each.isrs) == 3 for topic in topics for each in topic.partitions.values())


@click.command(help=__doc__)
@click.option("--rounds", default=6, show_default=True)
def main(rounds: int) -> None:
    kill_brokers(rounds)


if __name__ == "__main__":
    main()
