"""A task reads one log, passes each chunk to its processor, and keeps the outputs for a commit."""

from bisect import bisect_left
from itertools import islice
from time import monotonic
from typing import NamedTuple

from msgspec import UNSET, UnsetType
from msgspec.structs import replace

from ranlsh_worker.kafka.checkpointer import Checkpointer
from ranlsh_worker.kafka.outbox import Outbox
from ranlsh_worker.kafka.start import Start
from ranlsh_worker.kafka.state import Progress, Record
from ranlsh_worker.kafka.watermarks import Log
from ranlsh_worker.processing.outcome import Clock
from ranlsh_worker.serde.batch import Chunk

_PAUSE_SECONDS = 2.0
_MOST_UNSENT_RECORDS = 200_000


class Processor:
    """What one kind of task does with its records."""

    def process(self, chunk: Chunk, outbox: Outbox) -> None:
        raise NotImplementedError

    def replay(self, chunk: Chunk) -> None:
        """Regain the state that these records led to. They have their outputs already."""

    def resume(self) -> None:
        """The replay is over."""

    def punctuate(self, task: "Task") -> None:
        """Called before each commit, for outputs that no record sets off."""

    def note(self) -> tuple[int, ...] | UnsetType:
        """To be stored with the progress."""
        return UNSET

    def committed(self, progress: Progress) -> None:
        """All outputs so far are committed."""

    def report(self) -> None:
        """Set the gauges."""

    def close(self) -> None:
        """The task is dropped, whether or not its last outputs were committed."""


class Draft(NamedTuple):
    """A task's share of a transaction."""

    checkpoint: list[Record]
    outbox: Outbox
    progress: Progress


class Task:
    """After any exception but `Pause`, the processor is ahead of the outputs: drop the task."""

    def __init__(
        self,
        log: Log,
        processor: Processor,
        start: Start,
        replay_from: int | None = None,
        checkpointer: Checkpointer | None = None,
        clock: Clock = monotonic,
    ) -> None:
        self.log = log
        self.processor = processor
        self.progress, self._is_new = start
        self.position = self.progress.offset if replay_from is None else replay_from
        """The next offset to process."""
        self.checkpointer = checkpointer
        self.outbox = Outbox()
        self._clock = clock
        self._paused_until = 0.0
        if not self.replaying:
            processor.resume()

    @property
    def replaying(self) -> bool:
        return self.position < self.progress.offset

    @property
    def wants_records(self) -> bool:
        is_held_up = self._is_new or self.outbox.size > _MOST_UNSENT_RECORDS
        return not is_held_up and self._clock() >= self._paused_until

    def pause(self) -> None:
        self._paused_until = self._clock() + _PAUSE_SECONDS

    def process(self, chunk: Chunk, closed_at: float) -> None:
        started = self._clock()
        if self.replaying:
            chunk = self._replay(chunk)
        if chunk.offsets:
            self.processor.process(chunk, self.outbox)
            self.outbox.closed_at.append(closed_at)
            self.position = chunk.offsets[-1] + 1
        if self.checkpointer:
            self.checkpointer.worked(self._clock() - started)

    def advance(self, offset: int) -> None:
        """Note that no record before `offset` is left: markers and aborted records are not."""
        was_replaying = self.replaying
        self.position = max(self.position, offset)
        if was_replaying and not self.replaying:
            self.processor.resume()

    def draft(self, room: int, final: bool = False) -> Draft | None:
        """With about `room` bytes of checkpoint at most. None if there is nothing to commit."""
        if self.replaying and not self._is_new:
            return None
        records: list[Record] = []
        progress, saver = self.progress, self.checkpointer
        if saver and saver.is_due(self.position, final):
            records, generation = saver.next_records(self.position, room)
            if generation:
                progress = replace(progress, generation=generation)
            elif saver.is_first:  # which no output may precede
                return Draft(records, Outbox(), progress) if records else None
        note = progress.note if self.replaying else self.processor.note()
        if self.position > progress.offset or note != progress.note:
            progress = replace(progress, offset=max(self.position, progress.offset), note=note)
        elif not (records or self.outbox.size or self._is_new):
            return None
        return Draft(records, self.outbox, progress)

    def committed(self, draft: Draft) -> None:
        self.progress = draft.progress
        if self.checkpointer:
            self.checkpointer.sent(len(draft.checkpoint))
        if draft.outbox is self.outbox:
            self.outbox, self._is_new = Outbox(), False
            self.processor.committed(self.progress)

    def _replay(self, chunk: Chunk) -> Chunk:
        """Returns the rest, which has no outputs yet."""
        known = bisect_left(chunk.offsets, self.progress.offset)
        if known:
            self.processor.replay(_slice(chunk, 0, known))
        is_over = known < len(chunk.offsets)
        self.advance(self.progress.offset if is_over else chunk.offsets[-1] + 1)
        return _slice(chunk, known, len(chunk.offsets))


def _slice(chunk: Chunk, start: int, stop: int) -> Chunk:
    return Chunk(*(list(islice(column, start, stop)) for column in chunk))  # type: ignore[arg-type]
