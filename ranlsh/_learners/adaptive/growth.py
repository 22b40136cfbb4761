"""When a unit is added, and which one makes room for it."""

import math

from ranlsh._learners.adaptive.learn import clear_faint_weights
from ranlsh._learners.adaptive.search import file_unit, hash_ages
from ranlsh._learners.adaptive.selection import RIGHT, SURE
from ranlsh._learners.adaptive.state import Network, Work
from ranlsh._native.arithmetic import add_scaled, draw, set_scaled
from ranlsh._native.compiler import step

FEW_UNITS = 32
"""A class with fewer gets a unit for every bad answer, however noisy the stream."""
TRUSTED_GAIN = 1.3
LATE_THRIFT = 0.25
"""Under late labels a unit must last to be of use, so a full network replaces fewer."""
INHERITED = 0.3
CORRECTION = 1.8
FIRST_WORTH = 0.5
PROBES = 16
WORTH_MEMORY = 0.95
FASTEST_PACE = 8
ABSENCE_STEP = 0.125
ABSENCE_MEMORY = 0.95
CENSUS = 256
"""Labelled records between two looks at which classes are rare or absent."""


@step
def is_uncovered(net: Network, label: int, spread: float) -> bool:
    """A class needs units over its whole extent, even if it has no rival there yet."""
    count = net.classes.units[label]
    return bool(count == 0 or (count < FEW_UNITS and spread > net.scalars[0].usual_spread))


@step
def needs_unit(net: Network, label: int, belief: float, is_late: bool) -> bool:
    """Spend freely while there is room and the units are trusted; sparingly on noise."""
    s = net.scalars[0]
    trust = min(s.gain / TRUSTED_GAIN, 1) ** 2
    room = 1 - s.units / len(net.units.worth)
    if belief >= RIGHT + (SURE - RIGHT) * room * trust - is_late * LATE_THRIFT * (1 - room):
        return False
    return bool(net.classes.units[label] < FEW_UNITS or draw(s) < trust)


@step
def add_unit(net: Network, work: Work, label: int, weight: float) -> None:
    s, units = net.scalars[0], net.units
    if s.units < len(units.worth):
        unit = s.units
        s.units += 1
    else:
        unit = _least_useful(net)
        net.classes.units[units.classes[unit]] -= 1
    net.classes.units[label] += 1
    set_scaled(units.centres[unit], work.x, 1.0)
    set_scaled(units.weights[unit], work.local, INHERITED)
    add_scaled(units.weights[unit], work.error, CORRECTION / max(weight, 1))
    clear_faint_weights(net, unit)
    units.squares[unit], units.worth[unit] = 0, FIRST_WORTH
    units.born[unit], units.classes[unit] = s.clock, label
    file_unit(net, work, unit)


@step
def _least_useful(net: Network) -> int:
    """Of a few units at random. A rare or absent class keeps a share of the budget."""
    s, units, classes = net.scalars[0], net.units, net.classes
    choice, lowest = 0, math.inf
    for _ in range(PROBES):
        unit = int(draw(s) * s.units)
        units.worth[unit] *= WORTH_MEMORY
        owner = units.classes[unit]
        share = s.units / s.classes * (0.25 if classes.pace[owner] else 1)
        worth = units.worth[unit] + (1e6 if classes.units[owner] <= share else 0)
        if worth < lowest:
            choice, lowest = unit, worth
    return choice


@step
def note_class(net: Network, label: int, weight: float) -> None:
    net.classes.mass[label] += weight
    net.classes.records[label] += 1
    net.classes.last_seen[label] = net.scalars[0].clock
    net.classes.absence[label] *= ABSENCE_MEMORY
    net.classes.pace[label] = max(net.classes.pace[label], 1)


@step
def tick(net: Network, weight: float) -> None:
    """Count a labelled record. The units of an absent class do not age while it is away."""
    s, classes = net.scalars[0], net.classes
    s.clock += 1
    s.mass += weight
    if s.clock % CENSUS:
        return
    s.absent_classes = 0
    for label in range(s.classes):
        usual_gap = classes.last_seen[label] / max(classes.records[label], 1)
        absent = s.clock - classes.last_seen[label] > 200 + 16 * usual_gap
        thinning = s.mass / s.clock * classes.records[label] / max(classes.mass[label], 1e-9)
        rarity = math.sqrt(usual_gap * thinning / s.classes) / 2
        classes.pace[label] = 0 if absent else min(max(rarity, 1), FASTEST_PACE)
        absence = min(classes.absence[label] + absent * ABSENCE_STEP, 1)
        classes.absence[label] = absence if absence > 0.01 else 0
        s.absent_classes += absence > 0.01
    for unit in range(s.units):
        if not classes.pace[net.units.classes[unit]]:
            net.units.born[unit] = min(net.units.born[unit] + CENSUS, s.clock)
    hash_ages(net)
