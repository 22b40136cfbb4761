"""NAME.entities. Each of its four partitions has a job of its own."""

from collections.abc import Iterator
from typing import Any

import msgspec

from ranlsh import Activity, Outcomes, pack_events, unpack_events
from ranlsh_worker.compression import compress, decompress
from ranlsh_worker.errors import UserError
from ranlsh_worker.kafka.application import Application
from ranlsh_worker.kafka.client.offsets import Log

EVENTS = 0
"""Records and labels, cut down to hashes and numbers. The tables are a function of this log."""
PASTS = 1
"""The past that each record was served with. Only `explain` reads it."""
PIECES = 2
"""Of snapshots of the tables."""
MANIFESTS = 3

Events = Activity | Outcomes

_MOST_BYTES = 512 << 10
_MANIFEST_START = b"{"


class Manifest(msgspec.Struct, frozen=True):
    """Names a whole snapshot. Among the events, it says that these tables replace the former."""

    key: str
    first: int
    last: int
    """The offsets of its pieces. Those of another snapshot may lie between."""
    size: int
    offset: int = 0
    """Of the first event that it lacks."""


def log_of(application: Application, partition: int) -> Log:
    return Log(application.entities, partition)


def encode_events(events: Events) -> Iterator[tuple[Events, bytes]]:
    """In parts that Kafka takes."""
    packed = pack_events(events)
    if len(packed) <= _MOST_BYTES or len(events) == 1:
        yield events, compress(packed)
    else:
        yield from encode_events(events[: len(events) // 2])
        yield from encode_events(events[len(events) // 2 :])


def encode_manifest(manifest: Manifest) -> bytes:
    return msgspec.json.encode(manifest)


def decode_entry(value: Any) -> Events | Manifest:
    try:
        if value.startswith(_MANIFEST_START):
            return msgspec.json.decode(value, type=Manifest)
        return unpack_events(decompress(value))
    except (ValueError, AttributeError) as error:
        raise UserError(
            f"The topic of entities holds an unknown format ({error}). Upgrade ranlsh if a newer "
            "release has run; nothing else may write there."
        ) from None
