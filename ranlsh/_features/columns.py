"""Which column of the vector each field or category has, and how it is scaled."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import groupby, takewhile
from typing import Any, Self

import numpy as np

from ranlsh._features.survey import FLAG_SCALE, centre_and_scale, reason_to_ignore
from ranlsh._features.values import MAX_FEATURES, Fields, Value
from ranlsh._learners.contract import Floats

MAX_CATEGORIES = 256
MAX_IGNORED = 256
MAX_STRAYS = 16384
LINEAR_RANGE = 3.0
"""Past this many deviations a value grows logarithmically."""


@dataclass
class Columns:
    """Columns are only ever added, and 0 in one always means "usual or absent".

    So what a learner knows stays true when a new field or category gets its column. Only a
    number that has mostly left its scale is fitted anew, and must be learned again.
    """

    numbers: dict[str, int] = field(default_factory=dict)
    categories: dict[str, dict[str, int]] = field(default_factory=dict)
    ignored: dict[str, str] = field(default_factory=dict)
    names: list[str] = field(default_factory=list)
    centres: list[float] = field(default_factory=list)
    scales: list[float] = field(default_factory=list)
    """Infinite while a number has been constant."""
    strays: dict[str, list[Value]] = field(default_factory=dict)
    """Values in labelled records that no column could take, until `adopt_strays`."""

    @classmethod
    def fitted_to(cls, records: Sequence[Fields]) -> Self:
        values: defaultdict[str, list[Value]] = defaultdict(list)
        for names, alike in groupby(records, tuple):
            for name, column in zip(names, zip(*map(dict.values, alike), strict=True), strict=True):
                values[name] += column
        columns = cls(strays=dict(values))
        columns.adopt_strays(len(records))
        return columns

    def note(self, name: str, value: Value) -> None:
        if name not in self.ignored:
            self.strays.setdefault(name, []).append(value)

    def adopt_strays(self, records: int) -> bool:
        """Give columns to what came often enough in the last `records`. True if any changed."""
        before = (self.centres + self.scales, len(self.ignored))
        often = 3 if records >= 128 else 1
        for name in sorted(self.strays):
            numbers, texts = _by_type(self.strays.pop(name))
            if left := self._adopt(name, numbers, texts, often, records):
                self.strays[name] = left[-records:]
        if sum(map(len, self.strays.values())) > MAX_STRAYS:
            self.strays.clear()
        return before != (self.centres + self.scales, len(self.ignored))

    def _adopt(
        self, name: str, numbers: list[float], texts: list[str], often: int, records: int
    ) -> list[Value]:
        """Returns the values that go on waiting."""
        if name not in self.numbers and name not in self.categories:
            full = len(self.names) >= MAX_FEATURES
            if reason := "no column left" if full else reason_to_ignore(name, numbers, texts):
                self._ignore(name, reason)
                return []
        if len(numbers) >= often and self._adopt_numbers(name, numbers, records):
            numbers = []
        known, counts = self.categories.get(name, {}), Counter(texts)
        for text in takewhile(lambda text: counts[text] >= often, dict(counts.most_common())):
            if len(known) == MAX_CATEGORIES or len(self.names) >= MAX_FEATURES:
                self._ignore(name, f"all but its first {len(known)} categories")
                break
            known[text] = self._add(name, 0.0, FLAG_SCALE)
            self.categories[name] = known
        return [*numbers, *(text for text in texts if text not in known)]

    def _adopt_numbers(self, name: str, numbers: list[float], records: int) -> bool:
        if (column := self.numbers.get(name)) is not None:
            if math.isinf(self.scales[column]):  # A constant now varies, and stays the centre.
                self.scales[column] = centre_and_scale([*numbers, self.centres[column]])[1]
            elif 2 * len(numbers) > records and len(set(numbers)) > 1:  # It has left its scale.
                self.centres[column], self.scales[column] = centre_and_scale(numbers)
        elif len(self.names) >= MAX_FEATURES:
            return False
        elif 2 * len(numbers) <= records and min(numbers) == 1:
            # A tag or a count, which is absent rather than 0.
            self.numbers[name] = self._add(name, 0.0, centre_and_scale([*numbers, 0.0])[1])
        else:
            self.numbers[name] = self._add(name, *centre_and_scale(numbers))
        return True

    def _ignore(self, name: str, reason: str) -> None:
        if len(self.ignored) < MAX_IGNORED:
            self.ignored.setdefault(name, reason)

    def _add(self, name: str, centre: float, scale: float) -> int:
        self.names.append(name)
        self.centres.append(centre)
        self.scales.append(scale)
        return len(self.names) - 1

    def describe(self, vector: Floats) -> Fields:
        """The record that comes nearest to this vector."""
        excess = np.maximum(np.abs(vector) - LINEAR_RANGE, 0)
        deviations = (vector + np.sign(vector) * (np.expm1(excess) - excess)).tolist()
        fields: Fields = {}
        for name, column in self.numbers.items():
            scale = self.scales[column] if np.isfinite(self.scales[column]) else 0
            fields[name] = self.centres[column] + scale * deviations[column]
        for name, columns in self.categories.items():
            strength, text = max((deviations[column], text) for text, column in columns.items())
            if strength > 0.5 / FLAG_SCALE:
                fields[name] = text
        return fields


def _by_type(values: list[Any]) -> tuple[list[float], list[str]]:
    if str not in set(map(type, values)):
        return values, []
    return [v for v in values if type(v) is not str], [v for v in values if type(v) is str]
