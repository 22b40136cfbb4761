"""The forms that a record's features take, and the way from them to the model."""

from collections.abc import Sequence
from typing import Any, ClassVar

import msgspec
from msgspec.structs import astuple

from ranlsh import Table
from ranlsh_worker.serde.formats.codecs import Fields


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


def plain(features: Features) -> Fields | list[Any]:
    if not isinstance(features, Flat):
        return features
    pairs = zip(features.names, astuple(features)[features.start :], strict=True)
    return {name: value for name, value in pairs if value is not None}


def for_model(features: Sequence[Any]) -> Sequence[Any]:
    """Records of one layout are turned into columns, which a model reads fastest."""
    kinds = set(map(type, features))
    if len(kinds) == 1 and issubclass(kind := kinds.pop(), Flat):
        columns = list(zip(*map(astuple, features), strict=True))
        return Table(dict(zip(kind.names, columns[kind.start :], strict=True)))
    return list(map(plain, features))
