"""The tasks that feed NAME.pending: one serves a partition of the input, one routes labels."""

import time
from dataclasses import dataclass

from ranlsh_worker.join_settings import JoinSettings
from ranlsh_worker.kafka.outbox import Addresser, Outbox, Records
from ranlsh_worker.kafka.settings import WorkerSettings
from ranlsh_worker.kafka.shared.marker import Marker, now_ms
from ranlsh_worker.kafka.shared.migration import Migration
from ranlsh_worker.kafka.shared.profiles import ProfileKeeper
from ranlsh_worker.kafka.shared.replica import Replica
from ranlsh_worker.kafka.state import Note, Progress
from ranlsh_worker.kafka.takeover import Stored
from ranlsh_worker.kafka.task import Processor, Task
from ranlsh_worker.kafka.watermarks import Log
from ranlsh_worker.metrics import Metrics
from ranlsh_worker.processing.shared.marks import LogClock
from ranlsh_worker.processing.shared.pending import Labels, Served, scatter
from ranlsh_worker.processing.shared.serving import Passed, Router, Server
from ranlsh_worker.processing.shared.slowstart import SlowStart
from ranlsh_worker.serde.batch import Chunk


@dataclass(frozen=True)
class Commons:
    """What a worker's tasks have in common."""

    settings: WorkerSettings
    join: JoinSettings
    metrics: Metrics
    replica: Replica
    marker: Marker
    slow_start: SlowStart


class _Feeding(Processor):
    def __init__(self, commons: Commons, stored: Stored) -> None:
        self._commons = commons
        self._log = stored.log
        self._out = Addresser(commons.settings, stored.layout, stored.log)
        self._joins = stored.layout.partitions[commons.settings.pending]
        holds_labels = stored.log.topic != commons.settings.input
        self._clock = LogClock(
            commons.join.wait, stored.done or 0, now_ms(), holds_labels=holds_labels
        )

    def punctuate(self, task: Task) -> None:
        if not task.replaying:
            self._commons.marker.clocks[self._log] = self._clock
            self._commons.marker.mark(task.outbox)

    def committed(self, progress: Progress) -> None:
        self._clock.committed(progress.offset)

    def close(self) -> None:
        if self._commons.marker.clocks.get(self._log) is self._clock:
            del self._commons.marker.clocks[self._log]

    def _pass_on(self, chunk: Chunk, passed: Passed, outbox: Outbox) -> None:
        self._out.address(chunk, passed.outcome, outbox)
        self._scatter(passed.pending, outbox)
        self._clock.saw(passed.times, now_ms())

    def _scatter(self, messages: list[Served | Labels], outbox: Outbox) -> None:
        for message in messages:
            for number, value in scatter(message, self._joins, self._log.partition):
                outbox.add(Records(Log(self._commons.settings.pending, number), [None], [value]))


class RouteProcessor(_Feeding):
    def __init__(self, commons: Commons, stored: Stored) -> None:
        super().__init__(commons, stored)
        self._router = Router(commons.join)

    def process(self, chunk: Chunk, outbox: Outbox) -> None:
        self._pass_on(chunk, self._router.route(chunk, now_ms()), outbox)
        self._commons.metrics.shared.labels_read.inc(len(chunk.values))


class ServeProcessor(_Feeding):
    def __init__(self, commons: Commons, stored: Stored, migration: Migration | None) -> None:
        super().__init__(commons, stored)
        self.server = Server(stored.log.partition, commons.settings.partition, commons.join)
        self._profiles = ProfileKeeper(commons.settings, stored.state)
        self.server.watch.profile = self._profiles.load()
        self._migration = migration
        [self._served] = map(int, (stored.progress and stored.progress.note) or [0])

    def replay(self, chunk: Chunk) -> None:
        if self._migration:
            self._migration.partition.process(chunk)
        self._commons.metrics.replayed.inc(len(chunk.offsets))

    def resume(self, outbox: Outbox) -> None:
        if migration := self._migration:
            self._scatter(migration.waiting(self._commons.settings.partition, now_ms()), outbox)
            outbox.add(migration.tombstones)
            self.server.watch.profile = self._profiles.in_use(migration.partition.watch.profile)
            self._migration = None

    def quota(self, wanted: int) -> int:
        commons, number = self._commons, self._log.partition
        learned = commons.replica.copy.model.version
        return commons.slow_start.grant(number, wanted, self._served, learned, time.monotonic())

    def process(self, chunk: Chunk, outbox: Outbox) -> None:
        copy = self._commons.replica.copy
        self._pass_on(chunk, self.server.serve(chunk, copy.model, copy.offset, now_ms()), outbox)
        self._served += len(chunk.values)

    def punctuate(self, task: Task) -> None:
        self._commons.slow_start.add(self._log.partition)
        if not task.replaying:
            self._profiles.save_if_due(self.server.watch.profile, task.outbox)
        super().punctuate(task)

    def note(self) -> Note:
        return (self._served,)

    def report(self) -> None:
        metrics, number = self._commons.metrics, self._log.partition
        model = self._commons.replica.copy.model
        metrics.units.labels(number).set(model.units)
        metrics.buckets.labels(number).set(model.buckets)
        metrics.fields.look(number, self.server.watch, model)

    def close(self) -> None:
        if self._commons.marker.clocks.get(self._log) is self._clock:
            self._commons.slow_start.remove(self._log.partition)
        super().close()
