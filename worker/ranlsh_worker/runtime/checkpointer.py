"""When a task is checkpointed, and how a checkpoint is spread over transactions."""

import random
from collections.abc import Callable
from time import monotonic

from ranlsh_worker.kafka.transactions.state import Record, StateCheckpoint, TaskState, Upload

_REPLAY_SECONDS = 2.0
"""A busy task is checkpointed early, so that a replay takes about this long at most."""
_WORK_PER_CHECKPOINT = 10
"""But not before it has worked this many times as long as its last checkpoint took."""


def work_until_next(seconds: float) -> float:
    """How long to work before the next checkpoint, after one that took this long."""
    return max(_REPLAY_SECONDS, _WORK_PER_CHECKPOINT * seconds)


class Checkpointer:
    """The parts go into the older slot, and count for nothing until their manifest follows."""

    def __init__(
        self,
        stored: TaskState,
        newest: StateCheckpoint,
        maker: str,
        snapshot: Callable[[], bytes],
        interval: float,
    ) -> None:
        self.newest = newest._replace(data=b"")
        self.size = len(newest.data)
        self.seconds = 0.0
        """What the last snapshot took."""
        self._place, self._keys = stored.place, set(stored.keys())
        self._maker = maker
        self._snapshot = snapshot
        self._interval = interval
        self._due_at = self._work_left = 0.0
        self._upload: Upload | None = None

    @property
    def is_first(self) -> bool:
        """The release or the settings are new, and a later replay must not span the change."""
        return self.newest.maker != self._maker

    def worked(self, seconds: float) -> None:
        self._work_left -= seconds

    def is_due(self, position: int, final: bool) -> bool:
        if self._upload:
            return True
        is_time = final or self._work_left <= 0 or monotonic() >= self._due_at
        return is_time and position != self.newest.offset

    def next_records(self, position: int, room: int) -> tuple[list[Record], int | None]:
        """About `room` bytes of them, and the checkpoint's generation if they complete it."""
        if room <= 0:
            return [], None
        upload = self._upload = self._upload or self._begin(position)
        records = upload.next_records(room)
        return records, upload.checkpoint.generation if upload.is_completed_by(records) else None

    def sent(self, records: list[Record]) -> None:
        for key, value in records:
            (self._keys.add if value else self._keys.discard)(key)
        if upload := self._upload:
            upload.advance(records)
            if upload.is_completed_by(records):
                self.newest, self.size, self._upload = upload.checkpoint, upload.size, None

    def _begin(self, position: int) -> Upload:
        started = monotonic()
        checkpoint = self.newest.successor(position, self._snapshot(), self._maker)
        upload = Upload(checkpoint, self._place, self._keys)
        self.seconds = monotonic() - started
        self._work_left = work_until_next(self.seconds)
        stagger = random.uniform(0.8, 1)  # so that a worker's tasks take turns
        self._due_at = started + stagger * self._interval
        return upload
