"""What happened in a stretch of time, in a form that adds up over workers and over time."""

from collections.abc import Iterable, Mapping
from heapq import nlargest
from itertools import compress
from typing import TypeVar

import msgspec
import numpy as np

from ranlsh_worker.serving.checks import Checks

Key = TypeVar("Key")

LONGEST_NAME = 64
OTHER = "(other)"
_MOST_CLASSES = 100
_MOST_MISTAKES = 200
_LOGITS = (-20.0, 10.0)
_BINS_PER_LOGIT = 8


class Period(msgspec.Struct, omit_defaults=True):
    counts: dict[str, float] = {}
    """Named like the metrics that they come from, with a label's value after a colon."""
    confusion: dict[str, dict[str, float]] = {}
    """The weight of the records by their true class, and by the class that they were served."""
    positives: dict[int, float] = {}
    """The weight of the positive records, by the bin of their score."""
    negatives: dict[int, float] = {}

    def __bool__(self) -> bool:
        return any(self.counts.values())

    def __getitem__(self, name: str) -> float:
        return self.counts.get(name, 0)

    def by_label(self, name: str) -> dict[str, float]:
        parts = ((key.partition(":"), count) for key, count in self.counts.items())
        return {label: count for (head, _, label), count in parts if head == name}

    def add(self, other: "Period") -> None:
        _add(self.counts, other.counts)
        _add(self.positives, other.positives)
        _add(self.negatives, other.negatives)
        for truth, answers in other.confusion.items():
            _add(self.confusion.setdefault(truth, {}), answers)

    def add_checks(self, checks: Checks, positive: str | None, sign: int) -> None:
        """With a `sign` of -1 they are taken back, as after a corrected label."""
        scored = np.array([name is not None for name in checks.served], np.bool_)
        if positive is not None:
            scored &= ~np.isnan(checks.stated["score"])
        _add(self.counts, {"unscored": sign * int(np.count_nonzero(~scored))})
        checks = checks.where(scored)
        counts: dict[str, float] = {"scored": sign * len(checks.truths)}
        for (truth, served), weight in checks.weight_by_answer().items():
            row = self.confusion.setdefault(truth[:LONGEST_NAME], {})
            _add(row, {str(served)[:LONGEST_NAME]: sign * weight})
            _add(counts, {"weight": sign * weight, "correct": sign * weight * (truth == served)})
            if served == positive:
                _add(counts, {"flagged": sign * weight, "found": sign * weight * (truth == served)})
        if positive is not None:
            is_positive = np.array([name == positive for name in checks.truths], np.bool_)
            counts["positives"] = sign * int(np.count_nonzero(is_positive))
            _add(self.positives, _weight_by_bin(checks.where(is_positive), sign))
            _add(self.negatives, _weight_by_bin(checks.where(~is_positive), sign))
        _add(self.counts, counts)

    def trim(self) -> None:
        """Keep the commonest classes, and the commonest mistakes. The counts stay exact."""
        rows = nlargest(_MOST_CLASSES, self.confusion.items(), lambda row: _size(row[1].values()))
        self.confusion = dict(rows)
        mistakes = [
            (abs(weight), truth, served)
            for truth, answers in rows
            for served, weight in answers.items()
            if served not in (truth, OTHER)
        ]
        for _, truth, served in sorted(mistakes)[:-_MOST_MISTAKES]:
            _add(self.confusion[truth], {OTHER: self.confusion[truth].pop(served)})


def total(periods: Iterable[Period]) -> Period:
    whole = Period()
    for period in periods:
        whole.add(period)
    return whole


def _add(totals: dict[Key, float], amounts: Mapping[Key, float]) -> None:
    for key, amount in amounts.items():
        if amount:
            totals[key] = totals.get(key, 0) + amount


def _size(weights: Iterable[float]) -> float:
    return sum(map(abs, weights))


def _weight_by_bin(checks: Checks, sign: int) -> dict[int, float]:
    scores = checks.stated["score"]
    with np.errstate(divide="ignore"):
        logits = np.clip(np.log(scores) - np.log1p(-scores), *_LOGITS)
    bins = ((logits - _LOGITS[0]) * _BINS_PER_LOGIT).astype(int)
    weights = (sign * np.bincount(bins, checks.weights)).tolist()
    return dict(compress(enumerate(weights), weights))
