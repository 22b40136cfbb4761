"""The id in a record's key or header. It does not say its encoding, but a topic's are alike."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any
from uuid import UUID

import msgspec

from ranlsh_worker.errors import Unusable
from ranlsh_worker.serde.envelopes import connect
from ranlsh_worker.serde.formats.frames import is_framed, unframe
from ranlsh_worker.serde.input.ids import id_of_key

_CONTROL = re.compile(rb"[\x00-\x1f\x7f]")
_NUMBER_SIZES = (4, 8)
"""As Java's IntegerSerializer and LongSerializer write them."""
_LONG = 8
_ONE_IN = 8


class KeyReader:
    """The bytes of a number can look like text, or like a registry's frame, but only now and then.

    So keys that all have one number's size are numbers, if over one in eight can be nothing else.
    """

    def __init__(self, by_schema: Callable[[bytes], Any] | None, is_exact: bool) -> None:
        self._by_schema, self._is_exact = by_schema, is_exact
        self._numbers = self._others = 0
        self._sizes: set[int] = set()

    def ids(self, keys: Sequence[bytes | None]) -> list[Any]:
        """Raises `Pause`."""
        if len(self._sizes) < 2:
            self._sizes.update(map(len, filter(None, keys)))
        found = [self._id(key) if key else None for key in keys]
        if self._are_numbers:
            return [int.from_bytes(key, signed=True) if key else None for key in keys]
        return found

    @property
    def _are_numbers(self) -> bool:
        return len(self._sizes) == 1 and self._numbers * (_ONE_IN - 1) > self._others

    def _id(self, key: bytes) -> Any:
        # The registry is not asked about what is by now known to be a number.
        if not (is_framed(key) and self._are_numbers):
            with suppress(Unusable):
                found = self._decoded(key)
                self._others += 1
                return found
        if len(key) in _NUMBER_SIZES:
            self._numbers += 1
            return int.from_bytes(key, signed=True)
        return str(UUID(bytes=key)) if len(key) == 16 else key.hex()

    def _decoded(self, key: bytes) -> Any:
        if is_framed(key):
            schema_id, body = unframe(key)
            if self._by_schema and (schema_id or len(key) != _LONG):
                with suppress(Unusable):
                    return id_of_key(self._by_schema(key), self._is_exact)
            if body.startswith((b"{", b'"')) and len(key) not in (_LONG, 16):
                key = body
        with suppress(Unusable, ValueError):
            if key.startswith(b"{"):
                found = connect.read(key, required=False)
                self._sizes.add(0)  # No number's bytes are a whole JSON object.
                return id_of_key(found, self._is_exact)
            if key.startswith(b'"'):
                return msgspec.json.decode(key, type=str)
        blanks = b"" if len(key) in _NUMBER_SIZES else b"\t\n\r"
        if not _CONTROL.search(key.translate(None, blanks)):
            with suppress(UnicodeError):
                return id_of_key(key.decode(), self._is_exact)
        raise Unusable("id", "the key is neither text nor has a schema")
