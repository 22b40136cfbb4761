"""The arrays of the trees, and what a model file holds of them."""

import math
from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ranlsh._learners.adaptive.newton import Mixture, new_mixture
from ranlsh._learners.adaptive.state import Bytes, Network
from ranlsh._learners.contract import Floats, State

TREES = 64
DEPTH = 4
LEAVES = 1 << DEPTH
SAMPLE_ROWS = 8192
MOST_COLUMNS = 128
BINS = 256
ZERO_BIN = BINS // 2
NO_CLASS = -1
FIRST_CLOCK = 512
START_SHARE, END_SHARE = 1 / 8, 1 / 4
"""A class gets trees under the first share of the labels, and loses them over the second."""
FIRST_WEIGHTS = (0.7, 0.3, 0.0)

_SCALARS: dict[str, float] = {
    "target": NO_CLASS,  # the class whose odds the trees give
    "kept": 0,  # records that have entered the sample
    "grown": 0,  # trees so far
    "due": 0.0,  # trees that should be grown now
    "budget": 0.0,  # the work that may still be spent on them
    "bias": 0.0,  # the log odds that the leaves are added to
    "random": 1,
}
_SCALAR_TYPES = np.dtype([(name, type(value)) for name, value in _SCALARS.items()])


class Trees(NamedTuple):
    """Node 1 is a tree's root, and node `n` has the children `2n` and `2n + 1`."""

    columns: Bytes
    limits: Bytes
    """A record whose bin in the node's column is over this goes to the second child."""
    leaves: Floats


class HardRecords(NamedTuple):
    """The sample that trees are fitted to. The newest record takes the place of the oldest."""

    bins: Bytes
    """By column, then record."""
    is_target: NDArray[np.bool_]
    weights: Floats
    scores: Floats
    """The sum of each record's leaves."""


class Scratch(NamedTuple):
    """Room to answer a record and to grow a tree."""

    bins: Bytes
    nodes: Bytes
    slopes: Floats
    """For each record, the first and second derivative of its log-likelihood."""
    histogram: Floats
    totals: NDArray[np.float64]
    gains: NDArray[np.float64]


class Forest(NamedTuple):
    scalars: NDArray[Any]
    trees: Trees
    sample: HardRecords
    mixture: Mixture
    """Of the network's log odds, the trees', and a constant."""
    scratch: Scratch


@cache
def no_forest() -> Forest:
    """It has no room, and is never written to."""
    return new_forest(0, NO_CLASS)


def new_forest(features: int, target: int) -> Forest:
    rows, trees = (0, 0) if target == NO_CLASS else (SAMPLE_ROWS, TREES)
    columns = min(features, MOST_COLUMNS)
    forest = Forest(
        np.array([tuple(_SCALARS.values())], _SCALAR_TYPES),
        Trees(*(np.zeros((trees, LEAVES), kind) for kind in (np.uint8, np.uint8, np.float32))),
        HardRecords(
            np.full((columns, rows), ZERO_BIN, np.uint8),
            np.zeros(rows, np.bool_),
            np.zeros(rows, np.float32),
            np.zeros(rows, np.float32),
        ),
        new_mixture(FIRST_WEIGHTS),
        Scratch(
            np.zeros(columns, np.uint8),
            np.zeros(rows, np.uint8),
            np.zeros((rows, 2), np.float32),
            np.zeros((LEAVES if rows else 0, BINS, 2), np.float32),
            np.zeros((2 * LEAVES, 2)),
            np.zeros(LEAVES),
        ),
    )
    forest.scalars["target"] = target
    return forest


def reviewed(forest: Forest, net: Network) -> Forest:
    """Another forest if the rare one of two classes should get trees, or is no longer rare."""
    s, target = net.scalars[0], forest.scalars["target"][0]
    shares = net.classes.mass[: s["classes"]] / s["mass"]
    if target != NO_CLASS:
        return no_forest() if shares[target] > END_SHARE else forest
    target = shares.argmin()
    if (
        s["clock"] >= FIRST_CLOCK
        and s["has_columns"]
        and len(shares) == 2
        and shares[target] < START_SHARE
    ):
        forest = new_forest(s["features"], int(target))
        forest.scalars["bias"] = math.log(shares[target] / (1 - shares[target]))
    return forest


def meaning_of(forest: Forest) -> State:
    count = forest.scalars["kept"][0]
    return {
        "scalars": dict(zip(_SCALARS, forest.scalars[0].item(), strict=True)),
        "trees": forest.trees._asdict(),
        "sample": {name: array[..., :count] for name, array in forest.sample._asdict().items()},
        "mixture": forest.mixture._asdict(),
    }


def forest_from(state: State | None, features: int) -> Forest:
    """`state` is the meaning of one with no more features."""
    if state is None:
        return no_forest()
    forest = new_forest(features, state["scalars"]["target"])
    for name, value in state["scalars"].items():
        forest.scalars[name] = value
    for group in ("trees", "sample", "mixture"):
        for name, array in state[group].items():
            getattr(getattr(forest, group), name)[tuple(map(slice, array.shape))] = array
    return forest


def narrowed(state: State, features: Sequence[int], classes: Sequence[int]) -> State | None:
    """Its meaning with only these features and classes. The trees are due to be grown anew."""
    scalars, sample = state["scalars"], state["sample"]
    if scalars["target"] not in classes or len(classes) < 2:
        return None
    bins = sample["bins"][[feature for feature in features if feature < len(sample["bins"])]]
    return state | {
        "scalars": scalars | {"target": classes.index(scalars["target"]), "due": float(TREES)},
        "trees": {},
        "sample": sample | {"bins": bins, "scores": np.zeros_like(sample["scores"])},
    }
