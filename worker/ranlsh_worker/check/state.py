"""Whether a worker could go on from what its application has stored."""

import os
from collections.abc import Iterator
from pathlib import Path
from shutil import disk_usage

from ranlsh_worker.audit.commanding import running_workers
from ranlsh_worker.check.findings import Findings
from ranlsh_worker.check.topics import Descriptions
from ranlsh_worker.errors import UserError
from ranlsh_worker.kafka.client.offsets import Log, group_commits, held_offsets
from ranlsh_worker.kafka.topics.admin import TopicLayout, id_of
from ranlsh_worker.kafka.transactions.state import Progress, TaskState
from ranlsh_worker.kafka.transactions.state_reader import read_state
from ranlsh_worker.learning.history import leading_to, newest
from ranlsh_worker.learning.lost_history import check_rebuildable
from ranlsh_worker.learning.model_store import ModelStore
from ranlsh_worker.learning.models import check_model
from ranlsh_worker.learning.snapshot import saved_settings
from ranlsh_worker.migrate.models import former_model
from ranlsh_worker.migrate.standby import is_of_an_earlier_release
from ranlsh_worker.runtime.restore import StoredTask
from ranlsh_worker.runtime.settings import WorkerSettings
from ranlsh_worker.runtime.start import start_of
from ranlsh_worker.runtime.tasks import foreign_group
from ranlsh_worker.serving.hints import warn_of_other_fields


def check_state(settings: WorkerSettings, topics: Descriptions, findings: Findings) -> None:
    """The worker's own restore, short of fencing and replaying."""
    counts = {topic: len(description.partitions) for topic, description in topics.items()}
    layout = TopicLayout({topic: id_of(found) for topic, found in topics.items()}, counts, 0)
    tasks = layout.logs(topic for topic in settings.read if topic in topics)
    restored, behind, first = 0, 0, None
    for stored in _stored(settings, layout, tasks):
        start = start_of(stored, settings)
        if stored.log.topic in settings.inputs:
            if not stored.progress:
                raise foreign_group(settings)
            first = first or stored.progress
            restored, behind = restored + 1, behind + stored.held.stop - start.progress.offset
    width = sum(counts[topic] for topic in settings.inputs)
    outlook = f"{restored} of {width} partitions would go on, {behind:,} offsets behind"
    findings.add("ok", "state", outlook if restored else f"{settings.name} is a new application")
    if is_of_an_earlier_release(first):
        findings.add("warning", "state", _of_the_upgrade(settings))
    if words := _model(settings, layout, first):
        findings.add("ok", "state", words)


def check_stores(folder: Path) -> str:
    nearest = next(each for each in (folder, *folder.absolute().parents) if os.path.exists(each))
    if not (nearest.is_dir() and os.access(nearest, os.W_OK | os.X_OK)):
        raise UserError(f"Cannot write in {nearest}. Give another --state-dir.")
    free = disk_usage(nearest).free >> 20
    return f"waiting records would be cached in {folder}, with {free:,} MiB free"


def _stored(
    settings: WorkerSettings, layout: TopicLayout, tasks: list[Log]
) -> Iterator[StoredTask]:
    """For the tasks that have made progress."""
    cluster, name = settings.cluster, settings.name
    committed = group_commits(cluster, name, tasks)  # first, since workers may be moving on
    if settings.state not in layout.partitions and committed:
        raise foreign_group(settings)
    for task in tasks:
        state = _state(settings, task, layout.partitions.get(settings.state, 0))
        if (progress := state.progress()) and progress.input != task.topic:
            raise UserError(
                f"{settings.state} belongs to the input {progress.input}. Choose another --name."
            )
        of_group = committed.get(task)
        reached = [progress.offset] if progress else []
        reached += [of_group.offset] if of_group and (of_group.is_signed or not progress) else []
        if (done := max(reached, default=None)) is not None:
            held = held_offsets(cluster, name, [task])[task]
            yield StoredTask(task, layout, state, progress, done, held, {}, has_output=False)


def _model(settings: WorkerSettings, layout: TopicLayout, first: Progress | None) -> str | None:
    if layout.ids.keys() >= {settings.examples, settings.history}:
        models = ModelStore(settings, layout.ids[settings.examples])
        saved = models.history.read().saved
        if last := newest(saved):
            copy = models.load(leading_to(saved, last.commands)[::-1])
            check_model(settings.records, copy.model)
            warn_of_other_fields(saved_settings(copy.data), settings.records)
            return f"the model would go on from offset {copy.offset} of {settings.examples}"
    if first and first.has_history:
        if settings.examples not in layout.ids:
            raise UserError(f"{settings.examples} is gone. Use `ranlsh checkpoint import`.")
        check_rebuildable(ModelStore(settings, layout.ids[settings.examples]))
        return f"the history is lost, and the model would be rebuilt from {settings.examples}"
    if first and (former := former_model(settings, first)):
        check_model(settings.records, former.model)
        return f"the model would begin as {former}"
    return None


def _of_the_upgrade(settings: WorkerSettings) -> str:
    words = f"{settings.name} is of an earlier release, which cannot run it again once this one has"
    if running_workers(settings.cluster.connect(), settings.name):
        return f"{words}. A worker would stand by until the earlier release's have all stopped"
    return words


def _state(settings: WorkerSettings, task: Log, partitions: int) -> TaskState:
    place = settings.place(task)
    if place.partition >= partitions:
        return TaskState(place, {})
    return read_state(settings.cluster, settings.name, place)
