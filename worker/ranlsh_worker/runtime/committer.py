"""One transaction for all of a worker's tasks: their outputs, checkpoints and progress."""

import time
from collections.abc import Collection
from typing import Any

from confluent_kafka import KafkaException
from msgspec.structs import replace

from ranlsh_worker.kafka.client.cluster import timed_out
from ranlsh_worker.kafka.client.offsets import Log
from ranlsh_worker.kafka.topics.admin import Topics
from ranlsh_worker.kafka.transactions.hanging import HangingTransactions
from ranlsh_worker.kafka.transactions.output_ranges import OutputTally, latest
from ranlsh_worker.kafka.transactions.state import Record
from ranlsh_worker.kafka.transactions.writer import Outdated, Writer
from ranlsh_worker.monitoring.metrics import Metrics
from ranlsh_worker.runtime.outbox import Records
from ranlsh_worker.runtime.room import Room
from ranlsh_worker.runtime.settings import WorkerSettings
from ranlsh_worker.runtime.task import Draft, Task


class Committer:
    """Its one producer goes by the transactional id of one of the tasks, as long as that stays.

    Whoever takes that task over fences it, which ends a dead worker's transaction at once.
    """

    def __init__(self, settings: WorkerSettings, topics: Topics, metrics: Metrics) -> None:
        self._settings = settings
        self._topics = topics
        self._metrics = metrics
        self._writer: Writer | None = None
        self._hanging = HangingTransactions(settings)
        self._room = Room(settings.cluster.throttle)

    def give_up(self, task: Log) -> None:
        """Before another worker, or a restore, fences this task's id."""
        if self._writer and self._writer.owner == task:
            self._writer = None
            self._hanging.insist()

    def start_over(self) -> None:
        """All tasks are about to be restored."""
        self._writer = None
        self._hanging.forget()

    def check_markers(self) -> None:
        """Raises a KafkaException if the last transaction has not ended on every log."""
        if hanging := self._hanging.hanging():
            topics = ", ".join(sorted({each.topic for each in hanging}))
            raise timed_out(f"the one before stays open on {topics}")

    def drafts(self, tasks: Collection[Task], final: Collection[Log] = ()) -> dict[Task, Draft]:
        """The tasks in `final` are about to leave, and want a last checkpoint."""
        is_awaited = bool(final) or any(map(_waits_for_checkpoint, tasks))
        drafts, room = {}, self._room.allowed(sum(t.outbox.size for t in tasks), is_awaited)
        for task in sorted(tasks, key=_can_wait_for_room):
            if draft := task.draft(room, task.log in final):
                drafts[task] = draft
                room -= _size(draft.checkpoint)
        return drafts

    def commit(self, drafts: dict[Task, Draft], group: Any) -> None:
        """All or nothing. After a KafkaException but `Outdated`, nobody knows which."""
        writer = self._writer = self._writer or Writer(self._settings, min(t.log for t in drafts))
        started, used = time.monotonic(), sum(_size(each.checkpoint) for each in drafts.values())
        tallies = {task: OutputTally() for task in drafts}
        self._room.taking(used)
        try:
            drafts = self._transact(writer, drafts, tallies, group)
        except Outdated:
            self._hanging.insist()
            raise
        except KafkaException:
            self._room.failed(used)
            raise
        finally:
            self._hanging.watch(span for tally in tallies.values() for span in tally.spans())
        ended = time.monotonic()
        self._room.took(used, ended - started)
        for task, draft in drafts.items():
            self._count(task, draft, ended)
            task.committed(draft)

    def close(self) -> None:
        self._hanging.close()

    def _transact(
        self,
        writer: Writer,
        drafts: dict[Task, Draft],
        tallies: dict[Task, OutputTally],
        group: Any,
    ) -> dict[Task, Draft]:
        """Returns the drafts with the progress that was stored."""
        started, stage = time.monotonic(), self._metrics.stage_duration.labels
        check_topics = self._topics.begin_check()
        writer.begin()
        for task, draft in drafts.items():
            for records in [*self._state(task, draft.checkpoint), *draft.outbox.records]:
                writer.send(records, tallies[task])
        published = time.monotonic()
        writer.flush()
        drafts = {task: self._naming(draft, tallies[task]) for task, draft in drafts.items()}
        for task, draft in drafts.items():
            [head] = self._state(task, [draft.progress.record(self._settings.place(task.log))])
            writer.send(head, tallies[task])
        check_topics({task.log.topic: task.progress.input_id for task in drafts})
        writer.commit({task.log: draft.progress.offset for task, draft in drafts.items()}, group)
        stage("publish").observe(published - started)
        stage("commit").observe(time.monotonic() - published)
        return drafts

    def _state(self, task: Task, records: list[Record]) -> list[Records]:
        state = Log(self._settings.state, self._settings.place(task.log).partition)
        return [Records(state, [key], [value]) for key, value in records]

    def _naming(self, draft: Draft, tally: OutputTally) -> Draft:
        """With a progress that names the outputs, which have been delivered."""
        spans = [span for span in tally.spans() if span.topic != self._settings.state]
        outputs = latest([*draft.progress.outputs, *spans])
        return draft._replace(progress=replace(draft.progress, outputs=outputs))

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


def _waits_for_checkpoint(task: Task) -> bool:
    return bool(task.checkpointer and task.checkpointer.is_first and task.outbox.size)


def _can_wait_for_room(task: Task) -> tuple[bool, float]:
    """Outputs wait for a first checkpoint, so those go first, and then the oldest."""
    saver = task.checkpointer
    return (not saver.is_first, saver.newest.timestamp) if saver else (False, 0)


def _size(records: list[Record]) -> int:
    return sum(len(value or b"") for _, value in records)
