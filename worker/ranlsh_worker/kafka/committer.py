"""One transaction for all of a worker's tasks: their outputs, checkpoints and progress."""

import time
from collections.abc import Collection, Iterator
from typing import Any

from ranlsh_worker.kafka.outbox import Records
from ranlsh_worker.kafka.settings import WorkerSettings
from ranlsh_worker.kafka.state import PART_BYTES, Record
from ranlsh_worker.kafka.task import Draft, Task
from ranlsh_worker.kafka.topics import Topics
from ranlsh_worker.kafka.watermarks import Log
from ranlsh_worker.kafka.writer import Writer
from ranlsh_worker.metrics import Metrics

_MOST_ROOM = 32 * PART_BYTES
_BRISK_SECONDS = 0.5


class Committer:
    """Its one producer goes by the transactional id of one of the tasks, as long as that stays.

    Whoever takes that task over fences it, which ends a dead worker's transaction at once.
    """

    def __init__(self, settings: WorkerSettings, topics: Topics, metrics: Metrics) -> None:
        self._settings = settings
        self._topics = topics
        self._metrics = metrics
        self._writer: Writer | None = None
        self._room = 8 * PART_BYTES
        """How many bytes of checkpoints a transaction takes. It follows the link's speed."""

    @property
    def namesake(self) -> Log | None:
        return self._writer.namesake if self._writer else None

    def give_up(self, task: Log) -> None:
        """Before another worker, or a restore, fences this task's id."""
        if self.namesake == task:
            self._writer = None

    def drafts(self, tasks: Collection[Task], final: Collection[Log] = ()) -> dict[Task, Draft]:
        """The tasks in `final` are about to leave, and want a last checkpoint."""
        drafts, room = {}, self._room
        for task in sorted(tasks, key=_can_wait_for_room):
            if draft := task.draft(room, task.log in final):
                drafts[task] = draft
                room -= _size(draft.checkpoint)
        return drafts

    def commit(self, drafts: dict[Task, Draft], group: Any) -> None:
        """All or nothing. After a KafkaException but `Outdated`, nobody knows which."""
        writer = self._writer = self._writer or Writer(self._settings, min(t.log for t in drafts))
        started = time.monotonic()
        check_topics = self._topics.begin_check()
        writer.begin(self._records(drafts))
        published = time.monotonic()
        check_topics({task.log.topic: task.progress.input_id for task in drafts})
        writer.commit({task.log: draft.progress.offset for task, draft in drafts.items()}, group)
        ended = time.monotonic()
        self._metrics.stage_duration.labels("publish").observe(published - started)
        self._metrics.stage_duration.labels("commit").observe(ended - published)
        self._adjust_room(
            sum(_size(draft.checkpoint) for draft in drafts.values()), ended - started
        )
        for task, draft in drafts.items():
            self._count(task, draft, ended)
            task.committed(draft)

    def _records(self, drafts: dict[Task, Draft]) -> Iterator[Records]:
        for task, draft in drafts.items():
            place = self._settings.place(task.log)
            state = Log(self._settings.state, place.partition)
            for key, value in draft.checkpoint:
                yield Records(state, [key], [value])
            yield from draft.outbox.records
            key, value = draft.progress.record(place)
            yield Records(state, [key], [value])

    def _adjust_room(self, used: int, seconds: float) -> None:
        if used >= PART_BYTES:
            at_that_pace = int(used * _BRISK_SECONDS / seconds)
            self._room = max(PART_BYTES, min(at_that_pace, 2 * self._room, _MOST_ROOM))

    def _count(self, task: Task, draft: Draft, now: float) -> None:
        metrics = self._metrics
        for outcome in draft.outbox.outcomes:
            metrics.count(outcome)
        if task.log.topic == self._settings.input:
            for closed_at in draft.outbox.closed_at:
                metrics.chunk_duration.observe(now - closed_at)
        if task.checkpointer and draft.progress.generation > task.progress.generation:
            metrics.checkpoints.inc()
            metrics.stage_duration.labels("checkpoint").observe(task.checkpointer.seconds)


def _can_wait_for_room(task: Task) -> tuple[bool, float]:
    """Outputs wait for a first checkpoint, so those go first, and then the oldest."""
    saver = task.checkpointer
    return (not saver.is_first, saver.newest.timestamp) if saver else (False, 0)


def _size(records: list[Record]) -> int:
    return sum(len(value or b"") for _, value in records)
