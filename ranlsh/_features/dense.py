"""A record's columns."""

import math
from typing import Any

import numpy as np

from ranlsh._features.plan import NOWHERE, Plan
from ranlsh._features.schema import MAX_MARKERS
from ranlsh._features.survey import Doubles
from ranlsh._features.text import combine
from ranlsh._learners.contract import Floats
from ranlsh._native.compiler import step
from ranlsh._native.index import ABSENT, find

LINEAR_RANGE = 3.0
"""Past this many deviations a value grows logarithmically."""
FURTHEST = 12.0
"""No value, however extreme, is encoded further from 0 than this."""
OFF_SCALE = 10.0
"""Deviations past which a value suggests that its column's scale is wrong."""


@step
def place_number(plan: Plan, slot: int, value: float, x: Floats, labelled: bool) -> bool:
    """Returns whether the value is a stray: off the scale, or different from a constant."""
    number = plan.numbers[slot]
    gap = value - number.centre
    z = gap * number.inverse_scale
    is_absent = not math.isfinite(value)
    if not abs(z) <= LINEAR_RANGE:
        for i in range(MAX_MARKERS):
            is_absent |= value == number.markers[i]
    if is_absent:
        if number.absence != NOWHERE:
            set_column(plan, number.absence, 1.0, x, labelled)
        return False
    if number.column == NOWHERE:
        return False
    x[number.column] = _compressed(z)
    if labelled:
        _tally(plan.tallies[number.column], value)
    return not number.is_counter and (abs(z) > OFF_SCALE or (z == 0 and gap != 0))


@step
def place_category(plan: Plan, slot: int, key: Any, x: Floats, labelled: bool) -> bool:
    """Returns whether the category has a column."""
    column = find(plan.categories, combine(plan.texts[slot].seed, key))
    if column != ABSENT:
        set_column(plan, column, 1.0, x, labelled)
    return column != ABSENT


@step
def place_contrasts(plan: Plan, x: Floats, labelled: bool) -> None:
    for contrast in plan.contrasts:
        first, second = x[contrast.first], x[contrast.second]
        if first != 0 and second != 0:
            gap = first - plan.centres[contrast.column] * second
            set_column(plan, contrast.column, gap, x, labelled)


@step
def set_column(plan: Plan, column: int, value: float, x: Floats, labelled: bool) -> None:
    x[column] = _compressed(value * plan.inverse_scales[column])
    plan.tallies[column]["count"] += labelled


@step
def _compressed(z: float) -> float:
    if abs(z) <= LINEAR_RANGE:
        return z
    size = LINEAR_RANGE + math.log1p(abs(z) - LINEAR_RANGE)
    return 0.0 if math.isnan(z) else math.copysign(min(size, FURTHEST), z)


def deviations_of(x: Floats) -> Doubles:
    """The reverse of the compression."""
    excess = np.maximum(np.abs(x) - LINEAR_RANGE, 0)
    return np.asarray(x + np.sign(x) * (np.expm1(excess) - excess), np.float64)


@step
def _tally(tally: Any, value: float) -> None:
    if not tally["count"]:
        tally.first = tally.low = tally.high = value
    gap = value - tally.first
    tally["count"] += 1
    tally.low, tally.high = min(tally.low, value), max(tally.high, value)
    tally["sum"] += gap
    tally.squares += gap * gap
