"""Small sums on rows whose length is a multiple of the vector's."""

from typing import Any

import numpy as np

from ranlsh._learners.contract import Floats
from ranlsh._native.compiler import step
from ranlsh._native.lanes import (
    FLOATS,
    Lanes,
    bits_as_number,
    fill,
    floor,
    largest,
    load,
    maximum,
    minimum,
    number_as_bits,
    store,
    total,
)

FAR = 1e30
LOG2_E = 1.442695


@step
def log2(v: Lanes) -> Lanes:
    """Good to about 1e-4: a float's bits are nearly its logarithm, and a curve mends the rest."""
    rough = bits_as_number(v) * 2.0**-23 - 127
    f = rough - floor(rough)
    return rough + f * (1 - f) * (0.4380732 + f * (-0.2366934 + f * 0.0803073))


@step
def exp2(v: Lanes) -> Lanes:
    """The reverse of `log2`. Never below 2**-40, as tiny floats are slow."""
    v = maximum(v, -40)
    f = v - floor(v)
    return number_as_bits((v + 127 - f * (1 - f) * (0.3045756 + f * 0.0782679)) * 2.0**23)


@step
def zeros() -> Lanes:
    return fill(np.float32(0))


@step
def smallest(v: Lanes) -> Lanes:
    return -largest(0 - v)


@step
def clamp(v: Lanes, low: float, high: float) -> Lanes:
    return minimum(maximum(v, low), high)


@step
def clip(number: float, limit: float) -> float:
    return min(max(number, -limit), limit)


@step
def dot(a: Floats, b: Floats) -> Lanes:
    products = zeros()
    for i in range(0, len(a), FLOATS):
        products += load(a, (i,)) * load(b, (i,))
    return total(products)


@step
def add_scaled(target: Floats, row: Floats, scale: float) -> None:
    for i in range(0, len(row), FLOATS):
        store(target, (i,), load(target, (i,)) + load(row, (i,)) * scale)


@step
def set_scaled(target: Floats, row: Floats, scale: float) -> None:
    for i in range(0, len(row), FLOATS):
        store(target, (i,), load(row, (i,)) * scale)


@step
def softmax(logits: Floats, gain: float, out: Floats) -> None:
    tops, sums = fill(np.float32(-FAR)), zeros()
    for i in range(0, len(logits), FLOATS):
        tops = maximum(tops, load(logits, (i,)))
    top = largest(tops)
    for i in range(0, len(logits), FLOATS):
        powers = exp2((load(logits, (i,)) - top) * (gain * LOG2_E))
        store(out, (i,), powers)
        sums += powers
    set_scaled(out, out, np.float32(1) / total(sums))


@step
def draw(scalars: Any) -> float:
    """From 0 to 1, by a linear congruential generator whose state is `scalars.random`."""
    scalars.random = (scalars.random * 1103515245 + 12345) & 0x7FFFFFFF
    return float(scalars.random / 2**31)
