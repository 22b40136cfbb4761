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
        _list_candidates(net, work, first)
        _measure_candidates(net, work)
        for i in range(0, CANDIDATES, FLOATS):
            distances = load(work.candidate_squares, (i // FLOATS, 0))
            distances += load(work.candidate_ages, (i,)) * net.scalars[0].age_weight
            names = load(work.candidate_names, (i,))
            distances = where_less(names, 0, FLOATS * FAR, distances)
            best = _keep_two(best, distances, maximum(names, 0))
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
def _list_candidates(net: Network, work: Work, first: int) -> None:
    """A place that has no unit yet is named -1, and the first unit is measured in its stead."""
    count, clock = np.int32(net.scalars[0].units), net.scalars[0].clock
    for i in range(CANDIDATES):
        unit = np.int32((first + work.blocks[i]) * BYTES + i % BYTES)
        work.candidates[i] = unit if unit < count else 0
        work.candidate_names[i] = unit if unit < count else np.int32(-1)
    for i in range(CANDIDATES):
        work.candidate_ages[i] = clock - net.units.born[work.candidates[i]]


@step
def _measure_candidates(net: Network, work: Work) -> None:
    """Four at a time. Leaves their squared distances in the first rows of `candidate_squares`."""
    rows, units, centres = work.candidate_squares, work.candidates, net.units.centres
    for row in range(CANDIDATES // 4):
        a = b = c = d = zeros()
        for block in range(len(work.x) // FLOATS):
            j = block * FLOATS
            x, relevance = load(work.x, (j,)), load(net.relevance, (j,))
            a += _squared(x - load(centres, (units[4 * row], j))) * relevance
            b += _squared(x - load(centres, (units[4 * row + 1], j))) * relevance
            c += _squared(x - load(centres, (units[4 * row + 2], j))) * relevance
            d += _squared(x - load(centres, (units[4 * row + 3], j))) * relevance
        store(rows, (row, 0), pair_sums(pair_sums(a, b), pair_sums(c, d)))
    for left in (CANDIDATES // 8, CANDIDATES // 16):
        for i in range(left):
            store(rows, (i, 0), pair_sums(load(rows, (2 * i, 0)), load(rows, (2 * i + 1, 0))))


@step
def _squared(v: Lanes) -> Lanes:
    return v * v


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
