"""A batch's predictions, gathered from its stretches."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ranlsh._features.labels import Label, class_name
from ranlsh._features.values import RecordError
from ranlsh._learners.contract import UNLABELLED, Ints, Scores
from ranlsh._native.compiler import kernel
from ranlsh._results import Predictions, Reason


class _Part(NamedTuple):
    start: int
    classes: tuple[Label, ...]
    scores: Scores


class AnswerSheet:
    def __init__(self, count: int, errors: dict[int, RecordError]) -> None:
        self.errors = errors
        self.versions = np.empty(count, np.int64)
        self.foreign: list[int] = []
        self.reasons: list[list[Reason]] | None = None
        self._parts: list[_Part] = []

    def add(
        self,
        start: int,
        classes: tuple[Label, ...],
        scores: Scores,
        reasons: dict[int, list[Reason]],
    ) -> None:
        if self.reasons:
            for row, found in reasons.items():
                self.reasons[start + row] = found
        self._parts.append(_Part(start, classes, scores))

    def raise_first_error(self) -> None:
        if self.errors:
            row = min(self.errors)
            raise RecordError(self.errors[row].reason, f"record {row}: {self.errors[row]}")

    def predictions(self, classes: tuple[Label, ...], warm_up: int) -> Predictions:
        """`classes` are those known at the end."""
        count, parts = len(self.versions), self._parts
        if len(parts) == 1 and parts[0].classes is classes and len(parts[0].scores[1]) == count:
            probabilities, similarity = parts[0].scores
        else:
            classes, (probabilities, similarity) = self._joined(classes)
        if self.foreign:
            similarity[self.foreign] = 0
        for row in self.errors:
            probabilities[row] = similarity[row] = 0
            if self.reasons:
                self.reasons[row] = []
        ready = self.versions >= warm_up
        return Predictions(
            classes, probabilities, similarity, self.versions, ready, self.errors, self.reasons
        )

    def _joined(self, last: tuple[Label, ...]) -> tuple[tuple[Label, ...], Scores]:
        """A class that was dropped on the way keeps its column in this batch."""
        count, places = len(self.versions), None
        if any(part.classes != last[: len(part.classes)] for part in self._parts):
            every = [label for part in self._parts for label in part.classes] + list(last)
            labels = {class_name(label): label for label in every}
            last, places = tuple(labels.values()), {name: i for i, name in enumerate(labels)}
        joined = Scores(np.zeros((count, len(last)), np.float32), np.zeros(count, np.float32))
        for start, classes, (probabilities, similarity) in self._parts:
            rows = slice(start, start + len(similarity))
            columns = [places[class_name(c)] for c in classes] if places else slice(len(classes))
            joined.probabilities[rows, columns] = probabilities
            joined.similarity[rows] = similarity
        return last, joined


@kernel
def count_versions(y: Ints, version: int, out: NDArray[np.int64]) -> int:
    """Write the count of labelled records before each row, and return that after the last."""
    for row in range(len(y)):
        out[row] = version
        version += y[row] != UNLABELLED
    return version
