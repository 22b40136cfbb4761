"""The vector operations against NumPy, and handles."""

from typing import NamedTuple

import numba
import numpy as np
import pytest

from ranlsh._native import arithmetic, lanes
from ranlsh._native.compiler import step
from ranlsh._native.handle import Handle
from ranlsh._native.lanes import fill, load, store

RNG = np.random.default_rng(0)
FLOATS = RNG.normal(0, 5, (2, lanes.FLOATS)).astype(np.float32)
BYTES = RNG.integers(256, size=(2, lanes.BYTES), dtype=np.uint8)


def signed(values):
    return values.view(np.int8).astype(int)


ON_FLOATS = {
    "add": (lambda a, b: a + b, np.add),
    "subtract": (lambda a, b: 2 - a - b, lambda a, b: 2 - a - b),
    "multiply": (lambda a, b: a * b * 0.5, lambda a, b: a * b / 2),
    "minimum": (lambda a, b: lanes.minimum(a, b), np.minimum),
    "maximum": (lambda a, b: lanes.maximum(a, b), np.maximum),
    "where_less": (lambda a, b: lanes.where_less(a, b, a, 7), lambda a, b: np.where(a < b, a, 7)),
    "floor": (lambda a, b: lanes.floor(a), lambda a, b: np.floor(a)),
    "total": (lambda a, b: fill(lanes.total(a)), lambda a, b: a.sum()),
    "largest": (lambda a, b: fill(lanes.largest(a)), lambda a, b: a.max()),
    "pair_sums": (
        lambda a, b: lanes.pair_sums(a, b),
        lambda a, b: np.r_[a, b].reshape(-1, 2).sum(axis=1),
    ),
    "bits_as_number": (lambda a, b: lanes.bits_as_number(a), lambda a, b: a.view(np.int32)),
    "number_as_bits": (
        lambda a, b: lanes.number_as_bits(a * 1e6 + 1e9),
        lambda a, b: (a * 1e6 + 1e9).astype(np.int32).view(np.float32),
    ),
    "log2": (lambda a, b: arithmetic.log2(a * a + 4), lambda a, b: np.log2(a * a + 4)),
    "exp2": (lambda a, b: arithmetic.exp2(a), lambda a, b: np.exp2(a)),
}
ON_BYTES = {
    "add": (lambda a, b: a + b, lambda a, b: np.minimum(a.astype(int) + b, 255)),
    "minimum": (lambda a, b: lanes.minimum(a, b), np.minimum),
    "maximum": (lambda a, b: lanes.maximum(a, b), np.maximum),
    "where_less": (lambda a, b: lanes.where_less(a, b, a, 7), lambda a, b: np.where(a < b, a, 7)),
    "apart": (
        lambda a, b: lanes.apart(a, b),
        lambda a, b: np.abs(np.clip(signed(a) - signed(b), -128, 127)),
    ),
}


def compiled(operation, operands):
    inner, result = step(operation), np.empty_like(operands[0])

    @numba.njit
    def apply(operands, result):
        store(result, (0,), inner(load(operands, (0, 0)), load(operands, (1, 0))))

    apply(operands, result)
    return result


@pytest.mark.parametrize("name", ON_FLOATS)
def test_operations_on_floats(name):
    ours, numpys = ON_FLOATS[name]
    np.testing.assert_allclose(compiled(ours, FLOATS), numpys(*FLOATS), rtol=2e-4)


@pytest.mark.parametrize("name", ON_BYTES)
def test_operations_on_bytes(name):
    ours, numpys = ON_BYTES[name]
    np.testing.assert_array_equal(compiled(ours, BYTES), numpys(*BYTES))


def test_a_step_counts_no_references():
    """This is what Numba's private option is for. A Numba that drops it would let this run."""
    allocate = step(lambda: np.zeros(1))
    with pytest.raises(numba.NumbaError, match="NRT"):
        numba.njit(lambda: allocate()[0])()


def test_prefetching_changes_nothing():
    @numba.njit
    def first(values):
        lanes.prefetch(values, (1, 0))
        return values[0, 0]

    values = FLOATS.copy()
    assert first(values) == FLOATS[0, 0]
    np.testing.assert_array_equal(values, FLOATS)


class Shelf(NamedTuple):
    counts: np.ndarray
    pair: tuple


def test_a_kernel_works_on_a_handles_own_arrays():
    @numba.njit
    def add_up(handle):
        cube, marks = handle.value.pair
        handle.value.counts[1] = cube[1, 2, 3] + cube.size + marks[1].weight

    marks = np.array([(1, 0.5), (2, 100.0)], [("label", np.int8), ("weight", np.float32)])
    shelf = Shelf(np.zeros(2), (np.arange(24).reshape(2, 3, 4), marks))
    add_up(Handle(shelf))
    assert shelf.counts.tolist() == [0, 23 + 24 + 100]
    with pytest.raises(ValueError, match="contiguous"):
        Handle((np.zeros(4)[::2],))
