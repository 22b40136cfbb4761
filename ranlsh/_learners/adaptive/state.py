"""The learner's arrays. Rows of features or classes are padded to whole vectors."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from ranlsh._learners.contract import Floats, Ints
from ranlsh._native.handle import address_of
from ranlsh._native.index import Index
from ranlsh._native.lanes import BYTES, FLOATS

Bytes = NDArray[np.uint8]
Counts = NDArray[np.int64]

DIRECTIONS = FLOATS
AGE_ROW = DIRECTIONS
CANDIDATES = 2 * BYTES
ACTIVE = 2 * FLOATS
BUCKETS = 16384
KNOTS = 49
KNOTS_PER_DEVIATION = 6
CURVED_FEATURES = 128
MANY_CLASSES = 256
ROW_SLOTS = 32
"""The most classes for which one term has a weight."""
RECORD_TERMS = 16384
"""The terms of one record that count."""

SCALARS: dict[str, float] = {
    "features": 0,
    "classes": 0,
    "units": 0,
    "clock": 0,  # labelled records so far
    "mass": 0.0,  # the sum of their weights
    "log_weight": 0.0,  # the running mean of the weights' logarithms
    "absent_classes": 0,
    "selected": 0,
    "random": 1,
    "directions": 0,  # of the hash that are in use
    "bucket_directions": 0,
    "cell": 1.0,  # the length of one step of a hash code
    "buckets_per_cell": 0.0,
    "sharpness": 4.0,  # how fast activation falls with distance
    "gain": 1.0,  # how much the units count beside the additive model
    "calibration": 1.0,  # scales the logits of the probabilities that are given out
    "noise": 0.02,  # the share of labels that look drawn at random
    "age_weight": math.exp(-12),  # a labelled record of age, as a squared distance
    "relevance_square": 0.0,  # running mean squares of two gradients
    "age_square": 0.0,
    "usual_spread": 0.0,  # of a record's nearest units around it
    "slope_trust": 1.0,  # how much the additive model counts, its bias apart
    "has_columns": 1,  # Without any, there is nowhere to put units.
    "margin": 0.0,  # by which a label should win
    "least_lesson": 1e-4,  # the smallest error that the terms take a step for
    "owed": 0.0,  # the sum of smaller errors since they last did
    "terms": 0,  # rows of the table in use
    "usual_novelty": 1.0,  # the share of a record's words and ids that are new
    "delay": 0.0,  # how many labelled records late the labels usually are
    "asked": 0.0,  # the share of the labels that the model asked for
    "rare_classes": 0,
    "samples": 0,  # records for which credit was given
    "credited": 0.0,  # the records that they stand for
}
_SCALAR_TYPES = np.dtype([(name, type(value)) for name, value in SCALARS.items()])


class Units(NamedTuple):
    centres: Floats
    weights: Floats
    squares: Floats
    """Each unit's recent squared gradients, which slow its learning."""
    worth: Floats
    born: Counts
    classes: Ints


class Hash(NamedTuple):
    axes: Floats
    origin: Floats
    codes: Bytes
    """By block of 64 units, then direction, then unit; one more row holds the units' ages."""
    keys: NDArray[np.uint64]
    streaks: Bytes
    """Right answers in a row, by bucket."""


class Additive(NamedTuple):
    weights: Floats
    """A row for the bias; then for each feature its slope, and its knots if it has a curve."""
    squares: Floats


class ClassStatistics(NamedTuple):
    units: Counts
    records: Counts
    last_seen: Counts
    mass: NDArray[np.float64]
    """The sum of its records' weights."""
    pace: Floats
    """How fast the additive model learns a class: 1 as a rule, more if it is rare, and 0 while it
    stays away for much longer than is usual for it."""
    absence: Floats
    """Rises to 1 while a class stays away, and fades as it is learned again."""
    rarity: Floats
    """0 unless it is rare, and near 1 for the rarest."""
    odds: Floats
    """What a rare class's odds are multiplied by."""
    information: Floats
    mix: Floats
    """Its share of the latest labels."""


ROW = np.dtype([("key", np.uint32), ("uses", np.float32), ("changed", np.int64)])
SLOT = np.dtype(
    [("label", np.int32), *((name, np.float32) for name in ("weight", "square", "earlier"))]
)
"""Under late labels, `earlier` is the weight as it was before the clock in its row's `changed`."""
FREE = -1
GROUP = np.dtype(
    [(name, float) for name in ("rate", "damping", "trust", "square", "credit")]
    + [(name, np.int64) for name in ("is_name", "is_text", "met", "known", "wakes")]
)
"""`met` and `known` count its terms since the last refit. Until the clock `wakes` it is not used.
`credit` is how much it has lately lifted the true classes."""


class TermTable(NamedTuple):
    """A row for each term that was learned, with weights for the classes that it says most of."""

    index: Index  # type: ignore[assignment]
    rows: NDArray[Any]
    slots: NDArray[Any]
    """A row's slots fill up from the left; the others are `FREE`."""


class Network(NamedTuple):
    scalars: NDArray[Any]
    relevance: Floats
    units: Units
    hash: Hash
    additive: Additive
    classes: ClassStatistics
    terms: TermTable
    groups: NDArray[Any]
    credits: Floats
    """For each feature, the sums from which its contribution is reckoned."""


class Work(NamedTuple):
    """What the steps hand on to each other about one record. None of it outlives the record."""

    x: Floats
    nonzero: Ints
    projection: Floats
    code: Bytes
    """A row for each direction, with the record's cell as a signed byte in every lane."""
    cells: Bytes
    blocks: Bytes
    candidates: NDArray[np.uint32]
    candidate_names: Floats
    candidate_ages: Floats
    candidate_squares: Floats
    active: Floats
    """The numbers of the nearest units, as floats so that they can share vectors with distances."""
    distances: Floats
    log_distances: Floats
    activations: Floats
    basis_rows: Ints
    basis_values: Floats
    term_rows: Ints
    term_logits: Floats
    lessons: Floats
    """The error as the terms learn it, with 0 where it is too faint."""
    taught: Bytes
    """The slots of one row that have a lesson."""
    claims: Bytes
    """For each of the `claimants`, a bit of its own."""
    claimants: Ints
    """The classes that should have a weight for each of the record's terms."""
    additive: Floats
    """The additive model's logits, less its bias."""
    local: Floats
    votes: Floats
    logits: Floats
    padding: Floats
    """Added to the logits: 0 for a class, and hopeless for a lane that has none."""
    probabilities: Floats
    stated: Floats
    """The probabilities to give out, before the trees have had their say."""
    error: Floats
    gradient: Floats


def allocate(shape: int | tuple[int, ...], dtype: DTypeLike = np.float32) -> NDArray[Any]:
    """Zeros that start on a cache line, so that no vector lies across two."""
    size = (math.prod(shape) if isinstance(shape, tuple) else shape) * np.dtype(dtype).itemsize
    memory = np.zeros(size + BYTES, np.uint8)
    return np.ndarray(shape, dtype, memory, -address_of(memory) % BYTES)


def padded(count: int) -> int:
    return -(-count // FLOATS) * FLOATS


def depth_for(classes: int) -> int:
    """Past `MANY_CLASSES` it grows in larger steps, as each one copies the whole network."""
    stride = FLOATS if classes <= MANY_CLASSES else 1 << classes.bit_length() - 3
    return -(-classes // stride) * stride


def new_network(
    max_units: int, features: int, classes: int, terms: TermTable, groups: NDArray[Any]
) -> Network:
    width, depth = padded(features), depth_for(classes)
    basis = 1 + features + KNOTS * min(features, CURVED_FEATURES)
    network = Network(
        np.array([tuple(SCALARS.values())], _SCALAR_TYPES),
        allocate(width),
        Units(
            allocate((max_units, width)),
            allocate((max_units, depth)),
            allocate(max_units),
            allocate(max_units),
            allocate(max_units, np.int64),
            allocate(max_units, np.int32),
        ),
        Hash(
            allocate((width, DIRECTIONS)),
            allocate(DIRECTIONS),
            allocate((-(-max_units // BYTES), DIRECTIONS + 1, BYTES), np.uint8),
            allocate(BUCKETS, np.uint64),
            allocate(BUCKETS, np.uint8),
        ),
        Additive(allocate((basis, depth)), allocate(basis)),
        ClassStatistics(
            allocate(depth, np.int64),
            allocate(depth, np.int64),
            allocate(depth, np.int64),
            allocate(depth, np.float64),
            *(allocate(depth) for _ in range(6)),
        ),
        terms,
        groups,
        allocate((features, 4)),
    )
    network.relevance[:] = network.classes.odds[:] = 1
    network.hash.codes[:, AGE_ROW] = 255  # An empty place is as far as can be.
    return network


def new_work(features: int, classes: int) -> Work:
    width, depth, basis = padded(features), depth_for(classes), 1 + 3 * features
    return Work(
        x=allocate(width),
        nonzero=allocate(width, np.int32),
        projection=allocate(DIRECTIONS),
        code=allocate((DIRECTIONS, BYTES), np.uint8),
        cells=allocate(DIRECTIONS, np.uint8),
        blocks=allocate(CANDIDATES, np.uint8),
        candidates=allocate(CANDIDATES, np.uint32),
        candidate_names=allocate(CANDIDATES),
        candidate_ages=allocate(CANDIDATES),
        candidate_squares=allocate((CANDIDATES // 4, FLOATS)),
        active=allocate(ACTIVE),
        distances=allocate(ACTIVE),
        log_distances=allocate(ACTIVE),
        activations=allocate(ACTIVE),
        basis_rows=allocate(basis, np.int32),
        basis_values=allocate(basis),
        term_rows=np.empty(RECORD_TERMS, np.int32),
        term_logits=allocate(depth),
        lessons=allocate(depth),
        taught=np.empty(ROW_SLOTS + 1, np.uint8),
        claims=allocate(depth, np.uint8),
        claimants=allocate(8, np.int32),
        additive=allocate(depth),
        local=allocate(depth),
        votes=allocate(depth),
        logits=allocate(depth),
        padding=np.full(depth, -1e4, np.float32),
        probabilities=allocate(depth),
        stated=allocate(depth),
        error=allocate(depth),
        gradient=allocate(width),
    )
