"""Keeping a sample of the records, and fitting one tree after another to it."""

import numpy as np

from ranlsh._learners.adaptive.state import Network
from ranlsh._learners.adaptive.trees.answer import chance
from ranlsh._learners.adaptive.trees.state import BINS, DEPTH, LEAVES, SAMPLE_ROWS, TREES, Forest
from ranlsh._native.arithmetic import clip, draw
from ranlsh._native.compiler import step

KEPT_BY_ERROR, KEPT_BY_RATE = 4.0, 0.6
"""A record's chance to be kept is so many times its error, and so many times the target's rate."""
TREES_A_SAMPLE = 160
"""So many are grown while the sample doubles, or is renewed."""
FEW_ROWS = 256
BUDGET = 1000
"""The bins that may be read for each labelled record, which bounds the time that trees take."""
TRIED_SHARE, FEWEST_TRIED = 0.3, 6
"""Of the columns, for each level of a tree."""
RATE = 0.18
DAMPING = 3.0
LEAST_GAIN = 1.0
LARGEST_STEP = 4.0


@step
def learn_trees(net: Network, forest: Forest, score: float, label: int, weight: float) -> None:
    """A record is kept the more often the worse it was answered, with a weight that makes up."""
    s, sample = forest.scalars[0], forest.sample
    is_target, rate = label == s.target, net.classes.mass[s.target] / net.scalars[0].mass
    error = abs(is_target - chance(score + s.bias))
    share = min(weight * (KEPT_BY_ERROR * error + KEPT_BY_RATE * rate), 1)
    if draw(s) < share:
        row = s.kept % SAMPLE_ROWS
        for column in range(len(sample.bins)):
            sample.bins[column, row] = forest.scratch.bins[column]
        sample.is_target[row], sample.weights[row] = is_target, weight / share
        sample.scores[row] = score
        s.kept += 1
        s.due = min(s.due + TREES_A_SAMPLE / (min(s.kept, SAMPLE_ROWS) + FEW_ROWS), TREES)
    count = min(s.kept, SAMPLE_ROWS)
    cost = count * DEPTH * (_columns_tried(forest) + 4)
    s.budget = min(s.budget + BUDGET * weight, TREES * (cost + BUDGET))
    if s.due >= 1 and s.budget >= cost:
        _replace_oldest_tree(forest, count)
        s.due, s.budget = s.due - 1, s.budget - cost


@step
def _columns_tried(forest: Forest) -> float:
    columns = len(forest.sample.bins)
    return min(max(TRIED_SHARE * columns, FEWEST_TRIED), columns)


@step
def _replace_oldest_tree(forest: Forest, count: int) -> None:
    """The new tree takes a Newton step from the sum of the others."""
    s, nodes, scores = forest.scalars[0], forest.scratch.nodes, forest.sample.scores
    tree = s.grown % TREES
    s.grown += 1
    nodes[:count] = 1
    for _ in range(DEPTH):
        _descend(forest, tree, count)
    for row in range(count):
        scores[row] -= forest.trees.leaves[tree, nodes[row] - LEAVES]

    _measure_slopes(forest, count)
    nodes[:count] = 1
    for level in range(DEPTH):
        _split_level(forest, tree, 1 << level, count)
        _descend(forest, tree, count)
    _fit_leaves(forest, tree, count)
    for row in range(count):
        scores[row] += forest.trees.leaves[tree, nodes[row] - LEAVES]


@step
def _measure_slopes(forest: Forest, count: int) -> None:
    """The bias takes its step first, so that the tree is left with what sets records apart."""
    s, sample, slopes = forest.scalars[0], forest.sample, forest.scratch.slopes
    slope, curvature = 0.0, 1.0
    for row in range(count):
        p = chance(sample.scores[row] + s.bias)
        slopes[row, 0] = sample.weights[row] * (sample.is_target[row] - p)
        slopes[row, 1] = sample.weights[row] * p * (1 - p)
        slope, curvature = slope + slopes[row, 0], curvature + slopes[row, 1]
    shift = clip(slope / curvature, 0.5)
    s.bias += shift
    for row in range(count):
        slopes[row, 0] -= shift * slopes[row, 1]


@step
def _descend(forest: Forest, tree: int, count: int) -> None:
    nodes, trees = forest.scratch.nodes, forest.trees
    for row in range(count):
        node = nodes[row]
        is_over = forest.sample.bins[trees.columns[tree, node], row] > trees.limits[tree, node]
        nodes[row] = 2 * node + is_over


@step
def _sum_nodes(forest: Forest, first: int, count: int) -> None:
    """Of the level that begins with the node `first`."""
    nodes, slopes, totals = forest.scratch.nodes, forest.scratch.slopes, forest.scratch.totals
    for node in range(first, 2 * first):
        totals[node, 0] = totals[node, 1] = 0
    for row in range(count):
        totals[nodes[row], 0] += slopes[row, 0]
        totals[nodes[row], 1] += slopes[row, 1]


@step
def _fit_leaves(forest: Forest, tree: int, count: int) -> None:
    _sum_nodes(forest, LEAVES, count)
    totals = forest.scratch.totals
    for node in range(LEAVES, 2 * LEAVES):
        change = clip(totals[node, 0] / (totals[node, 1] + DAMPING), LARGEST_STEP)
        forest.trees.leaves[tree, node - LEAVES] = RATE * change


@step
def _split_level(forest: Forest, tree: int, first: int, count: int) -> None:
    """A node with no split that is worth making sends all its records to its first child."""
    scratch, trees, bins = forest.scratch, forest.trees, forest.sample.bins
    _sum_nodes(forest, first, count)
    for node in range(first, 2 * first):
        trees.columns[tree, node], trees.limits[tree, node] = 0, BINS - 1
        scratch.gains[node] = _gain(scratch.totals[node, 0], scratch.totals[node, 1]) + LEAST_GAIN
    for column in range(len(bins)):
        if draw(forest.scalars[0]) * len(bins) >= _columns_tried(forest):
            continue
        low, high = BINS - 1, 0
        for row in range(count):
            node, cell = scratch.nodes[row], bins[column, row]
            scratch.histogram[node, cell, 0] += scratch.slopes[row, 0]
            scratch.histogram[node, cell, 1] += scratch.slopes[row, 1]
            low, high = min(low, cell), max(high, cell)
        for node in range(first, 2 * first):
            _try_limits(forest, tree, node, column, low, high)


@step
def _try_limits(forest: Forest, tree: int, node: int, column: int, low: int, high: int) -> None:
    """Take the column if some limit beats the node's best so far. Clears the node's histogram."""
    scratch, slope, curvature = forest.scratch, 0.0, 0.0
    for cell in range(low, high + 1):
        sums = scratch.histogram[node, np.uint8(cell)]
        if sums[1]:
            slope, curvature = slope + sums[0], curvature + sums[1]
            sums[0] = sums[1] = 0
            gain = _gain(slope, curvature)
            gain += _gain(scratch.totals[node, 0] - slope, scratch.totals[node, 1] - curvature)
            if gain > scratch.gains[node]:
                scratch.gains[node] = gain
                forest.trees.columns[tree, node], forest.trees.limits[tree, node] = column, cell


@step
def _gain(slope: float, curvature: float) -> float:
    return slope * slope / (curvature + DAMPING)
