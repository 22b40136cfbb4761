"""How late the labels are, and the copy of the network that is about as old."""

import math
from typing import Any

from numpy.typing import NDArray

from ranlsh._learners.adaptive.late.shifts import follow_level
from ranlsh._learners.adaptive.late.state import Late
from ranlsh._learners.adaptive.state import Network
from ranlsh._learners.contract import Floats
from ranlsh._native.compiler import step

LEAST_DELAY = 4
"""Labels that are sooner than this count as coming at once."""
DELAY_RECORDS = 64
YOUTH = 5
"""A young network is judged by a copy that is at most a fifth of its age."""
UNITS_A_RECORD = 128
"""No more are copied, for each labelled record, than are searched."""


@step
def note_delay(net: Network, delay: int) -> None:
    """The usual delay is a geometric mean, since the soonest labels say most about the present.

    A record's own delay decides nothing else: it may well depend on the record's class.
    """
    s = net.scalars[0]
    if delay or s.delay:
        rate = max(1 / DELAY_RECORDS, 1 / (s.clock + 1))
        s.delay = (1 + s.delay) * ((1 + delay) / (1 + s.delay)) ** rate - 1
        s.delay *= s.delay > 1e-3


@step
def is_late(net: Network) -> bool:
    return bool(net.scalars[0].delay >= LEAST_DELAY)


@step
def horizon(net: Network) -> float:
    s = net.scalars[0]
    return float(min(s.delay, s.clock / YOUTH))


@step
def is_as_served(net: Network, late: Late) -> bool:
    """Whether the copy is about as old as the network that answered the records now labelled."""
    past = late.past.scalars[0]
    return bool(past.clock and 0.5 <= (net.scalars[0].clock - past.clock) / horizon(net) <= 1.8)


@step
def keep_past(net: Network, late: Late, x: Floats) -> None:
    """After a labelled record. The copies come at uneven times, so as to match no rhythm."""
    s, mine = net.scalars[0], late.scalars[0]
    mine.newest_level = follow_level(late.shifts, x, mine.newest_level, s.clock, s.delay)
    age = s.clock - late.past.scalars[0].clock
    if age >= horizon(net) * mine.renewal and age >= s.units / UNITS_A_RECORD:
        _copy_network(net, late.past)
        _copy(late.shifts.curves, late.shifts.past_curves)
        mine.renewal = 1.5 + 0.3 * math.sin(s.clock)


@step
def _copy_network(net: Network, past: Network) -> None:
    """All that it needs to answer."""
    count = net.scalars[0].units
    past.scalars[0] = net.scalars[0]
    _copy(net.units.centres[:count], past.units.centres)
    _copy(net.units.weights[:count], past.units.weights)
    _copy(net.units.born[:count], past.units.born)
    _copy(net.units.classes[:count], past.units.classes)
    _copy(net.hash.axes, past.hash.axes)
    _copy(net.hash.origin, past.hash.origin)
    _copy(net.hash.codes, past.hash.codes)
    _copy(net.additive.weights, past.additive.weights)
    _copy(net.classes.absence, past.classes.absence)


@step
def _copy(source: NDArray[Any], target: NDArray[Any]) -> None:
    values, places = source.flat, target.flat
    for i in range(source.size):
        places[i] = values[i]
