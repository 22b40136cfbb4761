"""The tasks that feed NAME.pending: one serves a partition of the input, one routes labels."""

import time
from dataclasses import dataclass

from ranlsh_worker.join.pending import PendingLabels, PendingRecords, scatter
from ranlsh_worker.join.settings import JoinSettings
from ranlsh_worker.join.watermark_sender import WatermarkSender, now_ms
from ranlsh_worker.join.watermarks import LogClock
from ranlsh_worker.kafka.client.offsets import Log
from ranlsh_worker.kafka.transactions.state import Note, Progress
from ranlsh_worker.learning.replica import Replica
from ranlsh_worker.migrate.partitions import Migration
from ranlsh_worker.monitoring.metrics import Metrics
from ranlsh_worker.runtime.outbox import Outbox, OutputRouter, Records
from ranlsh_worker.runtime.restore import StoredTask
from ranlsh_worker.runtime.settings import WorkerSettings
from ranlsh_worker.runtime.task import Processor, Task
from ranlsh_worker.serde.input.batch import Chunk
from ranlsh_worker.serving.pacing import SlowStart
from ranlsh_worker.serving.profile_store import ProfileStore
from ranlsh_worker.serving.server import Passed, Router, Server


@dataclass(frozen=True)
class TaskContext:
    """What a worker's tasks have in common."""

    settings: WorkerSettings
    join: JoinSettings
    metrics: Metrics
    replica: Replica
    marker: WatermarkSender
    slow_start: SlowStart


class _Feeding(Processor):
    def __init__(self, context: TaskContext, stored: StoredTask) -> None:
        self._context = context
        self._log = stored.log
        self._out = OutputRouter(context.settings, stored.layout, stored.log)
        self._joins = stored.layout.partitions[context.settings.pending]
        holds_labels = stored.log.topic != context.settings.input
        self._clock = LogClock(
            context.join.wait, stored.done or 0, now_ms(), holds_labels=holds_labels
        )

    def punctuate(self, task: Task) -> None:
        if not task.replaying:
            self._context.marker.clocks[self._log] = self._clock
            self._context.marker.mark(task.outbox)

    def committed(self, progress: Progress) -> None:
        self._clock.committed(progress.offset)

    def close(self) -> None:
        if self._context.marker.clocks.get(self._log) is self._clock:
            del self._context.marker.clocks[self._log]

    def _pass_on(self, chunk: Chunk, passed: Passed, outbox: Outbox) -> None:
        self._out.address(chunk, passed.outcome, outbox)
        self._scatter(passed.pending, outbox)
        self._clock.saw(passed.times, now_ms())

    def _scatter(self, messages: list[PendingRecords | PendingLabels], outbox: Outbox) -> None:
        for message in messages:
            for number, value in scatter(message, self._joins, self._log.partition):
                outbox.add(Records(Log(self._context.settings.pending, number), [None], [value]))


class RouteProcessor(_Feeding):
    def __init__(self, context: TaskContext, stored: StoredTask) -> None:
        super().__init__(context, stored)
        self._router = Router(context.join)

    def process(self, chunk: Chunk, outbox: Outbox) -> None:
        self._pass_on(chunk, self._router.route(chunk, now_ms()), outbox)
        self._context.metrics.shared.labels_read.inc(len(chunk.values))


class ServeProcessor(_Feeding):
    def __init__(
        self, context: TaskContext, stored: StoredTask, migration: Migration | None
    ) -> None:
        super().__init__(context, stored)
        self.server = Server(stored.log.partition, context.settings.records, context.join)
        self._profiles = ProfileStore(context.settings, stored.state)
        self.server.watch.profile = self._profiles.load()
        self._migration = migration
        [self._served] = map(int, (stored.progress and stored.progress.note) or [0])

    def replay(self, chunk: Chunk) -> None:
        if self._migration:
            self._migration.partition.process(chunk)
        self._context.metrics.replayed.inc(len(chunk.offsets))

    def resume(self, outbox: Outbox) -> None:
        if migration := self._migration:
            self._scatter(migration.waiting(self._context.settings.records, now_ms()), outbox)
            outbox.add(migration.tombstones)
            self.server.watch.profile = self._profiles.in_use(migration.partition.watch.profile)
            self._migration = None

    def quota(self, wanted: int) -> int:
        context, number = self._context, self._log.partition
        learned = context.replica.copy.model.version
        return context.slow_start.grant(number, wanted, self._served, learned, time.monotonic())

    def process(self, chunk: Chunk, outbox: Outbox) -> None:
        copy = self._context.replica.copy
        self._pass_on(chunk, self.server.serve(chunk, copy.model, copy.offset, now_ms()), outbox)
        self._served += len(chunk.values)

    def punctuate(self, task: Task) -> None:
        self._context.slow_start.add(self._log.partition)
        if not task.replaying:
            self._profiles.save_if_due(self.server.watch.profile, task.outbox)
        super().punctuate(task)

    def note(self) -> Note:
        return (self._served,)

    def report(self) -> None:
        metrics, number = self._context.metrics, self._log.partition
        model = self._context.replica.copy.model
        metrics.units.labels(number).set(model.units)
        metrics.buckets.labels(number).set(model.buckets)
        metrics.fields.look(number, self.server.watch, model)

    def close(self) -> None:
        if self._context.marker.clocks.get(self._log) is self._clock:
            self._context.slow_start.remove(self._log.partition)
        super().close()
