"""Curves over how far each feature has moved from its level in the latest labelled records.

Where a stream drifts, that shift says something of what happened while the labels were on their
way: a price that is high for today, although it was usual last month.
"""

import math

import numpy as np

from ranlsh._learners.adaptive.late.state import LEVELS, Shifts
from ranlsh._learners.adaptive.state import KNOTS, KNOTS_PER_DEVIATION, Work
from ranlsh._learners.contract import Floats
from ranlsh._native.arithmetic import add_scaled, dot, set_scaled, softmax
from ranlsh._native.compiler import step
from ranlsh._native.lanes import FLOATS, load, store, where_less

RATE = 0.12
MEMORY = 0.9999
LEVEL_RECORDS = 32


@step
def follow_level(shifts: Shifts, x: Floats, newest: int, clock: int, delay: float) -> int:
    """The levels that are kept reach twice the delay back. Returns the place of the newest."""
    spacing = 2 * delay / LEVELS
    rate = np.float32(1 / max(spacing, LEVEL_RECORDS))
    for i in range(len(shifts.level)):
        shifts.level[i] += rate * (x[i] - shifts.level[i])
    if clock - shifts.times[newest] < spacing:
        return newest
    newest = (newest + 1) % LEVELS
    shifts.times[newest] = clock
    for i in range(len(shifts.level)):
        shifts.levels[newest, i] = shifts.level[i]
    return newest


@step
def place_at(shifts: Shifts, place: int, clock: float) -> int:
    """Of the level as it was at `clock`, looking back from `place`."""
    for _ in range(LEVELS - 1):
        if shifts.times[place] <= clock:
            break
        place = (place + LEVELS - 1) % LEVELS
    return place


@step
def add_shift_logits(curves: Floats, x: Floats, level: Floats, logits: Floats) -> None:
    for i in range(len(level)):
        if x[i] != level[i]:
            knot, share = _between_knots(x[i] - level[i])
            add_scaled(logits, curves[i, knot], 1 - share)
            add_scaled(logits, curves[i, knot + 1], share)


@step
def learn_shifts(shifts: Shifts, work: Work, level: Floats, label: int, weight: float) -> None:
    """An AdaGrad step on their own loss, which uses up `work.logits` and `work.error`."""
    set_scaled(work.logits, work.padding, 1.0)
    add_shift_logits(shifts.curves, work.x, level, work.logits)
    softmax(work.logits, 1.0, work.error)
    work.error[label] -= 1
    for i in range(0, len(work.error), FLOATS):
        error = load(work.error, (i,)) * weight
        store(work.error, (i,), where_less(load(work.padding, (i,)), 0, 0, error))
    size, rate = dot(work.error, work.error), -RATE / max(1, len(level) / 16)
    for i in range(len(level)):
        if work.x[i] != level[i]:
            first, share = _between_knots(work.x[i] - level[i])
            for knot, value in ((first, 1 - share), (first + 1, share)):
                squares = MEMORY * shifts.squares[i, knot] + size * value * value
                shifts.squares[i, knot] = squares
                scale = rate * value / math.sqrt(squares + 1)
                add_scaled(shifts.curves[i, knot], work.error, scale)


@step
def _between_knots(shift: float) -> tuple[int, float]:
    place = min(max(shift * KNOTS_PER_DEVIATION + KNOTS // 2, 0), KNOTS - 1.001)
    return int(place), place - int(place)
