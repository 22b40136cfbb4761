"""Sending a file's rows to their topics, in order and at a chosen rate."""

import logging
from collections.abc import Callable, Iterable

from confluent_kafka import KafkaError, KafkaException, Message
from confluent_kafka.cimpl import NewTopic

from ranlsh_worker.errors import UserError
from ranlsh_worker.kafka.client.cluster import REQUEST_SECONDS, Cluster, describe, explained
from ranlsh_worker.kafka.topics.admin import partition_count

log = logging.getLogger(__name__)

_RECORDS_BETWEEN_REPORTS = 100

Outgoing = tuple[str, bytes | None, bytes]
"""A topic, a key and a value."""


class FileProducer:
    def __init__(self, cluster: Cluster) -> None:
        self._clock = cluster.clock
        self._failure: str | None = None
        self._producer = cluster.producer(
            {
                "enable.idempotence": True,  # keeps the order through retries
                "delivery.report.only.error": True,
                "on_delivery": self._note_failure,
                "message.timeout.ms": 60_000,
                "queue.buffering.max.kbytes": 32 << 10,
            }
        )

    def send(
        self,
        records: Iterable[Outgoing],
        rate: float | None = None,
        report: Callable[[int], None] = lambda sent: None,
    ) -> int:
        """Returns their number once the broker has them all."""
        started, sent = self._clock.monotonic(), 0
        try:
            for topic, key, value in records:
                if rate and (early := started + sent / rate - self._clock.monotonic()) > 0:
                    self._clock.sleep(early)
                self._produce(topic, key, value)
                sent += 1
                if rate or sent % _RECORDS_BETWEEN_REPORTS == 0:
                    self._poll(0)
                    report(sent)
        finally:
            while len(self._producer) and not self._failure:
                self._producer.flush(0.1)
        self._poll(0)
        return sent

    def _produce(self, topic: str, key: bytes | None, value: bytes) -> None:
        while True:
            try:
                return self._producer.produce(topic, value, key)
            except BufferError:
                self._poll(0.05)
            except KafkaException as error:
                raise UserError(f"Cannot send to {topic}: {describe(error)}.") from None

    def _poll(self, seconds: float) -> None:
        self._producer.poll(seconds)
        if self._failure:
            raise UserError(
                f"Records did not reach {self._failure}. "
                "Check the brokers, the topic's limits and the account's rights."
            )

    def _note_failure(self, error: KafkaError | None, message: Message) -> None:
        if error and not self._failure:
            self._failure = f"{message.topic()}: {error.str()}"


def ensure_topic(cluster: Cluster, topic: str, option: str) -> None:
    with explained():
        admin = cluster.connect()
        if partition_count(admin, topic):
            return
    try:
        admin.create_topics([NewTopic(topic, 1)], request_timeout=REQUEST_SECONDS)[topic].result()
        log.info("created the topic %s with one partition", topic)
    except KafkaException as error:
        if error.args[0].code() != KafkaError.TOPIC_ALREADY_EXISTS:
            raise UserError(
                f"The topic {topic} does not exist and cannot be created ({describe(error)}). "
                f"Have it made, or check {option}."
            ) from None
