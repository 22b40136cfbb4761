"""Event time, in milliseconds: setting aside what cannot be true."""

from collections import deque
from collections.abc import Sequence
from typing import Any

import numpy as np

from ranlsh_worker.join.settings import DAY

NO_CLOCK = 2**52
"""The present, for a file: later than any time in it."""
_CLOCK_SKEW = 60_000
_NEIGHBOURS, _ENOUGH_NEIGHBOURS = 5, 3


class EventTimes:
    """For one partition. A time that is missing or wild gives way to that of the records around.

    Records end their waits in order, so one that is dated far ahead would hold up the rest.
    """

    def __init__(self, wait: int) -> None:
        self._leap = min(max(wait, _CLOCK_SKEW), DAY)
        self._recent: deque[int] = deque(maxlen=_NEIGHBOURS)
        """The last times that were believed."""
        self._doubted: int | None = None
        """The time of the last record, if that was not."""

    def credible(self, times: Sequence[Any], now: int) -> list[int]:
        """No time is later than the clock's."""
        if times and None not in times and self._is_smooth(times, now):
            self._recent.extend(times[-_NEIGHBOURS:])
            self._doubted = None
            return list(times)
        if times.count(None) == len(times):
            return [self._usual([], now)] * len(times)
        kept, last = [], [each for each in times[-_NEIGHBOURS:] if each is not None]
        for at, time in enumerate(times):
            following = [each for each in times[at + 1 : at + _NEIGHBOURS] if each is not None]
            if time is None or self._is_wild(time, following, last, now):
                kept.append(self._usual(following, now))
                self._doubted = time
            else:
                self._doubted = None
                kept.append(min(time, now))
                self._recent.append(kept[-1])
        return kept

    def _is_smooth(self, times: Sequence[int], now: int) -> bool:
        steps = np.diff(times, prepend=self._recent[-1] if self._recent else times[0])
        return bool(max(times) <= now and np.abs(steps).max() <= self._leap)

    def _usual(self, following: list[int], now: int) -> int:
        """One record alone says little of its neighbours."""
        if len(self._recent) >= _ENOUGH_NEIGHBOURS:
            return sorted(self._recent)[-2]
        around = sorted([*self._recent, *following])
        is_enough = len(around) > (0 if now >= NO_CLOCK else 1)
        return min(around[len(around) // 2], now) if is_enough else now

    def _is_wild(self, time: int, following: list[int], last: list[int], now: int) -> bool:
        """A leap ahead is believed if the records beside it bear it out, or else the clock."""
        usual, recent = self._usual(following, now), self._recent
        leap = max(self._leap, _NEIGHBOURS * (max(recent) - min(recent)) if recent else 0)
        if min(time, now) - usual <= leap or abs(time - now) <= _CLOCK_SKEW:
            return False
        if following and last and all(usual <= each < min(time, now) - leap for each in last):
            return True  # a run of records from another clock, which ends within the chunk
        if following:
            return 2 * sum(each < min(time, now) - leap for each in following) > len(following)
        if self._doubted is not None and abs(time - self._doubted) <= leap:
            return False
        return len(recent) >= _ENOUGH_NEIGHBOURS and abs(time - now) > leap
