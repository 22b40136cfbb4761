"""One model for all partitions, which each worker learns from NAME.examples."""

import logging
import threading
import time
from contextlib import ExitStack, closing

from msgspec.structs import replace

from ranlsh import Label, class_name
from ranlsh_worker.errors import UserError
from ranlsh_worker.join.settings import JoinSettings
from ranlsh_worker.join.store import remove_unused_stores
from ranlsh_worker.join.task import JoinProcessor
from ranlsh_worker.join.watermark_sender import WatermarkSender
from ranlsh_worker.kafka.client.cluster import while_unknown
from ranlsh_worker.kafka.topics.retention import Retention
from ranlsh_worker.kafka.transactions.state import SHARED_FORMAT
from ranlsh_worker.learning.checkpoint_writer import CheckpointWriter
from ranlsh_worker.learning.history import Origin
from ranlsh_worker.learning.model_store import ModelAtOffset, ModelStore
from ranlsh_worker.learning.models import check_model
from ranlsh_worker.learning.replica import Replica
from ranlsh_worker.learning.snapshot import saved_settings
from ranlsh_worker.migrate.partitions import first_model, migration_of
from ranlsh_worker.monitoring.metrics import Metrics
from ranlsh_worker.runtime.loading import foreign_group, warn_of_other_fields
from ranlsh_worker.runtime.restore import Restore, StoredTask
from ranlsh_worker.runtime.settings import WorkerSettings
from ranlsh_worker.runtime.shape import Shape
from ranlsh_worker.runtime.start import Start, start_of
from ranlsh_worker.runtime.task import Task
from ranlsh_worker.serving.hints import Hints
from ranlsh_worker.serving.pacing import SlowStart
from ranlsh_worker.serving.partition import Partition
from ranlsh_worker.serving.task import RouteProcessor, ServeProcessor, TaskContext

log = logging.getLogger(__name__)

_UNUSED_STORE_SECONDS = 86_400
_EXAMPLES_OF_ONE_CLASS = 20


class Shared(Shape):
    """Making one brings the model up to date, before any record is served."""

    def __init__(
        self,
        settings: WorkerSettings,
        join: JoinSettings,
        restore: Restore,
        metrics: Metrics,
        stopping: threading.Event,
    ) -> None:
        self._settings, self._metrics, layout = settings, metrics, restore.layout
        self._first_join: JoinProcessor | None = None
        self._hints = Hints("the model", settings.records)
        remove_unused_stores(settings.stores, time.time() - _UNUSED_STORE_SECONDS)
        models = ModelStore(
            settings, layout.ids[settings.examples], metrics.damaged_checkpoints.inc
        )
        while_unknown(lambda: self._begin_history(models, restore))
        with ExitStack() as stack:
            self._replica = stack.enter_context(closing(Replica(models, stopping)))
            copy = self._replica.copy
            check_model(settings.records, copy.model)
            warn_of_other_fields(settings.name, saved_settings(copy.data), settings.records)
            self._retention = stack.enter_context(closing(Retention(settings)))
            writer = CheckpointWriter(models, self._snapshot, self._retention, metrics)
            self._checkpoints = stack.enter_context(closing(writer))
            marker = stack.enter_context(
                closing(WatermarkSender(settings, layout.logs([settings.pending])))
            )
            self._resources = stack.pop_all()
        has_default = join.default_label is not None
        slow_start = SlowStart(layout.partitions[settings.input], has_default=has_default)
        self._context = TaskContext(settings, join, metrics, self._replica, marker, slow_start)
        log.info("the shared model has read %s up to offset %d", settings.examples, copy.offset)

    def task(self, stored: StoredTask) -> Task:
        settings, context = self._settings, self._context
        if stored.log.topic == settings.input:
            return self._serve_task(stored)
        start = _as_shared(start_of(stored, settings))
        if stored.log.topic != settings.pending:
            return Task(stored.log, RouteProcessor(context, stored), start)
        if stored.done is not None and not (stored.progress and stored.progress.note):
            raise self._lost_state(stored)
        join = JoinProcessor(context, stored, start, self._retention)
        if stored.log.partition == 0:
            self._first_join = join
            self._checkpoints.distrust()
        return Task(stored.log, join, start, min(join.store.position, start.progress.offset))

    def poll(self) -> bool:
        """Every worker learns. The one that has the first join also counts that, and saves it."""
        replica, outcomes = self._replica, self._replica.poll()
        if self._first_join and self._first_join.is_live:
            for outcome in outcomes:
                self._checkpoints.worked(outcome.seconds["model"])
                outcome.seconds = {"learn": outcome.seconds["model"]}
                self._metrics.count(outcome)
            self._checkpoints.save_if_due(replica.copy)
        else:
            self._metrics.shared.forget_checkpoint()
        self._metrics.shared.describe_model(replica.copy.offset, replica.lag, replica.is_rebuilding)
        if outcomes:
            self._advise()
        return bool(outcomes)

    def finish(self) -> None:
        if self._first_join and self._first_join.is_live:
            self._replica.poll()
            self._checkpoints.save_if_due(self._replica.copy, final=True)

    def close(self) -> None:
        self._resources.close()

    def _serve_task(self, stored: StoredTask) -> Task:
        settings, migration, replay_from = self._settings, None, None
        if stored.progress and stored.progress.format != SHARED_FORMAT:
            migration = migration_of(stored, settings, self._metrics)
            start, replay_from = migration.start, migration.replay_from
        elif stored.progress is None and stored.has_output:
            raise self._lost_state(stored)
        elif stored.progress is None and stored.done is not None:
            raise foreign_group(settings)
        else:
            start = start_of(stored, settings)
        processor = ServeProcessor(self._context, stored, migration)
        return Task(stored.log, processor, _as_shared(start), replay_from)

    def _begin_history(self, models: ModelStore, restore: Restore) -> None:
        settings = self._settings
        if models.history.read().saved:
            return
        if restore.first and restore.first.format == SHARED_FORMAT:
            raise UserError(
                f"{settings.history} has lost the shared model, or {settings.examples} was made "
                "anew. Install a model with `ranlsh checkpoint import`, or use another --name."
            )
        model = first_model(settings, restore)
        check_model(settings.records, model)
        data = Partition(0, settings.records, model).to_bytes()
        models.history.save(Origin, models.held().start, (), data)

    def _snapshot(self, copy: ModelAtOffset) -> bytes:
        return Partition(0, self._settings.records, copy.model).to_bytes()

    def _advise(self) -> None:
        model = self._replica.copy.model
        self._hints.about_model(model)
        if len(model.classes) == 1 and model.version >= _EXAMPLES_OF_ONE_CLASS:
            self._hints.tell("one class", "%s", _on_one_class(model.classes[0], self._context.join))

    def _lost_state(self, stored: StoredTask) -> UserError:
        return UserError(
            f"The state topic {self._settings.state} has lost the state of "
            f"{self._settings.title(stored.log)}. Save the model with `ranlsh checkpoint export`, "
            "import it under another --name, and give that one --start-at."
        )


def _on_one_class(label: Label, join: JoinSettings) -> str:
    finding = f"knows only the class {class_name(label)!r}, so predictions say warming_up"
    if class_name(label) == class_name(join.default_label):
        return (
            f"{finding}. That is the --default-label. If other labels have been sent, check "
            "--labels-id-field and --label-wait"
        )
    if join.default_label is not None:
        return f"{finding}. No record has had the --default-label yet"
    return (
        f"{finding}. If only positives are labelled, say what silence means with "
        "--default-label, and after how long with --label-wait"
    )


def _as_shared(start: Start) -> Start:
    return start._replace(progress=replace(start.progress, format=SHARED_FORMAT, generation=0))
