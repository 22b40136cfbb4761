"""One transaction for all of a worker's tasks: their outputs and their progress."""

from typing import Any

from msgspec.structs import replace

from ranlsh_worker.kafka.client.offsets import Log
from ranlsh_worker.kafka.topics.admin import Topics
from ranlsh_worker.kafka.transactions.hanging import HangingTransactions
from ranlsh_worker.kafka.transactions.output_ranges import Deliveries, followed_by
from ranlsh_worker.kafka.transactions.records import Records
from ranlsh_worker.kafka.transactions.state import Progress
from ranlsh_worker.kafka.transactions.writer import Outdated, Writer
from ranlsh_worker.monitoring.metrics import Metrics
from ranlsh_worker.runtime.settings import WorkerSettings
from ranlsh_worker.runtime.task import Task

Drafts = dict[Task, Progress]


class Committer:
    """Its one producer goes by the transactional id of one of the tasks, as long as that stays.

    Whoever takes that task over fences it, which ends a dead worker's transaction at once.
    """

    def __init__(self, settings: WorkerSettings, topics: Topics, metrics: Metrics) -> None:
        self._settings = settings
        self._topics = topics
        self._metrics = metrics
        self._clock = settings.cluster.clock
        self._writer: Writer | None = None
        self._hanging = HangingTransactions(settings)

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
        """Raises a KafkaException unless the next transaction can safely follow the last."""
        self._hanging.check()

    def commit(self, drafts: Drafts, group: Any) -> Drafts:
        """All or nothing. After a KafkaException but `Outdated`, nobody knows which.

        Returns the progress as it was stored.
        """
        writer = self._writer = self._writer or Writer(self._settings, min(t.log for t in drafts))
        deliveries = {task: Deliveries() for task in drafts}
        try:
            drafts = self._transact(writer, drafts, deliveries, group)
        except Outdated:
            self._hanging.aborted(each for sent in deliveries.values() for each in sent.ranges())
            raise
        self._hanging.committed(each for sent in deliveries.values() for each in sent.ranges())
        ended = self._clock.monotonic()
        for task in drafts:
            self._count(task, ended)
        return drafts

    def close(self) -> None:
        self._hanging.close()

    def _transact(
        self, writer: Writer, drafts: Drafts, deliveries: dict[Task, Deliveries], group: Any
    ) -> Drafts:
        started, stage = self._clock.monotonic(), self._metrics.stage_duration.labels
        check_topics = self._topics.begin_check()
        writer.begin()
        for task in drafts:
            for records in task.outbox.records:
                writer.send(records, deliveries[task])
        published = self._clock.monotonic()
        writer.flush()
        drafts = {
            task: self._naming(progress, deliveries[task]) for task, progress in drafts.items()
        }
        for task, progress in drafts.items():
            place = self._settings.place(task.log)
            key, value = progress.record(place)
            head = Records(Log(self._settings.state, place.partition), [key], [value])
            writer.send(head, deliveries[task])
        check_topics({task.log.topic: task.progress.input_id for task in drafts})
        writer.commit({task.log: progress.offset for task, progress in drafts.items()}, group)
        stage("publish").observe(published - started)
        stage("commit").observe(self._clock.monotonic() - published)
        return drafts

    def _naming(self, progress: Progress, sent: Deliveries) -> Progress:
        """With the ranges of the outputs, which have been delivered."""
        ranges = [each for each in sent.ranges() if each.topic != self._settings.state]
        return replace(progress, outputs=followed_by(progress.outputs, ranges))

    def _count(self, task: Task, now: float) -> None:
        for outcome in task.outbox.outcomes:
            self._metrics.count(outcome)
        if task.log.topic in self._settings.inputs:
            for closed_at in task.outbox.closed_at:
                self._metrics.chunk_duration.observe(now - closed_at)
