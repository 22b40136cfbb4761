"""The additive model under the units: a bias, and a slope and a curve for each feature.

It learns the broad shape from all regions at once, which on noisy data the units cannot.
"""

import math

import numpy as np

from ranlsh._learners.adaptive.state import (
    CURVED_FEATURES,
    KNOTS,
    KNOTS_PER_DEVIATION,
    Network,
    Work,
)
from ranlsh._native.arithmetic import add_scaled, dot, zeros
from ranlsh._native.compiler import step
from ranlsh._native.lanes import FLOATS, Lanes, load, store, total, where_less

SLOPE_RATE = 0.22
CURVE_RATE = 0.1
MEMORY = 0.9999


@step
def list_basis(work: Work, nonzero: int) -> int:
    """The rows that the record touches, and how strongly: bias, slopes, then pairs of knots."""
    rows, values = work.basis_rows, work.basis_values
    rows[0], values[0] = 0, 1
    count = 1 + nonzero
    for position in range(nonzero):
        i = work.nonzero[position]
        row = 1 + i + KNOTS * min(i, CURVED_FEATURES)
        rows[1 + position], values[1 + position] = row, work.x[i]
        if i < CURVED_FEATURES:
            place = min(max(work.x[i] * KNOTS_PER_DEVIATION + KNOTS // 2, 0), KNOTS - 1.001)
            knot = int(place)
            rows[count], values[count] = row + 1 + knot, 1 - (place - knot)
            rows[count + 1], values[count + 1] = row + 2 + knot, place - knot
            count += 2
    return count


@step
def additive_logits(net: Network, work: Work, basis: int, first_class: int) -> Lanes:
    logits = zeros()
    for entry in range(basis):
        row = np.uint32(work.basis_rows[entry])
        logits += load(net.additive.weights, (row, first_class)) * work.basis_values[entry]
    return logits


@step
def learn_additive(net: Network, work: Work, label: int, nonzero: int, basis: int) -> None:
    """An AdaGrad step, which uses up `work.error`.

    Absent classes are left out: every record would push them down everywhere, until they were
    lost. The units correct them locally where they are wrong.
    """
    error, pace, squares = work.error, net.classes.pace, net.additive.squares
    size = dot(error, error)
    left_out = zeros()
    for i in range(0, len(error), FLOATS):
        left_out += where_less(0, load(pace, (i,)), 0, load(error, (i,)))
    error[label] += total(left_out)
    for i in range(0, len(error), FLOATS):
        store(error, (i,), load(error, (i,)) * load(pace, (i,)))
    crowd = max(1, nonzero / 16)
    slope_rate, curve_rate = (
        np.float32(SLOPE_RATE / math.sqrt(crowd)),
        np.float32(CURVE_RATE / crowd),
    )
    for entry in range(basis):
        row, value = np.uint32(work.basis_rows[entry]), work.basis_values[entry]
        squares[row] = np.float32(MEMORY) * squares[row] + size * value * value
        rate = slope_rate if entry <= nonzero else curve_rate
        scale = rate * value / math.sqrt(squares[row] + np.float32(1))
        add_scaled(net.additive.weights[row], error, scale)
