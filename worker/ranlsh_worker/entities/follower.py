"""A process's copy of the tables, kept in step with NAME.entities."""

import logging
import threading
from collections.abc import Hashable, Iterable
from time import perf_counter

from ranlsh import Entities
from ranlsh_worker.entities import snapshots
from ranlsh_worker.entities.topic import EVENTS, Events, Manifest, decode_entry, log_of
from ranlsh_worker.kafka.application import Application
from ranlsh_worker.kafka.client.offsets import held_offsets, stable_end
from ranlsh_worker.kafka.client.scan import scan
from ranlsh_worker.kafka.client.source import Source
from ranlsh_worker.serde.input.batch import Chunk

log = logging.getLogger(__name__)

_LONGEST_TURN = 0.25
_ENTRIES_AT_ONCE = 32
_MOST_POSTPONED = 1 << 15
"""Records and labels. Those that come while a snapshot is taken cost memory twice."""


class EntityFollower:
    """It needs no consumer group. Making one restores the tables, up to the log's end.

    `base` is a function of the log alone. What this process has added and the log has not yet
    brought back lies over it, so that a burst sees itself and an abort leaves no trace.
    """

    def __init__(
        self, application: Application, empty: Entities, stopping: threading.Event
    ) -> None:
        """`empty` says which kinds to hold, and how many of each."""
        self._application, self._stopping = application, stopping
        self._empty, self._clock = empty.to_bytes(), application.cluster.clock
        self._log = log_of(application, EVENTS)
        self._unread: dict[Hashable, Events] = {}
        self._top: Entities | None = None
        self._aside: Entities | None = None
        """While `base` is frozen, it takes what the log brings, which is also kept for later."""
        self._postponed: list[Events] = []
        self.offset = 0
        """Of the first entry that it has not folded."""
        self.delay = 0.0
        """Seconds between the writing of the last entry and its folding."""
        self._restore()
        self._source = Source(application, self._log.topic, _ENTRIES_AT_ONCE, stopping)

    def tables(self) -> Entities:
        """All that this process knows. Whatever is added to them must go to `expect` at once."""
        if self._top is None:
            self._top = (self._aside or self.base).overlay()
            for events in self._unread.values():
                self._top.fold(events)
        return self._top

    def expect(self, key: Hashable, events: Events) -> None:
        """These are in `tables`, and stay there until the log brings an entry with this key."""
        self._unread[key] = events

    def withdraw(self, keys: Iterable[Hashable]) -> None:
        """The log may never bring these."""
        for key in keys:
            self._unread.pop(key, None)
        self._top = None

    @property
    def lag(self) -> int:
        return max(self._source.end(EVENTS) - self.offset, 0) if self._source.open else 0

    def poll(self) -> list[bytes | None]:
        """Fold what has come, for a short while. Returns the keys of those entries."""
        keys: list[bytes | None] = []
        self._source.choose({EVENTS: self.offset})
        deadline = self._clock.monotonic() + _LONGEST_TURN
        while self._clock.monotonic() < deadline and not self._is_full:
            reading = self._source.read(0)
            if chunk := reading.chunks.get(EVENTS):
                self._take(chunk)
                keys += chunk.keys
                *_, written = chunk.timestamps
                self.delay = max(self._clock.now() - written, 0) / 1000
            self.offset = max(self.offset, reading.ends.get(EVENTS, 0))
            if reading.out_of_range:  # this process was away for longer than two snapshots
                self._source.stop([EVENTS])
                self._unread.clear()  # the snapshot may have them
                self._restore()
                keys.append(None)
            if not reading.full:
                break
        return keys

    def freeze(self) -> Entities:
        """The tables as of `offset`. They stay so until `thaw`, for another thread to read."""
        self._aside, self._top = self.base.overlay(), None
        self.unsaved_bytes, self.unsaved_seconds = 0, 0.0
        return self.base

    def thaw(self) -> None:
        for events in self._postponed:
            self.base.fold(events)
        self._aside, self._postponed, self._top = None, [], None

    def close(self) -> None:
        self._source.close()

    @property
    def _is_full(self) -> bool:
        return sum(map(len, self._postponed)) >= _MOST_POSTPONED

    def _restore(self) -> None:
        application, where = self._application, self._log
        saved = snapshots.manifests(application)
        held = held_offsets(application.cluster, application.name, [where])[where]
        self._adopt(Entities.from_bytes(self._empty), 0)
        self.offset = held.start
        for manifest in reversed(saved.values()):
            if held.start <= manifest.offset <= held.stop and self._load(manifest):
                self.offset = manifest.offset
                break
        else:
            if held.start:
                log.warning("%s has no snapshot, so the entities' past begins anew", where.topic)
        end = stable_end(application.cluster, application.name, where)
        for chunk in scan(
            application, where, range(self.offset, end), _ENTRIES_AT_ONCE, self._stopping
        ):
            self._take(chunk)
        self.offset = max(self.offset, end)

    def _load(self, manifest: Manifest) -> bool:
        if tables := snapshots.load(self._application, manifest):
            tables.resize(self.base.kinds, self.base.max_entities)
            tables.types = self.base.types
            self._adopt(tables, manifest.size)
        return tables is not None

    def _adopt(self, tables: Entities, size: int) -> None:
        self.base, self.saved_bytes = tables, size
        self.unsaved_bytes, self.unsaved_seconds = 0, 0.0
        """What a restart would have to read after the snapshot, and how long it took to fold."""
        self._aside, self._postponed, self._top = None, [], None

    def _take(self, chunk: Chunk) -> None:
        started = perf_counter()
        for key, value in zip(chunk.keys, chunk.values, strict=True):
            entry = self._unread.pop(key, None) or decode_entry(value)
            if isinstance(entry, Manifest):
                self._load(entry)
                continue
            (self._aside or self.base).fold(entry)
            if self._aside:
                self._postponed.append(entry)
            self.unsaved_bytes += len(value or b"")
        self.offset, self._top = chunk.offsets[-1] + 1, None
        self.unsaved_seconds += perf_counter() - started
