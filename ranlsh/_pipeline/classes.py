"""Which number each class has, and which classes give theirs up."""

from collections.abc import Iterable, Sequence
from itertools import repeat
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ranlsh._features.labels import MAX_CLASSES, Label, class_key, class_name
from ranlsh._learners.contract import UNLABELLED

NEW_CLASS = -2
PATIENCE = 2560
"""A class is idle once it has stayed away for this many labelled records for each of its own."""
FEWEST_IDLE = 16
REFUSALS = 1024
FEW_REFUSALS = 64
"""With fewer between two reviews, a flood of new labels is over."""

History = tuple[NDArray[np.int64], NDArray[np.int64]]
"""Each class's labelled records, and how many of other classes came since its last."""


class ClassIndex:
    def __init__(
        self, labels: Iterable[Label], refused: Iterable[str], refusals: int, is_exact: bool
    ) -> None:
        self.labels = tuple(labels)
        self.refused = dict.fromkeys(refused)
        """The last names that came when there was no room."""
        self.refusals = refusals
        """Since the last review."""
        self._is_exact = is_exact
        names = [str(class_name(label)) for label in self.labels]
        self._numbers: dict[str | None, int] = {name: i for i, name in enumerate(names)}
        self._numbers[None] = UNLABELLED
        self._loose = {class_key(name): self._numbers[name] for name in reversed(names)}
        self.has_met_variant = False
        """Whether a name has been numbered that is not spelled as its class is."""

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def is_full(self) -> bool:
        return len(self.labels) == MAX_CLASSES

    @property
    def is_crowded(self) -> bool:
        """It stays so while new labels flood in, or they would fill any room that is made."""
        return self.is_full or bool(self.refused)

    def numbers(self, names: Sequence[str | None]) -> list[int]:
        """Up to the first `NEW_CLASS`. When there is no room for it, that comes alone."""
        numbers = list(map(self._numbers.get, names, repeat(NEW_CLASS)))
        if NEW_CLASS not in numbers:
            return numbers
        for row in range(numbers.index(NEW_CLASS), len(numbers)):
            if numbers[row] != NEW_CLASS:
                continue
            if self._is_exact or (number := self._loose.get(class_key(str(names[row])))) is None:
                return numbers[: max(row, 1) if self.is_crowded else row + 1]
            numbers[row], self.has_met_variant = number, True
        return numbers

    def is_variant(self, name: str | None) -> bool:
        return name not in self._numbers

    def add(self, label: Any) -> None:
        name = str(class_name(label))
        self._numbers[name] = len(self.labels)
        self._loose.setdefault(class_key(name), len(self.labels))
        self.labels += (label.item() if isinstance(label, np.generic) else label,)

    def refuse(self, name: str) -> None:
        self.refused[name] = None
        self.refusals += 1
        if len(self.refused) > REFUSALS:
            del self.refused[next(iter(self.refused))]

    def review(self) -> None:
        if self.refusals < FEW_REFUSALS and not self.is_full:
            self.refused.clear()
        self.refusals = 0

    def only(self, kept: Sequence[int]) -> "ClassIndex":
        labels = [self.labels[number] for number in kept]
        return ClassIndex(labels, self.refused, self.refusals, self._is_exact)


def kept_at_review(history: History) -> list[int] | None:
    """Idle classes go once they are the most, as then they set the cost of every record."""
    records, away = history
    if len(records) < FEWEST_IDLE:
        return None
    busy = np.flatnonzero(away <= PATIENCE * records)
    idle = len(records) - len(busy)
    return busy.tolist() if idle >= FEWEST_IDLE and idle > len(busy) else None


def kept_to_make_room(history: History) -> list[int]:
    """For a class that was refused and came again: all that came once go, or else the stalest."""
    records, away = history
    staleness = away / records
    stays = ((records > 1) | (away <= FEWEST_IDLE)) & (staleness < staleness.max())
    return np.flatnonzero(stays).tolist()
