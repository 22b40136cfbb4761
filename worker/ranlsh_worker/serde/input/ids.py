"""Ids: one text for each, and how to find one in a key or a header."""

import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any
from uuid import UUID

import msgspec

from ranlsh_worker.errors import Unusable
from ranlsh_worker.serde.envelopes import connect
from ranlsh_worker.serde.formats.codecs import JSON
from ranlsh_worker.serde.formats.frames import is_framed, unframe

_CONTROL = re.compile(rb"[\x00-\x08\x0e-\x1f]")


def id_text(record_id: Any) -> str:
    """One text for 7, 7.0 and "7": records and labels often come from different programs."""
    if isinstance(record_id, str):
        return record_id
    return str(record_id).removesuffix(".0")


def id_in(data: bytes, by_schema: Callable[[bytes], Any] | None = None) -> Any:
    """A key says nothing of its encoding, and need not have the value's. Raises `Pause`."""
    if is_framed(data):
        if by_schema:
            with suppress(Unusable):
                return _single(by_schema(data))
        if (body := unframe(data)[1]).startswith((b"{", b'"')) and len(data) not in (8, 16):
            data = body
    with suppress(Unusable, ValueError):
        if data.startswith(b"{"):
            return _single(connect.read(data, required=False))
        if data.startswith(b'"'):
            return msgspec.json.decode(data, type=str)
    if not _CONTROL.search(data):
        with suppress(UnicodeError):
            return data.decode() or None
    if len(data) in (4, 8):  # as Java's IntegerSerializer and LongSerializer write them
        return int.from_bytes(data, signed=True)
    return str(UUID(bytes=data)) if len(data) == 16 else data.hex()


def _single(key: Any) -> Any:
    """A key of one column is that column's value, and one of several is their list, as text."""
    if isinstance(key, dict):
        key = list(key.values())
    if isinstance(key, list):
        is_one = len(key) == 1 and not isinstance(key[0], dict | list)
        return key[0] if is_one else JSON.encode(key).decode()
    return key
