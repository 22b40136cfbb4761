"""Pacing a backlog, so that a record is served by the model that it would have met live.

A task may run ahead of what has been learned by a small share of the wait, in event time. So that
a short wait does not make it crawl, it may also run ahead by a small share of its records.
"""

import logging
from collections import deque
from collections.abc import Callable, Sequence
from typing import NamedTuple

from ranlsh_worker.join.progress import JoinProgress
from ranlsh_worker.join.settings import JoinSettings
from ranlsh_worker.kafka.transactions.state import OutputRange

log = logging.getLogger(__name__)

_PARTS_OF_THE_WAIT = 32
_PARTS_OF_THE_SERVED, _PARTS_UNDER_A_DEFAULT = 10, 20
_LEAST_LEAD, _LEAST_LEAD_OF_A_TASK = 200, 8
_BRISK_STEP = 1500
_LIVE_LAG = 1000
"""In records, over all partitions."""
_LIVE_MS = 10_000
_CAUGHT_UP_MS = 2000
_WARM_RECORDS = 20_000
_LEAST_SPEED = 3
"""Times that of the clock, so that a task catches up with live traffic however slow the joins."""
_PATIENCE_MS = 30_000
"""A join may be restoring, or its labels stuck. Predictions are not held up for longer."""
_PATIENCE_WITH_OTHERS_MS = 600_000
"""While records still reach the joins, other partitions are on their way to where this one is."""


class _Commit(NamedTuple):
    served: int
    time: int
    outputs: Sequence[OutputRange]


class Pacer:
    """For one task. Times are in milliseconds."""

    def __init__(self, join: JoinSettings, joins: JoinProgress, served: int) -> None:
        self.served = self._learned = served
        """How many records it has ever served, and how many of them the model has caught up on."""
        self._joins = joins
        self._has_deadlines = join.default_label is not None and join.wait > 0
        self._commits: deque[_Commit] = deque(maxlen=1000)
        self._step = join.wait // _PARTS_OF_THE_WAIT
        self._time = self._committed_time = self._caught_up_at = 0
        self._first: tuple[int, int] | None = None
        self._held_since: int | None = None
        self._horizon = self._waiting = self._stirred_at = self._allowed_at = 0

    def saw(self, count: int, time: int) -> None:
        """So many records were served, up to that event time."""
        self.served, self._time = self.served + count, time
        self._first = self._first or (self.served, time)

    def committed(self, outputs: Sequence[OutputRange]) -> None:
        self._committed_time = self._time
        if self.served > (self._commits[-1].served if self._commits else self._learned):
            self._commits.append(_Commit(self.served, self._time, outputs))

    def caught_up(self, now: int) -> None:
        self._caught_up_at, self._held_since = now, None

    def allowance(
        self, wanted: int, lag: int, partitions: int, now: int, due_by: Callable[[int], int]
    ) -> int:
        """How many may be served now. `due_by` counts those of them up to an event time."""
        horizon = self._catch_up()
        if self._is_live(lag, partitions, now):
            self._allowed_at = now
            return wanted
        lead = max(_LEAST_LEAD // partitions, _LEAST_LEAD_OF_A_TASK, self._share(partitions))
        allowed = min(max(self._learned + lead - self.served, 0), wanted)
        if allowed < wanted and horizon is not None:
            # Waits end in the order of NAME.pending, so partitions must get there side by side.
            allowed = max(allowed, due_by(min(horizon, self._committed_time + self._step)))
        if allowed:
            self._held_since = None
        elif self._has_waited_enough(now):
            return wanted
        if allowed < wanted and self._has_deadlines and self._allowed_at:
            allowed = max(allowed, due_by(self._time + _LEAST_SPEED * (now - self._allowed_at)))
        if allowed:
            self._allowed_at = now
        return allowed

    def _share(self, partitions: int) -> int:
        """Of its records, by which it may run ahead. None is needed where the wait holds many."""
        if not self._has_deadlines:
            return self._learned // _PARTS_OF_THE_SERVED
        served, time = self._first or (self.served, self._time)
        in_a_step = (self.served - served) * self._step // max(self._time - time, self._step, 1)
        is_brisk = in_a_step * partitions >= _BRISK_STEP
        return 0 if is_brisk else self._learned // _PARTS_UNDER_A_DEFAULT

    def _catch_up(self) -> int | None:
        """Returns the event time up to which no record would have met a better model."""
        deadline = self._joins.next_deadline() if self._has_deadlines else None
        horizon = None if deadline is None else deadline + self._step
        if horizon is not None and horizon > self._horizon:
            self._horizon, self._held_since = horizon, None
        while self._commits and self._joins.has_learned(self._commits[0].outputs):
            if horizon is not None and self._commits[0].time > horizon:
                break
            self._learned, self._held_since = self._commits.popleft().served, None
        return horizon

    def _is_live(self, lag: int, partitions: int, now: int) -> bool:
        """A new application is paced through a burst, or its empty model would answer it all."""
        if now - self._caught_up_at < _CAUGHT_UP_MS and lag <= max(_LIVE_LAG // partitions, 32):
            return True
        is_warm = self._has_deadlines or self.served * partitions >= _WARM_RECORDS
        return is_warm and self._time >= now - _LIVE_MS

    def _has_waited_enough(self, now: int) -> bool:
        if self._held_since is None:
            self._held_since = self._stirred_at = now
        if self._has_deadlines and (waiting := self._joins.waiting) != self._waiting:
            self._waiting, self._stirred_at = waiting, now
        end = min(self._stirred_at + _PATIENCE_MS, self._held_since + _PATIENCE_WITH_OTHERS_MS)
        if self._held_since and now > end:
            log.warning("learning does not keep up with the backlog, which is served without it")
            self._held_since = 0
        return not self._held_since
