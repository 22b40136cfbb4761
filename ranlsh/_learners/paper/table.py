"""The hash table of prototypes and margin flags: Eqs. 7 and 9, Algorithms 4 and 5."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ranlsh._learners.contract import Floats
from ranlsh._learners.paper.hashing import Codes
from ranlsh._learners.paper.network import GaussianNetwork
from ranlsh._native.compiler import kernel

MARGIN_THRESHOLD = 0.05
MAX_BUCKETS = 32_768
MAX_PROTOTYPE_VALUES = 4_000_000


@dataclass
class BucketTable:
    codes: Codes
    prototypes: Floats
    counts: NDArray[np.int64]
    trained: NDArray[np.bool_]

    def __post_init__(self) -> None:
        self._buckets = {code.tobytes(): bucket for bucket, code in enumerate(self.codes)}

    @classmethod
    def empty(cls, features: int, code_length: int) -> "BucketTable":
        return cls(
            np.zeros((0, code_length), np.int16),
            np.zeros((0, features), np.float32),
            np.zeros(0, np.int64),
            np.zeros(0, np.bool_),
        )

    @property
    def full(self) -> bool:
        return len(self.codes) >= MAX_BUCKETS or self.prototypes.size >= MAX_PROTOTYPE_VALUES

    def register(self, x: Floats, codes: Codes, network: GaussianNetwork) -> None:
        """Algorithm 3, lines 9 to 14: each bucket is judged once, by the mean of its records."""
        buckets = self._find_or_add(codes)
        move_prototypes(self.prototypes, self.counts, buckets, x)
        self.trained = is_trained(network, self.prototypes)

    def update(self, x: Floats, codes: Codes, network: GaussianNetwork) -> None:
        """Algorithm 4. The network stands still meanwhile, so all margins can be taken at once."""
        buckets = self._find_or_add(codes)
        prototypes = move_prototypes(self.prototypes, self.counts, buckets, x)
        untrained = ~self.trained[buckets]
        self.trained[buckets[untrained][is_trained(network, prototypes[untrained])]] = True

    def select(self, codes: Codes) -> NDArray[np.bool_]:
        """Algorithm 5: which records lie in a bucket whose margin flag is 0."""
        return ~self.trained[self._find_or_add(codes)]

    def _find_or_add(self, codes: Codes) -> NDArray[np.intp]:
        known = self._buckets
        buckets = np.array([known.setdefault(code.tobytes(), len(known)) for code in codes])
        if added := len(known) - len(self.codes):
            self.codes = np.pad(self.codes, [(0, added), (0, 0)])
            self.prototypes = np.pad(self.prototypes, [(0, added), (0, 0)])
            self.counts = np.pad(self.counts, (0, added))
            self.trained = np.pad(self.trained, (0, added))
            self.codes[buckets] = codes
        return buckets


def is_trained(network: GaussianNetwork, x: Floats) -> NDArray[np.bool_]:
    """Eq. 9."""
    return network.margins(x) > MARGIN_THRESHOLD


@kernel
def move_prototypes(
    prototypes: Floats, counts: NDArray[np.int64], buckets: NDArray[np.intp], x: Floats
) -> Floats:
    """Eq. 7, row by row. Returns the prototype of each row's bucket as that row left it."""
    moved = np.zeros(x.shape, np.float32)
    for row, bucket in enumerate(buckets):
        counts[bucket] += 1
        for i in range(x.shape[1]):
            prototypes[bucket, i] += (x[row, i] - prototypes[bucket, i]) / counts[bucket]
            moved[row, i] = prototypes[bucket, i]
    return moved
