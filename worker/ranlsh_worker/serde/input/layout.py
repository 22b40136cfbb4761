"""The quick way to read a topic: its records have much the same fields, so decode into slots.

A struct takes half the time of a dict. A record means the same read either way.
"""

import re
from collections.abc import Sequence
from typing import Any

import msgspec
from msgspec.structs import astuple

from ranlsh_worker.serde.formats.codecs import Codec
from ranlsh_worker.serde.input.features import Flat
from ranlsh_worker.serde.input.paths import spelling_in
from ranlsh_worker.serde.input.selection import Selection

_MAX_FIELDS = 512
_PLAIN_NAME = re.compile(r'[^\x00-\x1f"\\]{1,128}')


class RecordLayout:
    """The top-level fields that a topic's records have had so far."""

    def __init__(self, codec: Codec, selection: Selection) -> None:
        self._codec = codec
        self._selection = selection
        self._special = list(selection.special)
        """As the records spell them."""
        self._features: list[str] = []
        self._unused: list[str] = []
        self._define()

    def decode(self, values: Sequence[Any]) -> list[Flat] | None:
        """None if a record is damaged or does not fit."""
        try:
            return list(map(self._decode, values))
        except (ValueError, TypeError, OverflowError, RecursionError):
            return None

    def extend(self, names: list[str], widest: int) -> None:
        """Make room for a chunk's fields, of which one record had `widest` at most.

        Slots that are mostly empty would cost more than they save.
        """
        selection, room = self._selection, min(2 * widest + 8, _MAX_FIELDS)
        special = [
            spelling_in(names, name) or known
            for name, known in zip(selection.special, self._special, strict=True)
        ]
        names = [name for name in names if name not in special]
        if not _can_hold_all(special):
            return
        if len(names) > room or not all(map(self._can_hold, names)):
            return
        known = [*self._unused, *self._features]
        if not set(names).issubset(known) or special != self._special:
            self._special = special
            together = list(dict.fromkeys(known + names))
            names = together if len(together) <= room else names
            self._features = [name for name in names if selection.uses(name)]
            self._unused = [name for name in names if not selection.uses(name)]
            self._define()

    def _can_hold(self, name: str) -> bool:
        return bool(_PLAIN_NAME.fullmatch(name)) and self._selection.is_flat(name)

    def with_features(self, records: list[Any]) -> list[Any]:
        """The records, with None for those that have no feature."""
        if not self._features:
            return [None] * len(records)
        start, count = self._kind.start, len(self._features)
        return [
            record
            if record.first is not None or astuple(record)[start:].count(None) < count
            else None
            for record in records
        ]

    def _define(self) -> None:
        """The names on the wire may be any text, so the slots are named by position."""
        special = self._special
        names = [*special, *self._unused, *self._features]
        start = len(names) - len(self._features)
        slots = [*Flat.__struct_fields__, *(f"slot{n}" for n in range(len(special), len(names)))]
        if self._features:
            slots[start] = "first"
        self._kind: Any = msgspec.defstruct(
            "Record",
            [(slot, Any, None) for slot in slots],
            bases=(Flat,),
            namespace={"names": tuple(self._features), "start": start},
            rename=dict(zip(slots, names, strict=True)),
        )
        self._decode = self._codec.decoder(self._kind)


def can_lay_out(selection: Selection) -> bool:
    return _can_hold_all(selection.special)


def _can_hold_all(special: Sequence[str]) -> bool:
    return len(set(special)) == len(special) and all(map(_PLAIN_NAME.fullmatch, special))
