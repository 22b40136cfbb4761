"""The quick way to read a topic: its records have much the same fields, so decode into slots.

A struct takes half the time of a dict. A record means the same read either way.
"""

from collections.abc import Sequence
from typing import Any

from msgspec.structs import astuple

from ranlsh_worker.serde.formats.codecs import Codec
from ranlsh_worker.serde.input.features import can_name_slots, flat_kind
from ranlsh_worker.serde.input.paths import spelling_in
from ranlsh_worker.serde.input.selection import Selection

_MAX_FIELDS = 512
_SPECIAL_SLOTS = ("id", "label", "time", "weight")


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

    def decode(self, values: Sequence[Any]) -> list[Any] | None:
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
        if len(names) > room or not (can_name_slots(names) and all(map(selection.is_flat, names))):
            return
        known = [*self._unused, *self._features]
        if not set(names).issubset(known) or special != self._special:
            self._special = special
            together = list(dict.fromkeys(known + names))
            names = together if len(together) <= room else names
            self._features = [name for name in names if selection.uses(name)]
            self._unused = [name for name in names if not selection.uses(name)]
            self._define()

    def only_features(self, records: list[Any]) -> list[Any]:
        """Empties their other slots. A record that has no feature becomes None."""
        if not self._features:
            return [None] * len(records)
        for slot in self._unused_slots:
            for record in records:
                setattr(record, slot, None)
        for record in records:
            record.id = record.label = record.time = record.weight = None
        width = len(records[0].__struct_fields__)
        return [
            record if record.slot0 is not None or astuple(record).count(None) < width else None
            for record in records
        ]

    def _define(self) -> None:
        self._unused_slots = [f"unused{number}" for number in range(len(self._unused))]
        slots, names = (*_SPECIAL_SLOTS, *self._unused_slots), (*self._special, *self._unused)
        kind = flat_kind(tuple(self._features), *zip(slots, names, strict=True))
        self._decode = self._codec.decoder(kind)


def can_lay_out(selection: Selection) -> bool:
    return _can_hold_all(selection.special)


def _can_hold_all(special: Sequence[str]) -> bool:
    return len(set(special)) == len(special) and can_name_slots(special)
