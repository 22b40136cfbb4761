"""What is usual for an entity in each field, and how a record compares with that.

Averages go by the entity's records and not by the clock, so they suit a stream of any speed.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ranlsh._entities.history import Doubles
from ranlsh._entities.lru import Places
from ranlsh._native.compiler import kernel, step

SEEN, MEAN, DEVIATION, SHORT_MEAN, MIDDLE_MEAN = range(5)
"""The cell of a number. That of a category has `SEEN`, and then a word for each of its four
commonest values: 16 bits of hash, and 16 bits of share."""
SHORT, MIDDLE, LONG = 4, 16, 128
"""The records that each average spans."""
CATEGORY_SPAN = 32

Z, RATIO, SHORT_RATIO, MIDDLE_RATIO = range(4)
SHARE, VARIETY = range(2)
"""The order in which comparisons are given, as many of them as a field has room for."""

PLAN = np.dtype([(name, "<i4") for name in ("column", "cell", "is_number", "start", "room")])
"""For a field: its column of values, its cell, and its columns of comparisons."""

MOST_DEVIATIONS = 50.0
_LEAST_SEEN = 3
_LARGEST_RATIO = 1e6
_WILD = 10.0
_MEAN_TO_STANDARD = math.sqrt(math.pi / 2)
_WHOLE = 0xFFFF

Cell = NDArray[np.float32]


@kernel
def compare(
    cells: NDArray[np.float32],
    words: NDArray[np.uint32],
    places: Places,
    values: NDArray[np.float32],
    is_new: NDArray[np.bool_],
    plans: NDArray[Any],
    said: Doubles,
) -> None:
    """`words` is another view of `cells`. If `said` has rows, they get the comparisons."""
    for row in range(len(places)):
        for plan in plans:
            value, cell = values[row, plan.column], cells[places[row], plan.cell]
            if not places[row] or math.isnan(value):
                continue
            slots = words[places[row], plan.cell, 1:]
            if len(said) and cell[SEEN]:
                comparisons = said[row, plan.start : plan.start + plan.room]
                if plan.is_number:
                    _say_number(cell, value, comparisons)
                else:
                    _say_category(slots, int(value), comparisons)
            if is_new[row]:
                cell[SEEN] = min(cell[SEEN] + 1, LONG)
                if plan.is_number:
                    _add_number(cell, value)
                else:
                    _add_category(slots, int(value), 1 / min(cell[SEEN], CATEGORY_SPAN))


@step
def _say_number(cell: Cell, value: float, said: Doubles) -> None:
    mean, seen = cell[MEAN], cell[SEEN]
    if seen >= _LEAST_SEEN:
        # The first few values understate the spread.
        spread = _MEAN_TO_STANDARD * cell[DEVIATION] * (1 + 2 / seen)
        z = min(abs(value - mean) / spread, MOST_DEVIATIONS) if value != mean else 0.0
        said[Z] = math.copysign(math.log1p(z), value - mean)
    if len(said) > RATIO and mean > 0 and value >= 0:
        said[RATIO] = min(value / mean, _LARGEST_RATIO)
        for i in range(len(said) - SHORT_RATIO):
            lately = cell[SHORT_MEAN + i]
            lately += (value - lately) / min(seen + 1, (SHORT, MIDDLE)[i])
            said[SHORT_RATIO + i] = min(max(lately / mean, 0), _LARGEST_RATIO)


@step
def _add_number(cell: Cell, value: float) -> None:
    """A wild value is pulled in, or it would be the entity's usual for a long time."""
    mean, seen = cell[MEAN], cell[SEEN]
    reach = _WILD * max(cell[DEVIATION], abs(mean))
    if seen > _LEAST_SEEN and reach:
        value = min(max(value, mean - reach), mean + reach)
    if seen > 1:
        cell[DEVIATION] += (abs(value - mean) - cell[DEVIATION]) / (seen - 1)
    cell[MEAN] += (value - mean) / seen
    cell[SHORT_MEAN] += (value - cell[SHORT_MEAN]) / min(seen, SHORT)
    cell[MIDDLE_MEAN] += (value - cell[MIDDLE_MEAN]) / min(seen, MIDDLE)


@step
def _say_category(slots: NDArray[np.uint32], tag: int, said: Doubles) -> None:
    own = sameness = 0.0
    for slot in slots:
        share = (slot & _WHOLE) / _WHOLE
        own += share * (slot >> 16 == tag)
        sameness += share * share
    said[SHARE] = own
    if len(said) > VARIETY:
        said[VARIETY] = 1 - sameness


@step
def _add_category(slots: NDArray[np.uint32], tag: int, weight: float) -> None:
    """A value without a slot takes that of the rarest."""
    place, is_found = 0, False
    for i in range(len(slots)):
        slots[i] -= math.ceil(weight * (slots[i] & _WHOLE))
        if not is_found and (slots[i] >> 16 == tag or slots[i] & _WHOLE < slots[place] & _WHOLE):
            place, is_found = i, slots[i] >> 16 == tag
    share = (slots[place] & _WHOLE) * is_found + int(weight * _WHOLE)
    slots[place] = tag << 16 | min(share, _WHOLE)
