"""Ids: one text for each, since records and labels often come from different programs."""

import re
import zlib
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import msgspec

from ranlsh_worker.serde.formats.bson import plain_json
from ranlsh_worker.serde.formats.codecs import JSON, Fields
from ranlsh_worker.serde.input.paths import has, peek, take

_UUID = re.compile(
    r"(?i)(?:urn:uuid:|\{)?" + "-?".join(f"([\\da-f]{{{n}}})" for n in (8, 4, 4, 4, 12)) + r"\}?"
)
_HEXADECIMAL = re.compile(r"[\dA-Fa-f]+")
_ULID = re.compile(r"[0-7][\da-hjkmnp-tv-z]{25}")
_WRAPPED = re.compile(r"""(-?\d+)\.0|(?:ObjectId|UUID)\(["']?([\w-]+)["']?\)""")
_RESPELLED_LENGTHS = frozenset([32, 34, 38, 45])
_HEXADECIMAL_LENGTHS = frozenset([24, 36, 40, 64, 128])
_ULID_LENGTH = 26
_PADDING = " \t\r\n"
_SIGNS_OF_RESPELLING = ("{", "[", "(", ".0", *_PADDING)
_STRUCT = re.compile(r"Struct\{\w+=(.*)\}", re.DOTALL)


def id_text(record_id: Any) -> str:
    """One text for 7, 7.0 and "7", for a UUID in any spelling, and for a key and its columns.

    The text of such a text is that text.
    """
    if not isinstance(record_id, str):
        return _as_spelled(record_id)
    text: str = record_id.strip(_PADDING) or record_id  # A CHAR column pads its values.
    if wrapped := _WRAPPED.fullmatch(text):
        return id_text(wrapped[1] or wrapped[2])
    if len(text) >= 24:
        if uuid := _UUID.fullmatch(text):
            return "-".join(uuid.groups()).lower()
        if len(text) in _HEXADECIMAL_LENGTHS and _HEXADECIMAL.fullmatch(text):
            return text.lower()
        if _ULID.fullmatch(text):
            return text.upper()
    if parts := _parts_of(text):
        texts = [id_text(part) for part in parts]
        return texts[0] if len(texts) == 1 else JSON.encode(texts).decode()
    return text


def id_hash(record_id: Any) -> int:
    """For where an id must be recognised, but not kept."""
    return zlib.crc32(id_text(record_id).encode(errors="replace"))


def _as_spelled(record_id: Any) -> str:
    return record_id if isinstance(record_id, str) else str(record_id).removesuffix(".0")


def id_texts(ids: Sequence[Any], is_exact: bool = False) -> Sequence[str | None]:
    """Each `id_text`, or None. Ids seldom need any change, which is quick to see for all."""
    kinds = set(map(type, ids))
    if kinds == {int}:
        return list(map(str, ids))
    if kinds == {str}:
        joined, lengths = "".join(ids), set(map(len, ids))
        has_case = (lengths & _HEXADECIMAL_LENGTHS and joined != joined.lower()) or (
            _ULID_LENGTH in lengths and joined != joined.upper()
        )
        has_sign = any(sign in joined for sign in _SIGNS_OF_RESPELLING)
        if not (has_case or has_sign or lengths & _RESPELLED_LENGTHS):
            return ids
    text_of = _as_spelled if is_exact else id_text
    return [None if each is None else text_of(each) for each in ids]


def _parts_of(text: str) -> list[Any] | None:
    """The columns of a key: as Connect's StringConverter writes them, or as JSON."""
    if not text.endswith(("}", "]")):
        return None
    if struct := _STRUCT.fullmatch(text):
        return re.split(r",\w+=", struct[1]) if "Struct{" not in struct[1] else None
    with suppress(ValueError, RecursionError):
        found = plain_json(msgspec.json.decode(text))
        parts = list(found.values()) if isinstance(found, dict) else found
        parts = parts if isinstance(parts, list) else [parts]
        return None if any(isinstance(part, dict | list) for part in parts) else parts
    return None


def id_of_key(key: Any, is_exact: bool = False) -> Any:
    """A key of one column is that column's value, and one of several is their list, as text."""
    if isinstance(key, str):
        return id_of_key(parts) if not is_exact and (parts := _parts_of(key)) else key
    if isinstance(key := plain_json(key), dict):
        key = list(key.values())
    if not isinstance(key, list):
        return key
    if len(key) != 1 or isinstance(key[0], dict | list):
        return JSON.encode(key).decode()
    if isinstance(key[0], str) and key[0].startswith('"') and not is_exact:
        with suppress(ValueError):  # MongoDB's ids are JSON in a text.
            return msgspec.json.decode(key[0], type=str)
    return id_of_key(key[0], is_exact)


def take_id(fields: Fields, name: str) -> Any:
    """Remove the id and return it. Under the name `a,b` it is the two together, or else none."""
    whole = take(fields, name)
    if "," not in name:
        return plain_json(whole) if type(whole) is dict else whole
    parts = [take(fields, part.strip()) for part in name.split(",")]
    return id_of_key(parts) if whole is None and None not in parts else whole


def peek_id(fields: Fields, name: str) -> Any:
    """What `take_id` would return."""
    if "," not in name:
        return plain_json(peek(fields, name))
    names = {name, *map(str.strip, name.split(","))}
    return take_id({each: peek(fields, each) for each in names}, name)


def has_id_field(fields: Fields, name: str) -> bool:
    """Whether it is there, be it as null."""
    return has(fields, name) or all(has(fields, part.strip()) for part in name.split(","))
