"""What `Model` asks of a learner. Learners see encoded vectors and class numbers, nothing else."""

from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Ints = NDArray[np.int32]
State = dict[str, Any]
"""Numbers, text, arrays, and lists and dicts of these: what a model file can hold."""

UNLABELLED = -1

TERM = np.dtype([("key", np.uint32), ("value", np.float32), ("group", np.int32)])
"""A hashed word, category or the like."""


class Terms(NamedTuple):
    """The sparse part of a batch, which only the adaptive learner takes."""

    starts: Ints
    """Row `i` has the items from `starts[i]` up to `starts[i + 1]`, each group's together."""
    items: NDArray[Any]

    def rows(self, first: int, end: int) -> "Terms":
        return Terms(self.starts[first : end + 1], self.items)


ARRIVAL = np.dtype([("delay", np.int64), ("asked", np.bool_), ("weight", np.float64)])
"""How a label came: after how many other labels, whether the model had picked its record, and for
how many records it stands."""
PLAIN_ARRIVAL = (0, False, 1.0)
Arrivals = NDArray[np.void]


class Watch(NamedTuple):
    """The answers that a caller wants to look into before the learner changes."""

    rows: NDArray[np.bool_]
    label: int
    """`UNLABELLED` stands for each row's likeliest."""
    least: np.float32
    """Of these rows, those count that give the label at least this probability."""


class Scores(NamedTuple):
    probabilities: Floats
    """A row per record, a column per class. All zero while nothing is learned."""
    similarity: Floats
    """From 0 to 1; low for a record unlike anything learned."""


class ActiveUnits(NamedTuple):
    """The units behind one prediction, in any order."""

    centres: Floats
    classes: Ints
    shares: Floats
    """They sum to 1."""


class Learner(Protocol):
    """Built from its frozen settings, with no features and no classes until `resize`.

    Vectors are finite, C-contiguous and roughly standardised; 0 stands for a missing value.
    The state after a run of records never depends on how the run was cut into calls.
    """

    @property
    def warm_up(self) -> int:
        """Until this many labelled records, `Model` refits the encoding and starts afresh."""

    @property
    def selected(self) -> int:
        """Labelled records chosen for learning so far."""

    @property
    def pending(self) -> int:
        """Labelled records that wait in an unfinished block, neither chosen nor skipped."""

    @property
    def units(self) -> int: ...

    @property
    def buckets(self) -> int: ...

    def resize(self, features: int, classes: int) -> None:
        """Grow to this shape. All earlier records had 0 for the added features."""

    def predict_learn(self, x: Floats, y: Ints) -> Scores:
        """Predict each row, then learn it. An `UNLABELLED` row changes nothing."""

    def learn(self, x: Floats, y: Ints) -> None:
        """Reach the same state as `predict_learn`, on rows that are all labelled."""

    def flush(self) -> None:
        """Learn the pending records now."""

    def active_units(self, x: Floats) -> ActiveUnits: ...

    def relevance(self) -> Floats:
        """Each feature's weight in the distance."""

    def state(self) -> State: ...

    def restore(self, state: State) -> None:
        """Take over a `state()`, shape included, in a newly built learner."""
