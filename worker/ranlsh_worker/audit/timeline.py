"""The examples over time, and how good the predictions were that their records had been served."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from ranlsh_worker.audit.past import Past, as_time
from ranlsh_worker.learning.commands import Command, Forget, commands_in, forgets, name_of
from ranlsh_worker.learning.examples import Audited, read_examples

_MOST_PERIODS = 48
_LENGTHS = (1, 5, 15, 60, 300, 900, 3600, 3 * 3600, 6 * 3600, *(86_400 * 7**n for n in range(5)))
"""In seconds. Each divides the next, so that periods can be merged."""


class Period:
    def __init__(self, start: int) -> None:
        self.start = self.stop = start
        """Offsets."""
        self._counts: Counter[str] = Counter()
        self._checks: Counter[tuple[str | None, str | None]] = Counter()

    def add(self, offset: int, example: Audited, is_forgotten: bool) -> None:
        self.stop = offset + 1
        self._counts["examples"] += 1
        self._counts["forgotten"] += is_forgotten
        if example.source == "correction":  # its record has been counted where it was first
            self._counts["corrections"] += 1
        elif not example.served.is_picked:
            self._checks[name_of(example.label), name_of(example.served.prediction)] += 1

    def merge(self, other: "Period") -> None:
        self.start, self.stop = min(self.start, other.start), max(self.stop, other.stop)
        self._counts += other._counts
        self._checks += other._checks

    def figures(self, positive: str | None) -> dict[str, Any]:
        def share(of: Callable[[str | None, str | None], bool]) -> float | None:
            pairs = [(pair, count) for pair, count in self._checks.items() if of(*pair)]
            right = sum(count for (truth, served), count in pairs if truth == served)
            return right / sum(count for _, count in pairs) if pairs else None

        figures: dict[str, Any] = {"offsets": f"{self.start}:{self.stop}"}
        figures |= {name: self._counts[name] for name in ("examples", "corrections", "forgotten")}
        figures["accuracy"] = share(lambda *_: True)
        if positive is not None:
            figures["positives"] = sum(n for (c, _), n in self._checks.items() if c == positive)
            figures["precision"] = share(lambda _, served: served == positive)
            figures["recall"] = share(lambda truth, _: truth == positive)
        return figures


class Timeline(NamedTuple):
    seconds: int
    """How long a period is."""
    periods: list[dict[str, Any]]
    commands: list[tuple[Command, str]]
    """Each with the time at which it was given."""


def timeline(past: Past, offsets: range, on_progress: Callable[[int], None]) -> Timeline:
    """An example counts at the time when it was written, which is when it was learned."""
    lengths, periods, commands = iter(_LENGTHS), dict[int, Period](), []
    length, in_force = next(lengths), forgets(past.in_force)
    for chunk in past.models.read(offsets):
        seconds = [stamp // 1000 for stamp in chunk.timestamps]
        near = [f for f in in_force if f.start <= chunk.offsets[-1] and chunk.offsets[0] < f.stop]
        examples = read_examples(chunk, Audited)
        for offset, second, each in zip(chunk.offsets, seconds, examples, strict=True):
            if each.label is not None:
                start = second - second % length
                period = periods.get(start) or periods.setdefault(start, Period(offset))
                period.add(offset, each, bool(near) and _is_forgotten(near, offset, each))
        for command in commands_in(chunk):
            commands.append((command, as_time(seconds[chunk.offsets.index(command.offset)])))
        while len(periods) > _MOST_PERIODS:
            length = next(lengths)
            periods = _merged(periods, length)
        on_progress(chunk.offsets[-1])
    positive = past.settings.positive
    rows = [{"time": as_time(at), **periods[at].figures(positive)} for at in sorted(periods)]
    return Timeline(length, rows, commands)


def _is_forgotten(commands: Sequence[Forget], offset: int, example: Audited) -> bool:
    return any(command.drops(offset, example.id, example.label) for command in commands)


def _merged(periods: dict[int, Period], length: int) -> dict[int, Period]:
    merged: dict[int, Period] = {}
    for start, period in periods.items():
        merged.setdefault(start - start % length, Period(period.start)).merge(period)
    return merged
