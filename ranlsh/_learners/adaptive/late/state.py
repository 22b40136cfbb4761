"""The arrays for late labels, and what a model file holds of them."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ranlsh._learners.adaptive import stored
from ranlsh._learners.adaptive.newton import Mixture, new_mixture
from ranlsh._learners.adaptive.state import KNOTS, Counts, Network, allocate, depth_for, new_network
from ranlsh._learners.contract import Floats, State

PARTS = 5
UNITS, ADDITIVE, TERMS, VOTES, SHIFTS = range(PARTS)
FIRST_WEIGHTS = (0.4, 0.6, 1.0, 0.7, 0.3)
SHIFTED_FEATURES = 32
LEVELS = 64

_SCALARS: dict[str, float] = {
    "renewal": 0.0,  # the age at which the copy is taken anew, in delays
    "recalled": 0.0,  # answers of the copy that are still remembered
    "noise": 0.02,  # the share of labels that the served answers did not foresee at all
    "age_square": 0.0,
    "newest_level": 0,
}
_SCALAR_TYPES = np.dtype([(name, type(value)) for name, value in _SCALARS.items()])


class Shifts(NamedTuple):
    level: Floats
    """Each feature's mean in the latest labelled records."""
    levels: Floats
    """What that was at the clocks in `times`. The newest takes the place of the oldest."""
    times: Counts
    curves: Floats
    past_curves: Floats
    squares: Floats


class Late(NamedTuple):
    scalars: NDArray[Any]
    past: Network
    """The copy. It shares the relevance and the terms, which keep their own earlier weights."""
    blend: Mixture
    """How much each part of the model counts in the probabilities that are given out."""
    shifts: Shifts
    parts: Floats
    """With `probabilities`, room to work on one record."""
    probabilities: Floats


_AXES = {
    "level": ("features",),
    "levels": ("times", "features"),
    "times": (),
    "curves": ("features", "knots", "classes"),
    "past_curves": ("features", "knots", "classes"),
    "squares": ("features",),
}


def new_late(net: Network, max_units: int, features: int, classes: int) -> Late:
    past = new_network(max_units, features, classes, net.terms, net.groups)
    width, depth = min(features, SHIFTED_FEATURES), depth_for(classes)
    return Late(
        np.array([tuple(_SCALARS.values())], _SCALAR_TYPES),
        past._replace(relevance=net.relevance),
        new_mixture(FIRST_WEIGHTS),
        Shifts(
            allocate(width),
            allocate((LEVELS, width)),
            allocate(LEVELS, np.int64),
            allocate((width, KNOTS, depth)),
            allocate((width, KNOTS, depth)),
            allocate((width, KNOTS)),
        ),
        allocate((PARTS, depth)),
        allocate(depth),
    )


def meaning_of(late: Late, classes: int) -> State:
    shifts = late.shifts._asdict()
    return {
        "scalars": dict(zip(_SCALARS, late.scalars[0].item(), strict=True)),
        "past": stored.meaning_of(late.past),
        "blend": late.blend._asdict(),
        "shifts": shifts | {n: shifts[n][..., :classes] for n in ("curves", "past_curves")},
    }


def fill(late: Late, state: State) -> None:
    """Copy in the meaning of one that is no larger."""
    for name, value in state["scalars"].items():
        late.scalars[name] = value
    stored.fill(late.past, state["past"])
    for group in ("blend", "shifts"):
        for name, array in state[group].items():
            getattr(getattr(late, group), name)[tuple(map(slice, array.shape))] = array


def narrowed(state: State, features: Sequence[int], classes: Sequence[int]) -> State:
    """Its meaning with only these features and classes. The copy may not know the newest."""
    known = state["past"]["scalars"]
    past = stored.narrowed(
        state["past"],
        [feature for feature in features if feature < known["features"]],
        [label for label in classes if label < known["classes"]],
    )
    shifts = dict(state["shifts"])
    kept = {"features": [i for i in features if i < len(shifts["level"])], "classes": list(classes)}
    for name, axes in _AXES.items():
        for position, axis in enumerate(axes):
            if axis in kept:
                shifts[name] = shifts[name].take(kept[axis], position)
    return state | {"past": past, "shifts": shifts}
