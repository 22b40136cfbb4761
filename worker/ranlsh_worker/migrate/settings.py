"""Releases 0.1.0 and 0.2.0 stored no settings, but left most of them in their checkpoints."""

from contextlib import closing, suppress
from dataclasses import fields, replace

import msgspec
from confluent_kafka.admin import AdminClient

from ranlsh_worker.errors import UserError
from ranlsh_worker.join.pending import PendingRecords, decode, keys_of
from ranlsh_worker.join.settings import DAY, HOUR, JoinSettings
from ranlsh_worker.join.state import JoinState
from ranlsh_worker.kafka.application import Application
from ranlsh_worker.kafka.client.cluster import Cluster
from ranlsh_worker.kafka.client.offsets import Log, held_offsets
from ranlsh_worker.kafka.client.scan import scan
from ranlsh_worker.kafka.topics.admin import partition_count, topic_id
from ranlsh_worker.kafka.transactions.state import FORMAT
from ranlsh_worker.kafka.transactions.state_reader import StateReader, first_progress
from ranlsh_worker.learning.history import Candidate
from ranlsh_worker.learning.model_store import ModelStore
from ranlsh_worker.learning.snapshot import saved_settings
from ranlsh_worker.migrate.models import former_checkpoints
from ranlsh_worker.migrate.partitions import PartitionSnapshot, partition_snapshot
from ranlsh_worker.runtime.settings import WorkerSettings
from ranlsh_worker.settings import RecordSettings

_LONGEST_WAIT = 3650 * DAY


def former_settings(cluster: Cluster, name: str) -> WorkerSettings | None:
    admin = cluster.connect()
    if not (first := first_progress(cluster, admin, name)):
        return None
    application = Application(cluster, name, (first.input,))
    records = _of_the_history(application, admin) if first.has_history else None
    join = JoinSettings()
    if not records and (saved := _of_the_partitions(application)):
        known = {each.name: getattr(saved.settings, each.name) for each in fields(RecordSettings)}
        records, hours = RecordSettings(**known), saved.settings.label_store_hours
        join = JoinSettings(wait=round(min(hours * HOUR, _LONGEST_WAIT)))
    records = records or RecordSettings()
    if first.format < FORMAT:
        records = replace(records, exact_ids=_has_other_keys(application, admin))
    labels = replace(records, labels_only=True, copy=(), embed=())
    join = _join_settings(application, admin, replace(join, labels=labels))
    return WorkerSettings(cluster, name, application.inputs, records=records, join=join)


def _of_the_history(application: Application, admin: AdminClient) -> RecordSettings | None:
    if partition_count(admin, application.history) and partition_count(admin, application.examples):
        models = ModelStore(application, topic_id(admin, application.examples))
        saved = [each for each in models.history.read().saved if not isinstance(each, Candidate)]
        with suppress(UserError):
            newest_first = sorted(saved, key=lambda each: -each.timestamp)
            return saved_settings(models.load(newest_first).data)
    return None


def _of_the_partitions(application: Application) -> PartitionSnapshot | None:
    saved = former_checkpoints(application.cluster, application.name).values()
    snapshots = map(partition_snapshot, sorted(saved, key=lambda each: -each.timestamp))
    return next(filter(None, snapshots), None)


def _has_other_keys(application: Application, admin: AdminClient) -> bool:
    """Whether records wait under ids that today's labels would spell, and so route, otherwise."""
    logs = [Log(application.pending, n) for n in range(partition_count(admin, application.pending))]
    held = held_offsets(application.cluster, application.name, logs) if logs else {}
    chunks = (chunk for log in logs for chunk in scan(application, log, held[log], size=16))
    for message in (decode(value) for chunk in chunks for value in chunk.values):
        if isinstance(message, PendingRecords) and (keys := list(filter(None, message.keys))):
            return keys_of([key.decode(errors="replace") for key in keys]) != keys
    return False


def _join_settings(
    application: Application, admin: AdminClient, join: JoinSettings
) -> JoinSettings:
    """Each topic of labels has its progress. A join knows its default label, and then its wait."""
    with closing(
        StateReader(application.cluster, application.name, [0], application.name)
    ) as reader:
        reader.catch_up()
    state = reader.state(application.place(Log(application.pending, 0)))
    progress = state.progress()
    if not (progress and progress.note):
        return join
    read = {key.decode().removesuffix("/0/head") for key in reader.keys(0, b"/0/head")}
    topics = sorted(each for each in read - {application.pending} if partition_count(admin, each))
    join = replace(join, topics=tuple(topics))
    for *_, wait, default in JoinState.from_note(progress.note).epochs[-1:]:
        join = replace(join, wait=wait, default_label=msgspec.json.decode(default or "null"))
    return join
