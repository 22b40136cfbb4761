"""The task that joins one partition of NAME.pending."""

import logging
from collections import Counter
from collections.abc import Callable

from ranlsh_worker.join.join import Join, JoinCursor
from ranlsh_worker.join.pending import MOST_ROWS, WatermarkBatch, decode
from ranlsh_worker.join.store import JoinStore
from ranlsh_worker.join.watermarks import Watermarks
from ranlsh_worker.kafka.client.offsets import Log
from ranlsh_worker.kafka.topics.retention import Retention
from ranlsh_worker.kafka.transactions.state import Note, Progress
from ranlsh_worker.runtime.outbox import Outbox, Records
from ranlsh_worker.runtime.restore import StoredTask
from ranlsh_worker.runtime.start import Start
from ranlsh_worker.runtime.task import Processor, Task
from ranlsh_worker.serde.input.batch import Chunk
from ranlsh_worker.serving.task import TaskContext

log = logging.getLogger(__name__)

_ROWS_IN_A_STEP = 32_000
"""How many waits may end at once, over all joins."""


class JoinProcessor(Processor):
    def __init__(
        self, context: TaskContext, stored: StoredTask, start: Start, retention: Retention
    ) -> None:
        settings, self._metrics = context.settings, context.metrics
        self._context, self._log, self._retention = context, stored.log, retention
        self._rows = _ROWS_IN_A_STEP // stored.layout.partitions[settings.pending]
        cursor = self._cursor(stored, start)
        folder = settings.stores / str(stored.log.partition)
        self.store = JoinStore(folder, stored.layout.ids[settings.pending], cursor.forgotten)
        epochs = (start.progress.note or ())[len(cursor) :]
        self._join = Join(self.store, context.join, cursor, start.progress.offset, epochs)
        self._watermarks = Watermarks([settings.input, *context.join.topics])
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
        return (*self._join.cursor, *self._join.epochs.flat())

    def committed(self, progress: Progress) -> None:
        forgotten = self._join.cursor.forgotten
        with self.store.explained():
            self.store.drop_before(forgotten)
        self._retention.trim(self._log, forgotten)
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
                if isinstance(message, WatermarkBatch):
                    self._watermarks.take(message.marks)
                else:
                    self.store.add(offset, value or b"", message)
                    meet(offset, message)
            self.store.save(chunk.offsets[-1] + 1)

    def _send(self, outbox: Outbox) -> None:
        settings, output = self._context.settings, self._join.take_output()
        if output.examples or output.events:
            outbox.outcomes.append(output.outcome())
        if settings.records.learn:
            outbox.add(Records(Log(settings.examples, 0), output.keys, output.examples))
            self._sources += output.sources

    def _cursor(self, stored: StoredTask, start: Start) -> JoinCursor:
        offset, first = start.progress.offset, stored.held.start
        if start.is_new or not start.progress.note:
            return JoinCursor(offset * MOST_ROWS, offset, 0)
        cursor = JoinCursor(*map(int, start.progress.note[: len(JoinCursor._fields)]))
        if cursor.forgotten < first:
            self._metrics.replay_gaps.inc()
            log.warning(
                "%s: offsets %d to %d have expired, and labels will not find their records",
                *(self._context.settings.title(self._log), cursor.forgotten, first - 1),
            )
            return JoinCursor(max(cursor.released, first * MOST_ROWS), first, cursor.waiting)
        return cursor
