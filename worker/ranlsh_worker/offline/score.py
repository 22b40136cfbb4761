"""The tally of one pass over a file, in memory that does not grow with it.

A row counts for as many records as its weight says.
"""

from collections import Counter, deque
from collections.abc import Callable, Iterable
from itertools import compress
from operator import eq, iadd, isub
from typing import Any, NamedTuple

import numpy as np

from ranlsh_worker.offline.probabilities import Floats, LogLoss, Ranking, Reliability
from ranlsh_worker.serde.input.labels import Spellings
from ranlsh_worker.serving.checks import Checks
from ranlsh_worker.serving.outcome import Outcome
from ranlsh_worker.settings import RecordSettings

_MAX_POINTS = 400
_THRESHOLDS = (0.01, 0.03, 0.1, 0.25, 0.5, 0.75, 0.9)


class Point(NamedTuple):
    """Running totals at one place in the stream."""

    scored: float
    correct: float
    considered: int
    selected: int
    units: int


class ClassScore(NamedTuple):
    name: str
    rows: int
    precision: float | None
    recall: float


class PositiveScore:
    """How well the scores tell one class from the rest."""

    def __init__(self, name: str, threshold: float | None) -> None:
        self.name = name
        self._positives = 0.0
        self.ranking, self.reliability = Ranking(), Reliability()
        self._thresholds = np.array(sorted({*_THRESHOLDS, threshold or 0.5}))
        self._flagged, self._found = np.zeros((2, len(self._thresholds)))

    def add(self, truths: list[str], scores: Floats, weights: Floats) -> None:
        positive = np.array([truth == self.name for truth in truths])
        self._positives += weights[positive].sum()
        self.ranking.add(scores, positive, weights)
        self.reliability.add(scores, positive, weights)
        flagged = scores[:, None] >= self._thresholds
        self._flagged += weights @ flagged
        self._found += weights[positive] @ flagged[positive]

    def by_threshold(self) -> list[tuple[float, int, float | None, float | None]]:
        """Each threshold, how many records it flags, and the precision and recall."""
        columns = (self._thresholds.tolist(), self._flagged.tolist(), self._found.tolist())
        return [
            (threshold, round(flagged), _share(found, flagged), _share(found, self._positives))
            for threshold, flagged, found in zip(*columns, strict=True)
        ]


class Score:
    def __init__(
        self, label_delay: int, settings: RecordSettings, corrections: bool = False
    ) -> None:
        positive, threshold = settings.positive, settings.threshold
        self._settings = settings
        self._spellings = Spellings(positive, settings.has_exact_labels)
        self._served = self._asked = self._unsure = 0
        self._fair: Counter[bool] = Counter()
        self._sure: Counter[bool] = Counter()
        self.positive = None if positive is None else PositiveScore(positive, threshold)
        self.reliability = Reliability()
        self._log_loss = LogLoss(corrections, self._spellings)
        self._served_by_class: Counter[str | None] = Counter()
        self.rejected = self.scored = self.unscored = 0
        """Rows, whatever their weights."""
        self.classes: set[str] = set()
        self.first_rejection = ""
        self.label_events: Counter[str] = Counter()
        self.model_seconds = 0.0
        self.total = Point(0, 0, 0, 0, 0)
        self.history = [self.total]
        self._by_class: Counter[str] = Counter()
        self._correct_by_class: Counter[str] = Counter()
        self._repeats: Counter[bool] = Counter()
        self._recent: deque[str | None] = deque([None] * (label_delay + 1), label_delay + 1)
        self._spacing = 1.0

    def add(self, outcome: Outcome, units: int) -> None:
        if outcome.rejections and not self.rejected:
            self.first_rejection = outcome.rejections[0].message
        self.rejected += len(outcome.rejections)
        self.label_events += outcome.label_events
        self.model_seconds += outcome.seconds.get("model", 0) + outcome.seconds.get("embed", 0)
        self._served += len(outcome.predicted)
        self._asked += len(outcome.asked)
        self._unsure += outcome.unsure
        for answered in outcome.answered:
            self._log_loss.remember(answered)
        checks = outcome.checks.respelled(self._spellings)
        self.classes.update(checks.truths)
        scored = self._check(checks, 1)
        self._check(outcome.retracted.respelled(self._spellings), -1)
        for truth, counts in zip(checks.truths, scored, strict=True):
            self._repeats[truth == self._recent[0]] += counts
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

    def _check(self, checks: Checks, sign: int) -> list[Any]:
        """Every figure leaves out the rows without a prediction or a score.

        Returns what each row counts for.
        """
        if not checks.truths:
            return []
        scored = np.array([name is not None for name in checks.served])
        if self.positive:
            scored &= ~np.isnan(checks.stated["score"])
        self.scored += sign * int(np.count_nonzero(scored))
        self.unscored += sign * int(np.count_nonzero(~scored & (checks.stated["offset"] >= 0)))
        if scored.any():
            self._tally(checks.where(scored), sign)
        counts: list[Any] = (scored if checks.weights is None else scored * checks.weights).tolist()
        return counts

    def _tally(self, checks: Checks, sign: int) -> None:
        truths, served, stated, weights = checks
        hits = list(map(eq, truths, served))
        count: Callable[[Counter[Any], Counter[Any]], object] = iadd if sign > 0 else isub
        count(self._by_class, _totals(truths, weights))
        count(self._correct_by_class, _totals(truths, weights, hits))
        count(self._served_by_class, _totals(served, weights))
        if self._settings.ask is not None:
            count(self._fair, _totals(hits, weights, stated["fair"]))
        if (least := self._settings.min_confidence) is not None:
            count(self._sure, _totals(hits, weights, stated["confidence"] >= least))
        signed = sign * (np.ones(len(hits)) if weights is None else weights)
        self._log_loss.add(checks, signed)
        self.reliability.add(stated["confidence"], np.array(hits), signed)
        if self.positive:
            self.positive.add(truths, stated["score"], signed)

    def by_class(self) -> list[ClassScore]:
        correct, served = self._correct_by_class, self._served_by_class
        return [
            ClassScore(name, round(rows), _share(correct[name], served[name]), correct[name] / rows)
            for name, rows in self._by_class.items()
        ]

    def figures(self) -> dict[str, float | None]:
        """None stands for one that the file has too few classes or rows for."""
        stated = {"log_loss": self._log_loss.mean(), "calibration_error": self.reliability.error()}
        if self.positive:
            stated |= self._positive_figures(self.positive)
        if self._settings.min_confidence is not None:
            stated["unsure"] = _share(self._unsure, self._served)
            stated["sure_accuracy"] = _share(self._sure[True], self._sure.total())
        if self._settings.ask is not None:
            stated["asked"] = _share(self._asked, self._served)
            stated["random_accuracy"] = _share(self._fair[True], self._fair.total())
        # Rounding hides the order in which chunks were summed.
        return {**self.accuracies(), **{n: v and round(v, 8) for n, v in stated.items()}}

    def _positive_figures(self, positive: PositiveScore) -> dict[str, float | None]:
        curve, bins = positive.ranking.curve(), positive.reliability
        found = self._correct_by_class[positive.name]
        return {
            "roc_auc": curve.roc_auc() if curve else None,
            "average_precision": curve.average_precision() if curve else None,
            "precision": _share(
                found, self._served_by_class[positive.name] or bool(self.total.scored)
            ),
            "recall": _share(found, self._by_class[positive.name]),
            "mean_score": _share(bins.stated.sum(), bins.counts.sum()),
            "positive_rate": _share(bins.hits.sum(), bins.counts.sum()),
        }

    def accuracies(self) -> dict[str, float | None]:
        """Ours, and those of two guessers: the commonest class, and the latest label known."""
        scored = self.total.scored
        recalls = [self._correct_by_class[name] / count for name, count in self._by_class.items()]
        return {
            "accuracy": _share(self.total.correct, scored),
            "balanced_accuracy": _share(sum(recalls), len(recalls)),
            "majority_accuracy": _share(max(self._by_class.values(), default=0), scored),
            "last_label_accuracy": _share(self._repeats[True], self._repeats.total()),
        }


def _totals(names: Iterable[Any], weights: Floats | None, among: Any = None) -> Counter[Any]:
    if among is not None:
        names, weights = compress(names, among), None if weights is None else weights[among]
    if weights is None:
        return Counter(names)
    totals: Counter[Any] = Counter()
    for name, weight in zip(names, weights.tolist(), strict=True):
        totals[name] += weight
    return totals


def _share(part: float, whole: float) -> float | None:
    return float(part / whole) if whole else None
