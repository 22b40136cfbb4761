"""A schema in the user's words."""

import math
from collections import defaultdict
from collections.abc import Collection

from ranlsh._features.dense import deviations_of
from ranlsh._features.forms.openers import GUESSED
from ranlsh._features.schema import Column, Schema
from ranlsh._features.values import Fields, as_text
from ranlsh._learners.contract import Floats

_GROUP_WORDS = {
    "code": "code",
    "id": "code",
    "category": "category",
    "words": "text",
    "time": "time",
}


def describe_fields(schema: Schema, resting: Collection[int]) -> dict[str, str]:
    """Each field's readings. `resting` are the groups that the labels have found no use for."""
    readings: defaultdict[str, dict[str, str]] = defaultdict(dict)
    for column in schema.columns:
        if words := _column_words(column):
            readings[column.field][column.kind] = words
    has_words = {group.fields[0] for group in schema.groups if group.kind == "words"}
    in_use = {g.fields[0] for i, g in enumerate(schema.groups) if i and i not in resting}
    for number, group in enumerate(schema.groups):
        name, word = "".join(group.fields[:1]), _GROUP_WORDS.get(group.kind)
        if word and not (group.kind == "category" and name in has_words):
            rests = name not in in_use if name in has_words else number in resting
            readings[name].setdefault(group.kind, f"{word} (resting)" if rests else word)
    fields = {name: ", ".join(words.values()) for name, words in readings.items()}
    for name, prose in schema.prose.items():
        fields[name] += " (boilerplate is cut)" * bool(len(prose.boilerplate))
    for name, form in schema.forms.items():
        name = name.removesuffix(".")
        fields[name] = f"{fields[name]} ({form})" if name in fields else f"unpacked ({form})"
    fields |= {name: f"ignored: {reason}" for name, reason in schema.ignored.items()}
    return dict(sorted(fields.items()))


def doubts_about(schema: Schema) -> list[str]:
    """What a user should be told while it lasts."""
    return [
        f"no date in the field {name!r} has told the day from the month yet, so they are read "
        f"{form}. Dates in ISO 8601 leave no doubt"
        for name, form in schema.forms.items()
        if form in GUESSED.values()
    ]


def _column_words(column: Column) -> str:
    if column.kind == "number":
        notes = [f"{as_text(marker)} is no reading" for marker in column.markers]
        notes += ["absent is 0"] * column.sparse + ["constant"] * math.isinf(column.scale)
        return f"number ({'; '.join(notes)})" if notes else "number"
    return {
        "counter": "counter (unused until it starts again)",
        "absence": "absence",
        "category": "category",
        "contrast": f"contrast with {column.detail}",
    }.get(column.kind, "")


def nearest_record(schema: Schema, vector: Floats) -> Fields:
    """The numbers and categories that come nearest to this vector."""
    fields: Fields = {}
    strongest: dict[str, float] = {}
    for column, deviations in zip(schema.columns, deviations_of(vector).tolist(), strict=False):
        value = column.centre + (deviations * column.scale if math.isfinite(column.scale) else 0)
        if column.kind == "number":
            fields.setdefault(column.field, value)
        elif column.kind == "category" and value > strongest.get(column.field, 0.5):
            fields[column.field], strongest[column.field] = column.detail, value
    return fields
