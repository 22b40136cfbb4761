"""What tasks keep on the state topic. No I/O.

    <task>/head                  its progress, written in each of its transactions
    <task>/<slot>/part/<n>       a checkpoint, compressed, in pieces that any broker accepts
    <task>/<slot>/manifest       what those pieces must add up to
    <task>/profile/...           under --shared, the profile of its fields, in the same form

A task of the input is named by its partition's number, any other as <topic>/<partition>.
Checkpoints alternate between slots 0 and 1. The keys are few, so compaction bounds the topic, and
the checkpoint before the newest always survives it.
"""

import sys
import time
import zlib
from collections.abc import Collection, Mapping
from itertools import count, takewhile
from typing import NamedTuple, TypeVar

import msgspec
from msgspec import UNSET, UnsetType

from ranlsh_worker.errors import UserError

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

SHARED_FORMAT = 2
"""Marks the progress of an application whose model is shared. Any other has format 1."""
_COMPRESSED_FORMAT = 2
"""Marks the manifest of parts that add up to a Zstandard frame."""
_NEWEST_FORMAT = 2
_FAST_LEVEL = -1
PART_BYTES = 512 << 10

Record = tuple[bytes, bytes | None]
"""A key and a value."""


class Place(NamedTuple):
    """Where on the state topic a task's records are."""

    partition: int
    task: str

    def key(self, *path: object) -> bytes:
        return "/".join(map(str, (self.task, *path))).encode()

    def within(self, name: str) -> "Place":
        return self._replace(task=f"{self.task}/{name}")


def input_place(partition: int) -> Place:
    return Place(partition, str(partition))


class _Versioned(msgspec.Struct, frozen=True, kw_only=True):
    format: int = 1


class OutputRange(msgspec.Struct, frozen=True, array_like=True):
    """The records that one task wrote to one log in one transaction. Others may lie between."""

    topic: str
    partition: int
    first: int
    last: int
    count: int
    crc32: int
    """Of the last one's value."""


Note = tuple[int | str, ...]


class Progress(_Versioned, frozen=True):
    input: str
    """The topic that the task reads."""
    input_id: str
    """Tells it from a later topic of the same name. Empty where unknown."""
    offset: int
    """Every record before this one has its output."""
    generation: int
    """Of the newest checkpoint; 0 before the first."""
    note: Note | UnsetType = UNSET
    """What else a task needs to go on from here, if that is too little for a checkpoint."""
    initial_partitions: int | UnsetType = UNSET
    """How many the topic had at first. Those that were added are read from their beginning."""
    outputs: tuple[OutputRange, ...] = ()
    """The last on each log, by which a commit that landed only in part can be completed."""

    def record(self, place: Place) -> Record:
        return place.key("head"), msgspec.json.encode(self)


class _Manifest(_Versioned, frozen=True):
    generation: int
    offset: int
    timestamp: float
    parts: int
    crc32: int
    """Of the parts."""
    maker: str = ""


class StateCheckpoint(NamedTuple):
    generation: int
    offset: int
    """`data` is the state after every input record before this one."""
    timestamp: float
    data: bytes
    maker: str = ""
    """Stands for the release, the kind of CPU and the settings, where a worker has made it."""

    def successor(self, offset: int, data: bytes, maker: str = "") -> "StateCheckpoint":
        return StateCheckpoint(self.generation + 1, offset, time.time(), data, maker)

    def records(self, place: Place) -> list[Record]:
        return Upload(self, place).next_records(sys.maxsize)


class Upload:
    """A checkpoint on its way, in parts that are cut to what the link takes."""

    def __init__(
        self, checkpoint: StateCheckpoint, place: Place, known: Collection[bytes] = ()
    ) -> None:
        """Of the `known` keys, those of its slot that it does not need are deleted."""
        self.checkpoint, self.size = checkpoint._replace(data=b""), len(checkpoint.data)
        self._known, self._slot = known, place.within(str(checkpoint.generation % 2))
        self._parts = 0
        self._packed = zstd.compress(checkpoint.data, _FAST_LEVEL)
        self._position = 0

    def next_records(self, room: int) -> list[Record]:
        """Up to `room` bytes of parts, and the manifest if those are the last."""
        stop = min(self._position + room, len(self._packed))
        starts = enumerate(range(self._position, stop, PART_BYTES), self._parts)
        records: list[Record] = [
            (self._slot.key("part", index), self._packed[start : min(start + PART_BYTES, stop)])
            for index, start in starts
        ]
        if stop == len(self._packed):
            parts = self._parts + len(records)
            spare = (self._slot.key("part", index) for index in count(parts))
            records += [(key, None) for key in takewhile(self._known.__contains__, spare)]
            records.append(self._manifest(parts))
        return records

    def is_completed_by(self, records: list[Record]) -> bool:
        return bool(records) and records[-1][0] == self._slot.key("manifest")

    def advance(self, records: list[Record]) -> None:
        """Those have been committed."""
        self._parts += len(records)
        self._position += sum(len(value or b"") for _, value in records)

    def _manifest(self, parts: int) -> Record:
        generation, offset, timestamp, _, maker = self.checkpoint
        crc32 = zlib.crc32(self._packed)
        manifest = _Manifest(
            generation, offset, timestamp, parts, crc32, maker, format=_COMPRESSED_FORMAT
        )
        return self._slot.key("manifest"), msgspec.json.encode(manifest)


Kind = TypeVar("Kind", bound=_Versioned)


class TaskState(NamedTuple):
    """What one task has stored."""

    place: Place
    values: Mapping[bytes | None, bytes | None]
    """Its partition of the state topic as compaction would leave it: each key's last value."""

    def keys(self) -> list[bytes]:
        prefix = self.place.key("")
        return [
            key for key, value in self.values.items() if value and key and key.startswith(prefix)
        ]

    def progress(self) -> Progress | None:
        return self._decode(Progress, "head")

    def checkpoint(self) -> StateCheckpoint | None:
        """The newest that is intact."""
        manifests = filter(None, (self._decode(_Manifest, slot, "manifest") for slot in (0, 1)))
        for manifest in sorted(manifests, key=lambda each: -each.generation):
            slot = manifest.generation % 2
            data = b"".join(self._value(slot, "part", n) for n in range(manifest.parts))
            if zlib.crc32(data) == manifest.crc32:
                data = zstd.decompress(data) if manifest.format == _COMPRESSED_FORMAT else data
                return StateCheckpoint(
                    manifest.generation, manifest.offset, manifest.timestamp, data, manifest.maker
                )
        return None

    def _value(self, *path: object) -> bytes:
        return self.values.get(self.place.key(*path)) or b""

    def _decode(self, kind: type[Kind], *path: object) -> Kind | None:
        value = self._value(*path)
        try:
            if (found := msgspec.json.decode(value, type=_Versioned).format) > _NEWEST_FORMAT:
                raise UserError(
                    f"The state topic has format {found}, from a newer release. Upgrade ranlsh."
                )
            return msgspec.json.decode(value, type=kind)
        except (msgspec.DecodeError, UnicodeDecodeError):
            return None
