"""What a network means, free of the kernels' layout: this is what a model file holds.

To store one more array, name its axes in `_AXES`. A scalar or array that a file lacks keeps the
value that a new network has.
"""

from collections.abc import Sequence
from operator import attrgetter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ranlsh._learners.adaptive.state import (
    CURVED_FEATURES,
    DIRECTIONS,
    FREE,
    KNOTS,
    KNOTS_PER_DEVIATION,
    ROW,
    SCALARS,
    SLOT,
    Network,
    TermTable,
)
from ranlsh._learners.adaptive.table import new_table
from ranlsh._learners.contract import State
from ranlsh._native.lanes import BYTES
from ranlsh._storage.records import from_columns, to_columns

SHAPED_BY = {
    "knots": KNOTS,
    "knots_per_deviation": KNOTS_PER_DEVIATION,
    "curved_features": CURVED_FEATURES,
    "directions": DIRECTIONS,
}
_AXES = {
    "relevance": ("features",),
    "units.centres": ("units", "features"),
    "units.weights": ("units", "classes"),
    **{f"units.{name}": ("units",) for name in ("squares", "worth", "born", "classes")},
    "hash.axes": ("features",),
    "hash.origin": (),
    **{f"classes.{n}": ("classes",) for n in ("units", "records", "last_seen", "pace", "absence")},
    **{f"classes.{n}": ("classes",) for n in ("rarity", "odds", "information", "mix", "mass")},
    "credits": ("features",),
}
"""The leading axes of the arrays that are stored as they are, less their padding."""
_LAID_OUT = {
    "hash.codes": ("units",),
    "bias": ("classes",),
    "slopes": ("features", "classes"),
    "slope_squares": ("features",),
    "curves": ("curved", "knots", "classes"),
    "curve_squares": ("curved",),
}


def meaning_of(net: Network) -> State:
    """All but the terms and their groups."""
    scalars = dict(zip(SCALARS, net.scalars[0].item(), strict=True))
    state: State = {"shaped_by": SHAPED_BY, "scalars": scalars}
    for name, axes in _AXES.items():
        state[name] = _array(net, name)[tuple(slice(scalars[axis]) for axis in axes)]
    units, used = np.arange(scalars["units"]), np.flatnonzero(net.hash.keys)
    slopes, knots = _additive_rows(scalars["features"])
    weights, squares = net.additive.weights[:, : scalars["classes"]], net.additive.squares
    return state | {
        "hash.codes": net.hash.codes[units // BYTES, :, units % BYTES],
        "buckets": {"slots": used, "keys": net.hash.keys[used], "streaks": net.hash.streaks[used]},
        "bias": weights[0],
        "bias_square": float(squares[0]),
        "slopes": weights[slopes],
        "slope_squares": squares[slopes],
        "curves": weights[knots],
        "curve_squares": squares[knots],
    }


def fill(net: Network, state: State) -> None:
    """Copy in the meaning of a network that is no larger."""
    if state["shaped_by"] != SHAPED_BY:
        raise ValueError(f"it was shaped by {state['shaped_by']}, not {SHAPED_BY}")
    for name, value in state["scalars"].items():
        net.scalars[name] = value
    for name in _AXES.keys() & state.keys():
        _array(net, name)[tuple(map(slice, state[name].shape))] = state[name]
    units, buckets = np.arange(len(state["hash.codes"])), state["buckets"]
    net.hash.codes[units // BYTES, :, units % BYTES] = state["hash.codes"]
    net.hash.keys[buckets["slots"]] = buckets["keys"]
    net.hash.streaks[buckets["slots"]] = buckets["streaks"]
    slopes, knots = _additive_rows(len(state["slopes"]))
    knots = knots[: len(state["curves"])]
    weights, squares = net.additive.weights[:, : len(state["bias"])], net.additive.squares
    weights[0], weights[slopes], weights[knots] = state["bias"], state["slopes"], state["curves"]
    squares[0], squares[slopes] = state["bias_square"], state["slope_squares"]
    squares[knots] = state["curve_squares"]


def narrowed(state: State, features: Sequence[int], classes: Sequence[int]) -> State:
    """The meaning of a network with only these features and classes, and their units."""
    kept = {"features": np.array(features, int), "classes": np.array(classes, int)}
    kept["units"] = np.flatnonzero(np.isin(state["units.classes"], classes))
    kept["curved"] = kept["features"][kept["features"] < len(state["curves"])]
    state = dict(state)
    for name, axes in (_AXES | _LAID_OUT).items():
        for position, axis in enumerate(axes):
            state[name] = state[name].take(kept[axis], position) if axis in kept else state[name]
    state["units.classes"] = np.searchsorted(classes, state["units.classes"])
    state["scalars"] = state["scalars"] | {n: len(kept[n]) for n in kept if n in SCALARS}
    return state


def meaning_of_terms(table: TermTable, count: int) -> State:
    """The rows, how many slots each has filled, and those slots end to end."""
    slots = table.slots[:count]
    filled = slots["label"] != FREE
    names = [name for name in SLOT.names or () if name != "earlier" or slots[name].any()]
    return {
        "width": slots.shape[1],
        "rows": to_columns(table.rows[:count]),
        "filled": filled.sum(axis=1, dtype=np.uint8),
        "slots": {name: slots[name][filled] for name in names},
    }


def table_from(state: State) -> TermTable:
    slots = np.zeros((len(state["filled"]), state["width"]), SLOT)
    slots["label"] = FREE
    slots[np.arange(state["width"]) < state["filled"][:, None]] = from_columns(state["slots"], SLOT)
    return new_table(from_columns(state["rows"], ROW), slots, state["width"])


def _array(net: Network, name: str) -> NDArray[Any]:
    array: NDArray[Any] = attrgetter(name)(net)
    return array


def _additive_rows(features: int) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Of each feature's slope, and of each curve's knots."""
    numbers = np.arange(features)
    slopes = 1 + numbers + KNOTS * np.minimum(numbers, CURVED_FEATURES)
    return slopes, slopes[:CURVED_FEATURES, None] + 1 + np.arange(KNOTS)
