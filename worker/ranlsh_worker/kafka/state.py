"""What tasks keep on the state topic. No I/O.

    <task>/head                  its progress, written in each of its transactions
    <task>/<slot>/part/<n>       a checkpoint's bytes, in pieces that any broker accepts
    <task>/<slot>/manifest       what those pieces must add up to
    <task>/profile/...           under --shared, the profile of its fields, in the same form

A task of the input is named by its partition's number, any other as <topic>/<partition>.
Checkpoints alternate between slots 0 and 1. The keys are few, so compaction bounds the topic, and
the checkpoint before the newest always survives it.
"""

import time
import zlib
from collections.abc import Iterator, Mapping
from typing import NamedTuple, TypeVar

import msgspec
from msgspec import UNSET, UnsetType

from ranlsh_worker.errors import UserError

SHARED_FORMAT = 2
"""Marks the progress of an application whose model is shared. All else has format 1."""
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


class Span(msgspec.Struct, frozen=True, array_like=True):
    """The records that one task wrote to one log in one transaction. Others may lie between."""

    topic: str
    partition: int
    first: int
    last: int
    count: int
    crc32: int
    """Of the last one's value."""


class Progress(_Versioned, frozen=True):
    input: str
    """The topic that the task reads."""
    input_id: str
    """Tells it from a later topic of the same name. Empty where unknown."""
    offset: int
    """Every record before this one has its output."""
    generation: int
    """Of the newest checkpoint; 0 before the first."""
    note: tuple[int, ...] | UnsetType = UNSET
    """What else a task needs to go on from here, if that is too little for a checkpoint."""
    initial_partitions: int | UnsetType = UNSET
    """How many the topic had at first. Those that were added are read from their beginning."""
    outputs: tuple[Span, ...] = ()
    """The last on each log, by which a commit that landed only in part can be completed."""

    def record(self, place: Place) -> Record:
        return place.key("head"), msgspec.json.encode(self)


class _Manifest(_Versioned, frozen=True):
    generation: int
    offset: int
    timestamp: float
    parts: int
    crc32: int


class Checkpoint(NamedTuple):
    generation: int
    offset: int
    """`data` is the state after every input record before this one."""
    timestamp: float
    data: bytes

    def successor(self, offset: int, data: bytes) -> "Checkpoint":
        return Checkpoint(self.generation + 1, offset, time.time(), data)

    def records(self, place: Place) -> Iterator[Record]:
        slot = self.generation % 2
        starts = range(0, len(self.data), PART_BYTES)
        for index, start in enumerate(starts):
            yield place.key(slot, "part", index), self.data[start : start + PART_BYTES]
        manifest = _Manifest(
            self.generation, self.offset, self.timestamp, len(starts), zlib.crc32(self.data)
        )
        yield place.key(slot, "manifest"), msgspec.json.encode(manifest)


Stored = TypeVar("Stored", bound=_Versioned)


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

    def checkpoint(self) -> Checkpoint | None:
        """The newest that is intact."""
        manifests = filter(None, (self._decode(_Manifest, slot, "manifest") for slot in (0, 1)))
        for manifest in sorted(manifests, key=lambda each: -each.generation):
            slot = manifest.generation % 2
            data = b"".join(self._value(slot, "part", n) for n in range(manifest.parts))
            if zlib.crc32(data) == manifest.crc32:
                return Checkpoint(manifest.generation, manifest.offset, manifest.timestamp, data)
        return None

    def _value(self, *path: object) -> bytes:
        return self.values.get(self.place.key(*path)) or b""

    def _decode(self, kind: type[Stored], *path: object) -> Stored | None:
        value = self._value(*path)
        try:
            if (found := msgspec.json.decode(value, type=_Versioned).format) > SHARED_FORMAT:
                raise UserError(
                    f"The state topic has format {found}, from a newer release. Upgrade ranlsh."
                )
            return msgspec.json.decode(value, type=kind)
        except (msgspec.DecodeError, UnicodeDecodeError):
            return None
