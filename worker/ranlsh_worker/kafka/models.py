"""Reading and replacing an application's models from outside its workers."""

import logging
import time
from collections.abc import Iterator
from contextlib import closing

from confluent_kafka.admin import AdminClient

from ranlsh import Model
from ranlsh_worker.errors import UserError
from ranlsh_worker.kafka.cluster import REQUEST_SECONDS, Cluster
from ranlsh_worker.kafka.recovery import Recovery, Seized
from ranlsh_worker.kafka.settings import WorkerSettings, state_topic
from ranlsh_worker.kafka.state import Checkpoint, Head
from ranlsh_worker.kafka.statereader import read_state
from ranlsh_worker.kafka.topics import partition_count
from ranlsh_worker.metrics import Metrics
from ranlsh_worker.state.snapshot import with_model

log = logging.getLogger(__name__)


def checkpoints(
    cluster: Cluster, name: str, only: int | None
) -> Iterator[tuple[int, Checkpoint | None]]:
    """Each partition's newest intact checkpoint. Running workers are not disturbed."""
    count = partition_count(cluster.connect(), state_topic(name))
    if not count:
        raise UserError(f"There is no topic {state_topic(name)}. Check --name.")
    for number in _chosen(only, count):
        yield number, read_state(cluster, name, number).checkpoint()


def install(model: Model, settings: WorkerSettings, only: int | None) -> Iterator[tuple[int, int]]:
    """Make `model` the newest checkpoint where each partition stands, and yield those offsets."""
    recovery = Recovery(settings, Metrics())
    _refuse_if_running(recovery.admin, settings.name)
    count = partition_count(recovery.admin, settings.input)
    with closing(settings.cluster.consumer(settings.name)) as outsider:
        for number in _chosen(only, count):
            seized = recovery.seize(number, outsider.consumer_group_metadata)
            offset = seized.held.start if seized.done is None else seized.done
            checkpoint = _replacement(model, seized, offset)
            former = seized.state.head()
            input_id = former.input_id if former else seized.layout.input_id
            head = Head(settings.input, input_id, offset, checkpoint.generation)
            with seized.writer.transaction(head):
                seized.writer.save(checkpoint)
            yield number, offset


def _replacement(model: Model, seized: Seized, offset: int) -> Checkpoint:
    """The records that await their labels are carried over."""
    former = seized.state.checkpoint()
    if former is None:
        return Checkpoint(1, offset, time.time(), with_model(None, model))
    if former.offset < offset:
        log.warning(
            "partition %d was not stopped cleanly: late labels will not find offsets %d to %d",
            *(seized.state.partition, former.offset, offset - 1),
        )
    return former.successor(offset, with_model(former.data, model))


def _refuse_if_running(admin: AdminClient, name: str) -> None:
    group = admin.describe_consumer_groups([name], request_timeout=REQUEST_SECONDS)[name].result()
    if group.members:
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
