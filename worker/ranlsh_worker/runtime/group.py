"""Membership of the consumer group, which decides who owns which task.

This consumer reads nothing. With the input on another one, rebalances happen only inside `poll`,
between transactions, and a partition can wait for its model without any seeking or pausing.
"""

import logging
from collections.abc import Callable
from typing import Any

from confluent_kafka import OFFSET_END, Consumer, KafkaError, TopicPartition

from ranlsh_worker.errors import UserError
from ranlsh_worker.kafka.client.cluster import stop_if_hopeless
from ranlsh_worker.kafka.client.offsets import Log
from ranlsh_worker.kafka.topics.admin import partition_count
from ranlsh_worker.kafka.transactions.writer import Outdated
from ranlsh_worker.runtime.settings import WorkerSettings

log = logging.getLogger(__name__)

Listener = Callable[[list[Log]], None]
_Callback = Callable[[Consumer, list[TopicPartition]], None]
_SECONDS_BETWEEN_WARNINGS = 15


class Membership:
    def __init__(
        self, settings: WorkerSettings, assigned: Listener, revoked: Listener, lost: Listener
    ) -> None:
        self.joined = False
        self._settings = settings
        self._assigned, self._lost = assigned, lost
        self._closing = False
        self._quiet_until = 0.0
        self._metadata: Any = None
        self._consumer = settings.cluster.consumer(settings.name, {"error_cb": self._warn})
        self._consumer.subscribe(
            list(settings.subscribed),
            on_assign=self._while_open(self._on_assign),
            on_revoke=self._while_open(lambda _, partitions: revoked(_logs(partitions))),
            on_lost=self._while_open(self._on_lost),
        )

    def poll(self) -> None:
        """Call the listeners for whatever has changed."""
        for event in self._consumer.consume(100, 0):
            if (error := event.error()) is None:
                continue
            stop_if_hopeless(error)
            if error.code() == KafkaError._FATAL:
                raise UserError(f"{error.str()}. Give each worker its own group.instance.id.")
            if error.code() == KafkaError.UNKNOWN_TOPIC_OR_PART:
                self._check_exists(event.topic() or self._settings.input)
                continue
            if error.code() != KafkaError._PARTITION_EOF:
                self._warn(error)

    def metadata(self) -> Any:
        """What lets the coordinator refuse a transaction from a former member."""
        self._note_membership()
        if self._metadata is None:  # it was dropped before it heard of its first assignment
            raise Outdated(KafkaError(KafkaError.UNKNOWN_MEMBER_ID))
        return self._metadata

    def close(self) -> None:
        self._closing = True
        self._consumer.close()

    def _note_membership(self) -> None:
        """A dropped consumer forgets its id, and would pass for one outside any group."""
        member = self._consumer.memberid()
        metadata = self._consumer.consumer_group_metadata()
        if member and member == self._consumer.memberid():
            self._metadata = metadata

    def _while_open(self, callback: _Callback) -> _Callback:
        """Closing serves rebalances too, when the consumer can no longer be called."""
        return lambda *event: None if self._closing else callback(*event)

    def _on_assign(self, consumer: Consumer, partitions: list[TopicPartition]) -> None:
        for partition in partitions:
            partition.offset = OFFSET_END
        consumer.incremental_assign(partitions)
        consumer.pause(partitions)
        self.joined = True
        self._note_membership()
        self._assigned(_logs(partitions))

    def _on_lost(self, _: Consumer, partitions: list[TopicPartition]) -> None:
        log.warning("dropped from the group; %d partitions are lost", len(partitions))
        self.joined = False
        self._lost(_logs(partitions))

    def _check_exists(self, topic: str) -> None:
        """A topic that was just made may be unknown to one broker for a moment."""
        self._settings.cluster.clock.sleep(1)
        if not partition_count(self._settings.cluster.connect(), topic):
            raise UserError(f"The input topic {topic} has been deleted. Create it again.")

    def _warn(self, error: KafkaError) -> None:
        if self._settings.cluster.clock.monotonic() >= self._quiet_until:
            self._quiet_until = self._settings.cluster.clock.monotonic() + _SECONDS_BETWEEN_WARNINGS
            log.warning("Kafka: %s", error.str())


def _logs(partitions: list[TopicPartition]) -> list[Log]:
    return sorted(Log(each.topic, each.partition) for each in partitions)
