"""What came of a chunk."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import NamedTuple

from ranlsh import Predictions
from ranlsh_worker.serde.input.batch import OutputRecords, Rejection
from ranlsh_worker.serving.checks import NO_CHECKS, Checks, Stated, from_bytes, to_bytes

Clock = Callable[[], float]
NOTHING = OutputRecords((), ())


class Answered(NamedTuple):
    """Beside the rows of a batch."""

    published: Sequence[bool]
    classes: list[str | None]
    stated: Stated
    predictions: Predictions


@dataclass(slots=True)
class Outcome:
    records: int = 0
    """Of the input."""
    rejections: list[Rejection] = field(default_factory=list)
    label_events: Counter[str] = field(default_factory=Counter)
    predictions: OutputRecords = NOTHING
    predicted: Sequence[str | None] = ()
    """Beside those, the names of their classes."""
    answered: Sequence[Answered] = ()
    requests: OutputRecords = NOTHING
    """Records whose labels are asked for."""
    asked: Sequence[str] = ()
    """Beside those, why."""
    forwards: OutputRecords = NOTHING
    """Labelled records for a model that is elsewhere."""
    truths: list[str] = field(default_factory=list)
    """The class of each label that met its record."""
    served: list[str | None] = field(default_factory=list)
    """Beside each of those, the class that was predicted."""
    stated: Stated = field(default_factory=lambda: NO_CHECKS.stated)
    """And the numbers that went with it."""
    retracted: Checks = NO_CHECKS
    """Labels that were counted earlier, and have been corrected since."""
    considered: int = 0
    """Labelled records that the model selected or passed over. Some learners work in blocks."""
    selected: int = 0
    unfamiliar: int = 0
    unsure: int = 0
    seconds: dict[str, float] = field(default_factory=dict)
    """By stage."""

    @property
    def checks(self) -> Checks:
        return Checks(self.truths, self.served, self.stated)

    @property
    def scored(self) -> list[tuple[str, str | None]]:
        return list(zip(self.truths, self.served, strict=True))

    def extend(self, parts: "Sequence[Outcome]") -> None:
        """Take in what came of serving a chunk part by part."""
        self.rejections = sorted(chain(self.rejections, *(part.rejections for part in parts)))
        for name in ("predictions", "requests", "forwards"):
            setattr(self, name, _joined([getattr(part, name) for part in parts]))
        for name in ("predicted", "answered", "asked", "truths", "served"):
            setattr(self, name, list(chain.from_iterable(getattr(part, name) for part in parts)))
        for name in ("considered", "selected", "unfamiliar", "unsure"):
            setattr(self, name, sum(getattr(part, name) for part in parts))
        self.stated = from_bytes([row for part in parts for row in to_bytes(part.stated)])


def _joined(parts: list[OutputRecords]) -> OutputRecords:
    rows = [row for part in parts for row in part.rows]
    values = [value for part in parts for value in part.values]
    headers = [each for part in parts for each in part.headers or [None] * len(part.rows)]
    return OutputRecords(rows, values, headers if any(headers) else None)


class Stopwatch:
    """Times the stages of a chunk. What its clock says reaches nothing but the metrics."""

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._last = clock()
        self.seconds: dict[str, float] = {}

    def lap(self, stage: str) -> None:
        self._last, started = self._clock(), self._last
        self.seconds[stage] = self.seconds.get(stage, 0.0) + self._last - started
