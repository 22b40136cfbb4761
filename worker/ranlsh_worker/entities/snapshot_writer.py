"""One worker snapshots the tables, in the background, and deletes what that makes needless."""

import logging
import threading
from collections.abc import Generator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from tempfile import SpooledTemporaryFile

from confluent_kafka import KafkaException

from ranlsh import Entities
from ranlsh_worker.compression import compress, decompress
from ranlsh_worker.entities.follower import EntityFollower
from ranlsh_worker.entities.snapshots import manifests, write_pieces
from ranlsh_worker.entities.topic import EVENTS, MANIFESTS, PASTS, PIECES, encode_manifest, log_of
from ranlsh_worker.kafka.client.cluster import describe, stop_if_hopeless
from ranlsh_worker.kafka.client.offsets import offsets_at
from ranlsh_worker.kafka.client.sender import send
from ranlsh_worker.kafka.topics.retention import Retention
from ranlsh_worker.runtime.settings import WorkerSettings

log = logging.getLogger(__name__)

_REPLAY_SECONDS = 8.0
"""A snapshot is due when the events since the last one take this long to fold, or outweigh it."""
_SPOOL_BYTES = 8 << 20
_GRACE_MS = 600_000
"""Events are kept this long in any case, for a process that lags."""


class SnapshotWriter:
    def __init__(
        self, settings: WorkerSettings, follower: EntityFollower, retention: Retention
    ) -> None:
        self._settings, self._follower, self._retention = settings, follower, retention
        self._clock = settings.cluster.clock
        self._thread = ThreadPoolExecutor(1, "snapshot")
        self._stopping, self._is_copied = threading.Event(), threading.Event()
        self._saving: Future[int | None] | None = None
        self._not_before = self._clock.monotonic() + settings.checkpoint_interval

    def save_if_due(self, is_writer: bool) -> bool:
        """Returns whether one has just been completed."""
        follower, now = self._follower, self._clock.monotonic()
        is_done = bool(self._saving and self._saving.done())
        if self._is_copied.is_set():
            self._is_copied.clear()
            follower.thaw()
        if self._saving and is_done:
            saving, self._saving = self._saving, None
            follower.saved_bytes = saving.result() or 0
            self._not_before = now + self._settings.checkpoint_interval
            return follower.saved_bytes > 0
        is_outweighed = follower.unsaved_bytes > follower.saved_bytes and now >= self._not_before
        is_due = is_outweighed or follower.unsaved_seconds >= _REPLAY_SECONDS
        if is_writer and is_due and not self._saving:
            self._saving = self._thread.submit(self._save, follower.freeze(), follower.offset)
        return False

    def close(self) -> None:
        self._stopping.set()
        self._thread.shutdown()

    def _save(self, tables: Entities, offset: int) -> int | None:
        """Returns its size."""
        settings = self._settings
        try:
            with closing(self._pieces(tables)) as pieces:
                manifest = write_pieces(settings, pieces, offset, self._stopping)
            record = b"manifest", encode_manifest(manifest)
            send(settings.cluster, [(log_of(settings, MANIFESTS), [record])])
            self._trim()
        except KafkaException as error:
            stop_if_hopeless(error.args[0])
            if not self._stopping.is_set():
                log.warning("the entities were not snapshotted: %s", describe(error))
            return None
        finally:
            self._is_copied.set()
        return manifest.size

    def _pieces(self, tables: Entities) -> Generator[bytes, None, None]:
        """By way of a file where one can be had, so that the tables do not wait for Kafka."""
        state_dir, is_copied = self._settings.stores.parent, False
        folder = str(state_dir) if state_dir.is_dir() else None
        try:
            with SpooledTemporaryFile(_SPOOL_BYTES, dir=folder) as file:
                sizes = [file.write(compress(piece)) for piece in tables.pieces()]
                file.seek(0)
                is_copied = True
                self._is_copied.set()
                yield from (decompress(file.read(size)) for size in sizes)
        except OSError as error:
            if is_copied:
                raise
            log.warning("the entities' past lags while it is snapshotted: %s", error)
            yield from tables.pieces()

    def _trim(self) -> None:
        """The snapshot before the newest stays, in case that one is damaged."""
        settings, now = self._settings, self._clock.now()
        events, pasts = log_of(settings, EVENTS), log_of(settings, PASTS)
        horizon = max(now - round(1000 * settings.history_seconds), 0)
        with closing(settings.cluster.consumer(settings.name)) as consumer:
            recent = offsets_at(consumer, [events], now - _GRACE_MS)[events]
            self._retention.trim(pasts, offsets_at(consumer, [pasts], horizon)[pasts])
        if len(kept := list(manifests(settings).items())[-2:]) == 2:
            offset = min(manifest.offset for _, manifest in kept)
            self._retention.trim(events, offset if recent < 0 else min(offset, recent))
            self._retention.trim(log_of(settings, PIECES), min(each.first for _, each in kept))
            self._retention.trim(log_of(settings, MANIFESTS), kept[0][0])
