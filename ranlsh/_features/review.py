"""Keeping a schema true to its stream: new readings, new scales, and the end of what is idle."""

import math
from collections import defaultdict
from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

from ranlsh._features.adoption import Adoption
from ranlsh._features.crosses import add_pairs
from ranlsh._features.schema import Column, Schema
from ranlsh._features.values import Fields, Value

MAX_STRAYS = 16384
MAX_STRAY_CHARACTERS = 1_000_000
COLLAPSED = 0.05
"""A number whose whole range has shrunk to this many deviations has changed its unit."""
PATIENCE = (1024, 16)
"""A column is idle after this many labelled records, and this many more for each use."""
FEWEST_IDLE = 16


class Kept(NamedTuple):
    """The positions of what stays."""

    columns: list[int]
    groups: list[int]


def fit(schema: Schema, records: Sequence[Fields]) -> None:
    """Give an empty schema the readings that these records call for."""
    values: defaultdict[str, list[Value]] = defaultdict(list)
    for names, alike in groupby(records, tuple):
        for name, column in zip(names, zip(*map(dict.values, alike), strict=True), strict=True):
            values[name] += column
    schema.strays = dict(values)
    _adopt_strays(schema, Adoption(schema, len(records)), len(records))
    schema.clear_tallies()


def review(schema: Schema, records: int) -> bool:
    """Act on what the last `records` labelled records held. True if any reading changed."""
    before = _outline(schema)
    adoption = Adoption(schema, records)
    for column, tally in zip(list(schema.columns), schema.tallies.tolist(), strict=True):
        count = int(tally[0])
        column.uses += count
        column.idle = 0 if count else column.idle + records
        if not (schema.terms and count):
            continue
        if column.kind == "counter":
            _watch_counter(column, *tally[2:4])
        elif column.kind == "number" and not column.sparse:
            _follow_collapse(column, *tally)
            if records - count >= 3 and column.uses > count:
                adoption.flag_absence(column.field)
    _adopt_strays(schema, adoption, records)
    schema.clear_tallies()
    return before != _outline(schema)


def _outline(schema: Schema) -> object:
    scales = [
        (c.kind, c.kind == "counter" or (c.centre, c.scale), c.markers) for c in schema.columns
    ]
    return scales, len(schema.groups), len(schema.ignored), len(schema.closed)


def _adopt_strays(schema: Schema, adoption: Adoption, records: int) -> None:
    strays, schema.strays = schema.strays, {}
    for name in sorted(strays):
        if waiting := adoption.adopt(name, in_order(strays[name])):
            schema.strays[name] = waiting[-records:]
    sizes = [len(v) if isinstance(v, str) else 1 for each in schema.strays.values() for v in each]
    if len(sizes) > MAX_STRAYS or sum(sizes) > MAX_STRAY_CHARACTERS:
        schema.strays.clear()
    if strays and schema.terms:
        add_pairs(schema)


def in_order(strays: list[Value]) -> list[Value]:
    """Numbers, then text. How the two were mingled depends on the batches."""
    return sorted(strays, key=str.__instancecheck__) if str in set(map(type, strays)) else strays


def _watch_counter(column: Column, low: float, high: float) -> None:
    """One that starts again is no row number, but a quantity with the range that it has shown."""
    top = column.centre + column.scale
    if low < column.centre + column.scale / 4:
        low, high = min(low, column.centre), max(high, top)
        column.kind, column.centre = "number", (low + high) / 2
        column.scale = (high - low) / math.sqrt(12)
    else:
        column.scale = max(high, top) - column.centre


def _follow_collapse(
    column: Column, count: float, first: float, low: float, high: float, total: float, square: float
) -> None:
    if count >= 64 and 0 < high - low < COLLAPSED * column.scale < math.inf:
        mean = total / count
        deviation = math.sqrt(max(square / count - mean * mean, 0))
        if (high - low) / 12 < deviation < math.inf:  # not a constant with a few exceptions
            column.centre, column.scale = first + mean, max(deviation, (high - low) / 6)


def retire_idle(schema: Schema) -> Kept | None:
    """Drop the columns that have long been unused, once they are enough to cost time."""
    least, per_use = PATIENCE
    busy = [i for i, c in enumerate(schema.columns) if c.idle < least + per_use * c.uses]
    if len(schema.columns) - len(busy) < max(FEWEST_IDLE, len(schema.columns) / 8):
        return None
    gone = {column.field for column in schema.columns}
    gone -= {schema.columns[i].field for i in busy}
    gone.difference_update(schema.closed)
    groups = [i for i, group in enumerate(schema.groups) if gone.isdisjoint(group.fields)]
    schema.columns = [schema.columns[i] for i in busy]
    schema.groups = [schema.groups[i] for i in groups]
    schema.clear_tallies()
    return Kept(busy, groups)
