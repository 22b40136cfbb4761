"""What a partition keeps on the state topic. No I/O.

    <partition>/head                  how far the input is done; written in every transaction
    <partition>/<slot>/part/<n>       a checkpoint's bytes, in pieces that any broker accepts
    <partition>/<slot>/manifest       what those pieces must add up to

Checkpoints alternate between slots 0 and 1. The keys are few, so compaction bounds the topic, and
the checkpoint before the newest always survives it.
"""

import time
import zlib
from collections.abc import Iterator
from typing import NamedTuple, TypeVar

import msgspec

from ranlsh_worker.errors import UserError

FORMAT = 1
PART_BYTES = 512 << 10

Record = tuple[bytes, bytes]
"""A key and a value."""


class _Versioned(msgspec.Struct, frozen=True, kw_only=True):
    format: int = FORMAT


class Head(_Versioned, frozen=True):
    input: str
    input_id: str
    """Tells the input from a later topic of the same name. Empty where unknown."""
    offset: int
    """Every input record before this one has its output."""
    generation: int
    """Of the newest checkpoint; 0 before the first."""

    def record(self, partition: int) -> Record:
        return _key(partition, "head"), msgspec.json.encode(self)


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

    def records(self, partition: int) -> Iterator[Record]:
        slot = self.generation % 2
        starts = range(0, len(self.data), PART_BYTES)
        for index, start in enumerate(starts):
            yield _key(partition, slot, "part", index), self.data[start : start + PART_BYTES]
        manifest = _Manifest(
            self.generation, self.offset, self.timestamp, len(starts), zlib.crc32(self.data)
        )
        yield _key(partition, slot, "manifest"), msgspec.json.encode(manifest)


Stored = TypeVar("Stored", bound=_Versioned)


class StateLog:
    """One partition of the state topic as compaction would leave it: the last value of each key."""

    def __init__(self, partition: int) -> None:
        self.partition = partition
        self.values: dict[bytes | None, bytes | None] = {}

    def head(self) -> Head | None:
        return self._decode(Head, "head")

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
        return self.values.get(_key(self.partition, *path)) or b""

    def _decode(self, kind: type[Stored], *path: object) -> Stored | None:
        value = self._value(*path)
        try:
            if (found := msgspec.json.decode(value, type=_Versioned).format) > FORMAT:
                raise UserError(
                    f"The state topic has format {found}, from a newer release. Upgrade ranlsh."
                )
            return msgspec.json.decode(value, type=kind)
        except (msgspec.DecodeError, UnicodeDecodeError):
            return None


def _key(*path: object) -> bytes:
    return "/".join(map(str, path)).encode()
