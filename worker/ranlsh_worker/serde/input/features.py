"""The forms that a record's features take, and the way from them to the model."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import lru_cache, reduce
from operator import iadd
from typing import Any, ClassVar

import msgspec
from msgspec.structs import astuple

from ranlsh import Table
from ranlsh_worker.serde.formats.codecs import Fields
from ranlsh_worker.serde.input.selection import named_members


class Flat(msgspec.Struct, gc=False, forbid_unknown_fields=True, omit_defaults=True):
    """A record's features, in the slots of a subclass. It is encoded as the map that it stands for.

    Any slots after those of the features hold None.
    """

    names: ClassVar[tuple[str, ...]]
    """Of the features."""


Features = Flat | Fields | list[Any]
_PLAIN_NAME = re.compile(r'[^\x00-\x1f"\\]{1,128}')


def can_name_slots(names: Iterable[str]) -> bool:
    return all(map(_PLAIN_NAME.fullmatch, names))


@lru_cache(64)
def flat_kind(features: tuple[str, ...], *others: tuple[str, str]) -> Any:
    """A name may be any text, so features' slots go by position. `others` pair slots and names."""
    slots = {f"slot{number}": name for number, name in enumerate(features)} | dict(others)
    fields = [(slot, Any, None) for slot in slots]
    return msgspec.defstruct(
        "Record", fields, bases=(Flat,), namespace={"names": features}, rename=slots
    )


def plain(features: Features) -> Fields | list[Any]:
    if not isinstance(features, Flat):
        return features
    pairs = zip(features.names, astuple(features), strict=False)
    return {name: value for name, value in pairs if value is not None}


def without(features: Any, is_dropped: Callable[[str], object]) -> Any:
    """Those that have no names stay as they are."""
    if not isinstance(features, dict):
        return features
    return {name: value for name, value in features.items() if not is_dropped(name)}


def for_model(features: Sequence[Any]) -> Sequence[Any]:
    """Records of one layout are turned into columns, which a model reads fastest."""
    kinds = set(map(type, features))
    if len(kinds) == 1 and issubclass(kind := kinds.pop(), Flat):
        cells: list[Any] = reduce(iadd, map(astuple, features), [])  # in a third of zip's time
        width = len(kind.__struct_fields__)
        return Table({name: cells[slot::width] for slot, name in enumerate(kind.names)})
    return list(map(plain, features))


def as_fields(features: list[Any]) -> list[Any]:
    """A record that is a vector gets the names that a model gives its members."""
    if list not in set(map(type, features)):
        return features
    return [named_members(each) if type(each) is list else each for each in features]


def with_columns(features: list[Any], columns: Mapping[str, Sequence[Any]]) -> list[Any]:
    """The records with more fields, which replace any of the same names. Vectors get none."""
    if isinstance(table := for_model(features), Table) and can_name_slots(columns):
        merged = {**table.columns, **columns}
        return list(map(flat_kind(tuple(merged)), *merged.values()))
    rows = zip(table, zip(*columns.values(), strict=True), strict=True)
    return [_with_fields(fields, columns, values) for fields, values in rows]


def _with_fields(fields: Any, names: Iterable[str], values: Iterable[Any]) -> Any:
    if not isinstance(fields, dict):
        return fields
    merged = fields | dict(zip(names, values, strict=True))
    return {name: value for name, value in merged.items() if value is not None}
