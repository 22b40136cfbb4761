"""A task reads one log, passes each chunk to its processor, and keeps the outputs for a commit."""

from bisect import bisect_left
from collections import deque

from msgspec import UNSET, UnsetType
from msgspec.structs import replace

from ranlsh_worker.errors import Pause
from ranlsh_worker.kafka.client.offsets import Log
from ranlsh_worker.kafka.transactions.missing_outputs import MissingOutputs
from ranlsh_worker.kafka.transactions.state import Note, Progress
from ranlsh_worker.runtime.outbox import Outbox
from ranlsh_worker.runtime.start import Start
from ranlsh_worker.serde.input.batch import Chunk, cut

_PAUSE_SECONDS = 2.0
_MOST_UNSENT_RECORDS = 200_000
_MOST_QUEUED_RECORDS = 8000


class Processor:
    """What one kind of task does with its records."""

    def process(self, chunk: Chunk, outbox: Outbox) -> None:
        raise NotImplementedError

    def quota(self, chunk: Chunk, lag: int) -> int:
        """How many of these records it takes now, with so many offsets left in its log."""
        return len(chunk.offsets)

    def replay(self, chunk: Chunk) -> None:
        """Regain the state that these records led to. They have their outputs already."""

    def resume(self, outbox: Outbox) -> None:
        """The replay is over."""

    def punctuate(self, task: "Task") -> None:
        """Called before each commit, for outputs that no record sets off."""

    def note(self) -> Note | UnsetType:
        """To be stored with the progress."""
        return UNSET

    def committed(self, progress: Progress) -> None:
        """All outputs so far are committed."""

    def report(self) -> None:
        """Set the gauges."""

    def close(self) -> None:
        """The task is dropped, whether or not its last outputs were committed."""


class Task:
    """After any exception but `Pause`, the processor is ahead of the outputs: drop the task."""

    def __init__(
        self,
        log: Log,
        processor: Processor,
        start: Start,
        replay_from: int | None = None,
    ) -> None:
        self.log = log
        self.processor = processor
        self.progress, self._is_new = start
        self.position = self.progress.offset if replay_from is None else replay_from
        """The next offset to process."""
        self.received = self.position
        """The next offset to read."""
        self.queued = 0
        self._queue: deque[tuple[Chunk, float]] = deque()
        self._end: int | None = None
        self.outbox = Outbox()
        self.obstacle: str | None = None
        """Why it must not go on."""
        self._paused_until = 0.0
        if not self.replaying:
            processor.resume(self.outbox)

    @property
    def replaying(self) -> bool:
        return self.position < self.progress.offset

    @property
    def lag(self) -> int | None:
        """None until the log has been heard from."""
        return None if self._end is None else max(self._end - self.position, 0)

    @property
    def has_room(self) -> bool:
        return self.replaying or (not self._is_new and self.outbox.size < _MOST_UNSENT_RECORDS)

    def wants_records(self, is_reading: bool) -> bool:
        """Stopping discards what was fetched ahead, so it is not done for a moment's fullness."""
        return self.has_room and self.queued < _MOST_QUEUED_RECORDS // (1 if is_reading else 4)

    def inherit(self, missing_outputs: MissingOutputs) -> None:
        """What a former owner's commit left out goes with this one's first outputs."""
        self.outbox.records[:0] = missing_outputs.records
        self.outbox.size += sum(len(records.values) for records in missing_outputs.records)
        self.obstacle = missing_outputs.obstacle

    def receive(self, chunk: Chunk, closed_at: float, end: int) -> None:
        """`end` is that of the log, as far as it is known."""
        self._queue.append((chunk, closed_at))
        self.queued += len(chunk.offsets)
        self.received = chunk.offsets[-1] + 1
        self._end = max(end, self.received)

    def reach(self, offset: int) -> None:
        """Note that no record before `offset` is left: markers and aborted records are not."""
        self.received = self._end = max(self.received, offset)

    def work(self, now: float) -> None:
        """Process what was received, as far as the processor's quota goes."""
        if now < self._paused_until:
            return
        try:
            while self._queue and (count := self._handle(*self._queue[0])):
                chunk, closed_at = self._queue.popleft()
                self.queued -= count
                if count < len(chunk.offsets):
                    self._queue.appendleft((cut(chunk, count), closed_at))
        except Pause:
            self._paused_until = now + _PAUSE_SECONDS
            raise
        if not self._queue:
            self._advance(self.received)

    def draft(self) -> Progress | None:
        """The progress that goes with the outbox. None if there is nothing to commit."""
        if self.replaying:
            return None
        progress = replace(self.progress, offset=self.position, note=self.processor.note())
        return progress if self._is_new or self.outbox.size or progress != self.progress else None

    def committed(self, progress: Progress) -> None:
        self.progress, self.outbox, self._is_new = progress, Outbox(), False
        self.processor.committed(progress)

    def _handle(self, chunk: Chunk, closed_at: float) -> int:
        """Returns how many of the chunk's records it took."""
        self._advance(chunk.offsets[0])
        if self.replaying:
            count = bisect_left(chunk.offsets, self.progress.offset)
            self.processor.replay(cut(chunk, 0, count))
        elif count := self.processor.quota(chunk, self.lag or 0):
            self.processor.process(cut(chunk, 0, count), self.outbox)
            self.outbox.closed_at.append(closed_at)
        if count:
            self._advance(chunk.offsets[count - 1] + 1)
        return count

    def _advance(self, offset: int) -> None:
        was_replaying, self.position = self.replaying, offset
        if was_replaying and not self.replaying:
            self.processor.resume(self.outbox)
