"""Beginning to share a model: what is taken along from the partitions' own checkpoints."""

import logging
from contextlib import closing, suppress
from dataclasses import replace
from typing import NamedTuple

from ranlsh import Model
from ranlsh_worker.errors import UserError
from ranlsh_worker.kafka.follow import Learner
from ranlsh_worker.kafka.loading import load, restore_point
from ranlsh_worker.kafka.outbox import Records
from ranlsh_worker.kafka.settings import WorkerSettings
from ranlsh_worker.kafka.start import Start
from ranlsh_worker.kafka.statereader import read_state
from ranlsh_worker.kafka.takeover import Stored, Takeover
from ranlsh_worker.kafka.watermarks import Log
from ranlsh_worker.metrics import Metrics
from ranlsh_worker.processing.models import new_model
from ranlsh_worker.processing.partition import Partition
from ranlsh_worker.processing.shared.pending import Labels, Served, keys_of
from ranlsh_worker.serde.codecs import JSON, MSGPACK, output_codec
from ranlsh_worker.serde.features import plain
from ranlsh_worker.settings import PartitionSettings
from ranlsh_worker.state.labelstore import Entry
from ranlsh_worker.state.snapshot import has_model, saved_model, saved_settings

log = logging.getLogger(__name__)


def first_model(settings: WorkerSettings, takeover: Takeover) -> Model:
    """The learner's, or that of the partition that has learned most, or a new one."""
    if settings.follow:
        with closing(Learner(settings.follow, takeover.admin, settings)) as learner:
            return learner.model
    best = None
    for number in range(takeover.layout.partitions[settings.input]) if takeover.first else ():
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
    return best or new_model(settings.partition)


class Migration(NamedTuple):
    """One input partition that still has a label store of its own."""

    start: Start
    replay_from: int
    partition: Partition
    tombstones: Records
    """For its checkpoints."""

    def waiting(self, settings: PartitionSettings, now: int) -> list[Served | Labels]:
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
        records: list[tuple[str, Entry, object]] = []
        labels = Labels(now, False, [], [], [])
        for row, features, label in zip(stored.rows, stored.features, stored.labels, strict=True):
            key, entry = halves[row]
            if entry.label:
                labels.keys += keys_of([key])
                labels.times.append(entry.time)
                labels.labels.append(JSON.encode(label))
            elif features:
                records.append((key, entry, plain(features)))
        served = Served(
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


def migration_of(stored: Stored, settings: WorkerSettings, metrics: Metrics) -> Migration:
    start, checkpoint = restore_point(stored, settings, metrics)
    former = replace(settings.partition, shared=False)
    if checkpoint.data:
        former = saved_settings(checkpoint.data, former.schema_registry)
    partition = load(stored.log.partition, checkpoint, start, former)
    keys = [key for key in stored.state.keys() if not key.endswith(b"/head")]  # noqa: SIM118
    tombstones = Records(Log(settings.state, stored.log.partition), keys, [None] * len(keys))
    return Migration(start, checkpoint.offset, partition, tombstones)
