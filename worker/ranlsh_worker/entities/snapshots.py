"""Snapshots of the tables: pieces first, and then the manifest that makes them count."""

import logging
import threading
from collections.abc import Iterable, Iterator
from secrets import token_hex

from ranlsh import Entities, EntitiesFileError
from ranlsh_worker.entities.topic import MANIFESTS, PIECES, Manifest, decode_entry, log_of
from ranlsh_worker.errors import UserError
from ranlsh_worker.kafka.application import Application
from ranlsh_worker.kafka.client.cluster import timed_out
from ranlsh_worker.kafka.client.offsets import held_offsets
from ranlsh_worker.kafka.client.scan import scan
from ranlsh_worker.kafka.client.sender import send

log = logging.getLogger(__name__)

_PIECES_AT_ONCE = 16
_MANIFESTS_READ = 16


def write_pieces(
    application: Application,
    pieces: Iterable[bytes],
    offset: int = 0,
    stopping: threading.Event | None = None,
) -> Manifest:
    key, sizes = token_hex(8), list[int]()

    def records() -> Iterator[tuple[bytes, bytes]]:
        for piece in pieces:
            if stopping and stopping.is_set():
                raise timed_out("the worker is stopping")
            sizes.append(len(piece))
            yield key.encode(), piece

    offsets = send(application.cluster, [(log_of(application, PIECES), records())])
    return Manifest(key, min(offsets), max(offsets), sum(sizes), offset)


def manifests(application: Application) -> dict[int, Manifest]:
    """The latest few, by their own offsets, the newest last."""
    where = log_of(application, MANIFESTS)
    held = held_offsets(application.cluster, application.name, [where])[where]
    return {
        offset: entry
        for chunk in scan(application, where, held[-_MANIFESTS_READ:])
        for offset, entry in zip(chunk.offsets, map(decode_entry, chunk.values), strict=True)
        if isinstance(entry, Manifest)
    }


def load(application: Application, manifest: Manifest) -> Entities | None:
    """None if it is damaged, or gone."""
    where, offsets = log_of(application, PIECES), range(manifest.first, manifest.last + 1)
    chunks, own = scan(application, where, offsets, _PIECES_AT_ONCE), manifest.key.encode()
    pairs = (pair for chunk in chunks for pair in zip(chunk.keys, chunk.values, strict=True))
    try:
        return Entities.from_bytes(value or b"" for key, value in pairs if key == own)
    except (EntitiesFileError, UserError) as error:
        log.warning("a snapshot of the entities cannot be used: %s", error)
        return None
