"""Records to vectors."""

import math
import struct
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import chain, starmap
from operator import getitem, itemgetter
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ranlsh._features.columns import LINEAR_RANGE, Columns
from ranlsh._features.table import Table
from ranlsh._features.values import VECTORS, Record, RecordError, flatten
from ranlsh._learners.contract import Floats, Ints
from ranlsh._native.compiler import kernel

FURTHEST = 12.0
"""No value, however extreme, is encoded further from 0 than this."""
OFF_SCALE = 10.0
"""Deviations past which a value suggests that its column's scale is wrong."""

Doubles = NDArray[np.float64]
Reader = Callable[[Record], tuple[Any, ...]]
_NOT_USUAL = (LookupError, TypeError, ValueError, OverflowError, struct.error)


class Encoded(NamedTuple):
    x: Floats
    errors: dict[int, RecordError]
    """By row."""
    foreign: list[int]
    """The rows with no value that a column takes."""


class Encoder:
    """Encodes by one state of the columns; build another when they change.

    A record with exactly the usual fields is read in one call. Any other is flattened and placed
    value by value, to the same effect.
    """

    def __init__(self, columns: Columns, vector_length: int | None) -> None:
        self.columns = columns
        self.vector_length = vector_length
        self.width = max(len(columns.names), 1)
        self._centres = np.array(columns.centres or [0.0])
        self._inverse_scales = 1 / np.array(columns.scales or [np.inf])

        texts = {name: c for name, c in columns.categories.items() if name not in columns.numbers}
        keys = {str(i): i for i in range(vector_length or 0)}
        self._usual_type = list if vector_length else dict
        known = len({*columns.numbers, *texts, *columns.ignored})
        self._usual_size = known if vector_length in (None, known) else None
        self._values_of = _reader(
            [keys.get(name, name) for name in columns.numbers],
            {keys.get(name, name): categories for name, categories in texts.items()},
            [keys.get(name, name) for name in columns.ignored],
        )
        self._number_columns = np.array(list(columns.numbers.values()), np.int32)
        self._row = struct.Struct(f"{len(columns.numbers) + len(texts)}d")
        self._whole_row = struct.Struct(self._row.format.replace("d", "q"))
        self._blank = np.full(self._row.size // 8, np.nan).tobytes()

    def encode(self, records: Sequence[Record], labelled: NDArray[np.bool_]) -> Encoded:
        """What a labelled record holds and the columns cannot take is noted in them as a stray."""
        raw = np.full((len(records), self.width), np.nan)
        unusual = _place_usual(self._read_usual(records), self._number_columns, raw)
        errors: dict[int, RecordError] = {}
        foreign = []
        for row in np.flatnonzero(unusual).tolist():
            try:
                if not self._place(records[row], raw[row], labelled[row]):
                    foreign.append(row)
            except RecordError as error:
                errors[row] = error
        x = np.empty(raw.shape, np.float32)
        for row, column in _standardise(raw, self._centres, self._inverse_scales, x, labelled):
            self.columns.note(self.columns.names[column], float(raw[row, column]))
        return Encoded(x, errors, foreign)

    def _read_usual(self, records: Sequence[Record]) -> Doubles:
        """Each record's numbers, then the columns of its categories; all NaN if it is unusual."""
        if isinstance(records, Table):
            with suppress(*_NOT_USUAL):
                return self._read_table(records)
            records = list(records)
        kind, size = self._usual_type, self._usual_size
        usual = [each if type(each) is kind and len(each) == size else () for each in records]
        shape = (len(usual), self._row.size // 8)
        with suppress(*_NOT_USUAL):  # Whole numbers are quicker to pack as they are.
            whole = b"".join(starmap(self._whole_row.pack, map(self._values_of, usual)))
            return np.frombuffer(whole, np.int64).reshape(shape).astype(np.float64)
        packed = starmap(self._row.pack, map(self._values_of, usual))
        rows: list[bytes] = []
        while len(rows) < len(usual):
            try:
                rows.extend(packed)  # goes on after the record that it failed at
            except _NOT_USUAL:
                rows.append(self._pack_text(usual[len(rows)]))
        return np.frombuffer(b"".join(rows)).reshape(shape)

    def _read_table(self, table: Table) -> Doubles:
        if len(table.columns) != self._usual_size or self._usual_type is list:
            raise LookupError
        numbers = [table.columns[name] for name in self.columns.numbers]
        if self.columns.categories or self.columns.ignored:
            raise LookupError
        packed = struct.pack(f"{len(numbers) * len(table)}d", *chain.from_iterable(numbers))
        return np.frombuffer(packed).reshape(len(numbers), len(table)).T.copy()

    def _pack_text(self, record: Record) -> bytes:
        """A usual record may still hold numbers as text."""
        try:
            return self._row.pack(*map(float, self._values_of(record)))
        except _NOT_USUAL:
            return self._blank

    def _place(self, record: Record, row: Doubles, labelled: bool) -> bool:
        """Returns whether any value found a column."""
        if isinstance(record, VECTORS) and self.vector_length not in (None, len(record)):
            message = f"features has {len(record)} values; the first had {self.vector_length}"
            raise RecordError("wrong_length", message)
        numbers, categories = self.columns.numbers, self.columns.categories
        placed = False
        for name, value in flatten(record).items():
            if isinstance(value, str):
                column, number = categories.get(name, {}).get(value), 1.0
            else:
                column, number = numbers.get(name), value
            if column is not None:
                row[column], placed = number, True
            elif labelled:
                self.columns.note(name, value)
        return placed


def _reader(
    numbers: Sequence[object], texts: dict[object, dict[str, int]], ignored: Sequence[object]
) -> Reader:
    """Reads a record's numbers, and then the columns of its categories."""
    numbers_of, texts_of, categories = _getter(numbers), _getter(list(texts)), list(texts.values())
    ignored_of = _getter(ignored)

    def with_texts(record: Record) -> tuple[Any, ...]:
        return (*numbers_of(record), *map(getitem, categories, texts_of(record)))

    values_of = with_texts if texts else numbers_of
    # Where an ignored field is missing, a new one stands in its place.
    return (lambda record: ignored_of(record) and values_of(record)) if ignored else values_of


def _getter(keys: Sequence[object]) -> Reader:
    """Like `itemgetter`, but it gives a tuple for any number of keys."""
    if len(keys) > 1:
        return itemgetter(*keys)
    return lambda record: tuple([record[key] for key in keys])


@kernel
def _place_usual(usual: Doubles, number_columns: Ints, raw: Doubles) -> NDArray[np.bool_]:
    """Returns which rows held nothing."""
    empty = np.ones(len(raw), np.bool_)
    for row in range(len(raw)):
        for i in range(usual.shape[1]):
            value = usual[row, i]
            if math.isfinite(value):
                empty[row] = False
                if i < len(number_columns):
                    raw[row, number_columns[i]] = value
                else:
                    raw[row, int(value)] = 1.0
    return empty


@kernel
def _standardise(
    raw: Doubles, centres: Doubles, inverse_scales: Doubles, x: Floats, labelled: NDArray[np.bool_]
) -> list[tuple[int, int]]:
    """Returns the places of labelled values that are off the scale, or differ from a constant."""
    strays = []
    for row in range(raw.shape[0]):
        for i in range(raw.shape[1]):
            gap = raw[row, i] - centres[i]
            z = gap * inverse_scales[i]
            if (abs(z) > OFF_SCALE or (inverse_scales[i] == 0 and abs(gap) > 0)) and labelled[row]:
                strays.append((row, i))
            if abs(z) > LINEAR_RANGE:
                size = LINEAR_RANGE + math.log1p(abs(z) - LINEAR_RANGE)
                z = math.copysign(min(size, FURTHEST), z)
            x[row, i] = 0.0 if math.isnan(z) else z
    return strays
