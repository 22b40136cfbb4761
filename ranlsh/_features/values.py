"""Messy records, made flat and plain."""

import math
import unicodedata
import zlib
from collections.abc import Mapping, Sequence, Set
from decimal import Decimal
from functools import lru_cache
from numbers import Integral, Real
from typing import Any

import numpy as np

Record = Any
"""A mapping of names to values, which may nest, or a vector."""
Value = float | str
Fields = dict[str, Value]
"""A record with dotted names, finite numbers, text as it came, and no missing values."""

MAX_DEPTH = 16
MAX_FEATURES = 8192
MAX_NAME = 256
MAX_TEXT = 4096
"""Characters of a value that are read."""
MAX_KEPT = 1 << 17
"""Characters of a value that may be unpacked or cleaned first."""
EXACT = 2**53
"""A float would round larger whole numbers, so they are kept as their digits."""

VECTORS = (list, tuple, np.ndarray)
CONTAINERS = (Mapping, Set, *VECTORS)
MISSING = frozenset(
    ["", "?", "na", "n/a", "<na>", "nat", "null"]
    + [sign + word for word in ("nan", "inf", "infinity") for sign in ("", "+", "-")]
)
_TRUTHS = {"true": 1.0, "false": 0.0}
_SIMPLE = frozenset([float, int, str])


class RecordError(ValueError):
    """A record or label that a model cannot use. `reason` is a short, fixed word for the cause."""

    def __init__(self, reason: str, message: str) -> None:
        super().__init__(reason, message)
        self.reason = reason

    def __str__(self) -> str:
        return str(self.args[1])


def flatten(record: Record) -> Fields:
    """Give nested values dotted names. The members of a vector are named by position."""
    if type(record) is dict and _are_plain_names(*record):
        if _are_plain_numbers(values := [*record.values()]):
            return dict(zip(record, map(float, values), strict=True))
    elif not isinstance(record, (Mapping, *VECTORS)):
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
        is_pair = len(container) == 2 and prefix[:-1].rpartition(".")[2].isdecimal()
        tags = dict.fromkeys(map(shorten, container), 1.0)
        container = tags | dict(enumerate(container)) if is_pair else tags  # A name and a value?
    if isinstance(container, Mapping):
        named = not prefix and set(map(type, container)) == {str}
        names = list(container) if named else [f"{prefix}{key}" for key in container]
        values = list(container.values())
    else:
        names, values = _positions(prefix, len(container)), container
    if max(map(len, names), default=0) > MAX_NAME:
        longest = max(names, key=len)
        raise RecordError("long_name", f"field {longest[:40]!r}… is over {MAX_NAME} characters")
    if _are_plain_numbers(values):
        fields.update(zip(names, map(float, values), strict=True))
        return
    for name, value in zip(names, values, strict=True):
        if type(value) in _SIMPLE or not isinstance(value, CONTAINERS):
            if (kept := plain(value)) is not None:
                fields[name] = kept
        elif depth == 1:
            raise RecordError("too_deep", f"field {name!r} nests deeper than {MAX_DEPTH} levels")
        else:
            _collect(fields, f"{name}.", value, depth - 1)


@lru_cache(maxsize=16)
def _positions(prefix: str, count: int) -> list[str]:
    return [f"{prefix}{position}" for position in range(count)]


@lru_cache(maxsize=16)
def _are_plain_names(*names: Any) -> bool:
    are_text = set(map(type, names)) == {str}
    return are_text and len(names) <= MAX_FEATURES and max(map(len, names)) <= MAX_NAME


def _are_plain_numbers(values: Sequence[Any]) -> bool:
    try:
        return {float, int}.issuperset(map(type, values)) and math.hypot(*values) < EXACT
    except OverflowError:
        return False


def is_tags(value: Any) -> bool:
    """A list of words is a set: what matters is which are present, not where."""
    return (
        isinstance(value, list | tuple)
        and all(isinstance(item, str) for item in value)
        and any(plain(item) is not None and as_number(item) is None for item in value)
        and not value[0].startswith('{"')
    )


def is_pandas_null(value: object) -> bool:
    """`pd.NA` or `pd.NaT`, known without importing pandas."""
    return type(value).__name__ in ("NAType", "NaTType")


def plain(value: Any) -> Value | None:
    """A single value as a number or as text; None if it is missing."""
    if isinstance(value, str):
        return None if value.strip().lower() in MISSING else str(value)
    if value is None:
        return None
    if not isinstance(value, (float, int, Real, Decimal, np.bool_)):
        return plain(str(value))
    try:
        number = float(value)
    except (OverflowError, ValueError):
        return None
    if abs(number) < EXACT:
        return number
    if not math.isfinite(number):
        return None
    return str(value) if isinstance(value, Integral | Decimal) else number


def as_number(value: Value) -> float | None:
    """None for text that is no finite number."""
    if not isinstance(value, str):
        return value
    try:
        number = float(value)
    except ValueError:
        return _TRUTHS.get(value.strip().lower())
    return number if math.isfinite(number) else None


def as_text(value: Value) -> str:
    return value if isinstance(value, str) else repr(value).removesuffix(".0")


def fold(text: str) -> str:
    """One spelling for all that differ only in case or Unicode form."""
    return text.lower() if text.isascii() else unicodedata.normalize("NFKC", text).casefold()


def shorten(text: str) -> str:
    """At most 64 characters, and still different for different texts."""
    if len(text) <= 64:
        return text
    return f"{text[:55]}…{zlib.crc32(text.encode(errors='replace')):08x}"
