"""What came of a chunk."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from ranlsh import Predictions
from ranlsh_worker.entities.traces import TracedLabel
from ranlsh_worker.serde.input.batch import OutputRecords, Rejection
from ranlsh_worker.serving.checks import NO_CHECKS, Checks, Stated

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
    checks: Checks = NO_CHECKS
    """The labels that met their records."""
    sources: Counter[str] = field(default_factory=Counter)
    """Of the examples that were made."""
    retracted: Checks = NO_CHECKS
    """Labels that were counted earlier, and have been corrected since."""
    traced: Sequence[TracedLabel] = ()
    """The labels that join their entities' past now, whenever they are learned."""
    considered: int = 0
    """Labelled records that the model selected or passed over. Some learners work in blocks."""
    selected: int = 0
    unfamiliar: int = 0
    unsure: int = 0
    seconds: dict[str, float] = field(default_factory=dict)
    """By stage."""


class Stopwatch:
    """Times the stages of a chunk. What its clock says reaches nothing but the metrics."""

    def __init__(self, clock: Callable[[], float]) -> None:
        self._clock = clock
        self._last = clock()
        self.seconds: dict[str, float] = {}

    def lap(self, stage: str) -> None:
        self._last, started = self._clock(), self._last
        self.seconds[stage] = self.seconds.get(stage, 0.0) + self._last - started
