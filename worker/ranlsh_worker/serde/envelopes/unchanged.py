"""Debezium's placeholder for a long value that an update left alone, and the value itself."""

import hashlib
from base64 import b64encode
from collections import OrderedDict
from typing import Any
from uuid import UUID

from ranlsh_worker.serde.formats.codecs import JSON, Fields
from ranlsh_worker.serde.input.ids import id_text, peek_id

PLACEHOLDER = "__debezium_unavailable_value"
_BYTES = PLACEHOLDER.encode()
_TEXTS = (
    PLACEHOLDER,
    b64encode(_BYTES).decode(),
    _BYTES.hex(),
    str(UUID(bytes=hashlib.md5(_BYTES, usedforsecurity=False).digest(), version=3)),
    JSON.encode({PLACEHOLDER: PLACEHOLDER}).decode(),
)
"""As text, as bytes in two modes, as a UUID, and as an hstore in JSON."""
_CONTAINERS = (*([text] for text in _TEXTS), list(_BYTES), {PLACEHOLDER: PLACEHOLDER})
"""An array of numbers has one for each byte."""
PLACEHOLDERS = (_BYTES, b64encode(_BYTES), JSON.encode(list(_BYTES)))
"""As a record's bytes show the usual ones."""

_SHORTEST = 24
"""PostgreSQL leaves out no shorter text."""
_SIZED = frozenset([str, list, dict])
_ROOM = 16 << 20
_BYTES_PER_ROW = 200


def _is_placeholder(value: Any) -> bool:
    return value in (_TEXTS if isinstance(value, str) else _CONTAINERS)


class LongValues:
    """Those of the latest rows, by id. They are not stored, so a restart forgets them."""

    def __init__(self, id_field: str) -> None:
        self._id_field = id_field
        self._rows: OrderedDict[str, bytes] = OrderedDict()
        self._size = 0

    def restore(
        self,
        row: Fields,
    ) -> bool:
        """Put each value in its placeholder's place, or None if it is not known. True if any."""
        long: Fields = {
            name: value
            for name, value in row.items()
            if type(value) in _SIZED and (type(value) is not str or len(value) >= _SHORTEST)
        }
        if not (long or self._rows):
            return False
        row_id = None if (found := peek_id(row, self._id_field)) is None else id_text(found)
        before = self._forget(row_id)
        if unchanged := [name for name, value in long.items() if _is_placeholder(value)]:
            known = JSON.decode(before) if before else {}
            for name in unchanged:
                row[name] = long[name] = known.get(name)
        if long and row_id is not None:
            kept = self._rows[row_id] = JSON.encode(long)
            self._size += len(kept) + len(row_id) + _BYTES_PER_ROW
            while self._size > _ROOM:
                self._forget(next(iter(self._rows)))
        return bool(unchanged)

    def _forget(self, row_id: str | None) -> bytes | None:
        if row_id is None or (kept := self._rows.pop(row_id, None)) is None:
            return None
        self._size -= len(kept) + len(row_id) + _BYTES_PER_ROW
        return kept
