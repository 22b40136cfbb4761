"""How each field is read: as dense columns, as groups of sparse terms, or both."""

import dataclasses
import math
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from ranlsh._features.prose import Prose
from ranlsh._features.values import MAX_KEPT, Value, as_number, shorten

TYPES = ("text", "categorical", "numeric")
LABEL = "@label"
"""Declared as categorical, labels are taken exactly as they are spelled."""
MAX_MARKERS = 4

TALLY = np.dtype([(name, float) for name in ("count", "first", "low", "high", "sum", "squares")])
"""What a column held in the labelled records since the last review. Sums are from `first`."""


def check_types(types: Mapping[str, str] | None) -> dict[str, str]:
    for name, given in (types or {}).items():
        if given not in TYPES:
            raise ValueError(f"the type of {name!r} must be one of {TYPES}, not {given!r}")
    return {str(name): given for name, given in sorted((types or {}).items(), key=str)}


@dataclass
class Column:
    """One place in the vector, where 0 always means "usual or absent".

    So what a learner knows stays true when another column is added.
    """

    field: str
    kind: Literal["number", "counter", "absence", "category", "hour", "contrast"]
    """A counter has only ever risen, and is 0 until it starts again. A contrast is how far a number
    strays from another that it usually follows."""
    detail: str = ""
    """The category; "sine" or "cosine" of the hour; the other field of a contrast."""
    centre: float = 0.0
    """For a counter its lowest value, and for a contrast its slope on the other field."""
    scale: float = math.inf
    """Infinite while a number has been constant. For a counter, its range."""
    markers: list[float] = dataclasses.field(default_factory=list)
    """Values such as -9999, which stand for "no reading"."""
    has_tail: bool = False
    """Many different values have lain far off its scale, so one more is no marker."""
    sparse: bool = False
    """Absent means 0, which is therefore the centre."""
    uses: int = 0
    idle: int = 0
    """Labelled records since it was last used."""


@dataclass
class Group:
    """The terms that one reading of a field gives. A learner trusts them as one."""

    kind: Literal["other", "code", "id", "category", "words", "letters", "time", "pair"]
    """A code is a whole number taken as a name, and an id one that is spread as names are. The
    other terms are of fields with no reading."""
    fields: list[str]
    uses: int = 0
    idle: int = 0
    """Labelled records since it last gave a term."""


@dataclass
class Schema:
    terms: bool
    """Whether the learner takes terms. If not, fields that need them are `ignored`."""
    types: dict[str, str] = field(default_factory=dict)
    columns: list[Column] = field(default_factory=list)
    groups: list[Group] = field(default_factory=lambda: [Group("other", [])])
    ignored: dict[str, str] = field(default_factory=dict)
    closed: list[str] = field(default_factory=list)
    """Fields with too many different values for each to get a column."""
    exact: list[str] = field(default_factory=list)
    """Fields with whole numbers that a float would round."""
    forms: dict[str, str] = field(default_factory=dict)
    """Fields whose values are unpacked first, in this order."""
    prose: dict[str, Prose] = field(default_factory=dict)
    """Fields of free text, which is cleaned first."""
    strays: dict[str, list[Value]] = field(default_factory=dict)
    """Values in labelled records that no column could take, until the next review."""
    tallies: NDArray[np.void] = field(default_factory=lambda: np.zeros(0, TALLY))
    group_tallies: NDArray[np.int64] = field(default_factory=lambda: np.zeros(1, np.int64))
    """The labelled records since the last review in which each group gave a term."""

    def type_of(self, name: str) -> str | None:
        """What was declared, in any capitals, for this field or for a list or map that holds it."""
        if not self.types:
            return None
        types = {each.casefold(): kind for each, kind in self.types.items()} | self.types
        while not (kind := types.get(name) or types.get(name.casefold())) and "." in name:
            name = name.rpartition(".")[0]
        return kind

    def is_in_address(self, name: str) -> bool:
        """Whether this is the host or a network of an IP address, which is a name and no more."""
        return self.forms.get(name.rpartition(".")[0]) == "address"

    def note(self, name: str, value: Value) -> None:
        if name not in self.ignored:
            self.strays.setdefault(name, []).append(self.kept(value))

    def kept(self, value: Value) -> Value:
        """As much of a value as is read."""
        if not isinstance(value, str):
            return value
        if self.terms:
            return value[:MAX_KEPT]
        number = as_number(value)
        return shorten(value.strip()) if number is None else number

    def columns_by_field(self) -> defaultdict[str, list[Column]]:
        by_field = defaultdict(list)
        for column in self.columns:
            by_field[column.field].append(column)
        return by_field

    def kinds_of_groups(self) -> list[str]:
        """A text that is taken whole, as one category, is a phrase."""
        texts = [group.fields for group in self.groups if group.kind == "words"]
        return [
            "phrase" if group.kind == "category" and group.fields in texts else group.kind
            for group in self.groups
        ]

    def clear_tallies(self) -> None:
        self.tallies = _cleared(self.tallies, len(self.columns))
        self.group_tallies = _cleared(self.group_tallies, len(self.groups))


def _cleared(tallies: NDArray[Any], length: int) -> NDArray[Any]:
    if len(tallies) != length:
        return np.zeros(length, tallies.dtype)
    tallies.fill(0)  # An encoder holds this very array.
    return tallies
