"""Beginning to share a model: what is taken along from the partitions' own checkpoints."""

import logging
from contextlib import closing, suppress
from dataclasses import replace
from typing import NamedTuple

from ranlsh import Model
from ranlsh_worker.errors import UserError
from ranlsh_worker.join.pending import PendingLabels, PendingRecords, keys_of
from ranlsh_worker.kafka.client.offsets import Log
from ranlsh_worker.kafka.transactions.state_reader import read_state
from ranlsh_worker.learning.models import new_model
from ranlsh_worker.learning.snapshot import has_model, saved_model, saved_settings
from ranlsh_worker.migrate.labelstore import StoreEntry
from ranlsh_worker.monitoring.metrics import Metrics
from ranlsh_worker.runtime.follow import Learner
from ranlsh_worker.runtime.loading import load, restore_point
from ranlsh_worker.runtime.outbox import Records
from ranlsh_worker.runtime.restore import Restore, StoredTask
from ranlsh_worker.runtime.settings import WorkerSettings
from ranlsh_worker.runtime.start import Start
from ranlsh_worker.serde.formats.codecs import JSON, MSGPACK, output_codec
from ranlsh_worker.serde.input.features import plain
from ranlsh_worker.serving.partition import Partition
from ranlsh_worker.settings import RecordSettings

log = logging.getLogger(__name__)


def first_model(settings: WorkerSettings, restore: Restore) -> Model:
    """The learner's, or that of the partition that has learned most, or a new one."""
    if settings.follow:
        with closing(Learner(settings.follow, restore.admin, settings)) as learner:
            return learner.model
    best = None
    for number in range(restore.layout.partitions[settings.input]) if restore.first else ():
        checkpoint = read_state(settings.cluster, settings.name, number).checkpoint()
        if checkpoint and not has_model(checkpoint.data):
            raise UserError(
                f"{settings.name} is a follower. Keep --follow for the first start with --shared, "
                "which takes the learner's model along."
            )
        with suppress(ValueError):
            if checkpoint and (model := saved_model(checkpoint.data)).version >= (
                best.version if best else 0
            ):
                best = model
    if best:
        log.info("the shared model begins as a partition's own, of version %d", best.version)
    return best or new_model(settings.records)


class Migration(NamedTuple):
    """One input partition that still has a label store of its own."""

    start: Start
    replay_from: int
    partition: Partition
    tombstones: Records
    """For its checkpoints."""

    def waiting(self, settings: RecordSettings, now: int) -> list[PendingRecords | PendingLabels]:
        """The store's records and early labels. Of what was served, it knows only the class."""
        former, codec = self.partition, output_codec(settings)
        trimmed = replace(former.settings, ignore=settings.ignore, features=settings.features)
        partition = Partition.from_bytes(former.number, trimmed, former.to_bytes())
        state = partition.store.state()
        halves = [
            (key, e)
            for key, e in zip(state.keys, state.entries, strict=True)
            if e.record or e.label
        ]
        stored, _ = partition.reader.read_values(
            [entry.record or entry.label for _, entry in halves]
        )
        records: list[tuple[str, StoreEntry, object]] = []
        labels = PendingLabels(now, False, [], [], [])
        for row, features, label in zip(stored.rows, stored.features, stored.labels, strict=True):
            key, entry = halves[row]
            if entry.label:
                labels.keys += keys_of([key])
                labels.times.append(entry.time)
                labels.labels.append(JSON.encode(label))
            elif features:
                records.append((key, entry, plain(features)))
        served = PendingRecords(
            at=now,
            format="msgpack" if codec is MSGPACK else "json",
            keys=keys_of([key for key, _, _ in records]),
            times=[min(entry.time, now) for _, entry, _ in records],
            ids=codec.encode_all(key for key, _, _ in records),
            features=codec.encode_all(features for _, _, features in records),
            outputs=codec.encode_all({"id": key, "prediction": e.served} for key, e, _ in records),
            classes=[entry.served for _, entry, _ in records],
            stated=[entry.stated for _, entry, _ in records],
            labels=[None] * len(records),
        )
        return [served, labels]


def migration_of(stored: StoredTask, settings: WorkerSettings, metrics: Metrics) -> Migration:
    start, checkpoint = restore_point(stored, settings, metrics)
    former = replace(settings.records, shared=False)
    if checkpoint.data:
        former = saved_settings(checkpoint.data, former.schema_registry)
    partition = load(stored.log.partition, checkpoint, start, former)
    keys = [key for key in stored.state.keys() if not key.endswith(b"/head")]  # noqa: SIM118
    tombstones = Records(Log(settings.state, stored.log.partition), keys, [None] * len(keys))
    return Migration(start, checkpoint.offset, partition, tombstones)
