"""Algorithm 3, line 1: the scaling, width and P that suit the initial records."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ranlsh._learners.contract import Floats, Ints
from ranlsh._learners.paper.hashing import Codes, HashFunction
from ranlsh._learners.paper.network import GaussianNetwork
from ranlsh._learners.paper.settings import PaperSettings

WIDTHS = (0.35, 0.5, 0.65)
"""Candidates for the width, in the records' root mean square distance from their mean."""
NARROWING = 0.8
"""A fold is far sparser than the stream to come, so the width that suits it best is too wide."""
PARTITIONS = (4, 8, 16)
COLLISION_RATE = 0.01


class Parameters(NamedTuple):
    scale: Floats
    hash: HashFunction
    variance: float


def cross_validate(x: Floats, y: Ints, settings: PaperSettings) -> Parameters:
    """Of two scalings and several widths, the pair with the least two-fold error."""
    trials = []
    for spread in np.ptp(x, axis=0), x.std(axis=0):
        scale = _scale(spread)
        scaled = x * scale
        hash = HashFunction.fit(scaled, settings.partitions or PARTITIONS[-1])
        if settings.partitions is None:
            hash = _coarsest(hash, scaled, y)
        codes = hash.codes(scaled)
        total_variance = float(scaled.var(axis=0).sum()) or 1.0
        for width in WIDTHS:
            variance = width**2 * total_variance
            error = _two_fold_error(scaled, y, codes, variance, settings)
            trials.append((error, Parameters(scale, hash, NARROWING**2 * variance)))
    return min(trials, key=lambda trial: trial[0])[1]


def _scale(spread: Floats) -> Floats:
    """1 / spread. No shift is needed, as neither distances nor hash cells would notice one."""
    varies = spread > 1e-4
    typical = np.median(spread[varies]) if varies.any() else 1
    return np.asarray(1 / np.where(varies, spread, typical), np.float32)


def _coarsest(hash: HashFunction, x: Floats, y: Ints) -> HashFunction:
    """The least P at which a record left out hardly ever falls in another class's bucket."""
    for partitions in PARTITIONS:
        hash = replace(hash, partitions=partitions)
        buckets = np.unique(hash.codes(x), axis=0, return_inverse=True)[1].ravel()
        classes_in_bucket = np.bincount(np.unique([buckets, y], axis=1)[0])
        if np.mean(classes_in_bucket[buckets] > 1) <= COLLISION_RATE:
            break
    return hash


def _two_fold_error(
    x: Floats, y: Ints, codes: Codes, variance: float, settings: PaperSettings
) -> float:
    """The squared output error, which ranks candidates more steadily than a count of mistakes."""
    even = np.arange(len(x)) % 2 == 0
    error = 0.0
    for learned in even, ~even:
        network = GaussianNetwork.empty(variance, x.shape[1], codes.shape[1])
        network.add_classes(y)
        network.learn(x[learned], y[learned], codes[learned], settings)
        error += float(np.square(network.error(x[~learned], y[~learned])).sum())
    return error
