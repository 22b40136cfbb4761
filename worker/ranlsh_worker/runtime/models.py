"""Reading and replacing an application's models from outside its workers."""

import logging
import time
from collections.abc import Iterator
from contextlib import closing

from confluent_kafka.admin import AdminClient
from msgspec.structs import replace

from ranlsh import Model
from ranlsh_worker.errors import UserError
from ranlsh_worker.kafka.client.cluster import REQUEST_SECONDS, Cluster
from ranlsh_worker.kafka.client.offsets import Log
from ranlsh_worker.kafka.topics.admin import partition_count
from ranlsh_worker.kafka.transactions.state import Progress, StateCheckpoint
from ranlsh_worker.kafka.transactions.state_reader import read_state
from ranlsh_worker.kafka.transactions.writer import Writer
from ranlsh_worker.learning.snapshot import with_model
from ranlsh_worker.runtime.outbox import Records
from ranlsh_worker.runtime.restore import Restore, StoredTask
from ranlsh_worker.runtime.settings import WorkerSettings, state_topic

log = logging.getLogger(__name__)


def checkpoints(
    cluster: Cluster, name: str, only: int | None
) -> Iterator[tuple[int, StateCheckpoint | None]]:
    """Each partition's newest intact checkpoint. Running workers are not disturbed."""
    count = partition_count(cluster.connect(), state_topic(name))
    if not count:
        raise UserError(f"There is no topic {state_topic(name)}. Check --name.")
    for number in _chosen(only, count):
        yield number, read_state(cluster, name, number).checkpoint()


def install(model: Model, settings: WorkerSettings, only: int | None) -> Iterator[tuple[int, int]]:
    """Make `model` the newest checkpoint where each partition stands, and yield those offsets."""
    restore = Restore(settings)
    _refuse_if_running(restore.admin, settings.name)
    numbers = _chosen(only, restore.layout.partitions[settings.input])
    if max(numbers) >= restore.layout.partitions[settings.state]:
        raise UserError(f"{settings.state} has too few partitions. Retry once all brokers are up.")
    with closing(settings.cluster.consumer(settings.name)) as outsider:
        for stored in restore.take([Log(settings.input, number) for number in numbers]):
            offset = stored.held.start if stored.done is None else stored.done
            checkpoint, place = _replacement(model, stored, offset), stored.state.place
            progress = stored.progress or Progress(
                settings.input, stored.layout.ids[settings.input], 0, 0
            )
            progress = replace(progress, offset=offset, generation=checkpoint.generation)
            keys, values = zip(*checkpoint.records(place), progress.record(place), strict=True)
            writer = Writer(settings, stored.log)
            writer.begin([Records(Log(settings.state, place.partition), keys, values)])
            writer.commit({stored.log: offset}, outsider.consumer_group_metadata())
            yield stored.log.partition, offset


def _replacement(model: Model, stored: StoredTask, offset: int) -> StateCheckpoint:
    """The records that await their labels are carried over."""
    former = stored.state.checkpoint()
    if former is None:
        return StateCheckpoint(1, offset, time.time(), with_model(None, model))
    if former.offset < offset:
        log.warning(
            "partition %d was not stopped cleanly: late labels will not find offsets %d to %d",
            *(stored.log.partition, former.offset, offset - 1),
        )
    return former.successor(offset, with_model(former.data, model))


def running_workers(admin: AdminClient, name: str) -> int:
    group = admin.describe_consumer_groups([name], request_timeout=REQUEST_SECONDS)[name].result()
    return len(group.members)


def _refuse_if_running(admin: AdminClient, name: str) -> None:
    if running_workers(admin, name):
        raise UserError(
            f"Workers of {name} are running. Stop them first; one that was killed counts as "
            "running until its session times out."
        )


def _chosen(only: int | None, count: int) -> range:
    if only is None:
        return range(count)
    if only >= count:
        raise UserError(f"There is no partition {only}. Give --partition 0 to {count - 1}.")
    return range(only, only + 1)
