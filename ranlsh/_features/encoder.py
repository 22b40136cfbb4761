"""Records to columns and terms."""

import math
from collections.abc import Sequence
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ranlsh._features.cells import Cells, Reader
from ranlsh._features.dense import place_category, place_contrasts, place_number
from ranlsh._features.forms.unpacking import unpack_all
from ranlsh._features.plan import OTHER, Plan, plan_for, slots_for
from ranlsh._features.prose import WATCHED, Prose
from ranlsh._features.schema import Schema
from ranlsh._features.sparse import (
    TERMS_PER_CHARACTER,
    TERMS_PER_GROUP,
    Row,
    finish_group,
    list_terms,
    put,
)
from ranlsh._features.survey import Doubles
from ranlsh._features.text import Characters, character_kinds, characters, split_cells
from ranlsh._features.values import Record, RecordError, Value, as_number, flatten
from ranlsh._learners.contract import TERM, UNLABELLED, Floats, Ints, Terms
from ranlsh._native.compiler import kernel, step
from ranlsh._native.handle import Handle
from ranlsh._native.index import ABSENT, find

_EMPTY_ROW = -1
_SHORT = 12
"""No longer text stands for a missing value."""
_NO_ROWS = np.zeros(0, np.int32)
_NO_KINDS = np.zeros(0, np.uint8)


class Encoded(NamedTuple):
    x: Floats
    terms: Terms
    errors: dict[int, RecordError]
    """By row."""
    foreign: list[int]
    """The rows with no value that is read."""


class Encoder:
    """Encodes by one state of a schema; build another when that changes."""

    def __init__(self, schema: Schema, are_vectors: bool = False) -> None:
        self.schema = schema
        self.width = max(len(schema.columns), 1)
        slots = slots_for(schema)
        self._names = [*slots.numbers, *slots.texts]
        self._reader = Reader(schema, slots, are_vectors)
        self._prose = [(slots.texts[name], prose) for name, prose in schema.prose.items()]
        has_words = any(group.kind == "words" for group in schema.groups)
        kinds = character_kinds() if has_words else _NO_KINDS
        self._terms_per_character = TERMS_PER_CHARACTER * has_words
        self._plan = Handle((plan_for(schema, slots), kinds))

    def encode(self, records: Sequence[Record], y: Ints | None = None) -> Encoded:
        """The schema tallies the rows that have a class in `y`, and notes their strays.

        A row that cannot be used loses its class.
        """
        count, schema = len(records), self.schema
        y = np.full(count, UNLABELLED, np.int32) if y is None else y
        records = unpack_all(schema.forms, records)
        cells = self._reader.read(records)
        for row in cells.errors:
            y[row] = UNLABELLED
        for slot, prose in self._prose:
            _clean(prose, cells.texts, slot * count, y)
        texts, other_rows = cells.texts, _NO_ROWS
        if cells.others and schema.terms:
            others = [(row, _other_term(name, value)) for row, name, value in cells.others]
            texts = texts + [text for _, text in others if text]
            other_rows = np.array([row for row, text in others if text], np.int32)
        chars = characters(texts, folded=True)

        room = TERMS_PER_GROUP * len(schema.groups) * count + len(other_rows)
        terms = Terms(
            np.empty(count + 1, np.int32),
            np.empty(room + self._terms_per_character * len(chars), TERM),
        )
        x = np.zeros((count, self.width), np.float32)
        remarks = _encode(self._plan, cells.numbers, chars, other_rows, y, x, *terms)
        encoded = Encoded(x, terms, cells.errors, [])
        if remarks or cells.others:
            self._follow_up(remarks, records, cells, y, encoded)
        return encoded

    def _follow_up(
        self, remarks: list[Any], records: Sequence[Record], cells: Cells, y: Ints, encoded: Encoded
    ) -> None:
        count, numbers = cells.numbers.shape
        for row, slot in remarks:
            if slot >= numbers:
                self.schema.note(self._names[slot], cells.texts[(slot - numbers) * count + row])
            elif slot != _EMPTY_ROW:
                self.schema.note(self._names[slot], float(cells.numbers[row, slot]))
            elif row not in encoded.errors:
                try:
                    flatten(records[row])
                    encoded.foreign.append(row)
                except RecordError as error:
                    encoded.errors[row], y[row] = error, UNLABELLED
        for row, name, value in cells.others:
            if y[row] != UNLABELLED:
                self.schema.note(name, value)


def _clean(prose: Prose, texts: list[str], start: int, y: Ints) -> None:
    """A field's texts stand from `start` on. Some of the labelled ones go into its sample."""
    column = texts[start : start + len(y)]
    labelled = [t for t in compress(column, (y != UNLABELLED).tolist()) if len(t.strip()) > _SHORT]
    for text in labelled[-prose.seen % WATCHED :: WATCHED]:
        prose.watch(text)
    prose.seen += len(labelled)
    if not prose.is_clean(column):
        texts[start : start + len(y)] = map(prose.cleaned, column)


def _other_term(name: str, value: Value) -> str:
    """A field without a reading counts by its text, or by being there."""
    number = as_number(value)
    return f"{name}={value}" if number is None else name if number else ""


@kernel
def _encode(
    state: Handle[tuple[Plan, NDArray[np.uint8]]],
    numbers: Doubles,
    chars: Characters,
    other_rows: Ints,
    y: Ints,
    x: Floats,
    starts: Ints,
    terms: NDArray[Any],
) -> list[tuple[int, int]]:
    """Returns the row and slot of each stray, and the rows that hold nothing that is read."""
    plan, kinds = state.value
    count, slots = len(x), len(plan.texts)
    cells = count * slots + len(other_rows)
    bounds, keys = np.empty((cells, 2), np.int32), np.empty(cells, np.uint64)
    split_cells(chars, bounds, keys)
    row_bounds, row_keys = np.empty((slots, 2), np.int32), np.empty(slots, np.uint64)
    strays = np.empty(numbers.shape[1] + slots + 1, np.int64)
    names = np.empty(len(plan.groups), np.uint64)
    placed = np.empty(slots, np.bool_)
    remarks = []
    at = other = 0
    for row in range(count):
        for slot in range(slots):
            cell = slot * count + row
            is_missing = find(plan.missing, keys[cell]) != ABSENT
            row_bounds[slot, 0], row_keys[slot] = bounds[cell, 0], keys[cell]
            row_bounds[slot, 1] = bounds[cell, 0 if is_missing else 1]
        record = Row(numbers[row], row_bounds, row_keys, placed, chars, kinds, names)
        for i in range(_fill_columns(plan, record, x[row], y[row] != UNLABELLED, strays)):
            remarks.append((row, strays[i]))
        starts[row] = at
        at = first = list_terms(plan, record, x[row], y[row] != UNLABELLED, terms, at)
        while other < len(other_rows) and other_rows[other] == row:
            at = put(terms, at, keys[count * slots + other])
            other += 1
        finish_group(plan, OTHER, terms, first, at)
    starts[count] = at
    return remarks


@step
def _fill_columns(plan: Plan, row: Row, x: Floats, labelled: bool, remarks: NDArray[Any]) -> int:
    """Lists the slots of strays, and `_EMPTY_ROW` if need be. Returns how many that makes."""
    count, is_read = 0, False
    for slot in range(len(row.keys)):
        if row.bounds[slot, 0] < row.bounds[slot, 1]:
            is_placed = row.placed[slot] = place_category(plan, slot, row.keys[slot], x, labelled)
            is_read |= is_placed or len(plan.groups) > 1
            if labelled and not is_placed and plan.texts[slot].is_open:
                remarks[count] = len(row.numbers) + slot
                count += 1
    for value in row.numbers:
        is_read |= math.isfinite(value)
    labelled &= is_read  # It may yet be refused, and then must leave no trace.
    for slot in range(len(row.numbers)):
        if place_number(plan, slot, row.numbers[slot], x, labelled) and labelled:
            remarks[count] = slot
            count += 1
    place_contrasts(plan, x, labelled)
    remarks[count] = _EMPTY_ROW
    return count + (not is_read)
