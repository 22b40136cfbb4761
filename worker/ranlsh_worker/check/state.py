"""Whether a worker could go on from what its application has stored."""

import os
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from shutil import disk_usage

from confluent_kafka.admin import AdminClient

from ranlsh_worker.check.findings import Findings
from ranlsh_worker.check.topics import Descriptions, described
from ranlsh_worker.errors import UserError
from ranlsh_worker.kafka.client.offsets import Log, group_offsets, held_offsets
from ranlsh_worker.kafka.topics.admin import TopicLayout, id_of
from ranlsh_worker.kafka.transactions.state import SHARED_FORMAT, TaskState
from ranlsh_worker.kafka.transactions.state_reader import StateReader, first_progress
from ranlsh_worker.learning.history import leading_to, newest
from ranlsh_worker.learning.model_store import ModelStore
from ranlsh_worker.learning.models import check_model
from ranlsh_worker.learning.snapshot import saved_settings
from ranlsh_worker.monitoring.metrics import Metrics
from ranlsh_worker.runtime.loading import foreign_group, load, restore_point, warn_of_other_fields
from ranlsh_worker.runtime.partitions import refuse_shared
from ranlsh_worker.runtime.restore import StoredTask
from ranlsh_worker.runtime.settings import WorkerSettings
from ranlsh_worker.runtime.start import start_of


def check_state(settings: WorkerSettings, topics: Descriptions, findings: Findings) -> None:
    """The worker's own restore, short of fencing and replaying."""
    counts = {topic: len(description.partitions) for topic, description in topics.items()}
    layout = TopicLayout({topic: id_of(found) for topic, found in topics.items()}, counts, 0)
    tasks = layout.logs(topic for topic in settings.chunk_sizes if topic in topics)
    restored, behind, was_shared = 0, 0, False
    for stored in _stored(settings, layout, tasks):
        if stored.log.topic != settings.input:
            start_of(stored, settings)
            continue
        if not settings.join:
            refuse_shared(stored, settings)
        if stored.progress and stored.progress.format == SHARED_FORMAT:
            start, was_shared = start_of(stored, settings), True
        else:
            start, checkpoint = restore_point(stored, settings, Metrics())
            load(stored.log.partition, checkpoint, start, settings.records)
        restored, behind = restored + 1, behind + stored.held.stop - start.progress.offset
    outlook = (
        f"{restored} of {counts[settings.input]} partitions would go on, {behind:,} offsets behind"
    )
    findings.add("ok", "state", outlook if restored else f"{settings.name} is a new application")
    if settings.join and (restored or settings.history in topics):
        findings.add("ok", "state", _shared_model(settings, layout, was_shared))


def check_stores(folder: Path) -> str:
    nearest = next(each for each in (folder, *folder.absolute().parents) if os.path.exists(each))
    if not (nearest.is_dir() and os.access(nearest, os.W_OK | os.X_OK)):
        raise UserError(f"Cannot write in {nearest}. Give another --state-dir.")
    free = disk_usage(nearest).free >> 20
    return f"waiting records would be cached in {folder}, with {free:,} MiB free"


def check_learner(admin: AdminClient, settings: WorkerSettings, learner: str) -> str:
    if (progress := first_progress(settings.cluster, admin, learner)) is None:
        raise UserError(f"No learner named {learner} has run. Start it, or check --follow.")
    source = described(admin, progress.input)
    if source is None or len(source.partitions) != 1 or progress.input == settings.input:
        raise UserError(f"The learner {learner} needs an input of its own, with one partition.")
    granted = source.authorized_operations
    if granted is not None and "WRITE" not in {operation.name for operation in granted}:
        raise UserError(f"The account needs Write on the topic {progress.input}.")
    return f"labelled records would go to {progress.input}, for {learner}"


def _stored(
    settings: WorkerSettings, layout: TopicLayout, tasks: list[Log]
) -> Iterator[StoredTask]:
    """For the tasks that have made progress."""
    cluster, name = settings.cluster, settings.name
    committed = group_offsets(cluster, name, tasks)  # first, since workers may be moving on
    if settings.state not in layout.partitions and committed:
        raise foreign_group(settings)
    for task in tasks:
        state = _state(settings, task, layout.partitions.get(settings.state, 0))
        if (progress := state.progress()) and progress.input != task.topic:
            raise UserError(
                f"{settings.state} belongs to the input {progress.input}. Choose another --name."
            )
        if (done := progress.offset if progress else committed.get(task)) is not None:
            held = held_offsets(cluster, name, [task])[task]
            yield StoredTask(task, layout, state, progress, done, held, has_output=False)


def _shared_model(settings: WorkerSettings, layout: TopicLayout, was_shared: bool) -> str:
    if layout.ids.keys() >= {settings.examples, settings.history}:
        models = ModelStore(settings, layout.ids[settings.examples])
        saved = models.history.read().saved
        if last := newest(saved):
            copy = models.load(leading_to(saved, last.commands)[::-1])
            check_model(settings.records, copy.model)
            warn_of_other_fields(settings.name, saved_settings(copy.data), settings.records)
            return f"the shared model would go on from offset {copy.offset} of {settings.examples}"
    if was_shared:
        raise UserError(
            f"{settings.history} has lost the shared model, or {settings.examples} was made anew."
        )
    return "the shared model would begin with what the application has learned so far"


def _state(settings: WorkerSettings, task: Log, partitions: int) -> TaskState:
    place = settings.place(task)
    if place.partition >= partitions:
        return TaskState(place, {})
    reader = StateReader(settings.cluster, settings.name, [place.partition], settings.name)
    with closing(reader):
        reader.catch_up()
        return reader.state(place)
