"""Reading and writing NAME.history.

    partition 0    <id>         an entry
    partition 1    <id>/<n>     the parts of a saved model

A model is a function of NAME.examples, so anyone may save one: no transaction is needed.

Every forgotten id is a command that stays in force, so no one record could hold them all. They are
stored once, in blocks. An entry of format 2 names its blocks, and holds the commands after them.
An entry that needs no block has format 1, which earlier releases can read.
"""

import hashlib
import logging
import uuid
import zlib
from collections.abc import Iterable, Iterator
from itertools import chain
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
from ranlsh_worker.learning.history import AnyEntry, CommandBlock, HistoryEntry, Origin, Saved

log = logging.getLogger(__name__)

Kind = TypeVar("Kind", bound=Saved)

_BLOCK_BYTES = 48 << 10


class Contents(NamedTuple):
    entries: list[HistoryEntry]
    """Each with all its commands. A block is among them only if none needs it."""
    saved: list[Saved]
    """The models that are whole, and of this application."""


class HistoryTopic:
    def __init__(self, settings: Application, examples_id: str) -> None:
        self._settings = settings
        self._examples_id = examples_id
        self._entries, self._parts = (Log(settings.history, number) for number in (0, 1))

    def read(self) -> Contents:
        entries = list(_with_their_blocks(self._stored()))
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
        keys = _part_keys(saved)
        parts = (data[start : start + PART_BYTES] for start in range(0, len(data), PART_BYTES))
        batches = [
            (self._entries, self._records(saved)),
            (self._parts, zip(keys, parts, strict=True)),
        ]
        saved = replace(saved, first_part=send(self._settings.cluster, batches)[-len(keys)])
        self.add(saved)
        return saved

    def add(self, entry: HistoryEntry) -> None:
        send(self._settings.cluster, [(self._entries, self._records(entry))])

    def delete(self, entries: list[HistoryEntry]) -> None:
        parts = [key for each in entries if isinstance(each, Saved) for key in _part_keys(each)]
        ids = [each.id.encode() for each in entries]
        if entries:
            send(
                self._settings.cluster,
                [(self._parts, _tombstones(parts)), (self._entries, _tombstones(ids))],
            )

    def _stored(self) -> list[HistoryEntry]:
        values: dict[bytes | None, bytes | None] = {}
        for chunk in scan(self._settings, self._entries, self._held(self._entries)):
            for key, value in zip(chunk.keys, chunk.values, strict=True):
                values.pop(key, None)
                values[key] = value
        return list(filter(None, map(_decode, filter(None, values.values()))))

    def _records(self, entry: HistoryEntry) -> list[Record]:
        """A block that no entry needs may be about to go, so it is written anew."""
        entry, blocks = _split(entry)
        if blocks:
            stored = self._stored()
            safe = {name for each in stored for name in each.blocks} & {each.id for each in stored}
            blocks = [each for each in blocks if each.id not in safe]
        return [(each.id.encode(), msgspec.json.encode(each)) for each in (*blocks, entry)]

    def _is_whole(self, saved: Saved) -> bool:
        return saved.first_part is not None and saved.examples_id == self._examples_id

    def _held(self, where: Log) -> range:
        return held_offsets(self._settings.cluster, self._settings.name, [where])[where]


def _decode(value: bytes) -> HistoryEntry | None:
    try:
        if (found := msgspec.json.decode(value, type=dict).get("format", 1)) not in (1, 2):
            raise UserError(
                f"The history has format {found}, from a newer release. Upgrade ranlsh."
            )
        entry: HistoryEntry = msgspec.json.decode(value, type=AnyEntry)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        log.warning("passing over a damaged entry of the history: %s", error)
        return None
    return entry


def _split(entry: HistoryEntry) -> tuple[HistoryEntry, list[CommandBlock]]:
    """Each block ends where its own commands fill it, so later ones leave it as it is."""
    blocks, start, size, digest = list[CommandBlock](), 0, 0, hashlib.sha256()
    for stop, encoded in enumerate(map(msgspec.json.encode, entry.commands), 1):
        digest.update(encoded)
        if (size := size + len(encoded)) >= _BLOCK_BYTES:
            name, run = digest.hexdigest()[:32], entry.commands[start:stop]
            blocks.append(CommandBlock(id=name, offset=0, timestamp=entry.timestamp, commands=run))
            start, size, digest = stop, 0, hashlib.sha256()
    if not blocks:
        return entry, []
    names, rest = tuple(each.id for each in blocks), entry.commands[start:]
    return replace(entry, commands=rest, blocks=names, format=2), blocks


def _with_their_blocks(stored: list[HistoryEntry]) -> Iterator[HistoryEntry]:
    blocks = {each.id: each.commands for each in stored if isinstance(each, CommandBlock)}
    needed = {name for each in stored for name in each.blocks}
    for each in stored:
        if not all(name in blocks for name in each.blocks):
            log.warning("passing over an entry of the history that has lost some of its commands")
            if isinstance(each, Saved):  # as one that was half written, it gets deleted
                yield replace(each, first_part=None)
        elif each.id not in needed:
            commands = tuple(chain(*(blocks[name] for name in each.blocks), each.commands))
            yield replace(each, commands=commands, blocks=(), format=1)


def _part_keys(saved: Saved) -> list[bytes]:
    return [f"{saved.id}/{n}".encode() for n in range(-(-saved.size // PART_BYTES))]


def _tombstones(keys: Iterable[bytes]) -> list[Record]:
    return [(key, None) for key in keys]
