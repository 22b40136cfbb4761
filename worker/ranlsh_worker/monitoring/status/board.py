"""Small notes that an application's processes leave for each other.

They lie on partition 0 of NAME.state, outside any transaction, under keys that no task has.
"""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any, Generic, TypeVar

import msgspec
from confluent_kafka import (
    OFFSET_BEGINNING,
    Consumer,
    KafkaError,
    KafkaException,
    Producer,
    TopicPartition,
)

from ranlsh_worker.compression import compress, decompress
from ranlsh_worker.kafka.application import state_topic
from ranlsh_worker.kafka.client.cluster import REQUEST_SECONDS, Cluster, timed_out
from ranlsh_worker.kafka.client.offsets import UNCOMMITTED

Note = TypeVar("Note")

_READING = UNCOMMITTED | {"auto.offset.reset": "earliest", "fetch.wait.max.ms": 50}
_WRITING = {"enable.idempotence": True, "linger.ms": 0, "message.timeout.ms": 60_000}
_RECORDS_AT_ONCE = 1000


class Board(Generic[Note]):
    """The notes of one `kind`, whose keys begin with `prefix`. For one thread at a time."""

    def __init__(self, cluster: Cluster, name: str, prefix: str, kind: Any) -> None:
        self._cluster, self._name, self._prefix = cluster, name, f"{prefix}/".encode()
        self._topic = state_topic(name)
        self._decode = msgspec.msgpack.Decoder(kind).decode
        self._notes: dict[str, Note] = {}
        self._position = 0
        self._consumer: Consumer | None = None
        self._producer: Producer | None = None
        self._failure: KafkaError | None = None

    def read(self, seconds: float = REQUEST_SECONDS) -> dict[str, Note]:
        """All that stand now, in the order in which they were last written."""
        try:
            self._catch_up(seconds)
        except KafkaException:
            self._forget()  # after a broker's restart, a client can stay stuck
            raise
        return dict(self._notes)

    def post(self, notes: Iterable[tuple[str, Note | None]]) -> None:
        """Returns at once. None takes a note down."""
        producer = self._producer = self._producer or self._cluster.producer(_WRITING)
        try:
            for key, note in notes:
                value = None if note is None else compress(msgspec.msgpack.encode(note))
                producer.produce(
                    self._topic, value, self._prefix + key.encode(), 0, on_delivery=self._note
                )
            producer.poll(0)
        except KafkaException:
            self._producer = None
            raise

    def flush(self, seconds: float) -> None:
        """Raises unless Kafka has all that was posted since the last call."""
        if self._producer is not None and self._producer.flush(seconds):
            self._producer.purge(blocking=False)
            self._producer = None
            raise timed_out(f"{self._topic} takes no records")
        if failure := self._failure:
            self._failure = self._producer = None
            raise KafkaException(failure)

    def close(self) -> None:
        self._forget()
        self._producer = None

    def _note(self, error: KafkaError | None, message: Any) -> None:
        self._failure = error or self._failure

    def _catch_up(self, seconds: float) -> None:
        if self._consumer is None:
            self._consumer = self._cluster.consumer(self._name, _READING)
            self._consumer.assign([TopicPartition(self._topic, 0, OFFSET_BEGINNING)])
        edges = self._consumer.get_watermark_offsets(TopicPartition(self._topic, 0), seconds)
        if edges is None or edges[1] < self._position:
            raise timed_out(f"{self._topic} is silent, or has been made anew")
        while self._position < edges[1]:
            first = self._consumer.poll(seconds)
            if first is None:
                raise timed_out(f"{self._topic} is silent")
            for message in (first, *self._consumer.consume(_RECORDS_AT_ONCE, 0)):
                self._take(message)

    def _take(self, message: Any) -> None:
        if error := message.error():
            if error.code() != KafkaError._PARTITION_EOF:
                raise KafkaException(error)
            self._position = message.offset()
            return
        self._position = message.offset() + 1
        if (message.key() or b"").startswith(self._prefix):
            key = message.key().removeprefix(self._prefix).decode(errors="replace")
            self._notes.pop(key, None)
            if value := message.value():
                with suppress(ValueError):  # as from another release
                    self._notes[key] = self._decode(decompress(value))

    def _forget(self) -> None:
        if self._consumer is not None:
            self._consumer.close()
        self._consumer, self._notes, self._position = None, {}, 0
