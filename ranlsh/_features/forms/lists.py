"""Lists of names and values, such as `[{"key": "kg", "value": 4}]`, which are maps in disguise."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from functools import lru_cache

from ranlsh._features.values import MAX_NAME, Fields, Value, as_number, as_text, shorten

_FIRST_ELEMENT = re.compile(r"(.+?\.)0\.([^.]+)")
_NAME_MEMBER = re.compile(r"(?i)(.*[_ ])?(k|key|name|field|attribute|property|id|type|code)|0")
_VALUE_MEMBER = re.compile(r"(?i)v|1|.*val(ue|\b).*")
_TAG_WITH_NUMBER = re.compile(r"([^:=]+\.)([A-Za-z_][\w-]*)[:=] ?(-?\d{1,15}(?:\.\d+)?)")
_FEWEST_NUMBERS = 12
"""Fewer different ones do as well as tags."""
_MOST_NAMES = 256
_WATCHED = 64
"""Elements of a list."""


def find_named_lists(values: Mapping[str, Sequence[Value]], new: Sequence[str]) -> dict[str, str]:
    """Among the `new` fields: each such list's prefix, with the member that holds the names."""
    members = defaultdict(list)
    for name in new:
        if first := _FIRST_ELEMENT.fullmatch(name):
            members[first[1]].append(first[2])
    found = {}
    for prefix, candidates in members.items():
        inside = {
            name.removeprefix(f"{prefix}0.") for name in values if name.startswith(f"{prefix}0.")
        }
        has_value = any(map(_VALUE_MEMBER.fullmatch, inside))
        for member in sorted(candidates, key=lambda each: not _NAME_MEMBER.fullmatch(each)):
            columns = [values.get(f"{prefix}{at}.{member}", ()) for at in range(_WATCHED)]
            if len(inside) > 1 and _are_names(member, columns, has_value):
                found[prefix] = member
                break
    return found


def _are_names(member: str, columns: list[Sequence[Value]], has_value: bool) -> bool:
    """Names are few, and each is in a good share of the records, but once at most."""
    every = [value for column in columns for value in column]
    distinct, records = set(every), len(columns[0])
    is_called_so = has_value and bool(_NAME_MEMBER.fullmatch(member))
    are_words = all(as_number(value) is None for value in distinct)
    if _VALUE_MEMBER.fullmatch(member) or not (are_words or (is_called_so and member != "0")):
        return False
    most = _MOST_NAMES if is_called_so else 2 * len(every) / records
    if len(distinct) > min(most, len(every) / 2) or not (is_called_so or columns[1]):
        return False
    return is_called_so or max(map(every.count, distinct)) <= records


def by_name(fields: Fields, prefix: str, member: str) -> Fields:
    """The fields, with those of a list's elements named after each element's own name."""
    renamed: Fields = {}
    for field, value in fields.items():
        position, rest = _place_in(prefix, field)
        if position is None or (name := fields.get(f"{prefix}{position}.{member}")) is None:
            renamed[field] = value
        elif rest != member and (member != "0" or rest == "1" or rest.startswith("1.")):
            inner = "" if rest in ("1", "v") or rest.lower() == "value" else f".{rest}"
            renamed[f"{prefix}{shorten(as_text(name))}{inner}"[:MAX_NAME]] = value
    return renamed


@lru_cache(maxsize=4096)
def _place_in(prefix: str, field: str) -> tuple[str | None, str]:
    position, _, rest = field.removeprefix(prefix).partition(".")
    is_inside = field.startswith(prefix) and position.isdecimal()
    return position if is_inside else None, rest


def find_tags_with_numbers(values: Mapping[str, Sequence[Value]]) -> list[str]:
    """The prefixes of lists with tags such as `kg:4.5`, whose numbers vary."""
    tags = (name for name in values if (":" in name or "=" in name) and set(values[name]) == {1})
    counts = Counter(tag.group(1, 2) for tag in map(_TAG_WITH_NUMBER.fullmatch, tags) if tag)
    return sorted({prefix for (prefix, _), count in counts.items() if count >= _FEWEST_NUMBERS})


def with_numbers(fields: Fields, prefix: str) -> Fields:
    """Tags that share a name, as in `["item:7", "item:9"]`, stay tags."""
    inside = (name for name, value in fields.items() if value == 1 and name.startswith(prefix))
    tags = list(filter(None, map(_TAG_WITH_NUMBER.fullmatch, inside)))
    counts = Counter(tag.group(1, 2) for tag in tags)
    for tag in tags:
        if counts[tag.group(1, 2)] == 1:
            del fields[tag[0]]
            fields[tag[1] + tag[2]] = float(tag[3])
    return fields
