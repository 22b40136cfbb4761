"""The transactional producer of one input partition."""

import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from queue import Empty, SimpleQueue
from typing import Any

from confluent_kafka import KafkaError, KafkaException, TopicPartition

from ranlsh_worker.kafka.cluster import REQUEST_SECONDS, timed_out
from ranlsh_worker.kafka.offsets import Log
from ranlsh_worker.kafka.settings import WorkerSettings
from ranlsh_worker.kafka.state import Checkpoint, Head

Records = Iterable[tuple[bytes | None, bytes | None]]
"""Keys and values."""
GroupMetadata = Callable[[], Any]

_ABORT_SECONDS = 2
_GRACE_SECONDS = 2


class Outdated(KafkaException):
    """The group moved on during a transaction, which has been aborted for certain."""


class Writer:
    """Making one fences the partition's earlier writer and settles its open transaction.

    After any KafkaException but `Outdated`, the outcome is unknown and the writer is spent.
    """

    def __init__(self, settings: WorkerSettings, number: int, group: GroupMetadata) -> None:
        self._settings = settings
        self._number = number
        self._group = group
        self._deadline = 0.0
        self._producer = settings.cluster.producer(
            {"transactional.id": f"{settings.name}.{number}", "delivery.report.only.error": True}
        )
        # Without a connection at hand, the client looks for its coordinator only twice a second.
        for topic in (settings.state, settings.predictions):
            self._producer.list_topics(topic, timeout=REQUEST_SECONDS)
        _within(REQUEST_SECONDS, self._producer.init_transactions)

    @contextmanager
    def transaction(self, head: Head) -> Iterator[None]:
        """Commit what the block sends together with `head` and the group's offset."""
        producer, settings = self._producer, self._settings
        self._deadline = time.monotonic() + settings.cluster.transaction_seconds
        producer.begin_transaction()
        try:
            yield
            self.send(settings.state, self._number, [head.record(self._number)])
            offsets = [TopicPartition(settings.input, self._number, head.offset)]
            _within(self._time_left(), producer.send_offsets_to_transaction, offsets, self._group())
            _within(self._time_left(), producer.commit_transaction)
        except KafkaException as error:
            [cause] = error.args
            aborted = cause.txn_requires_abort() and self._abort()
            if aborted and cause.code() == KafkaError.ILLEGAL_GENERATION:
                raise Outdated(cause) from None
            raise

    def abort_on(self, logs: Iterable[Log]) -> None:
        """Have an abort marker written to these logs, which takes a record in each."""
        self._deadline = time.monotonic() + self._settings.cluster.transaction_seconds
        self._producer.begin_transaction()
        for topic, partition in logs:
            self.send(topic, partition, [(b"abort", None)])
        self._producer.flush(self._time_left())
        _within(self._time_left(), self._producer.abort_transaction)

    def save(self, checkpoint: Checkpoint) -> None:
        self.send(self._settings.state, self._number, checkpoint.records(self._number))

    def send(self, topic: str, partition: int, records: Records, headers: Any = None) -> None:
        produce: Any = self._producer.produce
        if headers:
            produce = partial(produce, headers=headers)
        for key, value in records:
            while True:
                try:
                    produce(topic, value, key, partition)
                    break
                except BufferError:
                    self._producer.flush(self._time_left())

    def _abort(self) -> bool:
        try:
            _within(_ABORT_SECONDS, self._producer.abort_transaction)
        except KafkaException:
            return False
        return True

    def _time_left(self) -> float:
        left = self._deadline - time.monotonic()
        if left <= 0:
            raise timed_out("the transaction timed out")
        return left


def _within(seconds: float, call: Callable[..., object], *arguments: object) -> None:
    """Make a call whose last argument is a timeout, and hold it to that.

    When a broker stops in mid-request, librdkafka can lose the request together with its timer
    (seen with metadata.recovery.strategy=rebootstrap). The waiting thread is then left behind.
    """
    outcome: SimpleQueue[KafkaError | None] = SimpleQueue()

    def run() -> None:
        try:
            call(*arguments, seconds)
            outcome.put(None)
        except KafkaException as error:
            outcome.put(error.args[0])

    threading.Thread(target=run, daemon=True).start()
    try:
        error = outcome.get(timeout=seconds + _GRACE_SECONDS)
    except Empty:
        raise timed_out("the Kafka client did not return") from None
    if error is not None:
        raise KafkaException(error)
