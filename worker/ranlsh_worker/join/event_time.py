"""Event time, in milliseconds: reading it, and setting aside what cannot be true."""

from collections.abc import Sequence
from datetime import UTC, date, datetime
from itertools import pairwise
from typing import Any

from ranlsh_worker.join.settings import DAY

_CLOCK_SKEW = 60_000
_UNITS = ((1e11, 1e3), (1e14, 1), (1e17, 1e-3), (1e20, 1e-6))
"""A number below the first is taken for seconds, then milliseconds, and so on."""


def milliseconds(value: Any) -> int | None:
    """Of a Unix time or an ISO 8601 text, which is in UTC unless it names its zone."""
    if isinstance(value, str):
        value = _parsed(value.strip())
    if isinstance(value, datetime):
        return round(value.replace(tzinfo=value.tzinfo or UTC).timestamp() * 1000)
    if isinstance(value, date):
        return milliseconds(value.isoformat())
    if isinstance(value, int | float) and not isinstance(value, bool):
        return next((round(value * unit) for limit, unit in _UNITS if abs(value) < limit), None)
    return None


def _parsed(text: str) -> datetime | float | None:
    try:
        return float(text)
    except ValueError:
        try:
            return datetime.fromisoformat(text.removesuffix(" UTC"))
        except ValueError:
            return None


class EventTimes:
    """For one partition. A time that is missing or wild gives way to that of the records around.

    Records end their waits in order, so one that is dated years ahead would hold up the rest.
    """

    def __init__(self, wait: int, lag: int = 0) -> None:
        self._jump = max(2 * wait, DAY)
        self._lag = lag
        """How far the last credible time was behind the clock."""

    def credible(self, times: Sequence[Any], now: int) -> list[int]:
        if times and None not in times and self._is_smooth(times, now):
            self._lag = now - times[-1]
            return list(times)
        kept = []
        for time, following in pairwise([*times, None]):
            if time is not None and not self._is_wild(time, following, now):
                self._lag = max(now - time, 0)
            kept.append(now - self._lag)
        return kept

    def _is_smooth(self, times: Sequence[int], now: int) -> bool:
        latest = max(times)
        return latest <= now and latest - min(min(times), now - self._lag) <= self._jump

    def _is_wild(self, time: int, following: int | None, now: int) -> bool:
        """A leap ahead is believed if the next record bears it out, or else the clock."""
        if time > now + _CLOCK_SKEW:
            return True
        doubt = now - time if following is None else time - following
        return min(time - (now - self._lag), doubt) > self._jump
