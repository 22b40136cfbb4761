"""Releases 0.1.0 and 0.2.0 gave each input partition a checkpoint, with its own waiting records."""

import logging
from dataclasses import replace

import msgspec

from ranlsh_worker.join.pending import PendingLabels, PendingRecords, Rows, keys_of
from ranlsh_worker.kafka.transactions.state import StateCheckpoint
from ranlsh_worker.learning.snapshot import Versioned, unpack
from ranlsh_worker.serde.formats.codecs import output_codec
from ranlsh_worker.serde.input.batch import Batch, Chunk
from ranlsh_worker.serde.input.records import RecordReader
from ranlsh_worker.serving.checks import NOT_SERVED
from ranlsh_worker.serving.embeddings import add_embeddings
from ranlsh_worker.serving.handoff import unserved
from ranlsh_worker.serving.intake import encoded_labels
from ranlsh_worker.serving.profile import Profile
from ranlsh_worker.settings import RecordSettings

log = logging.getLogger(__name__)

_Served = tuple[str | None, bytes]
"""The class that a record was served, and the numbers that went with it."""


class _StoreEntry(msgspec.Struct, array_like=True):
    """What was known of one id: its record, or its label, or only that the two had met."""

    time: int
    record: bytes = b""
    label: bytes = b""
    served: str | None = None
    stated: bytes = b""


class _LabelStore(msgspec.Struct, array_like=True):
    clock: int = 0
    keys: list[str] = []
    entries: list[_StoreEntry] = []


class PartitionSnapshot(Versioned):
    settings: RecordSettings
    model: bytes | None
    """None for a follower, which served the model of another application."""
    store: _LabelStore
    profile: Profile = msgspec.field(default_factory=Profile)


def partition_snapshot(checkpoint: StateCheckpoint | None) -> PartitionSnapshot | None:
    try:
        return checkpoint and unpack(checkpoint.data, PartitionSnapshot)
    except ValueError as error:
        log.warning("passing over a damaged checkpoint of an earlier release: %s", error)
        return None


class FormerPartition:
    """Turns its waiting records, and the input since its checkpoint, into messages for the join.

    That input has its predictions. What they were is not known here, so it is not scored.
    """

    def __init__(self, saved: PartitionSnapshot | None, settings: RecordSettings) -> None:
        self.profile = saved.profile if saved else None
        self.latest_waiting: int | None = None
        """The time of the last record or label that came without its other half."""
        self._settings, self._messages = settings, list[Rows]()
        then = replace(
            saved.settings if saved else settings,
            schema_registry=settings.schema_registry,
            ignore=settings.ignore,
            features=settings.features,
        )
        self._reader = RecordReader(then)
        if saved:
            self._add_store(saved.store)

    def replay(self, chunk: Chunk) -> None:
        batch, stamps = self._reader.read(chunk)[0], list(chunk.timestamps)
        batch.times = [stamps[row] for row in batch.rows]
        self._add(batch, [(None, NOT_SERVED)] * len(batch))

    def waiting(self, now: int) -> list[Rows]:
        for message in self._messages:
            message.at, message.times = now, [min(time, now) for time in message.times]
        self.latest_waiting = self.latest_waiting and min(self.latest_waiting, now)
        return self._messages

    def _add_store(self, store: _LabelStore) -> None:
        halves = [(key, e) for key, e in zip(store.keys, store.entries, strict=True) if e.record]
        halves += [(key, e) for key, e in zip(store.keys, store.entries, strict=True) if e.label]
        batch, _ = self._reader.read_values([each.record or each.label for _, each in halves])
        batch.ids = [halves[row][0] for row in batch.rows]
        entries = [halves[row][1] for row in batch.rows]
        batch.times = [each.time for each in entries]
        self._add(batch, [(each.served, each.stated) for each in entries])

    def _add(self, batch: Batch, served: list[_Served]) -> None:
        halves = zip(batch.ids, batch.features, batch.truths, batch.times, strict=True)
        times = [
            time for key, own, truth, time in halves if key is not None and not (own and truth)
        ]
        self.latest_waiting = max([self.latest_waiting or 0, *times]) or None
        served = [each for each, features in zip(served, batch.features, strict=True) if features]
        labels = batch.where([features is None for features in batch.features])
        self._messages += [
            self._records(batch.where(batch.features), served),
            PendingLabels(0, False, keys_of(labels.ids), labels.times, encoded_labels(labels)),
        ]

    def _records(self, batch: Batch, served: list[_Served]) -> PendingRecords:
        add_embeddings(batch, self._settings)
        records, encode = unserved(self._settings, batch, 0), output_codec(self._settings).encode
        for row, (name, stated) in enumerate(served):
            records.classes[row], records.stated[row] = name, stated
            records.outputs[row] = encode({"id": batch.ids[row], "prediction": name})
        return records
