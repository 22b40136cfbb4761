"""How a join comes to be certain that no label is on its way."""

from collections import Counter, deque
from collections.abc import Collection, Sequence
from typing import NamedTuple

from ranlsh_worker.join.pending import LogWatermark

_LATEST_TIMES = 4
"""The earliest of this many stands for a log, so that no single record moves it ahead."""
_MOST_PROBES = 1000


class Watermark(NamedTuple):
    """Every log that feeds the join has been read past this event time, as it stood `at`."""

    time: int
    at: int


class LogClock:
    """How far one log of records or labels has been read, in event time.

    A probe is a look at where the log ends. A log that is read to there, and has been quiet for a
    while, is idle: its time is that of the probe.
    """

    def __init__(self, wait: int, offset: int, now: int, *, holds_labels: bool) -> None:
        self._quiet = min(max(wait // 10, 1000), 10_000)
        self._holds_labels = holds_labels
        self._offset, self.heard_at = offset, now
        self.labels = (0, 0)
        """How many of its labels were usable, and how many could not be read."""
        self._latest: deque[int] = deque(maxlen=_LATEST_TIMES)
        self._time: int | None = None
        self._probes: deque[tuple[int, int]] = deque()
        self._passed: tuple[int, int] | None = None

    def saw(self, times: Sequence[int], now: int) -> None:
        self._latest.extend(times[-_LATEST_TIMES:])
        self.heard_at = now

    def committed(self, offset: int) -> None:
        """All that it saw is in NAME.pending."""
        self._offset, self._time = offset, min(self._latest, default=None)

    def probed(self, at: int, end: int) -> None:
        if len(self._probes) >= _MOST_PROBES:
            self._probes.pop()
        self._probes.append((at, end))

    def reading(self, now: int) -> Watermark | None:
        """Labels need not be in order, so a log of them speaks only once a probe is passed."""
        while self._probes and self._probes[0][1] <= self._offset:
            self._passed = self._probes.popleft()
        at, end = self._passed or (0, -1)
        if end == 0 or at - self.heard_at >= self._quiet:
            if at >= self.heard_at:
                self._latest.clear()
                self._time = None
            return Watermark(at, at)
        if self._time is None or (self._holds_labels and not self._passed):
            return None
        return Watermark(self._time, at if self._holds_labels else now)


class Watermarks:
    """The least of all logs' watermarks. It takes effect once each has been heard from again.

    Otherwise the input could pass a deadline on the word of a label log that has woken since.
    """

    def __init__(self, topics: Collection[str]) -> None:
        self.current: Watermark | None = None
        self._counts = dict.fromkeys(topics, 1)
        self._logs: dict[tuple[str, int], LogWatermark] = {}
        self._proposed: Watermark | None = None
        self._proposed_at = 0

    @property
    def topics(self) -> Collection[str]:
        return self._counts.keys()

    @property
    def unreadable(self) -> dict[str, int]:
        """For each topic on which no label could be read, how many have come."""
        counts: Counter[str] = Counter()
        for each in self._logs.values():
            counts[each.topic] += each.unreadable
        usable = {each.topic for each in self._logs.values() if each.usable}
        return {topic: count for topic, count in counts.items() if topic not in usable}

    def take(self, watermarks: list[LogWatermark]) -> None:
        for each in watermarks:
            if each.topic in self._counts and each.partition < each.partitions:
                self._counts[each.topic] = max(self._counts[each.topic], each.partitions)
                self._logs[each.topic, each.partition] = each
        if len(self._logs) < sum(self._counts.values()):
            self.current = self._proposed = None
            return
        every = self._logs.values()
        least = Watermark(min(each.time for each in every), min(each.at for each in every))
        if self._proposed is None or least.at >= self._proposed_at:
            if proposed := self._proposed:
                self.current = Watermark(min(proposed.time, least.time), proposed.at)
            self._proposed, self._proposed_at = least, max(each.at for each in every)
