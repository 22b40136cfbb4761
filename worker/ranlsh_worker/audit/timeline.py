"""The examples over time, and how good the predictions were that their records had been served."""

from collections import Counter, defaultdict
from collections.abc import Callable
from typing import Any, NamedTuple

from ranlsh_worker.audit.past import Past
from ranlsh_worker.clock import as_time
from ranlsh_worker.learning.commands import Command, commands_in, forgets, forgotten, name_of
from ranlsh_worker.learning.contradictions import ContradictionDetector, SuspectStretch
from ranlsh_worker.learning.examples import Audited, read_examples
from ranlsh_worker.serde.input.labels import Spellings

_MOST_PERIODS = 48
_LENGTHS = (1, 5, 15, 60, 300, 900, 3600, 3 * 3600, 6 * 3600, *(86_400 * 7**n for n in range(5)))
"""In seconds. Each divides the next, so that periods can be merged."""


class ExamplePeriod:
    def __init__(self, start: int) -> None:
        self.start = self.stop = start
        """Offsets."""
        self._counts: Counter[str] = Counter()
        self._checks: defaultdict[tuple[str | None, str | None], float] = defaultdict(float)
        """By true and served class, how many records the examples stand for."""

    def add(self, offset: int, example: Audited, is_forgotten: bool, names: Spellings) -> None:
        self.stop = offset + 1
        self._counts["examples"] += 1
        self._counts["forgotten"] += is_forgotten
        if example.source == "correction":  # its record has been counted where it was first
            self._counts["corrections"] += 1
        elif example.served.model_version >= 0 and not example.served.is_picked:
            truth, served = name_of(example.label), name_of(example.served.prediction)
            self._checks[names[truth], names[served]] += example.weight

    def merge(self, other: "ExamplePeriod") -> None:
        self.start, self.stop = min(self.start, other.start), max(self.stop, other.stop)
        self._counts += other._counts
        for pair, weight in other._checks.items():
            self._checks[pair] += weight

    def figures(self, positive: str | None) -> dict[str, Any]:
        def share(of: Callable[[str | None, str | None], bool]) -> float | None:
            pairs = [(pair, count) for pair, count in self._checks.items() if count and of(*pair)]
            right = sum(count for (truth, served), count in pairs if truth == served)
            return right / sum(count for _, count in pairs) if pairs else None

        figures: dict[str, Any] = {"offsets": f"{self.start}:{self.stop}"}
        figures |= {name: self._counts[name] for name in ("examples", "corrections", "forgotten")}
        figures["accuracy"] = share(lambda *_: True)
        if positive is not None:
            figures["positives"] = round(
                sum(n for (c, _), n in self._checks.items() if c == positive)
            )
            figures["precision"] = share(lambda _, served: served == positive)
            figures["recall"] = share(lambda truth, _: truth == positive)
        return figures


class Timeline(NamedTuple):
    seconds: int
    """How long a period is."""
    periods: list[dict[str, Any]]
    commands: list[tuple[Command, str]]
    """Each with the time at which it was given."""
    stretches: list[dict[str, Any]]
    """Those whose labels abruptly contradicted the model."""


def timeline(past: Past, offsets: range, on_progress: Callable[[int], None]) -> Timeline:
    """An example counts at the time when it was written, which is when it was learned."""
    lengths, periods, commands = iter(_LENGTHS), dict[int, ExamplePeriod](), []
    length, detector = next(lengths), ContradictionDetector()
    positive = past.settings.positive
    names = Spellings(positive, past.settings.has_exact_labels)
    for chunk in past.models.read(offsets):
        seconds = [stamp // 1000 for stamp in chunk.timestamps]
        examples = read_examples(chunk, Audited)
        gone = forgotten(past.in_force).among(chunk.offsets, examples)
        detector.see(chunk.offsets, examples)
        for offset, second, each in zip(chunk.offsets, seconds, examples, strict=True):
            if each.label is not None:
                start = second - second % length
                period = periods.get(start) or periods.setdefault(start, ExamplePeriod(offset))
                period.add(offset, each, offset in gone, names)
        for command in commands_in(chunk):
            commands.append((command, as_time(seconds[chunk.offsets.index(command.offset)])))
        while len(periods) > _MOST_PERIODS:
            length = next(lengths)
            periods = _merged(periods, length)
        on_progress(chunk.offsets[-1])
    rows = [{"time": as_time(at), **periods[at].figures(positive)} for at in sorted(periods)]
    return Timeline(
        length, rows, commands, [stretch_facts(past, each) for each in detector.stretches]
    )


def stretch_facts(past: Past, stretch: SuspectStretch) -> dict[str, Any]:
    start, stop, is_settled = stretch
    # Its ends are known only to within a few examples, so its middle decides.
    middle = (start + (past.held.stop if stop is None else stop)) // 2
    is_gone = any(e.start <= middle < e.stop and e.of_id is None for e in forgets(past.in_force))
    return {
        "offsets": stretch.offsets,
        "since": time_of(past, start),
        "until": None if stop is None else time_of(past, stop),
        "settled": is_settled,
        "forgotten": is_gone,
        "command": None if is_gone else stretch.forget_command(past.worker.name),
    }


def time_of(past: Past, offset: int) -> str:
    [chunk] = past.models.read(range(offset, offset + 1))
    return as_time(next(iter(chunk.timestamps)) / 1000)


def _merged(periods: dict[int, ExamplePeriod], length: int) -> dict[int, ExamplePeriod]:
    merged: dict[int, ExamplePeriod] = {}
    for start, period in periods.items():
        merged.setdefault(start - start % length, ExamplePeriod(period.start)).merge(period)
    return merged
