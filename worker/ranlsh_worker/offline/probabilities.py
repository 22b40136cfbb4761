"""How good stated probabilities were, tallied in bins so that memory does not grow.

Whatever is added with a negative weight is taken back, as after a corrected label.
"""

from collections import OrderedDict
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ranlsh import class_name
from ranlsh_worker.serde.input.labels import Spellings
from ranlsh_worker.serving.checks import LEAST_LIKELIHOOD, Checks
from ranlsh_worker.serving.outcome import Answered

Floats = NDArray[np.float64]

_RELIABILITY_BINS = 15
_RANKING_BINS = 2**16
_LOGITS = (-48.0, 16.0)
_MOST_PROBABILITIES = 2**24
_ROW_OVERHEAD = 64


class Reliability:
    """Stated probabilities against how often they came true, in equal bins."""

    def __init__(self) -> None:
        self.counts, self.stated, self.hits = np.zeros((3, _RELIABILITY_BINS))

    def add(self, stated: Floats, hits: NDArray[np.bool_], weights: int | Floats = 1) -> None:
        bins = np.minimum(stated * _RELIABILITY_BINS, _RELIABILITY_BINS - 1).astype(int)
        columns = (self.counts, np.ones(len(bins))), (self.stated, stated), (self.hits, hits)
        for total, values in columns:
            total += np.bincount(bins, weights * values, _RELIABILITY_BINS)

    def error(self) -> float | None:
        count = self.counts.sum()
        return float(np.abs(self.stated - self.hits).sum() / count) if count else None


class Curve(NamedTuple):
    """What would be flagged at each threshold, from the highest down."""

    true: Floats
    false: Floats

    @property
    def precision(self) -> Floats:
        return self.true / (self.true + self.false)

    @property
    def recall(self) -> Floats:
        recall: Floats = self.true / self.true[-1]
        return recall

    def roc_auc(self) -> float:
        true, false = np.append(0, self.true), np.append(0, self.false)
        return float(np.trapezoid(true / true[-1], false / false[-1]))

    def average_precision(self) -> float:
        return float(np.diff(self.recall, prepend=0) @ self.precision)


class Ranking:
    """The scores of positive and of other records. Those within 0.1% in odds count as tied."""

    def __init__(self) -> None:
        self._counts = np.zeros((2, _RANKING_BINS))

    def add(self, scores: Floats, positive: NDArray[np.bool_], weights: int | Floats = 1) -> None:
        low, high = _LOGITS
        with np.errstate(divide="ignore"):
            logits = np.clip(np.log(scores) - np.log1p(-scores), low, high)
        bins = ((high - logits) / (high - low) * (_RANKING_BINS - 1)).astype(int)
        np.add.at(self._counts, (positive.astype(int), bins), weights)

    def curve(self) -> Curve | None:
        """None unless there were records of both kinds."""
        if not self._counts.any(axis=1).all():
            return None
        false, true = self._counts[:, self._counts.any(axis=0)].cumsum(axis=1)
        return Curve(true, false)


class LogLoss:
    """Needs the probability of the true class, which an output record may not list.

    So it keeps each record's probabilities until the label comes. Should they have had to make
    room, what the served class left over is taken to have been spread evenly.
    """

    def __init__(self, corrections: bool, spellings: Spellings) -> None:
        self._corrections, self._spellings = corrections, spellings
        self._waiting: OrderedDict[int, NDArray[np.float32]] = OrderedDict()
        self._positions: dict[str | None, int] = {}
        self._total = self._count = 0.0

    def remember(self, answered: Answered) -> None:
        classes = answered.predictions.classes
        if len(classes) != len(self._positions):
            names = (self._spellings[class_name(label)] for label in classes)
            self._positions = {name: at for at, name in enumerate(names)}
        while len(self._waiting) * (len(classes) + _ROW_OVERHEAD) > _MOST_PROBABILITIES:
            self._waiting.popitem(last=False)
        published = np.flatnonzero(answered.published)
        rows = map(np.copy, answered.predictions.probabilities[published])
        self._waiting.update(zip(answered.stated["offset"][published].tolist(), rows, strict=True))

    def add(self, checks: Checks, weights: Floats) -> None:
        """For records that had a prediction."""
        numbers = checks.stated[["offset", "confidence"]].tolist()
        likelihoods = [
            self._likelihood(truth, served, *stated)
            for truth, served, stated in zip(checks.truths, checks.served, numbers, strict=True)
        ]
        self._total -= float(weights @ np.log(np.maximum(likelihoods, LEAST_LIKELIHOOD)))
        self._count += weights.sum()

    def mean(self) -> float | None:
        return float(self._total / self._count) if self._count else None

    def _likelihood(self, truth: str, served: str | None, offset: int, confidence: float) -> float:
        row = self._waiting.get(offset) if self._corrections else self._waiting.pop(offset, None)
        if row is None:
            others = max(len(self._positions) - 1, 1)
            return confidence if truth == served else (1 - confidence) / others
        position = self._positions.get(truth, len(row))
        return float(row[position]) if position < len(row) else 0.0
