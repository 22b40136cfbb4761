"""Writing to NAME.http from the event loop, and knowing soon whether Kafka has it."""

import asyncio
import logging
import threading
import zlib
from collections import deque
from collections.abc import Sequence
from functools import partial

from confluent_kafka import KafkaError, KafkaException, Message, Producer

from ranlsh_worker.http.messages import Posted
from ranlsh_worker.join.pending import keys_of
from ranlsh_worker.kafka.application import Application
from ranlsh_worker.kafka.client.cluster import describe, stop_if_hopeless, timed_out
from ranlsh_worker.serde.formats.codecs import JSON

log = logging.getLogger(__name__)

Places = list[tuple[int, int]]
"""Partitions and offsets."""

_PATIENCE_SECONDS = 2.0
_POLL_SECONDS = 0.001
_PROBE_SECONDS, _RETRY_SECONDS = 1.0, 0.2
_PRODUCING = {
    "enable.idempotence": True,
    "linger.ms": 5,  # `send` cuts it short, once all its records are queued
    "compression.type": "lz4",
    "message.timeout.ms": round(1000 * _PATIENCE_SECONDS),
    "queue.buffering.max.kbytes": 64 << 10,
}


class _Delivery:
    def __init__(self, count: int) -> None:
        loop = asyncio.get_running_loop()
        self.outcome: asyncio.Future[Places | None] = loop.create_future()
        self.sent_at = loop.time()
        self.error: KafkaError | None = None
        self.places, self.left = [(-1, -1)] * count, count

    def note(self, row: int, error: KafkaError | None, message: Message) -> None:
        self.error = self.error or error
        self.places[row] = message.partition() or 0, message.offset() or 0
        self.left -= 1


class Recorder:
    """After a failure it takes nothing until a new client has reached every partition's leader."""

    def __init__(self, application: Application) -> None:
        self._cluster, self._topic = application.cluster, application.http
        self._producer: Producer | None = None
        self._partitions = 1
        self._deliveries: deque[_Delivery] = deque()
        self._is_polling = False

    @property
    def is_open(self) -> bool:
        return self._producer is not None

    def connect(self) -> None:
        producer = self._cluster.producer(_PRODUCING)
        self._partitions = self._count_partitions(producer)
        self._producer = producer

    def send(self, posted: Sequence[Posted]) -> asyncio.Future[Places | None]:
        """Gives None if Kafka has not taken them all. All of one id go to one partition."""
        self._deliveries.append(delivery := _Delivery(len(posted)))
        keys, values = keys_of([each.id for each in posted]), JSON.encode_all(posted)
        try:
            if (producer := self._producer) is None:
                raise timed_out("there is no connection")
            for row, (key, value) in enumerate(zip(keys, values, strict=True)):
                partition, note = zlib.crc32(key) % self._partitions, partial(delivery.note, row)
                producer.produce(self._topic, value, key, partition, on_delivery=note)
            producer.flush(_POLL_SECONDS)
        except (KafkaException, SystemError, BufferError) as error:
            self._fail(str(error.__cause__ or error))
        self._poll_soon()
        return delivery.outcome

    async def watch(self) -> None:
        """For ever. So an outage is noticed without a request, and its end."""
        while True:
            await asyncio.sleep(_PROBE_SECONDS if self.is_open else _RETRY_SECONDS)
            was_open = self.is_open
            if cause := await asyncio.to_thread(self._probe):
                self._fail(cause)
            elif self.is_open and not was_open:
                log.info("Kafka takes records again")

    def _probe(self) -> str | None:
        """Returns what is wrong. Off the loop, which must not be the last to hold a client."""
        try:
            if (producer := self._producer) is None:
                self.connect()
            else:
                self._partitions = self._count_partitions(producer)
        except KafkaException as error:
            stop_if_hopeless(error.args[0])
            return describe(error)
        return None

    def _count_partitions(self, producer: Producer) -> int:
        topic = producer.list_topics(self._topic, _PATIENCE_SECONDS).topics[self._topic]
        if topic.error:
            raise KafkaException(topic.error)
        if not topic.partitions or any(each.leader < 0 for each in topic.partitions.values()):
            raise KafkaException(KafkaError(KafkaError.LEADER_NOT_AVAILABLE))
        return len(topic.partitions)

    def _poll_soon(self) -> None:
        """A thread that waited for the client would have to fight the loop for each report."""
        if self._deliveries and not self._is_polling:
            self._is_polling, loop, oldest = True, asyncio.get_running_loop(), self._deliveries[0]
            waited = loop.time() - oldest.sent_at
            loop.call_later(max(waited / 4, _POLL_SECONDS) if oldest.left else 0, self._poll)

    def _poll(self) -> None:
        self._is_polling, deliveries = False, self._deliveries
        now = asyncio.get_running_loop().time()
        try:
            if self._producer is not None:
                self._producer.poll(0)
        except (KafkaException, SystemError) as error:
            self._fail(str(error.__cause__ or error))
        while deliveries and not (deliveries[0].left or deliveries[0].error):
            done = deliveries.popleft()
            done.outcome.set_result(done.places)
        if deliveries and (failure := deliveries[0].error):
            self._fail(failure.str())
        elif deliveries and now > deliveries[0].sent_at + _PATIENCE_SECONDS:
            self._fail(f"no answer in {_PATIENCE_SECONDS:g} seconds")
        self._poll_soon()

    def _fail(self, cause: str) -> None:
        if self._producer is not None:
            log.warning("answering 503 until Kafka takes records again: %s", cause)
            threading.Thread(target=_discard, args=(self._producer,), daemon=True).start()
            self._producer = None
        while self._deliveries:
            self._deliveries.popleft().outcome.set_result(None)


def _discard(producer: Producer) -> None:
    """A client that has lost its brokers can take long to end."""
    producer.purge(blocking=False)
