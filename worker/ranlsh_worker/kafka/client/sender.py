"""Writing a few records outside any task, and knowing where they landed."""

from collections.abc import Iterable
from typing import Any

from confluent_kafka import KafkaError, KafkaException

from ranlsh_worker.kafka.client.cluster import Cluster, flush
from ranlsh_worker.kafka.client.offsets import Log
from ranlsh_worker.kafka.transactions.state import Record

_SECONDS = 20
_LARGE_BYTES = 64 << 10
"""Such records go one by one, so a checkpoint may take as long as a slow link or a quota needs."""

LogRecords = tuple[Log, Iterable[Record]]


def send(
    cluster: Cluster, batches: Iterable[LogRecords], transactional_id: str | None = None
) -> list[int]:
    """In order, and under a transactional id all or none. Returns the records' offsets."""
    answers: list[tuple[KafkaError | None, int]] = []  # a message would keep its value alive
    properties: dict[str, Any] = {
        "enable.idempotence": True,
        "compression.type": "zstd",
        "on_delivery": lambda error, message: answers.append((error, message.offset() or 0)),
    }
    if transactional_id:
        producer = cluster.producer(properties | {"transactional.id": transactional_id})
        producer.list_topics(timeout=_SECONDS)  # or it is slow to find its coordinator
        producer.init_transactions(_SECONDS)
        producer.begin_transaction()
    else:
        producer = cluster.producer(properties | {"message.timeout.ms": _SECONDS * 1000})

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
            try:
                producer.produce(topic, value, key, partition)
            except KafkaException:
                producer.poll(0)  # which raises the cause, if the producer has failed for good
                raise
            if is_large:
                deliver()
        deliver()
    if transactional_id:
        producer.commit_transaction(_SECONDS)
    return [offset for _, offset in answers]
