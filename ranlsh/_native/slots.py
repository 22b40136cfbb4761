"""The hash table's index: from a bucket's cells to a slot in arrays of fixed size.

A learner keeps an array of keys, whose length is a power of two, and whatever it knows of each
bucket in arrays beside it.
"""

import numpy as np
from numpy.typing import NDArray

from ranlsh._native.compiler import kernel

EMPTY = 0
PROBES = 16


@kernel
def bucket_key(cells: NDArray[np.integer]) -> np.uint64:
    """Mix a hash value (Eq. 6) into 64 bits that are never `EMPTY`."""
    key = np.uint64(1)
    for cell in cells:
        key = (key ^ np.uint64(cell)) * np.uint64(0x9E3779B97F4A7C15)
        key ^= key >> np.uint64(29)
    return key | np.uint64(1)


@kernel
def claim_slot(keys: NDArray[np.uint64], key: np.uint64) -> tuple[int, bool]:
    """The key's slot, and whether it is new. In a crowded table it takes another bucket's."""
    home = int(key >> np.uint64(32))
    for probe in range(PROBES + 1):
        slot = (home + probe % PROBES) & (len(keys) - 1)
        if keys[slot] == key:
            return slot, False
        if keys[slot] == EMPTY:
            break
    keys[slot] = key
    return slot, True
