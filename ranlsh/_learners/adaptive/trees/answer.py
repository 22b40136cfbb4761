"""The trees' log odds for a record, and their share in the answer."""

import math

import numpy as np

from ranlsh._learners.adaptive.newton import note_gradient, refit_weight
from ranlsh._learners.adaptive.state import Network
from ranlsh._learners.adaptive.trees.state import (
    BINS,
    DEPTH,
    LEAVES,
    NO_CLASS,
    TREES,
    ZERO_BIN,
    Forest,
)
from ranlsh._learners.contract import Floats
from ranlsh._native.arithmetic import clip
from ranlsh._native.compiler import step

BINS_PER_DEVIATION = 12
SUREST = 1e-6
MOST_LOG_ODDS = 14.0
NETWORK, FOREST, LEVEL = range(3)
CAUTION, LEVEL_CAUTION = 20.0, 5.0
ERRORS_REMEMBERED = 2000.0
"""The mixture forgets by its errors and not by records, most of which tell it nothing."""


@step
def has_trees(forest: Forest) -> bool:
    return bool(forest.scalars[0].target != NO_CLASS)


@step
def sum_leaves(forest: Forest, x: Floats) -> float:
    """Leaves the record's bins in the scratch."""
    bins, trees = forest.scratch.bins, forest.trees
    for i in range(len(bins)):
        bins[i] = min(max(x[i] * BINS_PER_DEVIATION + (ZERO_BIN + 0.5), 0), BINS - 1)
    score = np.float32(0)
    for tree in range(TREES):
        node = np.uint64(1)
        for _ in range(DEPTH):
            node += node + np.uint64(bins[trees.columns[tree, node]] > trees.limits[tree, node])
        score += trees.leaves[tree, node - np.uint64(LEAVES)]
    return float(score)


@step
def chance(log_odds: float) -> float:
    return 1 / (1 + math.exp(-clip(log_odds, MOST_LOG_ODDS)))


@step
def _mix(net: Network, forest: Forest, stated: Floats, score: float) -> tuple[float, float, float]:
    """How far the network and the trees lift the target's usual log odds, and its chance."""
    s, weights = forest.scalars[0], forest.mixture.weights
    mass, p = net.classes.mass[s.target], min(max(stated[s.target], SUREST), 1 - SUREST)
    usual = math.log((mass + 1) / (net.scalars[0].mass - mass + 1))
    own, theirs = math.log(p / (1 - p)) - usual, score + s.bias - usual
    lift = weights[NETWORK] * own + weights[FOREST] * theirs + weights[LEVEL]
    return own, theirs, chance(usual + lift)


@step
def add_trees(net: Network, forest: Forest, score: float, stated: Floats) -> None:
    """Change the target's probability in `stated`. The other classes share the rest as before."""
    target, mixed = forest.scalars[0].target, _mix(net, forest, stated, score)[2]
    rest = 0.0
    for label in range(len(stated)):
        rest += (stated[label] + SUREST) * (label != target)
    for label in range(len(stated)):
        stated[label] = (stated[label] + SUREST) * (1 - mixed) / rest
    stated[target] = mixed


@step
def learn_mixture(
    net: Network, forest: Forest, score: float, stated: Floats, label: int, weight: float
) -> None:
    """`stated` is the network's own answer, as it was served."""
    own, theirs, mixed = _mix(net, forest, stated, score)
    error = weight * ((label == forest.scalars[0].target) - mixed)
    memory = 1 - min(abs(error) / ERRORS_REMEMBERED, 0.1)
    note_gradient(forest.mixture, (error * own, error * theirs, error), weight, memory)
    refit_weight(forest.mixture, NETWORK, CAUTION, 0.0)
    refit_weight(forest.mixture, FOREST, CAUTION, 0.0)
    refit_weight(forest.mixture, LEVEL, LEVEL_CAUTION, -MOST_LOG_ODDS)
