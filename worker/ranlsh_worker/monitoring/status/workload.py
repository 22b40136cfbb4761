"""The periods of all workers, added up, and the series that charts are drawn from."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from ranlsh_worker.monitoring.status import figures
from ranlsh_worker.monitoring.status.period import Period, total
from ranlsh_worker.monitoring.status.reports import KEPT, TICK, PeriodReport

_WINDOWS = (60, 300, 900, 3600, 3 * 3600, 86_400, 7 * 86_400)
_LABELS_IN_A_POINT = (30, 300)
_FEWEST_POINTS = 12


class Workload:
    """What the workers did up to `now`. Times are in seconds."""

    def __init__(self, reports: Iterable[PeriodReport], started: float, now: float) -> None:
        self._now = now
        self._reports: defaultdict[int, list[PeriodReport]] = defaultdict(list)
        for report in reports:
            self._reports[report.seconds].append(report)
        self.started = started
        """When the first worker did that is still remembered."""

    def last(self, seconds: int, skipping: int = 0) -> Period:
        """Or what came in so many seconds before the last few."""
        length, stop = _length_for(seconds + skipping), self._now - skipping
        reports = self._reports[length]
        return total(r.period for r in reports if stop - seconds - length < r.start < stop)

    def latest(self, is_enough: Callable[[Period], bool]) -> tuple[int, Period]:
        """The shortest time that has enough to judge by, or else the shortest that has all."""
        windows = {}
        for seconds in _WINDOWS:
            windows[seconds] = self.last(seconds)
            if is_enough(windows[seconds]):
                return seconds, windows[seconds]
        return max(windows.items(), key=lambda window: window[1]["labelled_records"])

    def rate(self, name: str, seconds: int = 30) -> float:
        """A second, over the last periods that all workers have had time to report."""
        stop = (self._now - 1) // TICK * TICK
        start = max(stop - seconds, self.started // TICK * TICK)
        count = sum(r.period[name] for r in self._reports[TICK] if start <= r.start < stop)
        return count / max(stop - max(start, self.started), TICK)

    def series(self, seconds: int, positive: str | None) -> dict[str, Any]:
        """Lists of equal length for each chart. A point's time is the end of what it covers."""
        length = _length_for(seconds)
        now = int(self._now - 1) // TICK * TICK
        first = int(max(now - seconds, self.started)) // length * length
        periods = {start: Period() for start in range(first, now, length)}
        for report in self._reports[length]:
            periods.get(report.start, Period()).add(report.period)
        ends = {min(start + length, now): period for start, period in periods.items()}
        spans = [max(end - max(s, self.started), 1) for s, end in zip(periods, ends, strict=True)]

        def rates(name: str) -> list[float]:
            return [each[name] / span for each, span in zip(ends.values(), spans, strict=True)]

        scored = dict(_grouped(ends, lambda period: figures.evidence(period, positive)))
        qualities = [figures.quality(period, positive) for period in scored.values()]
        learned = dict(_grouped(ends, lambda period: period["considered"]))
        return {
            "start": first,
            "stop": now,
            "quality": {
                "time": list(scored),
                **{key: [each[key] for each in qualities] for key in ("value", "baseline")},
                "labels": [period["labelled_records"] for period in scored.values()],
            },
            "selection": {
                "time": list(learned),
                "ratio": list(map(figures.selection_ratio, learned.values())),
            },
            "traffic": {
                "time": list(ends),
                "records": rates("records"),
                "labels": rates("labelled_records"),
                "p50": [figures.latency(period, 0.5) for period in ends.values()],
                "p99": [figures.latency(period, 0.99) for period in ends.values()],
            },
        }


def _length_for(seconds: int) -> int:
    return next((length for length, kept in KEPT.items() if seconds <= kept), max(KEPT))


def _grouped(
    periods: dict[int, Period], size: Callable[[Period], float]
) -> Iterator[tuple[int, Period]]:
    """Neighbours are taken together until a share worked out from them is more than noise."""
    fewest, most = _LABELS_IN_A_POINT
    enough = min(max(size(total(periods.values())) / _FEWEST_POINTS, fewest), most)
    group, last = Period(), 0
    for end, period in periods.items():
        group.add(period)
        last = end if size(period) else last
        if size(group) >= enough:
            yield end, group
            group = Period()
    if size(group) >= max(fewest, enough / 3):
        yield last, group
