"""The task that joins one partition of NAME.pending."""

import logging
from collections import Counter
from collections.abc import Callable

from ranlsh_worker.kafka.outbox import Outbox, Records
from ranlsh_worker.kafka.shared.feeding import Commons
from ranlsh_worker.kafka.shared.trimmer import Trimmer
from ranlsh_worker.kafka.start import Start
from ranlsh_worker.kafka.state import Note, Progress
from ranlsh_worker.kafka.takeover import Stored
from ranlsh_worker.kafka.task import Processor, Task
from ranlsh_worker.kafka.watermarks import Log
from ranlsh_worker.processing.shared.join import Cursor, Join
from ranlsh_worker.processing.shared.marks import Watermarks
from ranlsh_worker.processing.shared.pending import MOST_ROWS, Marks, decode
from ranlsh_worker.serde.batch import Chunk
from ranlsh_worker.state.joinstore import JoinStore

log = logging.getLogger(__name__)

_ROWS_IN_A_STEP = 32_000
"""How many waits may end at once, over all joins."""


class JoinProcessor(Processor):
    def __init__(self, commons: Commons, stored: Stored, start: Start, trimmer: Trimmer) -> None:
        settings, self._metrics = commons.settings, commons.metrics
        self._commons, self._log, self._trimmer = commons, stored.log, trimmer
        self._rows = _ROWS_IN_A_STEP // stored.layout.partitions[settings.pending]
        cursor = self._cursor(stored, start)
        folder = settings.stores / str(stored.log.partition)
        self.store = JoinStore(folder, stored.layout.ids[settings.pending], cursor.forgotten)
        eras = (start.progress.note or ())[len(cursor) :]
        self._join = Join(self.store, commons.join, cursor, start.progress.offset, eras)
        self._watermarks = Watermarks([settings.input, *commons.join.topics])
        self._sources: Counter[str] = Counter()
        self.is_live = False
        """It has been restored, and has not been dropped."""

    def replay(self, chunk: Chunk) -> None:
        self._index(chunk, lambda *_: None)
        self._metrics.replayed.inc(len(chunk.offsets))

    def process(self, chunk: Chunk, outbox: Outbox) -> None:
        self._index(chunk, self._join.meet)
        self._send(outbox)

    def punctuate(self, task: Task) -> None:
        self.is_live = True
        if task.replaying or not task.has_room:
            return
        if watermark := self._watermarks.current:
            self._join.release(watermark, task.position, self._rows)
            self._join.forget(watermark, self._rows)
        self._send(task.outbox)

    def note(self) -> Note:
        return (*self._join.cursor, *self._join.eras.flat())

    def committed(self, progress: Progress) -> None:
        forgotten = self._join.cursor.forgotten
        with self.store.explained():
            self.store.drop_before(forgotten)
        self._trimmer.trim(self._log, forgotten)
        for source, count in self._sources.items():
            self._metrics.shared.examples.labels(source).inc(count)
        self._sources.clear()

    def report(self) -> None:
        watermark, waiting = self._watermarks.current, max(self._join.cursor.waiting, 0)
        self._metrics.shared.describe_join(
            self._log.partition, waiting, self.store.size, watermark and watermark.time
        )

    def close(self) -> None:
        if self.is_live:
            self._metrics.shared.forget_join(self._log.partition)
        self.is_live = False
        self.store.close()

    def _index(self, chunk: Chunk, meet: Callable[..., None]) -> None:
        with self.store.explained():
            for offset, value in zip(chunk.offsets, chunk.values, strict=True):
                message = decode(value)
                if isinstance(message, Marks):
                    self._watermarks.take(message.marks)
                else:
                    self.store.add(offset, value or b"", message)
                    meet(offset, message)
            self.store.save(chunk.offsets[-1] + 1)

    def _send(self, outbox: Outbox) -> None:
        settings, harvest = self._commons.settings, self._join.take_harvest()
        if harvest.examples or harvest.events:
            outbox.outcomes.append(harvest.outcome())
        if settings.partition.learn:
            outbox.add(Records(Log(settings.examples, 0), harvest.keys, harvest.examples))
            self._sources += harvest.sources

    def _cursor(self, stored: Stored, start: Start) -> Cursor:
        offset, first = start.progress.offset, stored.held.start
        if start.is_new or not start.progress.note:
            return Cursor(offset * MOST_ROWS, offset, 0)
        cursor = Cursor(*map(int, start.progress.note[: len(Cursor._fields)]))
        if cursor.forgotten < first:
            self._metrics.replay_gaps.inc()
            log.warning(
                "%s: offsets %d to %d have expired, and labels will not find their records",
                *(self._commons.settings.title(self._log), cursor.forgotten, first - 1),
            )
            return Cursor(max(cursor.released, first * MOST_ROWS), first, cursor.waiting)
        return cursor
