"""The topics that a worker reads, and those that it would make."""

from collections.abc import Iterable

from confluent_kafka import KafkaError, KafkaException, TopicCollection
from confluent_kafka.admin import AdminClient, TopicDescription

from ranlsh_worker.check.findings import Findings
from ranlsh_worker.errors import UserError
from ranlsh_worker.kafka.client.cluster import REQUEST_SECONDS
from ranlsh_worker.kafka.topics.admin import no_such_source, partition_count, too_many_joins
from ranlsh_worker.kafka.topics.requests import cannot_extend, extend, in_partitions, topic_config
from ranlsh_worker.kafka.topics.specs import TopicSpec, topic_specs
from ranlsh_worker.runtime.settings import WorkerSettings

Descriptions = dict[str, TopicDescription]


def check_sources(
    admin: AdminClient, settings: WorkerSettings, findings: Findings
) -> dict[str, int]:
    """Returns the partitions of the input and of each topic of labels, if it exists."""
    counts = {}
    for topic in [*settings.inputs, *settings.labels]:
        with findings.about("topics"):
            if not (count := partition_count(admin, topic)):
                raise no_such_source(settings, topic)
            counts[topic] = count
            findings.add("ok", "topics", f"{topic} has {in_partitions(count)}")
    return counts


def check_topics(
    admin: AdminClient, settings: WorkerSettings, sources: Iterable[str], findings: Findings
) -> Descriptions:
    """Returns the topics that exist."""
    found = {topic: each for topic in sources if (each := described(admin, topic))}
    source, config = found[settings.input].partitions, topic_config(admin, settings.input)
    for spec in topic_specs(settings, len(source), config):
        with findings.about("topics"):
            if description := described(admin, spec.topic):
                found[spec.topic] = description
                _check_cleanup(spec, topic_config(admin, spec.topic), findings)
            count = len(description.partitions) if description else 0
            findings.add(
                "ok", "topics", _outlook(admin, settings, spec, count, len(source[0].replicas))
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
            raise UserError(
                f"The account has no right on {topic}; see docs/operations.md."
            ) from None
        raise
    return description


def _outlook(
    admin: AdminClient, settings: WorkerSettings, spec: TopicSpec, count: int, replicas: int
) -> str:
    """The brokers judge the request by their rights and policies, and do not carry it out."""
    if count < spec.least:
        if (refusal := extend(admin, settings, spec, count, replicas, validate_only=True)) is None:
            how = "be grown to" if count else "be created with"
            return f"{spec.topic} would {how} {in_partitions(spec.partitions)}"
        if not spec.can_do_with(count):
            raise cannot_extend(spec, count, refusal)
    return f"{spec.topic} has {in_partitions(count)}"


def _check_cleanup(spec: TopicSpec, config: dict[str, str], findings: Findings) -> None:
    """What a worker refuses, and what it lets pass although it is a risk."""
    spec.check_cleanup(config)
    if spec.is_compacted and not config:
        findings.add("warning", "topics", f"cannot tell whether {spec.topic} is compacted")
    elif not spec.is_compacted and "compact" in config.get("cleanup.policy", ""):
        message = f"{spec.topic} is compacted, and refuses the outputs of records without a key"
        findings.add("warning", "topics", message)
    elif spec.is_trimmed and config.get("retention.ms", "-1") != "-1":
        message = f"Kafka may delete from {spec.topic} while no worker runs. Set retention.ms to -1"
        findings.add("warning", "topics", message)
