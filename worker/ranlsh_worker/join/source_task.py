"""The tasks that write to NAME.pending, and that of them which routes a topic of labels."""

import hashlib
import logging
from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from ranlsh_worker.join.pending import Rows, scatter
from ranlsh_worker.join.watermarks import LogClock
from ranlsh_worker.kafka.client.offsets import Log
from ranlsh_worker.kafka.transactions.records import Records
from ranlsh_worker.kafka.transactions.state import Note, Progress
from ranlsh_worker.runtime.context import TaskContext
from ranlsh_worker.runtime.outbox import Outbox, OutputRouter
from ranlsh_worker.runtime.restore import StoredTask
from ranlsh_worker.runtime.start import Start
from ranlsh_worker.runtime.task import Processor, Task
from ranlsh_worker.serde.input.batch import Chunk
from ranlsh_worker.serving.intake import Intake
from ranlsh_worker.serving.outcome import Outcome
from ranlsh_worker.settings import RecordSettings

log = logging.getLogger(__name__)

_READING = ("format", "proto_message", "envelope", "id_from", "id_field", "label_field")
"""The settings by which a label is read at all."""


class SourceProcessor(Processor):
    """Its watermark tells the joins how far its log has been read."""

    def __init__(self, context: TaskContext, stored: StoredTask) -> None:
        settings = context.settings
        self._context, self._log = context, stored.log
        self._out = OutputRouter(settings, stored.layout, stored.log)
        self._joins = stored.layout.partitions.get(settings.pending, 0)
        holds_labels = stored.log.topic not in settings.topics
        self._clock = LogClock(
            settings.join.wait, stored.done or 0, context.clock.now(), holds_labels=holds_labels
        )

    def punctuate(self, task: Task) -> None:
        context = self._context
        if not task.replaying:
            context.watermarks.clocks[self._log] = self._clock
            if task.log == min(context.watermarks.clocks):
                context.watermarks.send(task.outbox, context.clock.now(), context.is_held)

    def committed(self, progress: Progress) -> None:
        self._clock.committed(progress.offset)

    def close(self) -> None:
        if self._context.watermarks.clocks.get(self._log) is self._clock:
            del self._context.watermarks.clocks[self._log]

    def _send(self, messages: Iterable[Rows | None], times: Sequence[int], outbox: Outbox) -> int:
        """Returns how many bytes that took."""
        size, pending = 0, self._context.settings.pending
        for message in filter(None, messages):
            for number, value in scatter(message, self._joins, self._log.partition):
                outbox.add(Records(Log(pending, number), [None], [value]))
                size += len(value)
        self._clock.saw(times, self._context.clock.now())
        return size


class RouteProcessor(SourceProcessor):
    """A label that cannot be read stops nothing here. The joins hold the default labels back."""

    def __init__(self, context: TaskContext, stored: StoredTask, start: Start) -> None:
        super().__init__(context, stored._replace(done=start.progress.offset))
        join = context.settings.join
        self._intake, self._fingerprint = Intake(join.labels, join), _fingerprint(join.labels)
        self._usable, self._unreadable = map(int, (start.progress.note or (0, 0))[:2])
        self._clock.labels = self._usable, self._unreadable
        self._has_warned = False

    def process(self, chunk: Chunk, outbox: Outbox) -> None:
        batch, rejections = self._intake.reader.read(chunk)
        outcome = Outcome(rejections=[each for each in rejections if each.reason != "no_id"])
        outcome.label_events["no_id"] += len(rejections) - len(outcome.rejections)
        unreadable = [each for each in outcome.rejections if each.reason != "tombstone"]
        outcome.label_events["unreadable"] += len(unreadable)
        self._out.address(chunk, outcome, outbox)
        timed = self._intake.add_times(chunk, batch, now := self._context.clock.now())
        labels = self._intake.pending_labels(
            batch, [True] * len(batch), timed, now, self._log.topic
        )
        self._send([labels], batch.times, outbox)
        self._context.metrics.learning.labels_read.inc(len(chunk.values))

        self._usable += len(batch)
        self._unreadable += len(unreadable)
        self._clock.labels = self._usable, self._unreadable
        if unreadable and not self._has_warned:
            self._has_warned, settings = True, self._context.settings
            log.warning(
                "%s has labels that cannot be read (%s). They go to %s. If the options that begin "
                "with --labels- are wrong, a start with the right ones reads them again",
                *(settings.title(self._log), unreadable[0].message, settings.rejected),
            )

    def note(self) -> Note:
        return self._usable, self._unreadable, self._fingerprint


def route_start(context: TaskContext, stored: StoredTask, start: Start) -> Start:
    """Labels that were read by other options are read again. A join drops those that it has."""
    note = start.progress.note
    if not note or note[-1] == _fingerprint(context.settings.join.labels):
        return start
    title = context.settings.title(stored.log)
    log.warning("%s is read again from its start, since the options for labels differ", title)
    return Start(replace(start.progress, offset=stored.held.start, note=()), is_new=True)


def _fingerprint(labels: RecordSettings) -> str:
    chosen = [labels.label_value is None, *(getattr(labels, name) for name in _READING)]
    return hashlib.sha256(repr(chosen).encode()).hexdigest()[:12]
