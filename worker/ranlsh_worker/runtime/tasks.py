"""Making a worker's tasks, and looking after what they have in common."""

import logging
import threading
from contextlib import ExitStack, closing

from msgspec.structs import replace

from ranlsh_worker.entities.upkeep import WorkerEntities
from ranlsh_worker.errors import UserError
from ranlsh_worker.http.task import PostedProcessor
from ranlsh_worker.join.progress import JoinProgress
from ranlsh_worker.join.source_task import RouteProcessor, route_start
from ranlsh_worker.join.store import remove_unused_stores
from ranlsh_worker.join.task import JoinProcessor
from ranlsh_worker.join.watermark_sender import WatermarkSender
from ranlsh_worker.kafka.client.log_ends import LogEnds
from ranlsh_worker.kafka.topics.retention import Retention
from ranlsh_worker.kafka.transactions.state import FORMAT
from ranlsh_worker.learning.checkpoint_writer import CheckpointWriter, upkeep_seconds
from ranlsh_worker.learning.contradiction_alarm import ContradictionAlarm
from ranlsh_worker.learning.history import Origin
from ranlsh_worker.learning.lost_history import check_rebuildable
from ranlsh_worker.learning.model_store import ModelStore
from ranlsh_worker.learning.models import check_model, new_model
from ranlsh_worker.learning.replica import Replica
from ranlsh_worker.learning.snapshot import saved_settings, snapshot
from ranlsh_worker.migrate.models import former_model
from ranlsh_worker.migrate.partitions import FormerPartition
from ranlsh_worker.monitoring.metrics import Metrics
from ranlsh_worker.runtime.context import TaskContext
from ranlsh_worker.runtime.restore import Restore, StoredTask
from ranlsh_worker.runtime.settings import WorkerSettings
from ranlsh_worker.runtime.start import Start, start_of
from ranlsh_worker.runtime.task import Task
from ranlsh_worker.serving.hints import Hints, warn_of_other_fields
from ranlsh_worker.serving.routing import Routing
from ranlsh_worker.serving.task import ServeProcessor

log = logging.getLogger(__name__)

_UNUSED_STORE_SECONDS = 86_400


class Tasks:
    """Making one brings the model up to date, before any record is served."""

    def __init__(
        self,
        settings: WorkerSettings,
        restore: Restore,
        metrics: Metrics,
        stopping: threading.Event,
    ) -> None:
        self._settings, self._metrics, layout = settings, metrics, restore.layout
        self._hints = Hints("the model", settings.records)
        now = settings.cluster.clock.now() / 1000
        remove_unused_stores(settings.stores, now - _UNUSED_STORE_SECONDS)
        models = ModelStore(
            settings, layout.ids[settings.examples], metrics.damaged_checkpoints.inc
        )
        settings.cluster.while_unknown(lambda: _begin_history(settings, models, restore))
        with ExitStack() as stack:
            alarm = ContradictionAlarm(settings.name, metrics.learning.contradictions.inc)
            replica = Replica(models, stopping, is_awaited=True, alarm=alarm)
            stack.enter_context(closing(replica))
            check_model(settings.records, replica.model)
            warn_of_other_fields(saved_settings(replica.current.data), settings.records)
            retention = stack.enter_context(closing(Retention(settings, upkeep_seconds(settings))))
            writer = CheckpointWriter(settings, models, retention, metrics)
            self._checkpoints = stack.enter_context(closing(writer))
            counts = {topic: layout.partitions[topic] for topic in settings.read}
            ends = stack.enter_context(closing(LogEnds(settings, counts)))
            joins = JoinProgress(settings, counts.get(settings.pending, 0), stopping)
            stack.enter_context(closing(joins))
            entities = None
            if settings.has_entities:
                entities = WorkerEntities(settings, retention, metrics.entities, stopping)
                stack.enter_context(closing(entities))
            self._resources = stack.pop_all()
        routing, watermarks = Routing(settings.join), WatermarkSender(ends, joins)
        self.context = TaskContext(
            settings, metrics, replica, routing, ends, joins, watermarks, retention, entities
        )
        log.info("the model has read %s up to offset %d", settings.examples, replica.offset)

    def task(self, stored: StoredTask) -> Task:
        """Called by the thread that restores."""
        settings, context = self._settings, self.context
        if stored.log.topic in settings.topics:
            return self._serve_task(stored)
        start = _in_todays_format(start_of(stored, settings))
        if stored.log.topic in settings.inputs:
            if stored.log == (settings.input, 0):
                self._checkpoints.distrust()
            return Task(stored.log, PostedProcessor(context, stored), start)
        if stored.log.topic in settings.labels:
            start = route_start(context, stored, start)
            return Task(stored.log, RouteProcessor(context, stored, start), start)
        if stored.done is not None and not (stored.progress and stored.progress.note):
            raise _lost_state(settings, stored)
        join = JoinProcessor(context, stored, start)
        return Task(stored.log, join, start, join.replay_from)

    def learn(self, is_first: bool) -> bool:
        """Bring the model up to date, and say whether it changed.

        Every worker learns. The one with the first partition of the input also counts that.
        """
        replica = self.context.replica
        outcomes = replica.poll()
        if self.context.entities:
            self.context.entities.follower.poll()
        self.context.joins.poll(replica.offset)
        if self._settings.has_http:
            self.context.routing.waits_elsewhere = self.context.joins.has_waiting
        for outcome in outcomes if is_first else ():
            outcome.seconds = {"learn": outcome.seconds["model"]}
            self._metrics.count(outcome)
            self._hints.about_refusals(outcome.rejections)
        return bool(outcomes)

    def end_step(self, is_first: bool, final: bool = False) -> None:
        """After a commit. The worker with the first partition of the input saves the model."""
        replica = self.context.replica
        replica.listen()
        if self.context.entities:
            self.context.entities.end_step(is_first and not final)
        if not is_first:
            self._checkpoints.resign()
        elif replica.point is not None and replica.is_sound:
            self._checkpoints.save_if_due(replica.current, replica.seconds_learning, final)
        self._metrics.learning.describe_model(replica.offset, replica.lag, replica.is_rebuilding)
        self._hints.about_model(replica.model, self._settings.join.default_label)

    def close(self) -> None:
        self._resources.close()

    def _serve_task(self, stored: StoredTask) -> Task:
        settings, progress = self._settings, stored.progress
        if progress is None and stored.has_output:
            raise _lost_state(settings, stored)
        if progress is None and stored.done is not None:
            raise foreign_group(settings)
        start, former, replay_from = start_of(stored, settings), None, None
        if progress and not progress.has_history:
            former = FormerPartition(stored.state, settings.records)
            saved_at = (former.checkpoint or progress).offset
            replay_from = min(max(saved_at, stored.held.start), start.progress.offset)
        if stored.log == (settings.input, 0):
            self._checkpoints.distrust()
        processor = ServeProcessor(self.context, stored, former)
        return Task(stored.log, processor, _in_todays_format(start), replay_from)


def _begin_history(settings: WorkerSettings, models: ModelStore, restore: Restore) -> None:
    if models.history.read().saved:
        return
    model = None
    if restore.first and restore.first.has_history:
        check_rebuildable(models)
        log.warning("%s has lost the model, which is rebuilt from the examples", settings.history)
    elif former := restore.first and former_model(settings, restore.first):
        log.info("the model begins as %s", former)
        model = former.model
    model = model or new_model(settings.records)
    check_model(settings.records, model)
    models.history.save(Origin, models.held().start, (), snapshot(settings.records, model))


def _in_todays_format(start: Start) -> Start:
    return start._replace(progress=replace(start.progress, format=FORMAT, generation=0))


def foreign_group(settings: WorkerSettings) -> UserError:
    return UserError(
        f"The consumer group {settings.name} has offsets on {settings.input}, but {settings.state} "
        "knows nothing of them. If the group is another program's, choose another --name. If that "
        "topic was deleted, save the model with `ranlsh checkpoint export`, and import it under "
        "another --name."
    )


def _lost_state(settings: WorkerSettings, stored: StoredTask) -> UserError:
    return UserError(
        f"The state topic {settings.state} has lost the state of {settings.title(stored.log)}. "
        "Save the model with `ranlsh checkpoint export`, import it under another --name, and give "
        "that one --start-at."
    )
