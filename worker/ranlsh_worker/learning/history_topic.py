"""Reading and writing NAME.history.

    partition 0    <id>         an entry
    partition 1    <id>/<n>     the parts of a saved model

A model is a function of NAME.examples, so anyone may save one: no transaction is needed.
"""

import logging
import uuid
import zlib
from collections.abc import Iterable
from typing import NamedTuple, TypeVar

import msgspec
from msgspec.structs import replace

from ranlsh_worker.build import this_build
from ranlsh_worker.errors import UserError
from ranlsh_worker.kafka.application import Application
from ranlsh_worker.kafka.client.offsets import Log, held_offsets
from ranlsh_worker.kafka.client.scan import scan
from ranlsh_worker.kafka.client.sender import send
from ranlsh_worker.kafka.transactions.state import PART_BYTES, Record
from ranlsh_worker.learning.commands import InForce
from ranlsh_worker.learning.history import AnyEntry, HistoryEntry, Origin, Saved

log = logging.getLogger(__name__)

Kind = TypeVar("Kind", bound=Saved)


class Contents(NamedTuple):
    entries: list[HistoryEntry]
    saved: list[Saved]
    """The models that are whole, and of this application."""


class HistoryTopic:
    def __init__(self, settings: Application, examples_id: str) -> None:
        self._settings = settings
        self._examples_id = examples_id
        self._entries, self._parts = (Log(settings.history, number) for number in (0, 1))

    def read(self) -> Contents:
        values: dict[bytes | None, bytes | None] = {}
        for chunk in scan(self._settings, self._entries, self._held(self._entries)):
            for key, value in zip(chunk.keys, chunk.values, strict=True):
                values.pop(key, None)
                values[key] = value
        entries = list(filter(None, map(_decode, filter(None, values.values()))))
        saved = [each for each in entries if isinstance(each, Saved) and self._is_whole(each)]
        rivals = [each for each in saved if isinstance(each, Origin)][1:]
        return Contents(entries, [each for each in saved if each not in rivals])

    def load(self, saved: Saved) -> bytes:
        """Raises ValueError if it is damaged."""
        parts: dict[bytes | None, bytes | None] = dict.fromkeys(_part_keys(saved))
        offsets = range(saved.first_part or 0, self._held(self._parts).stop)
        for chunk in scan(self._settings, self._parts, offsets, size=len(parts)):
            found = zip(chunk.keys, chunk.values, strict=True)
            parts.update((key, value) for key, value in found if key in parts)
            if all(parts.values()):
                break
        data = b"".join(filter(None, parts.values()))
        if zlib.crc32(data) != saved.crc32:
            raise ValueError("its parts are missing or damaged")
        return data

    def describe(self, kind: type[Kind], offset: int, commands: InForce, data: bytes) -> Kind:
        return kind(
            id=uuid.uuid4().hex,
            offset=offset,
            timestamp=self._settings.cluster.clock.now() / 1000,
            commands=commands,
            examples_id=self._examples_id,
            build=this_build(),
            size=len(data),
            crc32=zlib.crc32(data),
        )

    def save(self, kind: type[Kind], offset: int, commands: InForce, data: bytes) -> Kind:
        """The entry goes first, so that the parts of a failed attempt can be found and deleted."""
        saved = self.describe(kind, offset, commands, data)
        parts = (data[start : start + PART_BYTES] for start in range(0, len(data), PART_BYTES))
        batches = [
            (self._entries, [_record(saved)]),
            (self._parts, zip(_part_keys(saved), parts, strict=True)),
        ]
        saved = replace(saved, first_part=send(self._settings.cluster, batches)[1])
        self.add(saved)
        return saved

    def add(self, entry: HistoryEntry) -> None:
        send(self._settings.cluster, [(self._entries, [_record(entry)])])

    def delete(self, entries: list[HistoryEntry]) -> None:
        parts = [key for each in entries if isinstance(each, Saved) for key in _part_keys(each)]
        ids = [each.id.encode() for each in entries]
        if entries:
            send(
                self._settings.cluster,
                [(self._parts, _tombstones(parts)), (self._entries, _tombstones(ids))],
            )

    def _is_whole(self, saved: Saved) -> bool:
        return saved.first_part is not None and saved.examples_id == self._examples_id

    def _held(self, where: Log) -> range:
        return held_offsets(self._settings.cluster, self._settings.name, [where])[where]


def _decode(value: bytes) -> HistoryEntry | None:
    try:
        if (found := msgspec.json.decode(value, type=dict).get("format", 1)) != 1:
            raise UserError(
                f"The history has format {found}, from a newer release. Upgrade ranlsh."
            )
        entry: HistoryEntry = msgspec.json.decode(value, type=AnyEntry)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        log.warning("passing over a damaged entry of the history: %s", error)
        return None
    return entry


def _record(entry: HistoryEntry) -> Record:
    return entry.id.encode(), msgspec.json.encode(entry)


def _part_keys(saved: Saved) -> list[bytes]:
    return [f"{saved.id}/{n}".encode() for n in range(-(-saved.size // PART_BYTES))]


def _tombstones(keys: Iterable[bytes]) -> list[Record]:
    return [(key, None) for key in keys]
