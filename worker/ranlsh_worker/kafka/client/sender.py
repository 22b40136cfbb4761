"""Writing a few records outside any transaction, and knowing where they landed."""

from collections.abc import Iterable

from confluent_kafka import KafkaError, KafkaException, Message

from ranlsh_worker.kafka.client.cluster import Cluster, flush
from ranlsh_worker.kafka.client.offsets import Log
from ranlsh_worker.kafka.transactions.state import Record

_SECONDS = 20
_LARGE_BYTES = 64 << 10
"""Such records go one by one, so a checkpoint may take as long as a slow link or a quota needs."""


def send(cluster: Cluster, batches: Iterable[tuple[Log, Iterable[Record]]]) -> list[int]:
    """In order. Returns the records' offsets."""
    answers: list[tuple[KafkaError | None, Message]] = []
    producer = cluster.producer(
        {
            "enable.idempotence": True,
            "compression.type": "zstd",
            "message.timeout.ms": _SECONDS * 1000,
            "on_delivery": lambda *answer: answers.append(answer),
        }
    )

    def deliver() -> None:
        flush(producer, _SECONDS + 2)
        if error := next((error for error, _ in answers if error), None):
            raise KafkaException(error)

    for (topic, partition), records in batches:
        producer.list_topics(topic, timeout=_SECONDS)
        for key, value in records:
            if is_large := len(value or b"") > _LARGE_BYTES:
                cluster.clock.sleep(cluster.throttle.wait)
                cluster.throttle.sending(len(value or b""))
            producer.produce(topic, value, key, partition)
            if is_large:
                deliver()
        deliver()
    return [message.offset() or 0 for _, message in answers]
