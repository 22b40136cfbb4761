"""A bounded table of rows of bytes, by 64-bit key. When it is full, the longest idle key goes."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ranlsh._native.compiler import kernel, step

Keys = NDArray[np.uint64]
"""Well-mixed hashes. 0 stands for no key."""
Places = NDArray[np.int32]
"""Numbers of rows. They start at 1, and 0 stands for no row."""
Rows = NDArray[np.uint8]
Nodes = NDArray[Any]

_NODE = np.dtype([("key", "<u8"), ("older", "<i4"), ("newer", "<i4"), ("next", "<i4")])
"""Nodes form a ring in order of use, which node 0 closes, and a chain for each bucket."""
OVERHEAD = _NODE.itemsize + 4
"""Bytes that a row costs beside its own."""
_BLOCK_BYTES = 256 << 10


class LruTable:
    """It grows as it fills. Laid over a table `under` it, it copies a row on its first use."""

    def __init__(self, width: int, capacity: int, under: "LruTable | None" = None) -> None:
        self.width, self.capacity, self.under = width, capacity, under
        self.size = self.evictions = 0
        self.rows: Rows = np.zeros((1, width), np.uint8)
        self._nodes: Nodes = np.zeros(1, _NODE)
        self._buckets: Places = np.zeros(1, np.int32)

    def overlay(self) -> "LruTable":
        return LruTable(self.width, self.capacity, self)

    def visit(self, keys: Keys) -> Iterator[tuple[slice, Places]]:
        """The keys' rows, a run of keys at a time. No run is so long that it evicts its own."""
        for start in range(0, len(keys), self.capacity):
            run = slice(start, start + self.capacity)
            yield run, self._claim(np.ascontiguousarray(keys[run]))

    def blocks(self) -> Iterator[tuple[Keys, Rows]]:
        """All keys with their rows, the longest idle first."""
        order, most = _in_order(self._nodes, self.size), _BLOCK_BYTES // (self.width + 8) + 1
        for start in range(0, self.size, most):
            places = order[start : start + most]
            yield self._nodes["key"][places], self.rows[places]

    def put(self, keys: Keys, rows: Rows) -> None:
        for run, places in self.visit(keys):
            self.rows[places, : rows.shape[1]] = rows[run]

    def resized(self, width: int, capacity: int) -> "LruTable":
        """With rows as wide or wider. If it is smaller, the longest idle keys are left out."""
        if (width, capacity) == (self.width, self.capacity):
            return self
        table = LruTable(width, capacity)
        table.evictions = self.evictions
        for block in self.blocks():
            table.put(*block)
        table.under = self.under
        return table

    def _claim(self, keys: Keys) -> Places:
        self._reserve(min(self.size + len(keys), self.capacity))
        places, fresh = np.zeros(len(keys), np.int32), np.zeros(len(keys), np.bool_)
        size = _claim(self._nodes, self._buckets, self.size, keys, places, fresh)
        if len(new := places[fresh]):
            self.evictions += len(new) - (size - self.size)
            self.size = size
            self.rows[new] = 0
            if self.under:
                self.under._copy(keys[fresh], self.rows, new)
        return places

    def _copy(self, keys: Keys, rows: Rows, into: Places) -> None:
        places = _find_all(self._nodes, self._buckets, keys)
        rows[into, : self.width] = self.rows[places]
        if self.under:
            self.under._copy(keys[places == 0], rows, into[places == 0])

    def _reserve(self, count: int) -> None:
        """Arrays grow in place, so that a large table never stands beside its copy."""
        if count >= len(self.rows):
            count = min(max(2 * len(self.rows), count), self.capacity)
            self.rows.resize((count + 1, self.width), refcheck=False)
            self._nodes.resize(count + 1, refcheck=False)
            self._buckets = np.zeros(1 << count.bit_length(), np.int32)
            _chain_all(self._nodes, self._buckets, self.size)


@step
def _bucket(buckets: Places, key: Any) -> Any:
    return key & np.uint64(len(buckets) - 1)


@step
def _find(nodes: Nodes, buckets: Places, key: Any) -> Any:
    place = buckets[_bucket(buckets, key)]
    while place and nodes[place].key != key:
        place = nodes[place].next
    return place


@step
def _chain(nodes: Nodes, buckets: Places, place: int) -> None:
    bucket = _bucket(buckets, nodes[place].key)
    nodes[place].next, buckets[bucket] = buckets[bucket], place


@step
def _unchain(nodes: Nodes, buckets: Places, place: int) -> None:
    bucket = _bucket(buckets, nodes[place].key)
    before = buckets[bucket]
    if before == place:
        buckets[bucket] = nodes[place].next
        return
    while nodes[before].next != place:
        before = nodes[before].next
    nodes[before].next = nodes[place].next


@step
def _make_newest(nodes: Nodes, place: int, is_in_ring: bool) -> None:
    node, end = nodes[place], nodes[0]
    if is_in_ring:
        nodes[node.older].newer, nodes[node.newer].older = node.newer, node.older
    node.older, node.newer = end.older, 0
    nodes[end.older].newer = place
    end.older = place


@kernel
def _claim(
    nodes: Nodes, buckets: Places, size: int, keys: Keys, places: Places, fresh: NDArray[np.bool_]
) -> int:
    """Finds or makes each key's row, and returns the table's new size."""
    for i in range(len(keys)):
        if not keys[i]:
            continue
        place, is_in_ring = _find(nodes, buckets, keys[i]), True
        if not place:
            if size + 1 < len(nodes):
                size += 1
                place, is_in_ring = size, False
            else:
                place = nodes[0].newer
                _unchain(nodes, buckets, place)
            nodes[place].key, fresh[i] = keys[i], True
            _chain(nodes, buckets, place)
        _make_newest(nodes, place, is_in_ring)
        places[i] = place
    return size


@kernel
def _find_all(nodes: Nodes, buckets: Places, keys: Keys) -> Places:
    places = np.empty(len(keys), np.int32)
    for i in range(len(keys)):
        places[i] = _find(nodes, buckets, keys[i])
    return places


@kernel
def _chain_all(nodes: Nodes, buckets: Places, size: int) -> None:
    for place in range(1, size + 1):
        _chain(nodes, buckets, place)


@kernel
def _in_order(nodes: Nodes, size: int) -> Places:
    places, place = np.empty(size, np.int32), nodes[0].newer
    for i in range(size):
        places[i], place = place, nodes[place].newer
    return places
