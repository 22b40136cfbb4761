"""Finding, checking and creating an application's topics."""

import logging
import time
from concurrent.futures import Future
from typing import Any, NamedTuple

from confluent_kafka import KafkaError, KafkaException, TopicCollection
from confluent_kafka.admin import AdminClient, ConfigResource, ResourceType
from confluent_kafka.cimpl import NewPartitions, NewTopic

from ranlsh_worker.errors import UserError
from ranlsh_worker.kafka.cluster import REQUEST_SECONDS, describe, timed_out
from ranlsh_worker.kafka.settings import WorkerSettings

log = logging.getLogger(__name__)

_KAFKA_RECORD_BYTES = 1_048_588
_HEADER_BYTES = 16 << 10
# Compaction spares the segment being written, so segments are kept small and short-lived.
_STATE_CONFIG = {"cleanup.policy": "compact", "segment.bytes": 16 << 20, "segment.ms": 600_000}
_DONE_BY_ANOTHER = (KafkaError.TOPIC_ALREADY_EXISTS, KafkaError.INVALID_PARTITIONS)


class Layout(NamedTuple):
    input_id: str
    partitions: dict[str, int]
    """By topic: the input and the application's own three."""
    rejected_bytes: int
    """How much key and value a rejected record can keep."""


class Topics:
    def __init__(self, admin: AdminClient, settings: WorkerSettings) -> None:
        self._admin = admin
        self._settings = settings
        self._warned: set[str] = set()

    def prepare(self) -> Layout:
        """Make the topics fit the input as it is now, or say what stands in the way."""
        settings = self._settings
        wanted = partition_count(self._admin, settings.input)
        if not wanted:
            raise UserError(
                f"The input topic {settings.input} does not exist. Create it, or check --input."
            )
        input_id, replicas = self._describe_input()
        partitions = {settings.input: wanted}
        for topic in (settings.predictions, settings.rejected, settings.state):
            partitions[topic] = self._fit(topic, wanted, replicas)
        self._check_cleanup()
        rejected_bytes = self._record_limit(settings.rejected) - _HEADER_BYTES
        return Layout(input_id, partitions, rejected_bytes)

    def _describe_input(self) -> tuple[str, int]:
        """Its id and its replication factor."""
        topic = self._settings.input
        cluster = self._admin.list_topics(topic, timeout=REQUEST_SECONDS)
        if cluster.controller_id not in cluster.brokers:  # the embedded broker, which has no ids
            return "", 1
        asked = TopicCollection([topic])
        found = self._admin.describe_topics(asked, request_timeout=REQUEST_SECONDS)[topic].result()
        return str(found.topic_id), len(found.partitions[0].replicas)

    def _fit(self, topic: str, wanted: int, replicas: int) -> int:
        found = partition_count(self._admin, topic)
        if found >= wanted:
            return found
        refusal = self._extend(topic, found, wanted, replicas)
        if refusal is None:
            return self._await_partitions(topic, wanted)
        is_state = topic == self._settings.state
        if found and not is_state:  # outputs can share partitions; state cannot
            return found
        policy = " and cleanup.policy=compact" if is_state else ""
        raise UserError(
            f"The topic {topic} has {found or 'no'} partitions, and the worker cannot add them "
            f"({refusal}). Have it made with {wanted} partitions{policy}; see docs/clusters.md."
        )

    def _extend(self, topic: str, found: int, wanted: int, replicas: int) -> str | None:
        """Create or grow a topic. Returns the reason where that is not allowed."""
        if not self._settings.manage_topics:
            return "--no-manage-topics"
        answers: dict[str, Future[Any]]
        if found:
            growth = NewPartitions(topic, wanted)
            answers = self._admin.create_partitions([growth], request_timeout=REQUEST_SECONDS)
        else:
            new = NewTopic(topic, wanted, replicas, config=self._new_config(topic))
            answers = self._admin.create_topics([new], request_timeout=REQUEST_SECONDS)
        try:
            answers[topic].result()
            log.info("%s now has %d partitions", topic, wanted)
        except KafkaException as error:
            code = error.args[0].code()
            if code < 0 or code == KafkaError.REQUEST_TIMED_OUT:  # no answer, so no refusal
                raise
            if code not in _DONE_BY_ANOTHER:
                return describe(error)
        return None

    def _new_config(self, topic: str) -> dict[str, str]:
        config: dict[str, object] = {"cleanup.policy": "delete"}
        if topic == self._settings.state:
            config |= {**_STATE_CONFIG, "max.message.bytes": _KAFKA_RECORD_BYTES}
        else:
            limit = max(self._record_limit(self._settings.input), _KAFKA_RECORD_BYTES)
            config["max.message.bytes"] = min(limit + _HEADER_BYTES, 2**31 - 1)
        return {name: str(value) for name, value in config.items()}

    def _await_partitions(self, topic: str, wanted: int) -> int:
        deadline = time.monotonic() + REQUEST_SECONDS
        while (found := partition_count(self._admin, topic)) < wanted:
            if time.monotonic() > deadline:
                raise timed_out(f"{topic} did not appear")
            time.sleep(0.05)
        return found

    def _check_cleanup(self) -> None:
        state, source = self._settings.state, self._settings.input
        policy = self._config(state).get("cleanup.policy", "compact")
        if policy != "compact":
            raise UserError(
                f"The state topic {state} is not compacted for good (cleanup.policy={policy}), so "
                "Kafka would delete the models. Set cleanup.policy=compact on it."
            )
        if "compact" in self._config(source).get("cleanup.policy", ""):
            self._warn_once(f"{source} is compacted, so a replay after a crash may miss records")

    def _record_limit(self, topic: str) -> int:
        return int(self._config(topic).get("max.message.bytes", _KAFKA_RECORD_BYTES))

    def _config(self, topic: str) -> dict[str, str]:
        """Empty where the worker is not to ask, or not allowed to."""
        if not self._settings.manage_topics:
            return {}
        resource = ConfigResource(ResourceType.TOPIC, topic)
        answer = self._admin.describe_configs([resource], request_timeout=REQUEST_SECONDS)
        try:
            return {name: entry.value for name, entry in answer[resource].result().items()}
        except KafkaException as error:
            if error.args[0].code() != KafkaError.TOPIC_AUTHORIZATION_FAILED:
                raise
        if topic == self._settings.state:
            self._warn_once(f"may not describe {topic}, so cannot check that it is compacted")
        return {}

    def _warn_once(self, message: str) -> None:
        if message not in self._warned:
            self._warned.add(message)
            log.warning("%s", message)


def partition_count(admin: AdminClient, topic: str) -> int:
    """0 for a topic that does not exist."""
    found = admin.list_topics(topic, timeout=REQUEST_SECONDS).topics[topic]
    if found.error is None or found.error.code() == KafkaError.UNKNOWN_TOPIC_OR_PART:
        return len(found.partitions)
    raise KafkaException(KafkaError(found.error.code(), f"{found.error.str()} for {topic}"))
