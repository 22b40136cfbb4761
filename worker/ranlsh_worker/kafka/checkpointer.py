"""When a task is checkpointed, and how a checkpoint is spread over transactions."""

import random
from collections.abc import Callable

from ranlsh_worker.kafka.state import Checkpoint, Place, Record
from ranlsh_worker.processing.outcome import Clock

_REPLAY_SECONDS = 2.0
"""A busy task is checkpointed early, so that a replay takes about this long at most."""
_WORK_PER_CHECKPOINT = 10
"""But not before it has worked this many times as long as its last checkpoint took."""


class Checkpointer:
    """The parts go into the older slot, and count for nothing until their manifest follows."""

    def __init__(
        self,
        place: Place,
        newest: Checkpoint,
        snapshot: Callable[[], bytes],
        interval: float,
        clock: Clock,
    ) -> None:
        self.newest = newest._replace(data=b"")
        self.size = len(newest.data)
        self.seconds = 0.0
        """What the last snapshot took."""
        self.is_first = True
        """The release or the settings may be new, and a later replay must not span the change."""
        self._place = place
        self._snapshot = snapshot
        self._interval = interval
        self._clock = clock
        self._due_at = self._work_left = 0.0
        self._begun = self.newest
        self._unsent: list[Record] = []

    def worked(self, seconds: float) -> None:
        self._work_left -= seconds

    def is_due(self, position: int, final: bool) -> bool:
        if self._unsent:
            return True
        is_time = final or self._work_left <= 0 or self._clock() >= self._due_at
        return is_time and position != self.newest.offset

    def next_records(self, position: int, room: int) -> tuple[list[Record], int | None]:
        """About `room` bytes of them, and the checkpoint's generation if they complete it."""
        if room > 0 and not self._unsent:
            self._begin(position)
        records: list[Record] = []
        for key, value in self._unsent:
            if room <= 0:
                return records, None
            records.append((key, value))
            room -= len(value or b"")
        return records, self._begun.generation if records else None

    def sent(self, count: int) -> None:
        del self._unsent[:count]
        if count and not self._unsent:
            self.newest, self.size = self._begun._replace(data=b""), len(self._begun.data)
            self._begun, self.is_first = self.newest, False

    def _begin(self, position: int) -> None:
        started = self._clock()
        self._begun = self.newest.successor(position, self._snapshot())
        self._unsent = list(self._begun.records(self._place))
        self.seconds = self._clock() - started
        self._work_left = max(_REPLAY_SECONDS, _WORK_PER_CHECKPOINT * self.seconds)
        stagger = random.uniform(0.8, 1)  # so that a worker's tasks take turns
        self._due_at = started + stagger * self._interval
