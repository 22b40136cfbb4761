"""The requests about one topic that a worker and `ranlsh check` both make."""

import logging
from concurrent.futures import Future
from typing import Any

from confluent_kafka import KafkaError, KafkaException
from confluent_kafka.admin import AdminClient, ConfigResource, ResourceType
from confluent_kafka.cimpl import NewPartitions, NewTopic

from ranlsh_worker.errors import UserError
from ranlsh_worker.kafka.application import Application
from ranlsh_worker.kafka.client.cluster import REQUEST_SECONDS
from ranlsh_worker.kafka.topics.specs import TopicSpec

log = logging.getLogger(__name__)

_BAD_SETTING = (KafkaError.POLICY_VIOLATION, KafkaError.INVALID_CONFIG, KafkaError.INVALID_REQUEST)
_DONE_BY_ANOTHER = (KafkaError.TOPIC_ALREADY_EXISTS, KafkaError.INVALID_PARTITIONS)


def topic_config(admin: AdminClient, topic: str) -> dict[str, str]:
    """Empty where the account may not ask."""
    resource = ConfigResource(ResourceType.TOPIC, topic)
    answers = admin.describe_configs([resource], request_timeout=REQUEST_SECONDS)
    try:
        return {name: entry.value for name, entry in answers[resource].result().items()}
    except KafkaException as error:
        if error.args[0].code() != KafkaError.TOPIC_AUTHORIZATION_FAILED:
            raise
    return {}


def extend(
    admin: AdminClient,
    settings: Application,
    spec: TopicSpec,
    found: int,
    replicas: int,
    *,
    validate_only: bool = False,
) -> KafkaError | None:
    """Create a topic, or grow one that has `found` partitions. Returns the refusal, if any."""
    if not settings.manage_topics:
        return KafkaError(KafkaError.POLICY_VIOLATION, "--no-manage-topics")
    how = {"validate_only": validate_only, "request_timeout": REQUEST_SECONDS}
    answers: dict[str, Future[Any]]
    if found:
        answers = admin.create_partitions([NewPartitions(spec.topic, spec.partitions)], **how)
    else:
        config = {name: str(value) for name, value in spec.config.items()}
        new = NewTopic(spec.topic, spec.partitions, replicas, config=config)
        answers = admin.create_topics([new], **how)
    try:
        answers[spec.topic].result()
    except KafkaException as error:
        refusal: KafkaError = error.args[0]
        if refusal.code() < 0 or refusal.code() == KafkaError.REQUEST_TIMED_OUT:
            raise  # no answer is no refusal
        if refusal.code() in _BAD_SETTING and not found and (plain := spec.plainer(refusal.str())):
            again = extend(admin, settings, plain, found, replicas, validate_only=validate_only)
            if again is None:
                lacking = ", ".join(sorted(spec.config.keys() - plain.config.keys()))
                log.info("%s goes without %s, which the cluster refuses", spec.topic, lacking)
            return again
        if refusal.code() not in _DONE_BY_ANOTHER:
            return refusal
    return None


def cannot_extend(spec: TopicSpec, found: int, refusal: KafkaError) -> UserError:
    cause = refusal.str().rstrip(".")
    policy = " and cleanup.policy=compact" if spec.is_compacted else ""
    policy += " and retention.ms=-1" if spec.is_trimmed else ""
    return UserError(
        f"The topic {spec.topic} cannot be {'grown' if found else 'created'} "
        f"({cause}). Have it made with {in_partitions(spec.partitions)}{policy}."
    )


def in_partitions(count: int) -> str:
    return f"{count} partition{'s' * (count != 1)}"
