"""Choosing and loading the checkpoint from which an input partition is restored."""

import logging
import time
from dataclasses import replace

import msgspec

from ranlsh_worker.errors import UserError
from ranlsh_worker.kafka.transactions.state import StateCheckpoint
from ranlsh_worker.learning.snapshot import saved_settings
from ranlsh_worker.monitoring.metrics import Metrics
from ranlsh_worker.runtime.restore import StoredTask
from ranlsh_worker.runtime.settings import WorkerSettings
from ranlsh_worker.runtime.start import Start, start_of
from ranlsh_worker.serving.partition import Partition
from ranlsh_worker.settings import RecordSettings, option_for

log = logging.getLogger(__name__)


def restore_point(
    stored: StoredTask, settings: WorkerSettings, metrics: Metrics
) -> tuple[Start, StateCheckpoint]:
    """The input is to be replayed from the checkpoint's offset up to the start's."""
    number, held = stored.log.partition, stored.held
    checkpoint = _usable_checkpoint(stored, settings, metrics)
    progress, is_new = start_of(stored, settings)
    if checkpoint is None:
        # Until the first checkpoint, the stored progress stays where the model began.
        began = stored.progress.offset if stored.progress and not is_new else progress.offset
        log.info("partition %d starts with a new model at offset %d", number, began)
        checkpoint = StateCheckpoint(0, began, time.time(), b"")
    offset = progress.offset if is_new else min(checkpoint.offset, progress.offset)
    if offset < held.start:
        metrics.replay_gaps.inc()
        log.warning(
            "partition %d: offsets %d to %d have expired and cannot be replayed; going on "
            "from the checkpoint without what they taught",
            *(number, offset, held.start - 1),
        )
    progress = msgspec.structs.replace(progress, generation=checkpoint.generation)
    return Start(progress, is_new), checkpoint._replace(offset=max(offset, held.start))


def load(
    number: int, checkpoint: StateCheckpoint, start: Start, settings: RecordSettings
) -> Partition:
    """A replay runs under the settings that the records first met."""
    if not checkpoint.data:
        return Partition(number, settings)
    try:
        partition = Partition.from_bytes(number, settings, checkpoint.data)
        former = saved_settings(checkpoint.data, settings.schema_registry)
        former = replace(former, max_rejected=settings.max_rejected)
        warn_of_other_fields(f"partition {number}", former, settings)
        if former != settings and checkpoint.offset < start.progress.offset:
            return Partition.from_bytes(number, former, checkpoint.data)
        return partition
    except ValueError as error:
        raise UserError(
            f"The checkpoint of partition {number} cannot be loaded: {error}. "
            "Install a model with `ranlsh checkpoint import`."
        ) from None


def warn_of_other_fields(who: str, former: RecordSettings, now: RecordSettings) -> None:
    for name in ("id_field", "label_field"):
        if (old := getattr(former, name)) != (new := getattr(now, name)):
            log.warning(
                "%s last ran with %s %r, and now has %r. If records still hold %r, it is a "
                "feature from here on, unless --ignore names it",
                *(who, option_for(name), old, new, old),
            )


def _usable_checkpoint(
    stored: StoredTask, settings: WorkerSettings, metrics: Metrics
) -> StateCheckpoint | None:
    """None only for a partition that has never had one."""
    number, progress, checkpoint = stored.log.partition, stored.progress, stored.state.checkpoint()
    if checkpoint and stored.done is not None:
        if progress and progress.generation > checkpoint.generation:
            metrics.damaged_checkpoints.inc()
            log.warning(
                "partition %d: the newest checkpoint is damaged; falling back to the one "
                "before, at offset %d",
                *(number, checkpoint.offset),
            )
        return checkpoint
    if progress.generation if progress else stored.state.keys() or stored.has_output:
        raise UserError(
            f"The state topic {settings.state} has lost the state of partition {number}"
            ": there has been progress, but no checkpoint is intact. Install a model with "
            "`ranlsh checkpoint import`, or start afresh under another --name, "
            "as a follower must."
        )
    if progress is None and stored.done is not None:
        raise foreign_group(settings)
    return None


def foreign_group(settings: WorkerSettings) -> UserError:
    return UserError(
        f"The consumer group {settings.name} has offsets on {settings.input}, but {settings.state} "
        "knows nothing of them. If the group is another program's, choose another --name. If that "
        "topic was deleted, install a model with `ranlsh checkpoint import`."
    )
