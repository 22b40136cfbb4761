"""Getting what an erased record taught out of the compacted topics, once the history has passed.

A tombstone hides a value at once. Kafka removes the value only when it compacts, which it puts off
while little has changed, and which spares the segment being written until a later record ends it.
"""

import logging

from confluent_kafka import KafkaException
from confluent_kafka.admin import AlterConfigOpType, ConfigEntry, ConfigResource, ResourceType

from ranlsh_worker.kafka.client.cluster import REQUEST_SECONDS, describe
from ranlsh_worker.kafka.client.offsets import Log
from ranlsh_worker.kafka.client.sender import send
from ranlsh_worker.migrate.models import delete_former_checkpoints
from ranlsh_worker.runtime.settings import WorkerSettings

log = logging.getLogger(__name__)

_LAG = "max.compaction.lag.ms"
_LONGEST_LAG = 600
"""In seconds, as long as the topics' segments last."""


class Compactor:
    def __init__(self, settings: WorkerSettings) -> None:
        self._settings, self._clock = settings, settings.cluster.clock
        self._lag = max(min(settings.history_seconds, _LONGEST_LAG), 1)
        self._logs: list[Log] = []
        self._roll_at = self._deleted_at = 0.0

    @property
    def has_begun(self) -> bool:
        return bool(self._logs)

    def deleted(self) -> None:
        """Checkpoints that knew an erased record have got their tombstones."""
        if not self._logs:
            settings = self._settings
            logs = [Log(settings.history, 0), Log(settings.history, 1)]
            logs += delete_former_checkpoints(settings)
            for topic in {each.topic for each in logs}:
                self._limit_lag(topic)
            self._logs = logs
        self._deleted_at = self._clock.monotonic()
        self._roll_at = self._roll_at or self._deleted_at + self._lag

    def roll_if_due(self) -> None:
        """A record that comes this long after the tombstones begins a new segment."""
        if self._roll_at and (now := self._clock.monotonic()) > self._roll_at:
            send(self._settings.cluster, [(each, [(b"roll", None)]) for each in self._logs])
            self._roll_at = 0.0 if now > self._deleted_at + self._lag else now + self._lag

    def _limit_lag(self, topic: str) -> None:
        value, refusal = str(round(self._lag * 1000)), "--no-manage-topics"
        if self._settings.manage_topics:
            entry = ConfigEntry(_LAG, value, incremental_operation=AlterConfigOpType.SET)
            resource = ConfigResource(ResourceType.TOPIC, topic, incremental_configs=[entry])
            admin = self._settings.cluster.admin()
            try:
                admin.incremental_alter_configs([resource], request_timeout=REQUEST_SECONDS)[
                    resource
                ].result()
                return
            except KafkaException as error:
                refusal = describe(error)
        log.warning(
            "checkpoints that knew a forgotten id stay in %s until Kafka compacts it. The worker "
            "cannot hasten that (%s): set %s on it as low as the cluster allows",
            *(topic, refusal, _LAG),
        )
