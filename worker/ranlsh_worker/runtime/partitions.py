"""The shapes in which each input partition has a checkpoint: its own model, or a learner's."""

import logging

from ranlsh_worker.build import maker_of
from ranlsh_worker.errors import UserError
from ranlsh_worker.kafka.transactions.state import SHARED_FORMAT
from ranlsh_worker.monitoring.metrics import Metrics
from ranlsh_worker.runtime.checkpointer import Checkpointer
from ranlsh_worker.runtime.follow import Learner
from ranlsh_worker.runtime.loading import load, restore_point
from ranlsh_worker.runtime.outbox import Outbox, OutputRouter
from ranlsh_worker.runtime.restore import Restore, StoredTask
from ranlsh_worker.runtime.settings import WorkerSettings
from ranlsh_worker.runtime.shape import Shape
from ranlsh_worker.runtime.task import Processor, Task
from ranlsh_worker.serde.input.batch import Chunk
from ranlsh_worker.serving.partition import Partition
from ranlsh_worker.settings import RecordSettings

log = logging.getLogger(__name__)


class PartitionProcessor(Processor):
    def __init__(
        self, partition: Partition, settings: RecordSettings, out: OutputRouter, metrics: Metrics
    ) -> None:
        self.partition = partition
        """During a replay, it has the settings that the records first met."""
        self._settings = settings
        self._out = out
        self._metrics = metrics

    def process(self, chunk: Chunk, outbox: Outbox) -> None:
        self._out.address(chunk, self.partition.process(chunk), outbox)

    def replay(self, chunk: Chunk) -> None:
        self.partition.process(chunk)
        self._metrics.replayed.inc(len(chunk.offsets))

    def resume(self, outbox: Outbox) -> None:
        if (former := self.partition).settings != self._settings:
            self.partition = Partition.from_bytes(former.number, self._settings, former.to_bytes())
            self.partition.model = former.model

    def snapshot(self) -> bytes:
        return self.partition.to_bytes()

    def report(self) -> None:
        self._metrics.describe(self.partition)


class OwnModels(Shape):
    """Each partition learns a model from its own records."""

    def __init__(self, settings: WorkerSettings, restore: Restore, metrics: Metrics) -> None:
        self._settings = settings
        self._metrics = metrics
        count = restore.layout.partitions[settings.input]
        if count > 1 and settings.records.learn and not settings.follow:
            log.info(
                "each of the %d partitions of %s learns a model of its own, from its share of the "
                "labels. With --shared, one model learns from them all",
                *(count, settings.input),
            )

    def task(self, stored: StoredTask) -> Task:
        settings = self._settings
        refuse_shared(stored, settings)
        start, checkpoint = restore_point(stored, settings, self._metrics)
        partition = load(stored.log.partition, checkpoint, start, settings.records)
        processor = self._processor(stored, partition)
        is_moved = start.is_new and checkpoint.data
        newest = checkpoint._replace(offset=-1, maker="") if is_moved else checkpoint
        maker, interval = maker_of(settings.records), settings.checkpoint_interval
        saver = Checkpointer(stored.state, newest, maker, processor.snapshot, interval)
        return Task(stored.log, processor, start, checkpoint.offset, saver)

    def _processor(self, stored: StoredTask, partition: Partition) -> PartitionProcessor:
        out = OutputRouter(self._settings, stored.layout, stored.log)
        return PartitionProcessor(partition, self._settings.records, out, self._metrics)


def refuse_shared(stored: StoredTask, settings: WorkerSettings) -> None:
    if stored.progress and stored.progress.format == SHARED_FORMAT:
        raise UserError(f"{settings.name} has a shared model. Pass --shared, or another --name.")


class FollowerProcessor(PartitionProcessor):
    learner: Learner

    def process(self, chunk: Chunk, outbox: Outbox) -> None:
        self.partition.model = self.learner.model
        super().process(chunk, outbox)

    def report(self) -> None:
        self.partition.model = self.learner.model
        self._metrics.model_age.labels(self.partition.number).set_function(self.learner.age)
        super().report()


class Follower(OwnModels):
    """The model comes from a learner, and labelled records go there."""

    def __init__(self, settings: WorkerSettings, restore: Restore, metrics: Metrics) -> None:
        super().__init__(settings, restore, metrics)
        self._learner = Learner(str(settings.follow), restore.admin, settings)
        restore.also_written.append(self._learner.input)

    def poll(self) -> bool:
        return self._learner.poll()

    def close(self) -> None:
        self._learner.close()

    def _processor(self, stored: StoredTask, partition: Partition) -> PartitionProcessor:
        out = OutputRouter(self._settings, stored.layout, stored.log, self._learner.input)
        processor = FollowerProcessor(partition, self._settings.records, out, self._metrics)
        processor.learner = self._learner
        return processor
