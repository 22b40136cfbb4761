"""Writing a few records outside any transaction, and knowing where they landed."""

from collections.abc import Iterable

from confluent_kafka import KafkaError, KafkaException, Message

from ranlsh_worker.kafka.cluster import Cluster, flush
from ranlsh_worker.kafka.state import Record
from ranlsh_worker.kafka.watermarks import Log

_SECONDS = 20
_LARGE_BYTES = 64 << 10
"""Such records go one by one: a checkpoint then takes as long as a slow link needs, and a quota
has little to hold against the worker's other producer."""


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
            producer.produce(topic, value, key, partition)
            if value and len(value) > _LARGE_BYTES:
                deliver()
        deliver()
    return [message.offset() or 0 for _, message in answers]
