"""Releases 0.1.0 and 0.2.0 gave each input partition a checkpoint, with its own waiting records."""

import logging
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any

import msgspec

from ranlsh_worker.join.pending import PendingLabels, PendingRecords, Rows, keys_of
from ranlsh_worker.kafka.transactions.state import Record, StateCheckpoint, TaskState
from ranlsh_worker.learning.snapshot import Versioned, unpack
from ranlsh_worker.serde.formats.codecs import output_codec
from ranlsh_worker.serde.input.batch import Batch, Chunk
from ranlsh_worker.serde.input.records import RecordReader
from ranlsh_worker.serving import handoff
from ranlsh_worker.serving.checks import NOT_SERVED
from ranlsh_worker.serving.embeddings import add_embeddings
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


@dataclass(frozen=True)
class _PartitionSettings(RecordSettings):
    label_store_hours: float = 168.0


class PartitionSnapshot(Versioned):
    settings: _PartitionSettings
    model: bytes | None
    """None for a follower, which served the model of another application."""
    store: _LabelStore = msgspec.field(default_factory=_LabelStore)
    profile: Profile = msgspec.field(default_factory=Profile)


def partition_snapshot(checkpoint: StateCheckpoint | None) -> PartitionSnapshot | None:
    try:
        return checkpoint and unpack(checkpoint.data, PartitionSnapshot)
    except ValueError as error:
        log.warning("passing over a damaged checkpoint of an earlier release: %s", error)
        return None


class FormerPartition:
    """Turns its checkpoint, and the input since, into examples and into messages for the join.

    That input has its predictions. What they were is not known here, so it is not scored.
    """

    def __init__(self, state: TaskState, settings: RecordSettings) -> None:
        self.checkpoint = state.checkpoint()
        self.examples = handoff.Examples([], [])
        """Of the records that came with their labels since the checkpoint."""
        self._state, self._settings = state, settings
        self._saved = saved = partition_snapshot(self.checkpoint)
        self.profile = saved.profile if saved else None
        self._is_follower = bool(saved and saved.model is None)
        """Then whatever had its label went to the learner, whose model has it."""
        self._halves: list[tuple[Batch, list[_Served]]] = []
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
        add_embeddings(batch, self._settings)
        is_whole = list(map(all, zip(batch.features, batch.truths, strict=True)))
        if self._settings.learn and not self._is_follower:
            self._add_examples(batch.where(is_whole))
        pairs = zip(batch.ids, is_whole, strict=True)
        halves = batch.where([key is not None and not whole for key, whole in pairs])
        self._halves.append((halves, [(None, NOT_SERVED)] * len(halves)))

    def waiting(self, now: int) -> list[Rows]:
        """Records without their labels, and labels without their records."""
        forwarded, messages = self._met() if self._is_follower else set(), list[Rows]()
        for batch, served in self._halves:
            batch.times = [time if 0 < time < now else now for time in batch.times]
            is_left = [key not in forwarded for key in self._keys(batch)]
            left, served = batch.where(is_left), list(compress(served, is_left))
            labels = left.where([features is None for features in left.features])
            records = left.where(left.features)
            messages += [
                self._records(records, list(compress(served, left.features)), now),
                PendingLabels(now, False, self._keys(labels), labels.times, encoded_labels(labels)),
            ]
        return [message for message in messages if message.keys]

    def only_the_model(self) -> list[Record]:
        """For the state topic. No copy of a waiting record is to outlast the join's."""
        place, saved = self._state.place, self._saved
        if not (self.checkpoint and saved):
            return []
        records: dict[bytes, bytes | None] = dict.fromkeys(self._state.keys())
        del records[place.key("head")]
        if saved.model:
            kept = PartitionSnapshot(saved.version, saved.settings, saved.model)
            records |= self.checkpoint._replace(data=msgspec.msgpack.encode(kept)).records(place)
        return list(records.items())

    def _add_store(self, store: _LabelStore) -> None:
        pairs = zip(store.keys, store.entries, strict=True)
        halves = [(key, each) for key, each in pairs if each.record or each.label]
        batch, _ = self._reader.read_values([each.record or each.label for _, each in halves])
        entries = [halves[row][1] for row in batch.rows]
        batch.ids = [halves[row][0] for row in batch.rows]
        batch.times = [each.time for each in entries]
        add_embeddings(batch, self._settings)
        self._halves.append((batch, [(each.served, each.stated) for each in entries]))

    def _add_examples(self, batch: Batch) -> None:
        outputs = self._outputs(batch, [None] * len(batch))
        sources = ["inline"] * len(batch)
        keys, values = handoff.examples(self._settings, batch, sources, outputs, delay=None)
        self.examples.keys.extend(keys)
        self.examples.values.extend(values)

    def _keys(self, batch: Batch) -> list[Any]:
        return keys_of(batch.ids, self._settings.exact_ids)

    def _met(self) -> set[bytes]:
        """The keys of which there is both a record and a label."""
        records, labels = set[bytes](), set[bytes]()
        for batch, _ in self._halves:
            for key, features in zip(self._keys(batch), batch.features, strict=True):
                (labels if features is None else records).add(key)
        return records & labels

    def _records(self, batch: Batch, served: list[_Served], now: int) -> PendingRecords:
        records = handoff.unserved(self._settings, batch, now)
        records.classes = [name for name, _ in served]
        records.stated = [stated for _, stated in served]
        records.outputs = self._outputs(batch, records.classes)
        return records

    def _outputs(self, batch: Batch, classes: list[str | None]) -> list[bytes]:
        """As much of each prediction as is known."""
        pairs = zip(batch.ids, classes, strict=True)
        return output_codec(self._settings).encode_all({"id": i, "prediction": c} for i, c in pairs)
