"""From records in any form to a matrix of numbers and a list of texts.

A value means the same on each of the three ways here, which differ only in speed: a whole batch at
once, a column at a time, or a record at a time.
"""

import math
import struct
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from itertools import chain, starmap
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np

from ranlsh._features.plan import Slots
from ranlsh._features.schema import Schema
from ranlsh._features.survey import Doubles
from ranlsh._features.table import Table
from ranlsh._features.values import (
    CONTAINERS,
    MAX_FEATURES,
    MAX_NAME,
    Record,
    RecordError,
    Value,
    as_number,
    as_text,
    flatten,
    plain,
    shorten,
)

_UNUSUAL = (LookupError, TypeError, ValueError, OverflowError, struct.error)
_NOTHING = (math.nan, "")
_SCALARS = {float, int, bool, str, type(None)}
_WORTH_COLUMNS = 8
"""Fewer records are read more quickly one by one."""


class Cells(NamedTuple):
    numbers: Doubles
    """A row for each record, a column for each number slot; NaN where it is missing."""
    texts: list[str]
    """All of the first text slot, then all of the next; empty where it is missing."""
    others: list[tuple[int, str, Value]]
    """The row, field and value of what has no slot, in that order."""
    errors: dict[int, RecordError]


class Reader:
    def __init__(self, schema: Schema, slots: Slots, are_vectors: bool) -> None:
        self._schema = schema
        self._slots = slots
        # Most fields hold only numbers or only text. The rest are looked at value by value.
        mixed = {name for name in slots.texts if name in slots.numbers or not schema.terms}
        self._mixed = mixed | set(schema.ignored)
        self._names = list(dict.fromkeys([*slots.numbers, *slots.texts, *schema.ignored]))
        self._known = set(self._names)
        key = (lambda name: int(name) if name.isdecimal() else name) if are_vectors else str
        self._row_type = list if are_vectors else dict
        self._all_of = _getter(list(map(key, self._names)))
        self._numbers_of = _getter(list(map(key, slots.numbers)))
        self._texts_of = _getter(list(map(key, slots.texts)))
        self._blank = [math.nan if name in slots.numbers else None for name in self._names]

    def read(self, records: Sequence[Record]) -> Cells:
        if self._names and not self._mixed:
            try:
                return self._read_at_once(records)
            except _UNUSUAL:
                pass
        numbers = np.full((len(records), len(self._slots.numbers)), np.nan)
        cells = Cells(numbers, [""] * (len(records) * len(self._slots.texts)), [], {})
        columns, odd = self._columns_of(records)
        is_wide = isinstance(records, Table) and len(records.columns) > MAX_FEATURES
        others: list[tuple[int, str, Any]] = []
        for name, column in columns:
            if name not in self._known and not is_wide and _are_floats(name, column):
                cells.others.extend((r, name, v) for r, v in enumerate(column) if v is not None)
            else:
                others += [(r, name, column[r]) for r in self._read_column(name, column, cells)]
        if others:
            odd.update(row for row, *cell in others if is_wide or not _is_simple(*cell))
            cells.others.extend((r, name, plain(v)) for r, name, v in others if r not in odd)  # type: ignore[misc]
        if odd:
            cells.others[:] = [each for each in cells.others if each[0] not in odd]
        for row in sorted(odd):
            self._read_record(row, records[row], cells)
        cells.others.sort()
        return cells

    def _read_at_once(self, records: Sequence[Record]) -> Cells:
        """For records that have the usual fields, with the usual types."""
        count, width, size = len(records), len(self._slots.numbers), len(self._names)
        if isinstance(records, Table):
            if len(records.columns) != size:
                raise LookupError
            by_field = _pack(self._numbers_of(records.columns), count * width)
            numbers = by_field.reshape(width, count).T.copy()
            texts = self._texts_of(records.columns)
        else:
            if set(map(type, records)) != {self._row_type} or set(map(len, records)) != {size}:
                raise LookupError
            numbers = _pack_rows(self._numbers_of, records) if width else np.empty((count, 0))
            texts = tuple(zip(*map(self._texts_of, records), strict=True)) if size > width else ()
        return Cells(numbers, list(chain.from_iterable(map(_as_texts, texts))), [], {})

    def _columns_of(self, records: Sequence[Record]) -> tuple[Iterable[Any], set[int]]:
        """Names with their columns, and the rows that those do not hold."""
        if isinstance(records, Table):
            return records.columns.items(), set()
        if self._row_type is dict and (names := _shared_names(records)):
            return zip(names, _columns(records, names), strict=True), set()
        rows: list[Sequence[Any]] = [self._blank] * len(records)
        odd = set(range(len(records)))
        for row, record in enumerate(records):
            if type(record) is self._row_type and len(record) == len(self._names):
                with suppress(LookupError):
                    rows[row] = self._all_of(record)
                    odd.remove(row)
        if len(odd) == len(records):
            return (), odd
        return zip(self._names, zip(*rows, strict=True), strict=True), odd

    def _read_column(self, name: str, column: Sequence[Any], cells: Cells) -> list[int]:
        """Returns the rows whose value has no slot."""
        with suppress(*_UNUSUAL):
            if name in self._slots.numbers and name not in self._mixed:
                parsed = list(map(float, column)) if set(map(type, column)) == {str} else column
                self._put(name, _pack([parsed], len(column)), (), cells)
                return []
            if name in self._slots.texts and name not in self._mixed:
                self._put(name, (), _as_texts(column), cells)
                return []
        try:
            keys = list(zip(column, map(type, column), strict=True))
            known = {key: self._route_cell(name, key[0]) for key in set(keys)}
            routes = list(map(known.__getitem__, keys))
        except TypeError:
            routes = [self._route_cell(name, cell) for cell in column]
        numbers, texts = zip(*(route or _NOTHING for route in routes), strict=True)
        self._put(name, numbers, texts, cells)
        return [row for row, route in enumerate(routes) if route is None]

    def _put(self, name: str, numbers: Any, texts: Sequence[str], cells: Cells) -> None:
        if (slot := self._slots.numbers.get(name)) is not None:
            cells.numbers[:, slot] = numbers
        if (slot := self._slots.texts.get(name)) is not None:
            cells.texts[slot * len(texts) : (slot + 1) * len(texts)] = texts

    def _read_record(self, row: int, record: Record, cells: Cells) -> None:
        try:
            fields = flatten(record)
        except RecordError as error:
            cells.errors[row] = error
            return
        numbers, texts, count = self._slots.numbers, self._slots.texts, len(cells.numbers)
        line = cells.numbers[row]
        for name, value in fields.items():
            if type(value) is float and name in numbers and name not in texts:
                line[numbers[name]] = value
            elif route := self._route(name, value):
                if name in numbers:
                    line[numbers[name]] = route[0]
                if name in texts:
                    cells.texts[texts[name] * count + row] = route[1]
            else:
                cells.others.append((row, name, value))

    def _route_cell(self, name: str, cell: Any) -> tuple[float, str] | None:
        if isinstance(cell, CONTAINERS):
            return None
        return _NOTHING if (value := plain(cell)) is None else self._route(name, value)

    def _route(self, name: str, value: Value) -> tuple[float, str] | None:
        """What a value puts into its field's number slot and text slot. None if it has neither."""
        slots, number = self._slots, as_number(value)
        if number is not None and name in slots.numbers:
            return number, as_text(value) if name in slots.exact else ""
        if name in slots.texts and self._schema.terms:
            return math.nan, as_text(value)
        if name in slots.texts and number is None:
            return math.nan, shorten(as_text(value).strip())
        return _NOTHING if name in self._schema.ignored else None


def _shared_names(records: Sequence[Any]) -> list[str]:
    """All names, if the records are flat dicts that each have a good part of them."""
    if set(map(type, records)) != {dict} or len(records) < _WORTH_COLUMNS:
        return []
    names = list(dict.fromkeys(chain.from_iterable(records)))
    is_dense = len(names) <= min(2 * sum(map(len, records)) / len(records), MAX_FEATURES)
    is_flat = all(map(_is_simple, records[0], records[0].values()))
    return names if is_dense and is_flat and set(map(type, names)) == {str} else []


def _columns(records: Sequence[Any], names: list[str]) -> Iterable[Sequence[Any]]:
    return zip(*(map(record.get, names) for record in records), strict=True)


def _is_simple(name: Any, cell: Any) -> bool:
    return type(name) is str and len(name) <= MAX_NAME and not isinstance(cell, CONTAINERS)


def _are_floats(name: Any, column: Sequence[Any]) -> bool:
    """Finite ones and Nones, under a usable name."""
    is_plain = _is_simple(name, None) and set(map(type, column)) <= {float, type(None)}
    return is_plain and math.isfinite(sum(filter(None, column)))


def thinned(records: Sequence[Record]) -> Sequence[Record]:
    """For a model that has learned nothing, one column that shows each record to be usable."""
    if not isinstance(records, Table) or len(records.columns) > MAX_FEATURES:
        return records
    columns = records.columns.items()
    if all(_is_simple(name, None) and set(map(type, each)) <= _SCALARS for name, each in columns):
        for name, column in columns:
            if _are_floats(name, column) and None not in column:
                return Table({name: column})
    return records


def _pack_rows(numbers_of: Callable[[Any], tuple[Any, ...]], records: Sequence[Record]) -> Doubles:
    """A row for each record. It is quickest if all have the first one's types."""
    is_whole = [type(value) is int for value in numbers_of(records[0])]
    layout = struct.Struct("".join(["q" if each else "d" for each in is_whole]))
    try:
        packed = b"".join(starmap(layout.pack, map(numbers_of, records)))
    except struct.error:
        numbers = _pack(list(map(numbers_of, records)), len(records) * len(is_whole))
        return numbers.reshape(len(records), -1).copy()
    floats = np.frombuffer(packed).reshape(len(records), -1)
    if all(is_whole):
        return floats.view(np.int64).astype(np.float64)
    return np.where(is_whole, floats.view(np.int64), floats) if any(is_whole) else floats.copy()


def _pack(parts: Sequence[Sequence[Any]], count: int) -> Doubles:
    """Numbers and Nones, end to end."""
    values: list[Any] = []
    for part in parts:
        values += part
    if values and type(values[0]) is type(values[-1]) is int:
        with suppress(struct.error):  # Whole numbers are quicker to pack as they are.
            return np.frombuffer(struct.pack(f"{count}q", *values), np.int64).astype(np.float64)
    try:
        return np.frombuffer(struct.pack(f"{count}d", *values))
    except struct.error:
        filled = [math.nan if value is None else value for value in values]
        return np.frombuffer(struct.pack(f"{count}d", *filled))


def _as_texts(column: Sequence[Any]) -> Sequence[str]:
    kinds = set(map(type, column))
    if kinds == {str}:
        return column
    if kinds == {int} and min(column) > -(2**64) and max(column) < 2**64:
        return list(map(str, column))
    if any(issubclass(kind, CONTAINERS) for kind in kinds):
        raise TypeError
    return ["" if value is None else as_text(value) for value in map(plain, column)]


def _getter(keys: Sequence[object]) -> Callable[[Any], tuple[Any, ...]]:
    """Like `itemgetter`, but it gives a tuple for any number of keys."""
    if len(keys) > 1:
        return itemgetter(*keys)
    return (lambda record: (record[keys[0]],)) if keys else lambda record: ()
