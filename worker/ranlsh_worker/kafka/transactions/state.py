"""What tasks keep on the state topic. No I/O.

    <task>/head                          its progress, written in each of its transactions
    <task>/profile/<slot>/part/<n>       the profile of its fields, in pieces that any broker takes
    <task>/profile/<slot>/manifest       what those pieces must add up to

A task of the first input is named by its partition's number, any other as <topic>/<partition>. The
keys are few, so compaction bounds the topic. Earlier releases kept a partition's own model in the
form of the profile, directly under <task>.
"""

import zlib
from collections.abc import Mapping
from typing import NamedTuple, TypeVar

import msgspec
from msgspec import UNSET, UnsetType

from ranlsh_worker.compression import compress, decompress
from ranlsh_worker.errors import UserError
from ranlsh_worker.kafka.client.offsets import Log

FORMAT = 3
"""Of a progress. Format 1 is that of a partition with a model of its own."""
_COMPRESSED_FORMAT = 2
"""Marks the manifest of parts that add up to a Zstandard frame."""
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
    previous: int = -1
    """Where those of its transaction before begin, unless it was restored in between."""

    @property
    def log(self) -> Log:
        return Log(self.topic, self.partition)


Note = tuple[int | str, ...]


class Progress(_Versioned, frozen=True):
    input: str
    """The topic that the task reads."""
    input_id: str
    """Tells it from a later topic of the same name. Empty where unknown."""
    offset: int
    """Every record before this one has its output."""
    generation: int
    """In format 1, that of the newest checkpoint. Otherwise 0."""
    note: Note | UnsetType = UNSET
    """What else a task needs to go on from here."""
    initial_partitions: int | UnsetType = UNSET
    """How many the topic had at first. Those that were added are read from their beginning."""
    outputs: tuple[OutputRange, ...] = ()
    """The last on each log, by which a commit that landed only in part can be completed."""

    @property
    def has_history(self) -> bool:
        """Whether the application keeps its model in NAME.history."""
        return self.format > 1

    def end_of_outputs(self, topic: str) -> int:
        """On a topic of one partition."""
        return max((each.last + 1 for each in self.outputs if each.topic == topic), default=0)

    def record(self, place: Place) -> Record:
        return place.key("head"), msgspec.json.encode(self)


class _Manifest(_Versioned, frozen=True):
    generation: int
    offset: int
    timestamp: float
    parts: int
    crc32: int
    """Of the parts."""


class StateCheckpoint(NamedTuple):
    generation: int
    offset: int
    """`data` is the state after every input record before this one."""
    timestamp: float
    data: bytes

    def records(self, place: Place) -> list[Record]:
        slot, packed = place.within(str(self.generation % 2)), compress(self.data)
        parts = [packed[start : start + PART_BYTES] for start in range(0, len(packed), PART_BYTES)]
        manifest = _Manifest(*self[:3], len(parts), zlib.crc32(packed), format=_COMPRESSED_FORMAT)
        records: list[Record] = [(slot.key("part", n), part) for n, part in enumerate(parts)]
        return [*records, (slot.key("manifest"), msgspec.json.encode(manifest))]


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

    @property
    def has_damaged_head(self) -> bool:
        return bool(self._value("head")) and self.progress() is None

    def checkpoint(self) -> StateCheckpoint | None:
        """The newest that is intact."""
        manifests = filter(None, (self._decode(_Manifest, slot, "manifest") for slot in (0, 1)))
        for manifest in sorted(manifests, key=lambda each: -each.generation):
            slot = manifest.generation % 2
            data = b"".join(self._value(slot, "part", n) for n in range(manifest.parts))
            if zlib.crc32(data) == manifest.crc32:
                data = decompress(data) if manifest.format == _COMPRESSED_FORMAT else data
                return StateCheckpoint(
                    manifest.generation, manifest.offset, manifest.timestamp, data
                )
        return None

    def _value(self, *path: object) -> bytes:
        return self.values.get(self.place.key(*path)) or b""

    def _decode(self, kind: type[Kind], *path: object) -> Kind | None:
        value = self._value(*path)
        try:
            if (found := msgspec.json.decode(value, type=_Versioned).format) > FORMAT:
                raise UserError(
                    f"The state topic has format {found}, from a newer release. Upgrade ranlsh."
                )
            return msgspec.json.decode(value, type=kind)
        except (msgspec.DecodeError, UnicodeDecodeError):
            return None
