"""The modified resource allocating network: Eqs. 1 to 3 and 8, Algorithms 1 and 6."""

from dataclasses import dataclass

import numpy as np
import scipy.linalg
from numpy.typing import NDArray

from ranlsh._learners.contract import Floats, Ints
from ranlsh._learners.paper.hashing import Codes, hash_distances
from ranlsh._learners.paper.settings import PaperSettings
from ranlsh._native.compiler import kernel

ERROR_THRESHOLD = 0.5
"""ε, for the norm of d - z."""
NOVELTY = 0.5
"""δ as a share of the width: a record this far from every centre may get a unit at once."""
SVD_CUTOFF = 1e-2
"""Singular values under this share of the largest are dropped."""
NEIGHBOURS = 3


@dataclass
class GaussianNetwork:
    variance: float
    """The squared width, the same for every unit."""
    centres: Floats
    """A column per unit, so that distances vectorise across units without reordering a sum."""
    weights: Floats
    """A row per unit, a column per class learned."""
    labels: Ints
    codes: Codes

    @classmethod
    def empty(cls, variance: float, features: int, code_length: int) -> "GaussianNetwork":
        return cls(
            variance,
            np.zeros((features, 0), np.float32),
            np.zeros((0, 0), np.float32),
            np.zeros(0, np.int32),
            np.zeros((0, code_length), np.int16),
        )

    def add_classes(self, y: Ints) -> None:
        added = max(0, y.max(initial=-1) + 1 - self.weights.shape[1])
        self.weights = np.pad(self.weights, [(0, 0), (0, added)])

    def outputs(self, x: Floats) -> Floats:
        return outputs(self.centres, self.weights, self.variance, x)

    def error(self, x: Floats, y: Ints) -> Floats:
        """d - z for each row."""
        error = -self.outputs(x)
        error[np.arange(len(y)), y] += 1
        return error

    def margins(self, x: Floats) -> Floats:
        """Eq. 8. While one class is known, the second largest output is 0."""
        z = self.outputs(x)
        z = np.sort(np.pad(z, [(0, 0), (max(0, 2 - z.shape[1]), 0)]))
        return z[:, -1] - z[:, -2]

    def learn(self, x: Floats, y: Ints, codes: Codes, settings: PaperSettings) -> None:
        """Algorithm 1."""
        self.add_classes(y)
        for record, label, code in zip(x[:, None], y[:, None], codes, strict=True):
            distances = squared_distances(self.centres, record[0])
            novel = distances.min(initial=np.inf) > NOVELTY**2 * self.variance
            if not (novel and self._errs(record, label)):
                near = select_units(self.codes, code, distances, settings)
                self._solve(near, record, label)
                if not self._errs(record, label):
                    continue
            self._allocate(record, label, code, settings.max_units)

    def _errs(self, record: Floats, label: Ints) -> bool:
        return bool(np.square(self.error(record, label)).sum() > ERROR_THRESHOLD**2)

    def _solve(self, near: NDArray[np.intp], record: Floats, label: Ints) -> None:
        """Eq. 3 by truncated SVD, for the change of the `near` units' weights."""
        if not len(near):
            return
        centres = self.centres.take(near, axis=1)
        points = np.vstack([record, centres.T])
        phi = outputs(centres, np.eye(len(near), dtype=np.float32), self.variance, points)
        error = self.error(points, np.append(label, self.labels[near]))
        self.weights[near] += _least_squares(phi, error)

    def _allocate(self, record: Floats, label: Ints, code: Codes, budget: int) -> None:
        """Add a unit that cancels the record's error. At the budget the weakest one makes way."""
        if len(self.labels) < budget:
            unit = len(self.labels)
            self.centres = np.hstack([self.centres, record.T])
            self.weights = np.vstack([self.weights, np.zeros(self.weights.shape[1], np.float32)])
            self.labels = np.append(self.labels, label)
            self.codes = np.vstack([self.codes, code])
        else:
            unit = int(np.square(self.weights).sum(axis=1).argmin())
            self.centres[:, unit], self.weights[unit] = record[0], 0
            self.labels[unit], self.codes[unit] = label[0], code
        self.weights[unit] = self.error(record, label)[0]


def _least_squares(phi: Floats, error: Floats) -> Floats:
    try:
        solution = scipy.linalg.lstsq(phi, error, SVD_CUTOFF, check_finite=False)
    except np.linalg.LinAlgError:  # LAPACK's quick SVD fails to converge on a rare matrix.
        solution = scipy.linalg.lstsq(phi, error, SVD_CUTOFF, lapack_driver="gelss")
    return np.asarray(solution[0])


def select_units(
    codes: Codes, code: Codes, distances: Floats, settings: PaperSettings
) -> NDArray[np.intp]:
    """Algorithm 6. Of more than `local_units` within the tolerant distance, the nearest stay."""
    near = np.flatnonzero(hash_distances(codes, code) <= settings.tolerant_distance)
    return near[np.argsort(distances[near], kind="stable")[: settings.local_units]]


@kernel
def squared_distances(centres: Floats, record: Floats) -> Floats:
    distances = np.zeros(centres.shape[1], np.float32)
    for i in range(len(record)):
        row, value = centres[i], record[i]
        for j in range(len(distances)):
            distances[j] += (row[j] - value) * (row[j] - value)
    return distances


@kernel
def add_outputs(
    z: Floats, distances: Floats, weights: Floats, variance: float, nearest: float
) -> None:
    """Eqs. 1 and 2, with every activation divided by that at squared distance `nearest`."""
    for j in range(len(distances)):
        exponent = (distances[j] - nearest) / variance
        if exponent < 20:  # Beyond it an activation is lost in single precision.
            activation = np.exp(np.float32(-exponent))
            for k in range(weights.shape[1]):
                z[k] += activation * weights[j, k]


@kernel
def outputs(centres: Floats, weights: Floats, variance: float, x: Floats) -> Floats:
    z = np.zeros((len(x), weights.shape[1]), np.float32)
    for row in range(len(x)):
        add_outputs(z[row], squared_distances(centres, x[row]), weights, variance, 0.0)
    return z


@kernel
def predict(centres: Floats, weights: Floats, variance: float, x: Floats) -> tuple[Floats, Floats]:
    """Each row's outputs up to a factor, and its mean squared distance to the nearest units.

    The factor keeps the outputs of a record that is far from every unit from vanishing.
    """
    z = np.zeros((len(x), weights.shape[1]), np.float32)
    remoteness = np.zeros(len(x), np.float32)
    neighbours = min(NEIGHBOURS, len(weights))
    for row in range(len(x)):
        distances = squared_distances(centres, x[row])
        add_outputs(z[row], distances, weights, variance, np.float64(distances.min()))
        for _ in range(neighbours):
            nearest = distances.argmin()
            remoteness[row] += distances[nearest] / neighbours
            distances[nearest] = np.inf
    return z, remoteness
