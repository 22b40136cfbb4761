"""Where a record waits for its late label, and an early label for its record."""

from collections import Counter, OrderedDict
from typing import Any

import msgspec

from ranlsh_worker.serde.input.records import id_text
from ranlsh_worker.settings import RecordSettings

EVENTS = (
    *("joined", "early", "unmatched", "second_label", "repeated_id", "expired"),
    *("corrected", "too_late"),  # with a shared model only
)


class StoreEntry(msgspec.Struct, array_like=True, gc=False):
    """What is known of one id: its record, or its label, or only that the two have met."""

    time: int
    record: bytes = b""
    label: bytes = b""
    served: str | None = None
    """The name of the class that was predicted for `record`."""
    stated: bytes = b""
    """The numbers that went with it."""
    labelled: int = -1
    """The store's count of labelled records at that time, where it is known."""


class StoreState(msgspec.Struct, array_like=True):
    clock: int = 0
    keys: list[str] = []
    entries: list[StoreEntry] = []
    labelled: int = 0


class LabelStore:
    """The newest ids of a partition, bounded by count, bytes and age.

    Time is the latest timestamp offered so far, and every call enforces the bounds, so the
    contents never depend on how the log was cut into chunks.
    """

    def __init__(self, settings: RecordSettings, state: StoreState) -> None:
        self._max_entries = settings.label_store_records
        self._max_bytes = settings.label_store_megabytes * 2**20
        self._max_age = settings.label_store_hours * 3_600_000
        self._clock = state.clock
        self._entries = OrderedDict(zip(state.keys, state.entries, strict=True))
        self._bytes = sum(len(k) + len(e.record) + len(e.label) for k, e in self._entries.items())
        self._events: Counter[str] = Counter()
        self.waiting = sum(1 for entry in state.entries if entry.record)
        self.labelled = state.labelled
        """Labelled records so far, by which the delay of a label is measured."""

    def offer_record(self, record_id: Any, record: bytes, timestamp: int) -> StoreEntry:
        """Keep an unlabelled record, unless its label is here: the entry returned then has it."""
        key = id_text(record_id)
        if timestamp > self._clock:
            self._advance(timestamp)
        if key in self._entries:
            known = self._remove(key)
            if known.label:
                self._events["early"] += 1
                self._add(key, StoreEntry(self._clock))
                return known
            self._events["repeated_id"] += 1
        entry = StoreEntry(self._clock, record)
        self.waiting += 1
        self._add(key, entry)
        return entry

    def offer_label(self, record_id: Any, label: bytes, timestamp: int) -> StoreEntry | None:
        """The entry of the record that was waiting for this label, if there is one."""
        key = id_text(record_id)
        if timestamp > self._clock:
            self._advance(timestamp)
        known = self._entries.get(key)
        if known is None:
            self._events["unmatched"] += 1
            self._add(key, StoreEntry(self._clock, label=label))
            return None
        if not known.record:
            self._events["second_label"] += 1
            return None
        self._events["joined"] += 1
        self._entries[key] = StoreEntry(known.time)
        self._bytes -= len(known.record)
        self.waiting -= 1
        return known

    def awaits(self, record_id: Any) -> bool:
        entry = self._entries.get(id_text(record_id))
        return entry is not None and bool(entry.record)

    def take_events(self) -> Counter[str]:
        """How often each of `EVENTS` happened since the last call."""
        events, self._events = self._events, Counter()
        return events

    def state(self) -> StoreState:
        # An OrderedDict looks up each key as it iterates, and records wait for that. The dict
        # beneath it has the same order, as long as nothing calls move_to_end.
        entries = self._entries
        keys, values = list(dict.keys(entries)), list(dict.values(entries))
        return StoreState(self._clock, keys, values, self.labelled)

    def _advance(self, timestamp: int) -> None:
        self._clock = timestamp
        while self._entries and timestamp - next(iter(self._entries.values())).time > self._max_age:
            self._expire_oldest()

    def _add(self, key: str, entry: StoreEntry) -> None:
        self._entries[key] = entry
        self._bytes += len(key) + len(entry.record) + len(entry.label)
        while len(self._entries) > self._max_entries or self._bytes > self._max_bytes:
            self._expire_oldest()

    def _expire_oldest(self) -> None:
        if self._remove(next(iter(self._entries))).record:
            self._events["expired"] += 1

    def _remove(self, key: str) -> StoreEntry:
        entry = self._entries.pop(key)
        self._bytes -= len(key) + len(entry.record) + len(entry.label)
        if entry.record:
            self.waiting -= 1
        return entry
