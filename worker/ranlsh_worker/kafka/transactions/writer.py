"""A transactional producer."""

import logging
import threading
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import partial
from queue import Empty, SimpleQueue
from typing import Any

from confluent_kafka import KafkaError, KafkaException

from ranlsh_worker.kafka.application import Application
from ranlsh_worker.kafka.client.cluster import REQUEST_SECONDS, flush, timed_out
from ranlsh_worker.kafka.client.offsets import Log, signed
from ranlsh_worker.kafka.transactions.output_ranges import Deliveries
from ranlsh_worker.kafka.transactions.records import Records

log = logging.getLogger(__name__)

_ABORT_SECONDS = 2
_GRACE_SECONDS = 2
_SECONDS_BETWEEN_LOOKS = 0.4


class Outdated(KafkaException):
    """The group or its coordinator moved during a transaction, which is aborted for certain."""


class Writer:
    """It has the transactional id of one task, its `owner`, and may write for many.

    Making one fences the earlier writer of that id, and settles its open transaction. After any
    KafkaException but `Outdated`, the outcome is unknown and the writer is spent.
    """

    def __init__(self, settings: Application, owner: Log) -> None:
        self.owner = owner
        self._seconds = settings.cluster.transaction_seconds
        self._deadline = 0.0
        self._settings, self._clock = settings, settings.cluster.clock
        self._connect()

    def begin(self) -> None:
        self._deadline = self._clock.monotonic() + self._seconds
        self._producer.begin_transaction()

    def send(self, records: Records, deliveries: Deliveries | None = None) -> None:
        try:
            self._send(records, deliveries)
        except KafkaException as error:
            if error.args[0].code() == KafkaError._STATE:
                self._producer.begin_transaction()  # which refuses too, but tells what has failed
            raise

    def flush(self) -> None:
        flush(self._producer, self._time_left())

    def commit(self, offsets: Mapping[Log, int], group: Any) -> None:
        """The group's coordinator refuses the offsets of a former member, and so the whole.

        The records are delivered before it is asked. If it agrees, any later owner of a task
        therefore finds this transaction on the state topic, and waits for its end.
        """
        self.flush()
        producer, seconds = self._producer, self._time_left()
        positions = signed(offsets)
        decision = threading.Lock()  # whoever takes it first commits, or gives up

        def steps() -> None:
            producer.send_offsets_to_transaction(positions, group, seconds)
            if decision.acquire(blocking=False):
                producer.commit_transaction(self._time_left())

        def is_stranded() -> bool:
            """The client waits for good for a coordinator that has left the cluster."""
            return not decision.locked() and self._lost_a_broker() and decision.acquire(False)

        try:
            has_ended = self._within(seconds, steps, is_stranded)
        except KafkaException as error:
            [cause] = error.args
            aborted = cause.txn_requires_abort() and self._abort()
            if aborted and cause.code() == KafkaError.ILLEGAL_GENERATION:
                raise Outdated(cause) from None
            raise
        if not has_ended:
            log.info("a broker has left during a transaction, which is begun anew")
            self._connect()
            raise Outdated(KafkaError(KafkaError.COORDINATOR_NOT_AVAILABLE))

    def abort_on(self, logs: Iterable[Log]) -> None:
        """Have an abort marker written to these logs, which takes a record in each."""
        self.begin()
        for each in logs:
            self.send(Records(each, [b"abort"], [None]))
        self.flush()
        seconds = self._time_left()
        self._within(seconds, partial(self._producer.abort_transaction, seconds))

    def _connect(self) -> None:
        settings = self._settings
        self._producer = settings.cluster.producer(
            {
                "transactional.id": settings.transactional_id(self.owner),
                "delivery.report.only.error": False,  # whatever the user's properties say
            }
        )
        # Without a connection at hand, the client looks for its coordinator only twice a second.
        for topic in (settings.state, settings.predictions):
            self._brokers = set(self._producer.list_topics(topic, REQUEST_SECONDS).brokers)
        self._within(REQUEST_SECONDS, partial(self._producer.init_transactions, REQUEST_SECONDS))

    def _lost_a_broker(self) -> bool:
        try:
            found = self._producer.list_topics(self._settings.state, _SECONDS_BETWEEN_LOOKS).brokers
        except KafkaException:
            return False
        self._brokers |= found.keys()
        return len(found) < len(self._brokers)

    def _send(self, records: Records, deliveries: Deliveries | None) -> None:
        (topic, partition), keys, values, headers = records
        produce: Any = self._producer.produce
        last, told = len(values) - 1, deliveries and deliveries.expect(records)

        def send_one(row: int, **how: Any) -> None:
            own = (headers and headers[row]) or None
            self._insist(
                partial(produce, topic, values[row], keys[row], partition, headers=own, **how)
            )

        send_one(0, on_delivery=told)
        if headers:
            for row in range(1, last):
                try:
                    produce(topic, values[row], keys[row], partition, headers=headers[row] or None)
                except BufferError:
                    send_one(row)
        else:
            for key, value in zip(keys[1:last], values[1:last], strict=True):
                try:
                    produce(topic, value, key, partition)
                except BufferError:
                    self._insist(partial(produce, topic, value, key, partition))
        if last:
            send_one(last, on_delivery=told)

    def _insist(self, produce: Callable[[], None]) -> None:
        while True:
            try:
                return produce()
            except BufferError:
                self.flush()

    def _abort(self) -> bool:
        try:
            self._within(_ABORT_SECONDS, partial(self._producer.abort_transaction, _ABORT_SECONDS))
        except KafkaException:
            return False
        return True

    def _time_left(self) -> float:
        left = self._deadline - self._clock.monotonic()
        if left <= 0:
            raise timed_out("the transaction timed out")
        return left

    def _within(
        self,
        seconds: float,
        call: Callable[[], object],
        is_futile: Callable[[], bool] = lambda: False,
    ) -> bool:
        """Make a call, and hold it to the time that it was given. False if it is futile.

        When a broker stops in mid-request, librdkafka can lose the request together with its timer
        (seen with metadata.recovery.strategy=rebootstrap). The waiting thread is then left behind.
        """
        outcome: SimpleQueue[KafkaError | None] = SimpleQueue()

        def run() -> None:
            try:
                call()
                outcome.put(None)
            except KafkaException as error:
                outcome.put(error.args[0])

        threading.Thread(target=run, daemon=True).start()
        deadline = self._clock.monotonic() + seconds + _GRACE_SECONDS
        while True:
            with suppress(Empty):
                if (error := outcome.get(timeout=_SECONDS_BETWEEN_LOOKS)) is not None:
                    raise KafkaException(error)
                return True
            if outcome.empty() and is_futile():
                return False
            if outcome.empty() and self._clock.monotonic() > deadline:
                raise timed_out("the Kafka client did not return")
