"""What was served, and how it held against the labels."""

import threading
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import product
from operator import eq

import numpy as np
from numpy.typing import NDArray
from prometheus_client.core import CounterMetricFamily
from prometheus_client.registry import Collector

from ranlsh_worker.monitoring.status.period import Period
from ranlsh_worker.serde.input.labels import Spellings
from ranlsh_worker.serving.checks import LEAST_LIKELIHOOD, STATED, Checks
from ranlsh_worker.serving.outcome import Outcome

_FAMILIES = {
    "predictions": ("Predictions published, by predicted class", "class"),
    "scored_predictions": ("Predictions checked by a label", "result"),
    "class_predictions": ("Predictions checked by a label, by true class", "class", "result"),
    "positive_checks": ("Predictions checked by a label, for the positive class", "result"),
    "binned_checks": ("Probabilities checked by a label", "of", "bin", "came_true"),
    "binned_probability": ("The sum of the probabilities checked", "of", "bin"),
    "log_loss": ("The sum of the log losses of the probabilities checked", "of"),
}
_BINS = (0, 0.001, 0.003, 0.01, 0.03, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.97, 0.99)
"""Lower edges. They are close near 0, where a rare class has nearly all its scores."""
_RESULTS = ("correct", "wrong")
_FOLD_AT = 4096
_MAX_CLASSES = 50
_MAX_CLASS_NAME = 64
_OTHER_CLASSES = "(other)"

Series = tuple[str, ...]
"""A family's name, and the values of its labels."""


class Quality(Collector):
    """A chunk is only put aside. Many are tallied together, at the latest for a scrape.

    A check counts for its record's weight.
    A counter may not fall, so what a correction takes back is set against its next increases.
    """

    def __init__(self, positive: str | None, has_exact_labels: bool = False) -> None:
        self._positive, self._spellings = positive, Spellings(positive, has_exact_labels)
        self._lock = threading.Lock()
        self._classes: set[str] = set()
        self._totals: defaultdict[Series, float] = defaultdict(float)
        self._shown: defaultdict[Series, float] = defaultdict(float)
        self._predicted: list[str | None] = []
        self._counted, self._retracted = _Pile(), _Pile()
        self._period = Period()
        self._fold()  # a series that starts at zero lets rate() see its first increase

    def add(self, outcome: Outcome) -> None:
        with self._lock:
            self._predicted += outcome.predicted
            if outcome.checks.truths:
                self._counted.add(outcome.checks)
            if outcome.retracted.truths:
                self._retracted.add(outcome.retracted)
            if len(self._predicted) + len(self._counted.truths) >= _FOLD_AT:
                self._fold()

    def take_period(self) -> Period:
        """The checks since the last call."""
        with self._lock:
            self._fold()
            period, self._period = self._period, Period()
        return period

    def collect(self) -> Iterator[CounterMetricFamily]:
        families = {
            name: CounterMetricFamily(f"ranlsh_{name}", text, labels=labels)
            for name, (text, *labels) in _FAMILIES.items()
        }
        with self._lock:
            self._fold()
            for series, total in self._totals.items():
                self._shown[series] = shown = max(self._shown[series], total)
                families[series[0]].add_metric(series[1:], shown)
        yield from families.values()

    def _fold(self) -> None:
        for name, count in Counter(self._predicted).items():
            if name is not None:
                self._totals["predictions", self._series_name(self._spellings[name])] += count
        self._predicted.clear()
        for pile, sign in ((self._counted, 1), (self._retracted, -1)):
            checks = pile.take().fair().respelled(self._spellings)
            self._period.add_checks(checks, self._positive, sign)
            for series, amount in self._tally(checks):
                self._totals[series] += sign * amount
        if len(self._period.confusion) > _FOLD_AT:
            self._period.trim()

    def _tally(self, checks: Checks) -> Iterator[tuple[Series, float]]:
        yield from ((("scored_predictions", result), 0) for result in _RESULTS)
        for (truth, served), weight in checks.weight_by_answer().items():
            name = self._series_name(truth)
            for result, amount in zip(_RESULTS, (truth == served, truth != served), strict=True):
                yield ("scored_predictions", result), amount * weight
                yield ("class_predictions", name, result), amount * weight
        predicted = checks.where(checks.stated["confidence"] > 0)
        came_true = np.frombuffer(bytes(map(eq, predicted.truths, predicted.served)), np.bool_)
        yield from _binned("confidence", predicted, came_true)
        if self._positive is not None:
            yield from _of_positive(checks, self._positive)

    def _series_name(self, name: str) -> str:
        """The first classes get series of their own, and the rest share one."""
        name = name[:_MAX_CLASS_NAME]
        if len(self._classes) < _MAX_CLASSES:
            self._classes.add(name)
        return name if name in self._classes or name == self._positive else _OTHER_CLASSES


def _of_positive(checks: Checks, positive: str) -> Iterator[tuple[Series, float]]:
    truth = np.array([name == positive for name in checks.truths], np.bool_)
    flagged = np.array([name == positive for name in checks.served], np.bool_)
    results = ("true_negative", "false_negative", "false_positive", "true_positive")
    weights = np.bincount(2 * flagged + truth, checks.weights, len(results)).tolist()
    for result, weight in zip(results, weights, strict=True):
        yield ("positive_checks", result), weight
    scored = ~np.isnan(checks.stated["score"])
    yield from _binned("score", checks.where(scored), truth[scored])


def _binned(
    of: str, checks: Checks, came_true: NDArray[np.bool_]
) -> Iterator[tuple[Series, float]]:
    stated, weights = checks.stated[of], 1 if checks.weights is None else checks.weights
    bins, names = np.searchsorted(_BINS, stated, side="right") - 1, list(map(str, _BINS))
    counts = np.bincount(2 * bins + came_true, checks.weights, 2 * len(_BINS)).tolist()
    for labels, count in zip(product(names, ("no", "yes")), counts, strict=True):
        yield ("binned_checks", of, *labels), count
    totals = np.bincount(bins, stated * weights, len(_BINS)).tolist()
    for name, total in zip(names, totals, strict=True):
        yield ("binned_probability", of, name), total
    likelihoods = np.maximum(np.where(came_true, stated, 1 - stated), LEAST_LIKELIHOOD)
    yield ("log_loss", of), -float((np.log(likelihoods) * weights).sum())


class _Pile:
    def __init__(self) -> None:
        self.truths: list[str] = []
        self._served: list[str | None] = []
        self._stated = bytearray()
        self._weighted: list[tuple[int, NDArray[np.float64]]] = []

    def add(self, checks: Checks) -> None:
        if checks.weights is not None:
            self._weighted.append((len(self.truths), checks.weights))
        self.truths += checks.truths
        self._served += checks.served
        self._stated += checks.stated.tobytes()

    def take(self) -> Checks:
        weights = np.ones(len(self.truths))
        for start, some in self._weighted:
            weights[start : start + len(some)] = some
        stated = np.frombuffer(self._stated, STATED)
        checks = Checks(self.truths, self._served, stated, weights if self._weighted else None)
        self.truths, self._served, self._stated, self._weighted = [], [], bytearray(), []
        return checks
