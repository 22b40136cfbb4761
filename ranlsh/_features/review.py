"""Keeping a schema true to its stream: new readings, new scales, and the end of what is idle."""

import math
from collections import defaultdict
from collections.abc import Sequence
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple

from ranlsh._features.adoption import Adoption, fewest_for, in_order
from ranlsh._features.crosses import add_pairs
from ranlsh._features.forms.choice import choose_forms, settle_date_orders
from ranlsh._features.forms.unpacking import unpack
from ranlsh._features.scales import known_scale
from ranlsh._features.schema import Column, Group, Schema
from ranlsh._features.values import Fields, Value

MAX_STRAYS = 16384
MAX_STRAY_CHARACTERS = 1_000_000
MAX_STRAY_FIELDS = 128
"""Each costs time at every review. Where rare fields count as terms, they need not wait."""
COLLAPSED = 0.05
"""A number whose whole range has shrunk to this many deviations has changed its unit."""
PATIENCE = (1024, 16)
"""A column or group is idle after this many labelled records, and this many more for each use."""
FEWEST_IDLE = 16
_DEEPEST_FORM = 4
"""Such as an address in a list of names and values in JSON in a text."""


class Kept(NamedTuple):
    """The positions of what stays."""

    columns: list[int]
    groups: list[int]


def fit(schema: Schema, records: Sequence[Fields]) -> None:
    """Give an empty schema the readings that these records call for."""
    values = _by_field(records)
    for _ in range(_DEEPEST_FORM):
        if forms := choose_forms(schema, values, fewest_for(len(records))):
            schema.forms |= forms
            records = [unpack(forms, dict(record)) for record in records]
            values = _by_field(records)
        else:
            break
    schema.strays = values
    _adopt_strays(schema, Adoption(schema, len(records)), len(records))
    schema.clear_tallies()


def _by_field(records: Sequence[Fields]) -> dict[str, list[Value]]:
    values: defaultdict[str, list[Value]] = defaultdict(list)
    for names, alike in groupby(records, tuple):
        for name, column in zip(names, zip(*map(dict.values, alike), strict=True), strict=True):
            values[name] += column
    return dict(values)


def review(schema: Schema, records: int) -> bool:
    """Act on what the last `records` labelled records held. True if any reading changed."""
    _count_uses(schema.columns, schema.tallies["count"].astype(int).tolist(), records)
    _count_uses(schema.groups, schema.group_tallies.tolist(), records)
    changed, gappy = False, []
    for column, tally in zip(schema.columns, schema.tallies.tolist(), strict=True):
        count, _, low, high, _, _ = tally
        if column.kind == "counter" and count:
            changed |= _watch_counter(column, low, high)
        elif column.kind == "number" and schema.terms and count and not column.sparse:
            if known_scale(column.field):
                continue
            if 0 < high - low < COLLAPSED * column.scale < math.inf:
                changed |= _follow_collapse(column, *tally)
            if records - count >= 3 and column.uses > count:
                gappy.append(column.field)
    if gappy or schema.strays:
        before, adoption = _outline(schema), Adoption(schema, records)
        settle_date_orders(schema)
        _unpack_strays(schema, records)
        for name in gappy:
            adoption.flag_absence(name)
        _adopt_strays(schema, adoption, records)
        changed |= before != _outline(schema)
    for prose in schema.prose.values():
        prose.review()
    schema.clear_tallies()
    return changed


def _unpack_strays(schema: Schema, records: int) -> None:
    """The members of a list are of no use once they are parted, so its names wait a review more."""
    for _ in range(_DEEPEST_FORM):
        strays = {name: in_order(values) for name, values in schema.strays.items()}
        if not (forms := choose_forms(schema, strays, fewest_for(records))):
            return
        schema.forms |= forms
        lists = tuple(name for name in forms if name not in strays)
        schema.strays = {n: v for n, v in strays.items() if not (n in forms or n.startswith(lists))}
        unpacked = [unpack(forms, {name: v}) for name in forms for v in strays.get(name, ())]
        for name, values in _by_field(unpacked).items():
            schema.strays.setdefault(name, []).extend(values)


def _count_uses(readings: Sequence[Column | Group], counts: list[int], records: int) -> None:
    for reading, count in zip(readings, counts, strict=True):
        reading.uses += count
        reading.idle = 0 if count else reading.idle + records


def _outline(schema: Schema) -> object:
    scales = list(map(attrgetter("centre", "scale", "markers"), schema.columns))
    return scales, len(schema.groups), len(schema.ignored), len(schema.closed), len(schema.forms)


def _adopt_strays(schema: Schema, adoption: Adoption, records: int) -> None:
    strays, schema.strays = schema.strays, {}
    readings = len(schema.groups), len(schema.closed)
    for name in sorted(strays):
        if waiting := adoption.adopt(name, strays[name]):
            schema.strays[name] = waiting[-records:]
    sizes = [len(v) if isinstance(v, str) else 1 for each in schema.strays.values() for v in each]
    is_crowded = schema.terms and len(schema.strays) > MAX_STRAY_FIELDS
    if is_crowded or len(sizes) > MAX_STRAYS or sum(sizes) > MAX_STRAY_CHARACTERS:
        schema.strays.clear()
    if readings != (len(schema.groups), len(schema.closed)):
        add_pairs(schema)


def _watch_counter(column: Column, low: float, high: float) -> bool:
    """One that starts again is no row number, but a quantity with the range that it has shown."""
    top = column.centre + column.scale
    if low < column.centre + column.scale / 4:
        low, high = min(low, column.centre), max(high, top)
        column.kind, column.centre = "number", (low + high) / 2
        column.scale = (high - low) / math.sqrt(12)
        return True
    column.scale = max(high, top) - column.centre
    return False


def _follow_collapse(
    column: Column, count: float, first: float, low: float, high: float, total: float, square: float
) -> bool:
    """Take up the new scale, unless this is a constant with a few exceptions."""
    mean = total / count
    deviation = math.sqrt(max(square / count - mean * mean, 0))
    if is_new_unit := count >= 64 and (high - low) / 12 < deviation < math.inf:
        column.centre, column.scale = first + mean, max(deviation, (high - low) / 6)
    return is_new_unit


def retire_idle(schema: Schema) -> Kept | None:
    """Drop the columns and groups that have long been unused, once they are enough to cost time.

    A field that is gone takes with it what tells of its absence, and its pairs.
    """
    readings: list[Column | Group] = [*schema.columns, *schema.groups[1:]]
    if max(map(attrgetter("idle"), readings), default=0) < PATIENCE[0]:
        return None
    present = {c.field for c in schema.columns if c.kind != "absence" and _is_busy(c)}
    present.update(g.fields[0] for g in schema.groups if len(g.fields) == 1 and _is_busy(g))
    columns = [i for i, c in enumerate(schema.columns) if c.field in present and _is_busy(c)]
    groups = [i for i, group in enumerate(schema.groups) if present.issuperset(group.fields)]
    size = len(schema.columns) + len(schema.groups)
    if size - len(columns) - len(groups) < max(FEWEST_IDLE, size / 8):
        return None
    schema.columns = [schema.columns[i] for i in columns]
    schema.groups = [schema.groups[i] for i in groups]
    schema.closed = [name for name in schema.closed if name in present]
    holders = {name[:end] for name in present for end, mark in enumerate(f"{name}.") if mark == "."}
    schema.forms = {
        name: form for name, form in schema.forms.items() if name.removesuffix(".") in holders
    }
    schema.prose = {name: prose for name, prose in schema.prose.items() if name in present}
    schema.exact = [name for name in schema.exact if name in present]
    schema.clear_tallies()
    return Kept(columns, groups)


def _is_busy(reading: Column | Group) -> bool:
    least, per_use = PATIENCE
    return reading.idle < least + per_use * reading.uses
