"""Messy records and labels, made plain."""

import math
import re
import unicodedata
import zlib
from collections.abc import Mapping, Sequence, Set
from contextlib import suppress
from decimal import Decimal
from functools import lru_cache
from numbers import Real
from typing import Any

import numpy as np

Label = str | int | float | bool
Record = Any
"""A mapping of names to values, which may nest, or a vector."""
Value = float | str
Fields = dict[str, Value]
"""A record with dotted names, finite numbers, trimmed text and no missing values."""

MAX_DEPTH = 16
MAX_FEATURES = 8192
MAX_CLASSES = 4096
MAX_NAME = 256
MAX_CATEGORY = 64

VECTORS = (list, tuple, np.ndarray)
_WORDS: dict[str, float | None] = {"true": 1.0, "false": 0.0}
_WORDS |= dict.fromkeys(["", "?", "na", "n/a", "<na>", "nat", "null"])
_SIMPLE = frozenset([float, int, str])
_WHOLE_NUMBER = re.compile(r"(-?\d+)\.0+")


class RecordError(ValueError):
    """A record or label that a model cannot use. `reason` is a short, fixed word for the cause."""

    def __init__(self, reason: str, message: str) -> None:
        super().__init__(reason, message)
        self.reason = reason

    def __str__(self) -> str:
        return str(self.args[1])


def flatten(record: Record) -> Fields:
    """Give nested values dotted names. The members of a vector are named by position."""
    if not isinstance(record, (Mapping, *VECTORS)):
        kind = type(record).__name__
        raise RecordError("bad_features", f"features must be a map or a list, not {kind}")
    fields: Fields = {}
    _collect(fields, "", record, MAX_DEPTH)
    if not fields:
        raise RecordError("no_features", "every feature is missing, empty or not finite")
    return fields


def _collect(fields: Fields, prefix: str, container: Any, depth: int) -> None:
    if isinstance(container, np.ndarray):
        container = np.atleast_1d(container).tolist()
    if isinstance(container, Set):  # whose own order changes from run to run
        container = sorted(container, key=str)
    if len(fields) + len(container) > MAX_FEATURES:
        where = f"field {prefix[:-1]!r}" if prefix else "the record"
        raise RecordError(
            "too_many_features", f"{where} passes the limit of {MAX_FEATURES} features"
        )
    if is_tags(container):
        container = dict.fromkeys(map(_shorten, container), 1.0)
    if isinstance(container, Mapping):
        named = not prefix and set(map(type, container)) == {str}
        names = list(container) if named else [f"{prefix}{key}" for key in container]
        values = list(container.values())
    else:
        names, values = _positions(prefix, len(container)), container
    if max(map(len, names), default=0) > MAX_NAME:
        longest = max(names, key=len)
        raise RecordError("long_name", f"field {longest[:40]!r}… is over {MAX_NAME} characters")
    if _are_finite_numbers(values):
        fields.update(zip(names, map(float, values), strict=True))
        return
    for name, value in zip(names, values, strict=True):
        if type(value) in _SIMPLE or not isinstance(value, (Mapping, Set, *VECTORS)):
            if (plain := _plain(value)) is not None:
                fields[name] = plain
        elif depth == 1:
            raise RecordError("too_deep", f"field {name!r} nests deeper than {MAX_DEPTH} levels")
        else:
            _collect(fields, f"{name}.", value, depth - 1)


@lru_cache(maxsize=16)
def _positions(prefix: str, count: int) -> list[str]:
    return [f"{prefix}{position}" for position in range(count)]


def _are_finite_numbers(values: Sequence[Any]) -> bool:
    try:
        return {float, int}.issuperset(map(type, values)) and math.isfinite(sum(values, 0.0))
    except OverflowError:
        return False


def is_tags(value: Any) -> bool:
    """A list of words is a set: what matters is which are present, not where."""
    return (
        isinstance(value, list | tuple)
        and all(isinstance(item, str) for item in value)
        and any(isinstance(_plain(item), str) for item in value)
    )


def _plain(value: Any) -> Value | None:
    if value is None:
        return None
    if not isinstance(value, (float, int, str, Real, Decimal, np.bool_)):
        value = str(value)
    try:
        number = float(value)
    except OverflowError:
        return None
    except ValueError:
        text = str(value).strip()
        return _WORDS.get(text.lower(), _shorten(text))
    return number if math.isfinite(number) else None


def _shorten(text: str) -> str:
    if len(text) <= MAX_CATEGORY:
        return text
    return f"{text[: MAX_CATEGORY - 9]}…{zlib.crc32(text.encode(errors='replace')):08x}"


def class_name(label: object) -> str | None:
    """The text by which a label's class is known, or None if it is no label.

    >>> [class_name(label) for label in (1, 1.0, "1", 0, False, "", None)]
    ['1', '1', '1', '0', 'false', None, None]
    """
    try:
        return _class_name(label)
    except TypeError:
        kind = type(label).__name__
        message = f"the label must be text, a number or a boolean, not {kind}"
        raise RecordError("bad_label", message) from None


def class_names(labels: Sequence[object]) -> tuple[list[str | None], dict[int, RecordError]]:
    """Each label's `class_name`, with None and an error for a bad one."""
    with suppress(TypeError, RecordError):
        return list(map(_class_name, labels)), {}
    names: list[str | None] = [None] * len(labels)
    errors = {}
    for row, label in enumerate(labels):
        try:
            names[row] = class_name(label)
        except RecordError as error:
            errors[row] = error
    return names, errors


@lru_cache(maxsize=2 * MAX_CLASSES, typed=True)
def _class_name(label: Any) -> str | None:
    if isinstance(label, np.number | np.bool_):
        label = label.item()
    if label is None:
        return None
    if not isinstance(label, str | int | float):
        raise TypeError
    if isinstance(label, str):
        if len(label) > MAX_NAME:
            raise RecordError("bad_label", f"the label is over {MAX_NAME} characters")
        text = unicodedata.normalize("NFC", label.strip())
        if whole := _WHOLE_NUMBER.fullmatch(text):
            return whole[1]
        return text.lower() if text.lower() in ("true", "false") else text or None
    if isinstance(label, bool):
        return str(label).lower()
    if label != label:
        return None
    if not -(2**63) <= label < 2**63:
        raise RecordError("bad_label", "the label is a number that does not fit in 64 bits")
    return str(int(label) if label == int(label) else label)
