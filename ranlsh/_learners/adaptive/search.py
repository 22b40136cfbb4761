"""The hash, and finding a record's nearest units with it (the paper's Algorithm 6)."""

import math

import numpy as np

from ranlsh._learners.adaptive.state import AGE_ROW, CANDIDATES, DIRECTIONS, Network, Work
from ranlsh._learners.axes import principal_axes
from ranlsh._learners.contract import Floats
from ranlsh._native.arithmetic import FAR, clamp, zeros
from ranlsh._native.compiler import step
from ranlsh._native.lanes import (
    BYTES,
    FLOATS,
    Lanes,
    apart,
    fill,
    load,
    maximum,
    minimum,
    pair_sums,
    store,
    where_less,
)

SPAN = 128
"""Blocks of units that share one set of candidates. A block's number must fit in a byte."""
SCANNED_VARIANCE = 0.98
BUCKET_VARIANCE = 0.7
SAMPLE = 512

TwoNearest = tuple[Lanes, Lanes, Lanes, Lanes]


def refit_hash(net: Network) -> None:
    """Turn the hash to the units' principal directions under today's relevance.

    Nothing is forgotten but the buckets' streaks, because what is learned lives in the units.
    They need `rehash_units` next.
    """
    s = net.scalars[0]
    features, count = s["features"], s["units"]
    stretch = np.sqrt(net.relevance[:features])
    sample = net.units.centres[: count : -(-count // SAMPLE), :features]
    axes = principal_axes(sample * stretch, DIRECTIONS)
    deviations = np.sqrt(axes.variances)
    # As fine as a byte allows, for one direction's range and for the sum over all of them.
    cell = max(deviations[0] / 32, deviations.sum() / 160, 1e-6)
    used = len(deviations)
    net.hash.axes[:] = net.hash.origin[:] = net.hash.keys[:] = 0
    net.hash.axes[:features, :used] = axes.directions * stretch[:, None] / cell
    net.hash.origin[:used] = 128 - (axes.directions.T * axes.mean).sum(axis=1) / cell
    s["directions"], s["cell"] = axes.holding(SCANNED_VARIANCE), cell
    s["bucket_directions"] = axes.holding(BUCKET_VARIANCE)
    s["buckets_per_cell"] = min(cell / max(deviations[0] / 2, 1e-6), 1)


@step
def rehash_units(net: Network, work: Work) -> None:
    for unit in range(net.scalars[0].units):
        hash_record(net, work, net.units.centres[unit])
        file_unit(net, work, unit)
    hash_ages(net)


@step
def hash_record(net: Network, work: Work, x: Floats) -> int:
    """Take up a record and project it (Eq. 4 to 6). Returns how many features are not 0."""
    count = 0
    for i in range(len(x)):
        work.x[i] = x[i]
        work.nonzero[count] = i
        count += x[i] != 0
    projection = load(net.hash.origin, (0,))
    for i in work.nonzero[:count]:
        projection += load(net.hash.axes, (i, 0)) * x[i]
    store(work.projection, (0,), clamp(projection, 0, 255))
    for direction in range(DIRECTIONS):
        store(work.code, (direction, 0), fill(np.uint8(int(work.projection[direction]) - 128)))
    return count


@step
def file_unit(net: Network, work: Work, unit: int) -> None:
    """Give a unit the code of the record in hand."""
    for direction in range(DIRECTIONS):
        net.hash.codes[unit // BYTES, direction, unit % BYTES] = work.code[direction, 0]
    net.hash.codes[unit // BYTES, AGE_ROW, unit % BYTES] = 0


@step
def hash_ages(net: Network) -> None:
    """Put each unit's age into its code, so that the hash also prefers the young."""
    s = net.scalars[0]
    cells_squared = np.float32(s.age_weight / s.cell**2)
    for unit in range(s.units):
        cells = math.sqrt(cells_squared * np.float32(s.clock - net.units.born[unit]))
        net.hash.codes[unit // BYTES, AGE_ROW, unit % BYTES] = np.uint8(min(cells, 128))


@step
def find_active_units(net: Network, work: Work) -> None:
    """Narrow all units to 128 candidates by hash distance, and those to 32 by true distance.

    Neither stage sorts. Each keeps the two nearest that pass through every lane of a vector,
    which loses a near unit only when two nearer ones share its lane.
    """
    far = fill(np.float32(FAR))
    best = (far, zeros(), far, zeros())
    blocks = -(-net.scalars[0].units // BYTES)
    for first in range(0, blocks, SPAN):
        _scan_codes(net, work, first, min(blocks - first, SPAN))
        _measure_candidates(net, work, first)
        for i in range(0, CANDIDATES, FLOATS):
            distances = load(work.candidate_squares, (i // FLOATS, 0))
            distances += load(work.candidate_ages, (i,)) * net.scalars[0].age_weight
            best = _keep_two(best, distances, load(work.candidates, (i,)))
    store(work.distances, (0,), best[0])
    store(work.active, (0,), best[1])
    store(work.distances, (FLOATS,), best[2])
    store(work.active, (FLOATS,), best[3])


@step
def _scan_codes(net: Network, work: Work, first: int, count: int) -> None:
    """Eq. 10, for 64 units at a time."""
    far = fill(np.uint8(255))
    best = (far, far, far, far)
    directions = net.scalars[0].directions
    for block in range(count):
        distances = load(net.hash.codes, (first + block, AGE_ROW, 0))
        for direction in range(directions):
            theirs = load(net.hash.codes, (first + block, direction, 0))
            distances += apart(theirs, load(work.code, (direction, 0)))
        best = _keep_two(best, distances, block)
    store(work.blocks, (0,), best[1])
    store(work.blocks, (BYTES,), best[3])


@step
def _measure_candidates(net: Network, work: Work, first: int) -> None:
    """Leaves their squared distances in the first rows of `candidate_squares`."""
    count, clock, rows = net.scalars[0].units, net.scalars[0].clock, work.candidate_squares
    for i in range(CANDIDATES):
        unit = np.uint32((first + work.blocks[i]) * BYTES + i % BYTES)
        if unit >= count:
            work.candidates[i] = work.candidate_ages[i] = 0
            store(rows, (i, 0), fill(np.float32(FAR)))
            continue
        work.candidates[i], work.candidate_ages[i] = unit, clock - net.units.born[unit]
        gap = load(work.x, (0,)) - load(net.units.centres, (unit, 0))
        squares = gap * gap * load(net.relevance, (0,))
        for j in range(FLOATS, len(work.x), FLOATS):
            gap = load(work.x, (j,)) - load(net.units.centres, (unit, j))
            squares += gap * gap * load(net.relevance, (j,))
        store(rows, (i, 0), squares)
    for left in (CANDIDATES // 2, CANDIDATES // 4, CANDIDATES // 8, CANDIDATES // 16):
        for i in range(left):
            store(rows, (i, 0), pair_sums(load(rows, (2 * i, 0)), load(rows, (2 * i + 1, 0))))


@step
def _keep_two(best: TwoNearest, distances: Lanes, names: Lanes) -> TwoNearest:
    first, first_names, second, second_names = best
    return (
        minimum(first, distances),
        where_less(first, distances, first_names, names),
        minimum(second, maximum(first, distances)),
        where_less(
            first, distances, where_less(second, distances, second_names, names), first_names
        ),
    )
