"""The topics that a worker reads, and those that it would make."""

from collections.abc import Iterable

from confluent_kafka import KafkaError, KafkaException, TopicCollection
from confluent_kafka.admin import AdminClient, ConfigResource, ResourceType, TopicDescription
from confluent_kafka.cimpl import NewPartitions, NewTopic

from ranlsh_worker.check.findings import Findings
from ranlsh_worker.errors import UserError
from ranlsh_worker.kafka.client.cluster import REQUEST_SECONDS, describe
from ranlsh_worker.kafka.topics.admin import partition_count, too_many_joins
from ranlsh_worker.kafka.topics.specs import TopicSpec, topic_specs
from ranlsh_worker.runtime.settings import WorkerSettings

Descriptions = dict[str, TopicDescription]

_RETENTION = ("retention.ms", "retention.bytes")


def check_sources(
    admin: AdminClient, settings: WorkerSettings, findings: Findings
) -> dict[str, int]:
    """Returns the partitions of the input and of each topic of labels, if it exists."""
    counts = {}
    for topic in [*settings.inputs, *settings.labels]:
        with findings.about("topics"):
            if not (count := partition_count(admin, topic)):
                option = "--input" if topic in settings.inputs else "--labels"
                raise UserError(f"{topic} does not exist. Create it, or check {option}.")
            counts[topic] = count
            findings.add("ok", "topics", f"{topic} has {_partitions(count)}")
    return counts


def check_topics(
    admin: AdminClient, settings: WorkerSettings, sources: Iterable[str], findings: Findings
) -> Descriptions:
    """Returns the topics that exist."""
    found = {topic: each for topic in sources if (each := described(admin, topic))}
    source, config = found[settings.input].partitions, _config(admin, settings.input)
    for plan in topic_specs(settings, len(source), config):
        with findings.about("topics"):
            if description := described(admin, plan.topic):
                found[plan.topic] = description
                _check_cleanup(admin, plan, findings)
            count = len(description.partitions) if description else 0
            findings.add(
                "ok", "topics", _fate(admin, settings, plan, count, len(source[0].replicas))
            )
    if settings.pending in found and len(found[settings.pending].partitions) > len(source):
        findings.add("error", "topics", str(too_many_joins(settings)))
    return found


def described(admin: AdminClient, topic: str) -> TopicDescription | None:
    """With the account's rights on it. None if it does not exist."""
    answers = admin.describe_topics(
        TopicCollection([topic]),
        include_authorized_operations=True,
        request_timeout=REQUEST_SECONDS,
    )
    try:
        description: TopicDescription = answers[topic].result()
    except KafkaException as error:
        if error.args[0].code() == KafkaError.UNKNOWN_TOPIC_OR_PART:
            return None
        if error.args[0].code() == KafkaError.TOPIC_AUTHORIZATION_FAILED:
            raise UserError(f"The account has no right on {topic}; see docs/clusters.md.") from None
        raise
    return description


def _fate(
    admin: AdminClient, settings: WorkerSettings, plan: TopicSpec, count: int, replicas: int
) -> str:
    if count < plan.least:
        if (refusal := _refusal(admin, settings, plan, count, replicas)) is None:
            how = "be grown to" if count else "be created with"
            return f"{plan.topic} would {how} {_partitions(plan.partitions)}"
        if plan.is_compacted or not count:
            policy = " and cleanup.policy=compact" if plan.is_compacted else ""
            raise UserError(
                f"{plan.topic} cannot be {'grown' if count else 'created'} ({refusal}). Have it "
                f"made with {_partitions(plan.partitions)}{policy}."
            )
    return f"{plan.topic} has {_partitions(count)}"


def _refusal(
    admin: AdminClient, settings: WorkerSettings, plan: TopicSpec, count: int, replicas: int
) -> str | None:
    """The brokers judge the request by their rights and policies, and do not carry it out."""
    if not settings.manage_topics:
        return "--no-manage-topics"
    how = {"validate_only": True, "request_timeout": REQUEST_SECONDS}
    if count:
        answers = admin.create_partitions([NewPartitions(plan.topic, plan.partitions)], **how)
    else:
        config = {name: str(value) for name, value in plan.config.items()}
        new = NewTopic(plan.topic, plan.partitions, replicas, config=config)
        answers = admin.create_topics([new], **how)
    try:
        answers[plan.topic].result()
    except KafkaException as error:
        return describe(error).rstrip(".")
    return None


def _check_cleanup(admin: AdminClient, plan: TopicSpec, findings: Findings) -> None:
    config = _config(admin, plan.topic)
    policy, is_kept = config.get("cleanup.policy"), "retention.ms" in plan.config
    if plan.is_compacted and policy is None:
        findings.add("warning", "topics", f"cannot tell whether {plan.topic} is compacted")
    elif plan.is_compacted and policy != "compact":
        raise UserError(f"Kafka would delete from {plan.topic}. Set cleanup.policy=compact on it.")
    elif not plan.is_compacted and "compact" in (policy or ""):
        message = f"{plan.topic} is compacted, and refuses the outputs of records without a key"
        findings.add("error" if is_kept else "warning", "topics", message)
    elif is_kept and any(config.get(name, "-1") != "-1" for name in _RETENTION):
        message = f"Kafka may delete from {plan.topic} what the workers still need"
        findings.add("warning", "topics", f"{message}. Set {' and '.join(_RETENTION)} to -1")


def _config(admin: AdminClient, topic: str) -> dict[str, str]:
    """Empty where the account may not ask."""
    resource = ConfigResource(ResourceType.TOPIC, topic)
    try:
        answers = admin.describe_configs([resource], request_timeout=REQUEST_SECONDS)
        return {name: entry.value for name, entry in answers[resource].result().items()}
    except KafkaException:
        return {}


def _partitions(count: int) -> str:
    return f"{count} partition{'s' * (count != 1)}"
