"""The forms that a record's features take, and the way from them to the model."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import lru_cache
from itertools import repeat
from typing import Any, ClassVar

import msgspec
from msgspec.structs import astuple

from ranlsh import Table
from ranlsh_worker.serde.formats.codecs import Fields
from ranlsh_worker.serde.input.selection import named_members


class Flat(msgspec.Struct, gc=False, forbid_unknown_fields=True):
    """A record in a `Layout`, which makes a subclass with its topic's fields: the features last."""

    id: Any
    label: Any
    time: Any
    weight: Any

    names: ClassVar[tuple[str, ...]]
    """Of the features."""
    start: ClassVar[int]
    """The position of the first."""


Features = Flat | Fields | list[Any]
_SPECIAL = len(Flat.__struct_fields__)


def plain(features: Features) -> Fields | list[Any]:
    if not isinstance(features, Flat):
        return features
    pairs = zip(features.names, astuple(features)[features.start :], strict=True)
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
        columns = list(zip(*map(astuple, features), strict=True))
        return Table(dict(zip(kind.names, columns[kind.start :], strict=True)))
    return list(map(plain, features))


def as_fields(features: list[Any]) -> list[Any]:
    """A record that is a vector gets the names that a model gives its members."""
    if list not in set(map(type, features)):
        return features
    return [named_members(each) if type(each) is list else each for each in features]


def with_columns(features: list[Any], columns: Mapping[str, Sequence[Any]]) -> list[Any]:
    """The records with more fields, which replace any of the same names. Vectors get none."""
    if isinstance(table := for_model(features), Table):
        merged = {**table.columns, **columns}
        return list(map(_flat_kind(*merged), *[repeat(None)] * _SPECIAL, *merged.values()))
    rows = zip(table, zip(*columns.values(), strict=True), strict=True)
    return [_with_fields(fields, columns, values) for fields, values in rows]


def _with_fields(fields: Any, names: Iterable[str], values: Iterable[Any]) -> Any:
    if not isinstance(fields, dict):
        return fields
    merged = fields | dict(zip(names, values, strict=True))
    return {name: value for name, value in merged.items() if value is not None}


@lru_cache(64)
def _flat_kind(*names: str) -> Any:
    slots = [(f"slot{number}", Any) for number in range(len(names))]
    namespace = {"names": names, "start": _SPECIAL}
    return msgspec.defstruct("Enriched", slots, bases=(Flat,), namespace=namespace)
