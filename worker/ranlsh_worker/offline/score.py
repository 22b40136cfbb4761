"""The tally of one pass over a file, in memory that does not grow with it."""

from collections import Counter, deque
from statistics import fmean
from typing import NamedTuple

from ranlsh_worker.processing.outcome import Outcome

_MAX_POINTS = 400


class Point(NamedTuple):
    """Running totals at one place in the stream."""

    scored: int
    correct: int
    considered: int
    selected: int
    units: int


class Score:
    def __init__(self, label_delay: int = 0) -> None:
        self.rejected = 0
        self.first_rejection = ""
        self.label_events: Counter[str] = Counter()
        self.model_seconds = 0.0
        self.total = Point(0, 0, 0, 0, 0)
        self.history = [self.total]
        self._by_class: Counter[str] = Counter()
        self._correct_by_class: Counter[str] = Counter()
        self._repeats = 0
        self._recent: deque[str | None] = deque([None] * (label_delay + 1), label_delay + 1)
        self._spacing = 1

    def add(self, outcome: Outcome, units: int) -> None:
        if outcome.rejections and not self.rejected:
            self.first_rejection = outcome.rejections[0].message
        self.rejected += len(outcome.rejections)
        self.label_events += outcome.label_events
        self.model_seconds += outcome.seconds["model"]
        for truth, served in outcome.scored:
            self._by_class[truth] += 1
            self._correct_by_class[truth] += truth == served
            self._repeats += truth == self._recent[0]
            self._recent.append(truth)
        self.total = Point(
            self._by_class.total(),
            self._correct_by_class.total(),
            self.total.considered + outcome.considered,
            self.total.selected + outcome.selected,
            units,
        )
        if self.total.scored >= self.history[-1].scored + self._spacing:
            self.history.append(self.total)
        if len(self.history) > _MAX_POINTS:
            self.history = self.history[::2]
            self._spacing = 2 * self.total.scored // _MAX_POINTS

    def accuracies(self) -> dict[str, float]:
        """Ours, and those of two guessers: the commonest class, and the latest label known."""
        scored = self.total.scored
        recalls = (self._correct_by_class[name] / count for name, count in self._by_class.items())
        return {
            "accuracy": self.total.correct / scored,
            "balanced_accuracy": fmean(recalls),
            "majority_accuracy": max(self._by_class.values()) / scored,
            "last_label_accuracy": self._repeats / scored,
        }
