"""Finding, checking and creating an application's topics."""

import logging
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from typing import NamedTuple

from confluent_kafka import KafkaError, KafkaException, TopicCollection
from confluent_kafka.admin import (
    AdminClient,
    ClusterMetadata,
    TopicDescription,
    TopicMetadata,
)

from ranlsh_worker.errors import UserError
from ranlsh_worker.kafka.application import Application
from ranlsh_worker.kafka.client.cluster import REQUEST_SECONDS, timed_out
from ranlsh_worker.kafka.client.offsets import Log
from ranlsh_worker.kafka.topics.requests import cannot_extend, extend, topic_config
from ranlsh_worker.kafka.topics.specs import (
    HEADER_BYTES,
    HTTP_PARTITIONS,
    TopicSpec,
    record_limit,
    topic_specs,
)

log = logging.getLogger(__name__)

_PASSING = (
    KafkaError.INVALID_REPLICATION_FACTOR,  # a broker is down
    KafkaError.NOT_CONTROLLER,
    KafkaError.THROTTLING_QUOTA_EXCEEDED,
)
_REPLICAS = 3
_LOOKS_FOR_A_TOPIC = 5
"""One that was just made may be unknown to the broker that is asked."""
_SECONDS_FOR_IDS = (0.3, 0.6, 1.2, 2.4)
"""For each attempt but the last. The first are short, since a transaction waits."""
_NO_ID = "A" * 22
"""What a broker without topic ids reports."""


class TopicLayout(NamedTuple):
    ids: dict[str, str]
    """By each topic that is read. Empty where the cluster tells none."""
    partitions: dict[str, int]
    """By each topic that is read or written."""
    rejected_bytes: int
    """How much key and value a rejected record can keep."""

    def logs(self, topics: Iterable[str]) -> list[Log]:
        return [Log(topic, number) for topic in topics for number in range(self.partitions[topic])]


class Topics:
    def __init__(self, admin: AdminClient, settings: Application) -> None:
        self._admin = admin
        self._settings, self._clock = settings, settings.cluster.clock
        self._warned: set[str] = set()
        self._can_describe = False
        self._lasting: dict[str, str] = {}
        """The ids of the topics that no task reads, but that hold the model, as last found."""

    def prepare(self) -> TopicLayout:
        """Make the topics fit the input as it is now, or say what stands in the way."""
        settings = self._settings
        if settings.input == settings.http:
            self._begin_with_http()
        partitions = {each: self._count(each) for each in (*settings.subscribed, *settings.labels)}
        cluster = self._admin.list_topics(settings.input, timeout=REQUEST_SECONDS)
        replicas = _replicas(cluster.topics[settings.input])
        self._can_describe = names_controller(cluster)
        config = self._config(settings.input)
        for spec in topic_specs(settings, partitions[settings.input], config):
            partitions[spec.topic] = self._fit(spec, replicas)
            if spec.is_compacted or spec.is_trimmed:
                self._check_cleanup(spec)
        if partitions.get(settings.pending, 0) > partitions[settings.input]:
            raise too_many_joins(settings)
        rejected_bytes = record_limit(self._config(settings.rejected)) - HEADER_BYTES
        ids = self._ask_for_ids()()
        for topic in settings.lasting:
            self._lasting.setdefault(topic, ids[topic])
        self._check_examples(ids[settings.examples])
        return TopicLayout(ids, partitions, rejected_bytes)

    def begin_check(self) -> Callable[[Mapping[str, str]], None]:
        """Returns what raises unless, at this moment, topics had the ids that it is given.

        A consumer reads on, from its old offset, in a topic that was deleted and made anew.
        """
        first = self._ask_for_ids(_SECONDS_FOR_IDS[0])

        def answer() -> dict[str, str]:
            """The broker that was asked may have died, and a later moment serves as well."""
            with suppress(KafkaException):
                return first()
            for seconds in _SECONDS_FOR_IDS[1:]:
                with suppress(KafkaException):
                    # The client asks the same broker until metadata names another as controller.
                    self._admin.list_topics(self._settings.input, timeout=seconds)
                    return self._ask_for_ids(seconds)()
            return self._ask_for_ids()()

        def check(expected: Mapping[str, str]) -> None:
            for topic, found in answer().items():
                if is_another_topic(expected.get(topic) or self._lasting.get(topic, ""), found):
                    if topic in (self._settings.state, self._settings.history):
                        # A restore tells what the one has lost, and writes the other anew.
                        self._lasting[topic] = found
                    error = KafkaError(KafkaError.UNKNOWN_TOPIC_ID, f"{topic} has been made anew")
                    raise KafkaException(error)

        return check

    def _check_examples(self, found_id: str) -> None:
        topic = self._settings.examples
        if is_another_topic(self._lasting[topic], found_id):
            raise UserError(
                f"The topic {topic} was deleted and made anew. Install a model with "
                "`ranlsh checkpoint import`, or use another --name."
            )

    def _ask_for_ids(self, seconds: float = REQUEST_SECONDS) -> Callable[[], dict[str, str]]:
        settings = self._settings
        topics = [*settings.read, *settings.lasting]
        if not self._can_describe:
            return lambda: dict.fromkeys(topics, "")
        asked = self._admin.describe_topics(TopicCollection(topics), request_timeout=seconds)
        return lambda: {topic: id_of(answer.result()) for topic, answer in asked.items()}

    def _begin_with_http(self) -> None:
        """No topic of the user's says how many replicas the application's own should have."""
        if not partition_count(self._admin, self._settings.http):
            brokers = self._admin.list_topics(self._settings.http, REQUEST_SECONDS).brokers
            config = {"min.insync.replicas": "2"} if len(brokers) >= _REPLICAS else {}
            spec = next(topic_specs(self._settings, HTTP_PARTITIONS, config))
            self._fit(spec, min(len(brokers), _REPLICAS))

    def _count(self, topic: str) -> int:
        for _ in range(_LOOKS_FOR_A_TOPIC):
            if count := partition_count(self._admin, topic):
                return count
            self._clock.sleep(0.2)
        raise no_such_source(self._settings, topic)

    def _fit(self, spec: TopicSpec, replicas: int) -> int:
        found = partition_count(self._admin, spec.topic)
        if found >= spec.least:
            return found
        refusal = extend(self._admin, self._settings, spec, found, replicas)
        if refusal is None:
            verb = "grew" if found else "created"
            log.info("%s %s; its partition count is %d", verb, spec.topic, spec.partitions)
            return self._await_partitions(spec)
        if not spec.can_do_with(found):
            if not (found and refusal.code() in _PASSING):  # or else the next restore asks again
                raise cannot_extend(spec, found, refusal)
            self._warn_once(f"{spec.topic} cannot grow yet: {refusal.str()}")
        return found

    def _await_partitions(self, spec: TopicSpec) -> int:
        deadline = self._clock.monotonic() + REQUEST_SECONDS
        while (found := partition_count(self._admin, spec.topic)) < spec.least:
            if self._clock.monotonic() > deadline:
                raise timed_out(f"{spec.topic} did not appear")
            self._clock.sleep(0.05)
        return found

    def _check_cleanup(self, spec: TopicSpec) -> None:
        config = self._config(spec.topic)
        if spec.is_compacted and not config and self._settings.manage_topics:
            self._warn_once(f"may not describe {spec.topic}, so cannot check that it is compacted")
        spec.check_cleanup(config)

    def _config(self, topic: str) -> dict[str, str]:
        """Empty where the worker is not to ask, or not allowed to."""
        return topic_config(self._admin, topic) if self._settings.manage_topics else {}

    def _warn_once(self, message: str) -> None:
        if message not in self._warned:
            self._warned.add(message)
            log.warning("%s", message)


def no_such_source(settings: Application, topic: str) -> UserError:
    role, option = ("input topic", "--input") if topic in settings.inputs else ("topic", "--labels")
    return UserError(f"The {role} {topic} does not exist. Create it, or check {option}.")


def too_many_joins(settings: Application) -> UserError:
    return UserError(
        f"{settings.pending} has more partitions than {settings.input}. Add some to that."
    )


def _replicas(topic: TopicMetadata) -> int:
    if not topic.partitions:  # this broker has yet to hear of it
        raise KafkaException(KafkaError(KafkaError.UNKNOWN_TOPIC_OR_PART))
    return len(topic.partitions[0].replicas)


def names_controller(cluster: ClusterMetadata) -> bool:
    """The client asks no other broker to describe a topic."""
    return cluster.controller_id in cluster.brokers


def id_of(topic: TopicDescription) -> str:
    return str(topic.topic_id).replace(_NO_ID, "")


def is_another_topic(known_id: str, found_id: str) -> bool:
    return len({known_id, found_id} - {"", _NO_ID}) > 1


def topic_id(admin: AdminClient, topic: str) -> str:
    """Empty where the cluster tells none."""
    if not names_controller(admin.list_topics(topic, timeout=REQUEST_SECONDS)):
        return ""
    asked = admin.describe_topics(TopicCollection([topic]), request_timeout=REQUEST_SECONDS)
    return id_of(asked[topic].result())


def partition_count(admin: AdminClient, topic: str) -> int:
    """0 for a topic that does not exist."""
    found = admin.list_topics(topic, timeout=REQUEST_SECONDS).topics[topic]
    if found.error is None or found.error.code() == KafkaError.UNKNOWN_TOPIC_OR_PART:
        return len(found.partitions)
    raise KafkaException(KafkaError(found.error.code(), f"{found.error.str()} for {topic}"))
