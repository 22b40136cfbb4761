"""What a record was served, kept until its label comes, and then held against that label."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ranlsh_worker.serde.input.labels import Spellings

STATED = np.dtype(
    [("offset", "<i8"), ("confidence", "<f8"), ("score", "<f8"), ("fair", "?"), ("picked", "?")]
)
"""The numbers of an output record. NAME.pending keeps their bytes, so this layout is a format.

A null score is NaN. A record is fair unless the model had a say in whether it got a label, and
picked if the model asked for that label out of doubt.
"""
Stated = NDArray[np.void]

LEAST_LIKELIHOOD = 1e-6
"""Bounds the log loss of one record, such as the first of a class."""
_BYTES = np.dtype((np.void, STATED.itemsize))
_UNKNOWN = np.array([(-1, np.nan, np.nan, True, False)], STATED).tobytes()
NOT_SERVED = np.array([(-1, np.nan, np.nan, False, False)], STATED).tobytes()
"""For a record whose prediction is not known, so that no figure comes from it."""


class Checks(NamedTuple):
    """Labels, each beside what its record was served."""

    truths: list[str]
    served: list[str | None]
    stated: Stated
    weights: NDArray[np.float64] | None = None
    """How many records each stands for, unless that is one."""

    def fair(self) -> "Checks":
        """Those from which figures may come."""
        return self.where(self.stated["fair"])

    def respelled(self, spellings: Spellings) -> "Checks":
        truths, served = ([*map(spellings.__getitem__, names)] for names in self[:2])
        return self._replace(truths=truths, served=served)

    def where(self, keep: NDArray[np.bool_]) -> "Checks":
        if keep.all():
            return self
        rows = keep.tolist()
        truths, served = compress(self.truths, rows), compress(self.served, rows)
        weights = None if self.weights is None else self.weights[keep]
        return Checks(list(truths), list(served), self.stated[keep], weights)

    def weight_by_answer(self) -> Mapping[tuple[str, str | None], float]:
        """By the true class and the one that was served."""
        answers = zip(self.truths, self.served, strict=True)
        if self.weights is None:
            return Counter(answers)
        weights = defaultdict[tuple[str, str | None], float](float)
        for answer, weight in zip(answers, self.weights.tolist(), strict=True):
            weights[answer] += weight
        return weights


NO_CHECKS = Checks([], [], np.empty(0, STATED))


def stated_numbers(
    offsets: Sequence[int], confidence: NDArray[np.float64], scores: NDArray[np.float64] | None
) -> Stated:
    stated = np.zeros(len(offsets), STATED)
    unbroken = len(offsets) > 32 and offsets[-1] - offsets[0] == len(offsets) - 1
    stated["offset"] = np.arange(offsets[0], offsets[-1] + 1) if unbroken else offsets
    stated["confidence"], stated["fair"] = confidence, True
    stated["score"] = np.nan if scores is None else scores
    return stated


def to_bytes(stated: Stated) -> list[bytes]:
    rows: list[Any] = stated.view(_BYTES).tolist()
    return rows


def from_bytes(rows: Sequence[bytes]) -> Stated:
    """Empty bytes stand for a record that was served by a release that kept no numbers."""
    return np.frombuffer(b"".join([row or _UNKNOWN for row in rows]), STATED)
