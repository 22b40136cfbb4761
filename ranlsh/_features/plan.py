"""A schema as the arrays that the encoder's kernels go by."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ranlsh._features.schema import MAX_MARKERS, Schema
from ranlsh._features.text import cell_keys, mix
from ranlsh._features.values import MISSING
from ranlsh._native.index import Index, index_of

OTHER, CODE, CATEGORY, WORDS, LETTERS, TIME, PAIR = range(7)
_KINDS = {
    "other": OTHER,
    "code": CODE,
    "id": CODE,
    "category": CATEGORY,
    "words": WORDS,
    "letters": LETTERS,
    "time": TIME,
    "pair": PAIR,
}
NOWHERE = -1

_PLACES: Any = [(name, np.int64) for name in ("column", "absence", "is_counter")]
NUMBER = np.dtype(
    [*_PLACES, ("centre", float), ("inverse_scale", float), ("markers", float, MAX_MARKERS)]
)
TEXT = np.dtype([("is_open", np.int64), ("seed", np.uint64)])
CONTRAST = np.dtype([(name, np.int64) for name in ("column", "first", "second")])
GROUP = np.dtype(
    [(name, np.int64) for name in ("kind", "number", "text", "first", "second", "sine", "cosine")]
    + [("is_always", np.int64), ("seed", np.uint64)]
)


class Slots(NamedTuple):
    """Where a field's values stand in a batch's cells."""

    numbers: dict[str, int]
    texts: dict[str, int]
    exact: frozenset[str]
    """Fields whose numbers are too long for a float, and are given as text too."""


class Plan(NamedTuple):
    numbers: NDArray[Any]
    """For each number slot."""
    texts: NDArray[Any]
    """For each text slot. One is open while new categories may get columns."""
    contrasts: NDArray[Any]
    groups: NDArray[Any]
    centres: NDArray[np.float64]
    inverse_scales: NDArray[np.float64]
    categories: Index
    """From a key, mixed with its slot's seed, to a column."""
    missing: Index
    """The keys of the words for a missing value."""
    tallies: NDArray[Any]
    group_tallies: NDArray[np.int64]


def slots_for(schema: Schema) -> Slots:
    numbers = [c.field for c in schema.columns if c.kind in ("number", "counter")]
    texts = [c.field for c in schema.columns if c.kind == "category"] + schema.closed
    for group in schema.groups:
        if group.kind in ("category", "words"):
            texts += group.fields
        elif group.kind in ("code", "id") or (
            group.kind == "time" and group.fields[0] not in texts
        ):
            numbers += group.fields
    exact = frozenset(numbers).intersection(schema.exact)
    return Slots(_numbered(numbers), _numbered(texts), exact)


def _numbered(names: list[str]) -> dict[str, int]:
    return {name: slot for slot, name in enumerate(dict.fromkeys(names))}


def plan_for(schema: Schema, slots: Slots) -> Plan:
    columns = schema.columns
    places = {(c.field, c.kind, c.detail): i for i, c in enumerate(columns)}
    seeds = cell_keys(list(slots.texts), folded=False)
    is_open = [name not in schema.closed and name not in schema.ignored for name in slots.texts]
    contrasts = [
        (i, places[c.field, "number", ""], places[c.detail, "number", ""])
        for i, c in enumerate(columns)
        if c.kind == "contrast" and all((n, "number", "") in places for n in (c.field, c.detail))
    ]
    categories = [i for i, column in enumerate(columns) if column.kind == "category"]
    categories.reverse()  # Of two spellings of one category, the first column counts.
    keys = cell_keys([columns[i].detail for i in categories], folded=True)
    keys = mix(seeds[[slots.texts[columns[i].field] for i in categories]], keys)
    return Plan(
        np.array([_number(schema, places, name) for name in slots.numbers], NUMBER),
        np.array(list(zip(is_open, seeds, strict=True)), TEXT),
        np.array(contrasts, CONTRAST),
        _groups(schema, slots, places),
        np.array([column.centre for column in columns], float),
        1 / np.array([column.scale for column in columns], float),
        index_of(keys.astype(np.uint32), np.array(categories, np.int64), len(categories)),
        _index_of_words(sorted(MISSING)),
        schema.tallies,
        schema.group_tallies,
    )


def _number(schema: Schema, places: dict[Any, int], name: str) -> tuple[Any, ...]:
    absence, markers = places.get((name, "absence", ""), NOWHERE), [math.nan] * MAX_MARKERS
    if (place := places.get((name, "number", ""))) is None:
        return places.get((name, "counter", ""), NOWHERE), absence, True, 0, 0, markers
    column = schema.columns[place]
    markers[: len(column.markers)] = column.markers
    return place, absence, False, column.centre, 1 / column.scale, markers


def _groups(schema: Schema, slots: Slots, places: dict[Any, int]) -> NDArray[Any]:
    seeds = cell_keys([repr((g.kind, g.fields)) for g in schema.groups], folded=False)
    named = {g.fields[0]: i for i, g in enumerate(schema.groups) if g.kind in ("category", "id")}
    paired = {name for group in schema.groups if group.kind == "pair" for name in group.fields}
    rows = []
    for group, seed in zip(schema.groups, seeds, strict=True):
        name, other = [*group.fields, "", ""][:2]
        number = slots.numbers.get(name, NOWHERE)
        texts = (slots.texts.get(name, NOWHERE), named.get(name, 0), named.get(other, 0))
        waves = (places.get((name, "hour", wave), NOWHERE) for wave in ("sine", "cosine"))
        rows.append((_KINDS[group.kind], number, *texts, *waves, name in paired, seed))
    return np.array(rows, GROUP)


def _index_of_words(words: list[str]) -> Index:
    keys = cell_keys(words, folded=False).astype(np.uint32)
    return index_of(keys, np.arange(len(words)), 4 * len(words))
