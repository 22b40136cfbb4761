"""A map from 32-bit keys to row numbers, for kernels.

Each entry holds a key in its upper half, and its row plus 1 in the lower. Keys must be well mixed.
"""

import numpy as np
from numpy.typing import NDArray

from ranlsh._native.compiler import kernel, step
from ranlsh._native.lanes import prefetch

Index = NDArray[np.uint64]
ABSENT = -1
_HALF = np.uint64(32)
_LOW = np.uint64(0xFFFFFFFF)


@step
def _place(index: Index, key: int) -> np.uint64:
    """Where the key is, or would be put."""
    mask, wanted = np.uint64(len(index) - 1), np.uint64(key) & _LOW
    place = wanted & mask
    while index[place] and index[place] >> _HALF != wanted:
        place = (place + np.uint64(1)) & mask
    return place


@step
def expect(index: Index, key: int) -> None:
    """Makes a `find` that follows soon quicker."""
    prefetch(index, (np.int64(key) & (len(index) - 1),))


@step
def find(index: Index, key: int) -> int:
    """The key's row, or `ABSENT`."""
    return np.int64(index[_place(index, key)] & _LOW) - 1  # type: ignore[return-value]


@step
def insert(index: Index, key: int, row: int) -> None:
    index[_place(index, key)] = np.uint64(key) << _HALF | np.uint64(row + 1)


def index_of(keys: NDArray[np.uint32], rows: NDArray[np.int64], capacity: int) -> Index:
    """An index with room for `capacity` keys, these included."""
    index = np.zeros(1 << (2 * capacity).bit_length() - (capacity.bit_count() == 1), np.uint64)
    _insert_all(index, keys, rows)
    return index


@kernel
def _insert_all(index: Index, keys: NDArray[np.uint32], rows: NDArray[np.int64]) -> None:
    for i in range(len(keys)):
        insert(index, keys[i], rows[i])
