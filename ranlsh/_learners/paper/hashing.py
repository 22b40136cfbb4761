"""The hash of Eqs. 4 to 6, and the distance of Eq. 10."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ranlsh._learners.axes import principal_axes
from ranlsh._learners.contract import Floats

Codes = NDArray[np.int16]

ACCUMULATION_RATIO = 0.7
MOST_AXES = 64


@dataclass
class HashFunction:
    axes: Floats
    """A column per principal direction."""
    low: Floats
    high: Floats
    partitions: int

    @classmethod
    def fit(cls, x: Floats, partitions: int) -> "HashFunction":
        """Algorithm 3, lines 2 to 5."""
        principal = principal_axes(x, MOST_AXES)
        axes = principal.directions[:, : principal.holding(ACCUMULATION_RATIO)].astype(
            np.float32, order="C"
        )
        projections = x @ axes
        return cls(axes, projections.min(axis=0), projections.max(axis=0), partitions)

    def codes(self, x: Floats) -> Codes:
        """Eqs. 4 to 6: the cell of each row along each direction, from 1 to P."""
        span = np.where(self.high > self.low, self.high - self.low, 1)
        position = (np.clip(x @ self.axes, self.low, self.high) - self.low) / span
        return np.asarray(np.maximum(np.ceil(position * self.partitions), 1), np.int16)


def hash_distances(codes: Codes, code: Codes) -> NDArray[np.int64]:
    """Eq. 10, with the absolute values that the paper's worked example has."""
    return np.asarray(np.abs(codes - code).sum(axis=1))
