"""What a model answers."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ranlsh._features.labels import Label, class_name
from ranlsh._features.values import Fields, RecordError
from ranlsh._learners.contract import Floats, Ints
from ranlsh._native.compiler import kernel


class Prediction(NamedTuple):
    label: Label | None
    """None until something is learned."""
    confidence: float
    probabilities: dict[Label, float]
    """The likeliest class first."""
    similarity: float
    ready: bool
    version: int
    """Labelled records that the model had seen before this one."""


class Reasons(NamedTuple):
    """Which reasons to give."""

    count: int = 3  # type: ignore[assignment]
    of: Label | None = None
    """The class to explain. None stands for each record's likeliest."""
    least: float = 0.0
    """A record gets reasons only if that class has at least this probability."""


class Reason(NamedTuple):
    field: str
    value: Any
    """The field's value, or one word of its text."""
    effect: float
    """The log-odds of the class as stated, less what they would be without this."""


@dataclass(frozen=True, eq=False)
class Predictions:
    """A batch of predictions, as arrays with a row per record. Index it for a `Prediction`."""

    classes: tuple[Label, ...]
    probabilities: Floats
    """A column per class; all zero where there is no prediction."""
    similarity: Floats
    versions: NDArray[np.int64]
    ready: NDArray[np.bool_]
    errors: dict[int, RecordError]
    """The rows that were skipped, under `strict=False`."""
    reasons: list[list[Reason]] | None = None
    """For each row, the strongest first, if they were asked for."""

    @property
    def labels(self) -> list[Label | None]:
        names = np.array([*self.classes, None], object)
        labels: list[Label | None] = names[self.top(1)[0].ravel()].tolist()
        return labels

    def top(self, count: int) -> tuple[Ints, Floats]:
        """The positions in `classes` and the probabilities of each row's likeliest classes.

        A row with fewer than `count` possible classes is filled up with position -1.
        """
        shape = (len(self), max(min(count, len(self.classes)), 1))
        positions, probabilities = np.full(shape, -1, np.int32), np.zeros(shape, np.float32)
        _rank(self.probabilities, positions, probabilities)
        return positions, probabilities

    def __len__(self) -> int:
        return len(self.probabilities)

    def __iter__(self) -> Iterator[Prediction]:
        return (self[row] for row in range(len(self)))

    def __getitem__(self, row: int) -> Prediction:
        pairs = zip(self.classes, self.probabilities[row].tolist(), strict=True)
        ranked = sorted((pair for pair in pairs if pair[1] > 0), key=lambda pair: -pair[1])
        label, confidence = ranked[0] if ranked else (None, 0.0)
        shares: dict[Label, float] = {}
        for each, share in ranked:  # A dict takes False for 0, and True for 1.
            shares[str(class_name(each)) if each in shares else each] = share
        return Prediction(
            label,
            confidence,
            shares,
            float(self.similarity[row]),
            bool(self.ready[row]),
            int(self.versions[row]),
        )


class Unit(NamedTuple):
    label: Label
    share: float
    """Its part of all the activation that the record caused."""
    centre: Fields


class _Explanation(NamedTuple):
    prediction: Prediction
    units: list[Unit]
    """The largest share first. A model that reads only text has none."""
    relevance: dict[str, float]


class Explanation(_Explanation):
    """It unpacks into `prediction`, `units` and `relevance`. Its `reasons` go by name."""

    reasons: Sequence[Reason] = ()
    """The fields and words that moved the prediction most, the strongest first."""

    def __repr__(self) -> str:
        return f"{super().__repr__()[:-1]}, reasons={self.reasons!r})"


@kernel
def _rank(probabilities: Floats, positions: Ints, best: Floats) -> None:
    last = best.shape[1] - 1
    for row in range(probabilities.shape[0]):
        for position in range(probabilities.shape[1]):
            value = probabilities[row, position]
            if value > best[row, last]:
                place = last
                while place > 0 and value > best[row, place - 1]:
                    best[row, place] = best[row, place - 1]
                    positions[row, place] = positions[row, place - 1]
                    place -= 1
                best[row, place] = value
                positions[row, place] = position
