"""Whether the account may do all that a worker does."""

import logging

from confluent_kafka import KafkaError, KafkaException
from confluent_kafka.admin import AclOperation, AdminClient

from ranlsh_worker.check.findings import Findings
from ranlsh_worker.check.topics import Descriptions
from ranlsh_worker.errors import UserError
from ranlsh_worker.kafka.client.cluster import REQUEST_SECONDS, describe
from ranlsh_worker.kafka.client.offsets import Log, group_offsets
from ranlsh_worker.runtime.settings import WorkerSettings

_READ, _WRITE, _DELETE = AclOperation.READ, AclOperation.WRITE, AclOperation.DELETE
_LONGEST_TIMEOUT = 2**31 - 1


def check_rights(
    admin: AdminClient, settings: WorkerSettings, topics: Descriptions, findings: Findings
) -> None:
    read, written = [*settings.read, *settings.lasting], [*settings.written, settings.history]
    read += [settings.entities] * settings.has_entities
    trimmed = [t for t in (settings.pending, settings.examples, settings.entities) if t in written]
    for operation, wanted in ((_READ, read), (_WRITE, written), (_DELETE, trimmed)):
        verb = operation.name.title()
        known = {t: topics[t].authorized_operations for t in wanted if t in topics}
        for topic, granted in known.items():
            if granted is None or operation in granted:
                continue
            if operation == _DELETE:
                findings.add("warning", "rights", f"without Delete on {topic}, it only grows")
            else:
                findings.add("error", "rights", f"The account needs {verb} on the topic {topic}.")
        if allowed := [topic for topic, granted in known.items() if operation in (granted or ())]:
            findings.add("ok", "rights", f"{verb} on {', '.join(allowed)}")
    for topic in (each for each in written if each in topics and each not in read):
        if _READ not in (topics[topic].authorized_operations or [_READ]):
            risk = f"without Read on {topic}, a partial commit cannot be completed"
            findings.add("warning", "rights", risk)
    if not topics.keys() >= set(written):
        findings.add("ok", "rights", "those on topics that do not exist yet cannot be checked")
    with findings.about("rights"):
        _check_group(admin, settings)
        findings.add("ok", "rights", f"Read on the group {settings.name}")
    with findings.about("rights"):
        _check_transactions(settings)
        findings.add("ok", "rights", f"Write on transactional ids that start with {settings.name}.")


def _check_group(admin: AdminClient, settings: WorkerSettings) -> None:
    name = settings.name
    lacking = UserError(f"The account needs Read on the group {name}.")
    try:
        # A consumer waits for the group to have a coordinator, which the admin client does not.
        group_offsets(settings.cluster, name, [Log(settings.input, 0)])
        group = admin.describe_consumer_groups(
            [name], include_authorized_operations=True, request_timeout=REQUEST_SECONDS
        )[name].result()
    except KafkaException as error:
        if error.args[0].code() == KafkaError.GROUP_AUTHORIZATION_FAILED:
            raise lacking from None
        raise
    if group.authorized_operations is not None and _READ not in group.authorized_operations:
        raise lacking


def _check_transactions(settings: WorkerSettings) -> None:
    """The coordinator checks the right, and then refuses the timeout before it stores anything.

    The id is no worker's, so none is fenced even where that timeout is allowed.
    """
    name = settings.name
    producer = settings.cluster.producer(
        {
            "transactional.id": f"{name}.check",
            "transaction.timeout.ms": _LONGEST_TIMEOUT,
            "logger": logging.getLogger(__name__),  # holds back the refusal, which is expected
        }
    )
    try:
        producer.init_transactions(REQUEST_SECONDS)
    except KafkaException as error:
        code = error.args[0].code()
        if code == KafkaError.TRANSACTIONAL_ID_AUTHORIZATION_FAILED:
            message = f"The account needs Write on transactional ids with the prefix {name}."
            raise UserError(message) from None
        if code != KafkaError.INVALID_TRANSACTION_TIMEOUT:
            raise UserError(
                f"Transactions do not work: {describe(error)}. With fewer than three brokers, "
                "lower their transaction.state.log.replication.factor and min.isr."
            ) from None
