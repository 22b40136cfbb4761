"""From records to their activity."""

import math
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import UTC, date
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ranlsh._entities.events import Activity, Compared, Seconds
from ranlsh._entities.hashing import keys_of, mixed, together
from ranlsh._features.forms.dates import parse_date
from ranlsh._features.scales import MARK
from ranlsh._features.table import Table
from ranlsh._features.values import CONTAINERS, MAX_DEPTH, MAX_NAME, Record, as_number, plain

Columns = Mapping[str, Sequence[Any]]

MAX_COMPARED = 128
ID_NAME = re.compile(r"(?i:(\b|_)(id|uid|key|code))$|[a-z](Id|ID|Key|Code)$")
_LONGEST_CATEGORY = 200
_LARGEST = 1e18
_NUMBERS = {int, float, type(None)}
_NUMBER_START = frozenset("0123456789+-. ")


def parts_of(kind: str) -> list[str]:
    return [part.strip() for part in kind.split("+")]


def columns_of(records: Sequence[Record], wanted: Sequence[str]) -> Columns:
    """Nested maps give dotted names. Of too many fields, the rarest are left out unless wanted."""
    if isinstance(records, Table) and not any(map(_has_maps, records.columns.values())):
        return records.columns
    rows = [_flat(each, "", MAX_DEPTH) if isinstance(each, Mapping) else {} for each in records]
    counts = Counter(chain.from_iterable(rows))
    names = dict.fromkeys([*wanted, *dict(counts.most_common(2 * MAX_COMPARED))])
    return {name: [row.get(name) for row in rows] for name in names}


def _has_maps(column: Sequence[Any]) -> bool:
    return dict in set(map(type, column))


def _flat(record: Mapping[Any, Any], prefix: str, depth: int) -> dict[str, Any]:
    fields = {}
    for name, value in record.items():
        if type(value) is dict and depth:
            fields.update(_flat(value, f"{prefix}{name}.", depth - 1))
        else:
            fields[f"{prefix}{name}"] = value
    return fields


def activity_of(
    kinds: tuple[str, ...],
    columns: Columns,
    types: Mapping[str, str],
    times: Seconds,
    ids: Sequence[Any] | None,
    are_own_times: bool,
) -> Activity:
    """Every column is compared. A record that is delivered again keeps its time if that is its
    own, and not the time of its delivery."""
    count, nothing = len(times), np.zeros(len(times), np.uint64)
    named = dict.fromkeys(chain.from_iterable(map(parts_of, kinds)))
    parts = {name: keys_of(columns[name]) if name in columns else nothing for name in named}
    keys = np.stack([together(*map(parts.__getitem__, parts_of(kind))) for kind in kinds], axis=1)

    compared = {Compared(name, False): _tags(part) for name, part in parts.items()}
    for name, column in columns.items():
        if name not in parts and len(name) <= MAX_NAME // 2 and MARK not in name:
            compared |= _values_of(name, column, types.get(name) or types.get(name.split(".")[0]))
    is_shared = {name: all(name in parts_of(kind) for kind in kinds) for name in parts}
    fields = [f for f, v in compared.items() if not (is_shared.get(f.name) or np.isnan(v).all())]
    fields = sorted(fields[:MAX_COMPARED])
    values = np.empty((count, len(fields)), np.float32)
    for position, field in enumerate(fields):
        values[:, position] = compared[field]

    marks = nothing
    if ids is not None:
        own = keys_of(ids)
        marks = mixed(mixed(own, keys), _digest(fields, values))
        marks = np.where(own != 0, mixed(marks, times) if are_own_times else marks, nothing)
    return Activity(kinds, keys, times, marks, tuple(fields), values)


def _digest(fields: Sequence[Compared], values: NDArray[np.float32]) -> NDArray[np.uint64]:
    """Of each record's values, whichever fields the other records of its batch have."""
    bits = np.where(np.isnan(values), np.uint64(0), values.view(np.uint32) + np.uint64(1))
    digest: NDArray[np.uint64] = bits @ (keys_of([field.name for field in fields]) | np.uint64(1))
    return digest


def _tags(keys: NDArray[np.uint64]) -> NDArray[np.float64]:
    return np.where(keys != 0, keys >> np.uint64(48), np.nan)


def _values_of(name: str, column: Sequence[Any], declared: str | None) -> dict[Compared, Any]:
    """A column may hold both numbers and categories. Each value is read by itself."""
    if declared == "text":
        return {}
    if declared == "categorical" or (ID_NAME.search(name) and not declared):
        return {Compared(name, False): _tags(keys_of(column))}
    kinds, numbers = set(map(type, column)), None
    if kinds <= _NUMBERS:
        with suppress(OverflowError):
            numbers, column = np.array(column, np.float64), ()
    elif kinds == {str} and _NUMBER_START.isdisjoint([text[:1] for text in column]):
        numbers = np.full(len(column), np.nan)
    if numbers is None:
        numbers = np.array(list(map(_number, column)), np.float64)
    found = {Compared(name, True): np.where(np.abs(numbers) < _LARGEST, numbers, np.nan)}
    if len(column) and not declared:
        if kinds != {str} or max(map(len, column)) > _LONGEST_CATEGORY:
            column = [None if _is_long(value) else value for value in column]
        found[Compared(name, False)] = np.where(np.isnan(numbers), _tags(keys_of(column)), np.nan)
    return found


def _number(value: Any) -> float | None:
    """True and false are categories."""
    if isinstance(value, (bool, np.bool_, *CONTAINERS)) or (kept := plain(value)) is None:
        return None
    return None if isinstance(kept, str) and kept[0] not in _NUMBER_START else as_number(kept)


def _is_long(value: Any) -> bool:
    return isinstance(value, str | bytes) and len(value) > _LONGEST_CATEGORY


def times_of(column: Sequence[Any], before: float) -> Seconds:
    """In seconds. A record without a usable time has that of the record before it."""
    times = np.array([before, *map(_seconds, column)], np.float64)
    usable = np.where(np.isnan(times), 0, np.arange(len(times)))
    return times[np.maximum.accumulate(usable)][1:]


def _seconds(value: Any) -> float:
    """Of a date, its text, or Unix time in seconds down to nanoseconds. UTC is the default."""
    if (number := None if isinstance(value, date) else _number(value)) is not None:
        while abs(number) >= 1e11:
            number /= 1000
        return number
    if not (moment := parse_date(str(value))):
        return math.nan
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
