"""What the tables are a function of: records, cut down to a few hashes and numbers, and labels."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ranlsh._entities.lru import Keys
from ranlsh._features.labels import class_names

Seconds = NDArray[np.float64]


class Compared(NamedTuple):
    """A field of the records that is compared with what is usual for their entities."""

    name: str
    is_number: bool


@dataclass(frozen=True, eq=False)
class Activity:
    """Records as the tables see them, a row for each. No entity or category stands in the clear."""

    kinds: tuple[str, ...]
    keys: Keys
    """A column for each kind, with 0 where the record has no such entity."""
    times: Seconds
    marks: Keys
    """The same for a record that is delivered again, and 0 for one without an id."""
    fields: tuple[Compared, ...]
    values: NDArray[np.float32]
    """A column for each field: its number, 16 bits of its category's hash, or NaN."""

    def __len__(self) -> int:
        return len(self.times)

    def __getitem__(self, rows: Any) -> Self:
        arrays = {name: getattr(self, name)[rows] for name in ("keys", "times", "marks", "values")}
        return replace(self, **arrays)

    def outcomes(self, labels: Sequence[Any], known: ArrayLike = -np.inf) -> "Outcomes":
        """These records' labels, and from when they count. None stands for no label."""
        if len(labels) != len(self):
            raise ValueError(f"there are {len(self)} records, but {len(labels)} labels")
        names, errors = class_names(labels)
        if errors:
            raise next(iter(errors.values()))
        known = np.broadcast_to(np.asarray(known, np.float64), len(self))
        signs = np.ones(len(self), np.int8)
        every = Outcomes(
            self.kinds, self.keys, self.times, self.marks, np.array(names, object), known, signs
        )
        return every[np.array([name is not None for name in names], np.bool_)]


@dataclass(frozen=True, eq=False)
class Outcomes:
    """Labels, a row for each, beside the `keys`, `times` and `marks` of their records."""

    kinds: tuple[str, ...]
    keys: Keys
    times: Seconds
    marks: Keys
    classes: NDArray[np.object_]
    """Each label's `class_name`."""
    known: Seconds
    """A label is held back until a record of this time comes."""
    signs: NDArray[np.int8]
    """1 for a label, and -1 for one that is taken back."""

    def __len__(self) -> int:
        return len(self.times)

    def __getitem__(self, rows: Any) -> Self:
        names = ("keys", "times", "marks", "classes", "known", "signs")
        return replace(self, **{name: getattr(self, name)[rows] for name in names})

    def taken_back(self) -> Self:
        """What undoes these."""
        return replace(self, signs=-self.signs)


def keys_for(kinds: Sequence[str], events: Activity | Outcomes) -> Keys:
    """The events' keys for these kinds, of which they may lack some."""
    if tuple(kinds) == events.kinds:
        return events.keys
    keys = np.zeros((len(events), len(kinds)), np.uint64)
    for column, kind in enumerate(kinds):
        if kind in events.kinds:
            keys[:, column] = events.keys[:, events.kinds.index(kind)]
    return keys
