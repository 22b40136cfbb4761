"""Sets of records, kept as running statistics, and a record's similarity to each of them."""

import numpy as np
from numpy.typing import NDArray

Doubles = NDArray[np.float64]

MATRIX_WIDTH = 128
_SIGNS = np.random.RandomState(0).choice([-1.0, 1.0], 8192)


def fold(vectors: Doubles) -> Doubles:
    """At most `MATRIX_WIDTH` columns, which bounds whatever keeps a matrix over the features.

    Further columns are added onto the first under fixed random signs: a count sketch.
    """
    folded = vectors[..., :MATRIX_WIDTH].copy()
    for start in range(MATRIX_WIDTH, vectors.shape[-1], MATRIX_WIDTH):
        part = vectors[..., start : start + MATRIX_WIDTH]
        folded[..., : part.shape[-1]] += part * _SIGNS[start : start + part.shape[-1]]
    return folded


def widen_inverses(inverses: Doubles, width: int) -> Doubles:
    """Extend each matrix by the identity, as if the added features had always been 0."""
    known = inverses.shape[1]
    if known == width:
        return inverses
    widened = np.tile(np.eye(width), (len(inverses), 1, 1))
    widened[:, :known, :known] = inverses
    return widened


class Euclidean:
    """Distance to the set's mean (Eq. 2). The other measures add a statistic of its spread."""

    def __init__(self) -> None:
        self.counts = np.zeros(0, np.int64)
        self.means = np.zeros((0, 0))

    def similarities(self, x: Doubles) -> Doubles:
        """Eq. 1, for every set."""
        return 1 / (1 + self._distances(x - self.means))

    def resize(self, sets: int, features: int) -> None:
        added = sets - len(self.counts)
        self.counts = np.pad(self.counts, (0, added))
        self.means = np.pad(self.means, [(0, added), (0, features - self.means.shape[1])])

    def start(self, index: int, x: Doubles) -> None:
        """Make `x` the only record of a set; of a new one if `index` is past the last."""
        if index == len(self.counts):
            self.resize(index + 1, len(x))
        self.counts[index], self.means[index] = 1, x

    def add(self, index: int, x: Doubles) -> None:
        """Eqs. 5 and 6."""
        self.counts[index] += 1
        self.means[index] += (x - self.means[index]) / self.counts[index]

    def _distances(self, offsets: Doubles) -> Doubles:
        return np.asarray(np.square(offsets).sum(axis=1))


class Incremental(Euclidean):
    """Mean squared distance to the set's records: that to their mean plus their total variance."""

    def __init__(self) -> None:
        super().__init__()
        self.scatters = np.zeros(0)

    def resize(self, sets: int, features: int) -> None:
        super().resize(sets, features)
        self.scatters = np.pad(self.scatters, (0, sets - len(self.scatters)))

    def start(self, index: int, x: Doubles) -> None:
        super().start(index, x)
        self.scatters[index] = 0

    def add(self, index: int, x: Doubles) -> None:
        """Welford's update."""
        count = self.counts[index]
        self.scatters[index] += count / (count + 1) * np.square(x - self.means[index]).sum()
        super().add(index, x)

    def _distances(self, offsets: Doubles) -> Doubles:
        return super()._distances(offsets) + self.scatters / self.counts


class Mahalanobis(Euclidean):
    """Eqs. 3 and 7, with the identity added to the scatter so that one record has an inverse."""

    def __init__(self) -> None:
        super().__init__()
        self.inverses = np.zeros((0, 0, 0))

    def resize(self, sets: int, features: int) -> None:
        super().resize(sets, features)
        inverses = np.pad(self.inverses, [(0, sets - len(self.inverses)), (0, 0), (0, 0)])
        self.inverses = widen_inverses(inverses, min(features, MATRIX_WIDTH))

    def start(self, index: int, x: Doubles) -> None:
        super().start(index, x)
        self.inverses[index] = np.eye(self.inverses.shape[1])

    def add(self, index: int, x: Doubles) -> None:
        count = self.counts[index]
        update_inverse(self.inverses[index], fold(x - self.means[index]), count / (count + 1))
        super().add(index, x)

    def _distances(self, offsets: Doubles) -> Doubles:
        offsets = fold(offsets)
        whitened = np.einsum("sij,sj->si", self.inverses, offsets)
        return np.asarray(self.counts * (whitened * offsets).sum(axis=1))


def update_inverse(inverse: Doubles, vector: Doubles, weight: float) -> Doubles:
    """Sherman-Morrison: A⁻¹ becomes (A + w v vᵀ)⁻¹ in place. Returns the new inverse times w v."""
    direction = np.einsum("ij,j->i", inverse, vector)
    factor = weight / (1 + weight * (direction * vector).sum())
    inverse -= factor * np.outer(direction, direction)
    return np.asarray(factor * direction)


MEASURES = {"euclidean": Euclidean, "mahalanobis": Mahalanobis, "incremental": Incremental}
