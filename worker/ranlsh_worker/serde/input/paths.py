"""Finding a field by the name that an option gives it.

Dots lead into maps, lists of names and values, and the JSON or other structure in a text. A name
in other capitals counts where none is spelled the same, since ksqlDB and Oracle write capitals.
"""

import re
from collections.abc import Collection, Iterator
from functools import lru_cache
from typing import Any

from ranlsh import parse_structure
from ranlsh_worker.serde.formats.codecs import Fields

_DEEPEST = 32
"""Lists within lists. A model refuses a record long before that."""
_MEMBERS_OF_PAIR = 3
"""A name, a value, and perhaps a type."""
_NAME_MEMBERS = ("key", "name", "k", "field", "attribute", "property", "id", "code", "type")
_VALUE_MEMBERS = ("value", "val", "v")


def peek(fields: Fields, name: str) -> Any:
    """A field's value, or None."""
    if (key := spelling_in(fields, name)) is not None:
        return fields[key]
    outer, dot, inner = name.partition(".")
    nested = _opened(peek(fields, outer)) if dot else None
    if isinstance(nested, list):
        return next(iter(_pairs_in(nested, inner).values()), None)
    return peek(nested, inner) if isinstance(nested, dict) else None


def has(fields: Fields, name: str) -> bool:
    """Whether the field is there, be it as null, or a null stands in place of its map."""
    if spelling_in(fields, name) is not None:
        return True
    outer, dot, inner = name.partition(".")
    if not dot or spelling_in(fields, outer) is None:
        return False
    nested = _opened(peek(fields, outer))
    return nested is None or (isinstance(nested, dict | list) and holds(nested, inner))


def take(fields: Fields, name: str) -> Any:
    """Remove a field and return its value."""
    if (key := name if name in fields else _in_other_capitals(name, *fields)) is not None:
        return fields.pop(key)
    outer, dot, inner = name.partition(".")
    if not dot or (key := spelling_in(fields, outer)) is None:
        return None
    if isinstance(nested := _opened(fields[key]), dict):
        value = take(nested, inner)
    elif isinstance(nested, list) and (pairs := _pairs_in(nested, inner)):
        value = pairs[min(pairs)]
        nested[:] = [each for position, each in enumerate(nested) if position not in pairs]
    else:
        return None
    fields[key] = nested
    if not nested:
        del fields[key]
    return value


def holds(container: Any, name: str) -> bool:
    """Whether this map, or list of names and values, has the field."""
    return has(container, name) if isinstance(container, dict) else bool(_pairs_in(container, name))


def _pairs_in(elements: list[Any], name: str) -> dict[int, Any]:
    """By position, the values of `{"key": NAME, "value": 1}` and `[NAME, 1]`."""
    found, folded = {}, name.casefold()
    for position, element in enumerate(elements):
        match _as_pair(element):
            case [str(own), value] if own.casefold() == folded:
                if isinstance(value, dict) and len(value) == 1 and str(*value).endswith("Value"):
                    [value] = value.values()  # OpenTelemetry's {"intValue": 1}
                found[position] = value
    return found


def _as_pair(element: Any) -> Any:
    if not isinstance(element, dict):
        return element
    typed = (each for key, each in element.items() if str(key).endswith("Value"))
    value = _member(element, _VALUE_MEMBERS)
    return [_member(element, _NAME_MEMBERS), next(typed, None) if value is None else value]


def _member(pair: Fields, names: tuple[str, ...]) -> Any:
    return next((pair[key] for name in names if (key := spelling_in(pair, name))), None)


def drop(container: Any, name: str, depth: int = _DEEPEST) -> bool:
    """Remove every field of this name, also from each element of a list. True if there was one."""
    name = name.casefold()
    if isinstance(container, list):
        return depth > 0 and _drop_from_list(container, name, depth - 1)
    found = False
    for key in _keys_on_the_way(name, *container) if isinstance(container, dict) else ():
        inner = name[len(str(key).casefold()) + 1 :]
        nested = container[key] = _opened(container[key]) if inner else container[key]
        if not inner or _is_broken_json_with(nested, inner):
            del container[key]
            found = True
        elif drop(nested, inner, depth):
            found = True
            if not nested:
                del container[key]
    return found


def _is_broken_json_with(value: Any, name: str) -> bool:
    """A log shipper cuts long lines short. The field cannot be taken out of one, so all goes."""
    return isinstance(value, str) and f'"{name.rpartition(".")[2]}"' in value.casefold()


def _drop_from_list(elements: list[Any], name: str, depth: int) -> bool:
    position, _, inner = name.partition(".")
    if position.isdecimal() and int(position) < len(elements):
        if inner:
            return drop(elements[int(position)], inner, depth)
        elements[int(position)] = None
        return True
    kept, found = [], False
    for element in elements:
        if isinstance(element, str) and element.startswith('{"'):
            element = None if _is_broken_json_with(opened := _opened(element), name) else opened
            found |= element is None
        is_member = isinstance(element, dict) and drop(element, name, depth)
        if not is_member and _is_called(element, name):
            found = True
        else:
            found |= is_member or (isinstance(element, list) and drop(element, name, depth))
            kept.append(element)
    elements[:] = kept
    return found


def _is_called(element: Any, name: str) -> bool:
    """Whether this is that tag, or a pair: `{"key": NAME, "value": 1}`, `[NAME, 1]`, `NAME:1`."""
    if isinstance(element, dict):
        names = list(element.values()) if len(element) <= _MEMBERS_OF_PAIR else []
        own, value = _as_pair(element)
        names += [] if value is None else [own]
    elif isinstance(element, str):
        names = [element, re.split("[:=]", element, maxsplit=1)[0]]
    else:
        names = element[:1] if isinstance(element, list) else []
    return any(isinstance(n, str) and f"{name}.".startswith(f"{n.casefold()}.") for n in names)


def structures_in(value: Any, path: str = "", depth: int = 6) -> Iterator[tuple[str, Any]]:
    """The maps and lists within a record, each with its name. Of a list, the first few count."""
    members: list[tuple[str, Any]] = []
    if isinstance(value, dict):
        members = [(f"{path}.{key}" if path else str(key), each) for key, each in value.items()]
        dotted = (str(key).rpartition(".") for key in value)
        yield from ((f"{path}.{outer}".lstrip("."), {key: 0}) for outer, _, key in dotted if outer)
    elif isinstance(value, list) and path:
        members = [(path, each) for each in value[:2]]
    for name, member in members if depth else ():
        if isinstance(inner := _opened(member), dict | list):
            yield name, inner
            yield from structures_in(inner, name, depth - 1)


def _opened(value: Any) -> Any:
    return parse_structure(value) or value if isinstance(value, str) else value


def spelling_in(names: Collection[str], name: str) -> str | None:
    return name if name in names else _in_other_capitals(name, *names)


@lru_cache(maxsize=256)
def _in_other_capitals(name: str, *keys: Any) -> str | None:
    folded = name.casefold()
    return next((key for key in keys if isinstance(key, str) and key.casefold() == folded), None)


@lru_cache(maxsize=256)
def _keys_on_the_way(name: str, *keys: Any) -> list[Any]:
    """Those of the field, of what holds it, and of its members where a key has dots."""
    paths = {key: f"{str(key).casefold()}." for key in keys}
    return [key for key, path in paths.items() if path.startswith(f"{name}."[: len(path)])]
