"""Where a task goes on, given what is stored for it and what its log still holds."""

import logging
from contextlib import closing
from typing import NamedTuple

from msgspec import UNSET
from msgspec.structs import replace

from ranlsh_worker.errors import UserError
from ranlsh_worker.kafka.client.offsets import Log, offsets_at
from ranlsh_worker.kafka.topics.admin import is_another_topic
from ranlsh_worker.kafka.transactions.state import Progress
from ranlsh_worker.kafka.transactions.state_reader import read_state
from ranlsh_worker.runtime.restore import StoredTask
from ranlsh_worker.runtime.settings import WorkerSettings

log = logging.getLogger(__name__)


class Start(NamedTuple):
    progress: Progress
    is_new: bool
    """The progress is not stored yet. Once it is, a later loss of records can be noticed."""


def start_of(stored: StoredTask, settings: WorkerSettings) -> Start:
    topic, layout = stored.log.topic, stored.layout
    progress = stored.progress or Progress(topic, "", 0, 0)
    offset: int | None
    if stored.done is None:
        offset = _first_offset(stored, settings)
        if settings.start_at is not None:
            progress = replace(progress, initial_partitions=layout.partitions[topic])
    else:
        offset = _after_loss(stored, stored.done, settings)
    input_id = layout.ids[topic] or progress.input_id
    done = (stored.done or 0) if offset is None else offset
    is_new = offset is not None or (done != progress.offset and topic in settings.inputs)
    return Start(replace(progress, input_id=input_id, offset=done), is_new)


def _first_offset(stored: StoredTask, settings: WorkerSettings) -> int:
    task, cluster = stored.log, settings.cluster
    if settings.start_at is None or task.topic not in settings.topics:
        return stored.held.start
    first = read_state(cluster, settings.name, settings.place(Log(task.topic, 0))).progress()
    if first and (first.initial_partitions is UNSET or task.partition >= first.initial_partitions):
        return stored.held.start
    with closing(cluster.consumer(settings.name)) as consumer:
        offset = offsets_at(consumer, [task], settings.start_at)[task]
    return stored.held.stop if offset < 0 else offset


def _after_loss(stored: StoredTask, done: int, settings: WorkerSettings) -> int | None:
    """Where to go on if the log no longer holds the place that the task had reached."""
    (topic, number), held = stored.log, stored.held
    known_id = stored.progress.input_id if stored.progress else ""
    if is_another_topic(known_id, stored.layout.ids[topic]):
        loss, offset = f"The topic {topic} was deleted and made anew since the last run", held.start
    elif done > held.stop:
        loss, offset = f"Partition {number} of {topic} was cut short of offset {done}", held.stop
    elif done < held.start:
        offsets = f"Offsets {done} to {held.start - 1} of {topic} partition {number}"
        loss, offset = f"{offsets} expired before they were processed", held.start
    else:
        return None
    if not settings.skip_expired:
        raise UserError(f"{loss}. Pass --skip-expired to go on with the records that remain.")
    log.warning("%s; going on with the records that remain", loss)
    return offset
