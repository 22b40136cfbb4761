"""One model for all partitions, which each worker learns from NAME.examples."""

import logging
import threading
import time
from contextlib import ExitStack, closing

from msgspec.structs import replace

from ranlsh import Label, class_name
from ranlsh_worker.errors import UserError
from ranlsh_worker.join_settings import JoinSettings
from ranlsh_worker.kafka.cluster import while_unknown
from ranlsh_worker.kafka.loading import foreign_group, warn_of_other_fields
from ranlsh_worker.kafka.settings import WorkerSettings
from ranlsh_worker.kafka.shape import Shape
from ranlsh_worker.kafka.shared.feeding import Commons, RouteProcessor, ServeProcessor
from ranlsh_worker.kafka.shared.joining import JoinProcessor
from ranlsh_worker.kafka.shared.keeper import Keeper
from ranlsh_worker.kafka.shared.lineage import Copy, Lineage
from ranlsh_worker.kafka.shared.marker import Marker
from ranlsh_worker.kafka.shared.migration import first_model, migration_of
from ranlsh_worker.kafka.shared.replica import Replica
from ranlsh_worker.kafka.shared.trimmer import Trimmer
from ranlsh_worker.kafka.start import Start, start_of
from ranlsh_worker.kafka.state import SHARED_FORMAT
from ranlsh_worker.kafka.takeover import Stored, Takeover
from ranlsh_worker.kafka.task import Task
from ranlsh_worker.metrics import Metrics
from ranlsh_worker.processing.hints import Hints
from ranlsh_worker.processing.models import check_model
from ranlsh_worker.processing.partition import Partition
from ranlsh_worker.processing.shared.history import Origin
from ranlsh_worker.processing.shared.slowstart import SlowStart
from ranlsh_worker.state.joinstore import remove_unused_stores
from ranlsh_worker.state.snapshot import saved_settings

log = logging.getLogger(__name__)

_UNUSED_STORE_SECONDS = 86_400
_EXAMPLES_OF_ONE_CLASS = 20


class Shared(Shape):
    """Making one brings the model up to date, before any record is served."""

    def __init__(
        self,
        settings: WorkerSettings,
        join: JoinSettings,
        takeover: Takeover,
        metrics: Metrics,
        stopping: threading.Event,
    ) -> None:
        self._settings, self._metrics, layout = settings, metrics, takeover.layout
        self._first_join: JoinProcessor | None = None
        self._hints = Hints("the model", settings.partition)
        remove_unused_stores(settings.stores, time.time() - _UNUSED_STORE_SECONDS)
        lineage = Lineage(settings, layout.ids[settings.examples], metrics.damaged_checkpoints.inc)
        while_unknown(lambda: self._begin_history(lineage, takeover))
        with ExitStack() as stack:
            self._replica = stack.enter_context(closing(Replica(lineage, stopping)))
            copy = self._replica.copy
            check_model(settings.partition, copy.model)
            warn_of_other_fields(settings.name, saved_settings(copy.data), settings.partition)
            self._trimmer = stack.enter_context(closing(Trimmer(settings)))
            keeper = Keeper(lineage, self._snapshot, self._trimmer, metrics)
            self._keeper = stack.enter_context(closing(keeper))
            marker = stack.enter_context(closing(Marker(settings, layout.logs([settings.pending]))))
            self._resources = stack.pop_all()
        has_default = join.default_label is not None
        slow_start = SlowStart(layout.partitions[settings.input], has_default=has_default)
        self._commons = Commons(settings, join, metrics, self._replica, marker, slow_start)
        log.info("the shared model has read %s up to offset %d", settings.examples, copy.offset)

    def task(self, stored: Stored) -> Task:
        settings, commons = self._settings, self._commons
        if stored.log.topic == settings.input:
            return self._serve_task(stored)
        start = _as_shared(start_of(stored, settings))
        if stored.log.topic != settings.pending:
            return Task(stored.log, RouteProcessor(commons, stored), start)
        if stored.done is not None and not (stored.progress and stored.progress.note):
            raise self._lost_state(stored)
        join = JoinProcessor(commons, stored, start, self._trimmer)
        if stored.log.partition == 0:
            self._first_join = join
            self._keeper.distrust()
        return Task(stored.log, join, start, min(join.store.position, start.progress.offset))

    def poll(self) -> bool:
        """Every worker learns. The one that has the first join also counts that, and saves it."""
        replica, outcomes = self._replica, self._replica.poll()
        if self._first_join and self._first_join.is_live:
            for outcome in outcomes:
                self._keeper.worked(outcome.seconds["model"])
                outcome.seconds = {"learn": outcome.seconds["model"]}
                self._metrics.count(outcome)
            self._keeper.save_if_due(replica.copy)
        else:
            self._metrics.shared.forget_checkpoint()
        self._metrics.shared.describe_model(replica.copy.offset, replica.lag, replica.is_rebuilding)
        if outcomes:
            self._advise()
        return bool(outcomes)

    def finish(self) -> None:
        if self._first_join and self._first_join.is_live:
            self._replica.poll()
            self._keeper.save_if_due(self._replica.copy, final=True)

    def close(self) -> None:
        self._resources.close()

    def _serve_task(self, stored: Stored) -> Task:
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
        processor = ServeProcessor(self._commons, stored, migration)
        return Task(stored.log, processor, _as_shared(start), replay_from)

    def _begin_history(self, lineage: Lineage, takeover: Takeover) -> None:
        settings = self._settings
        if lineage.history.read().saved:
            return
        if takeover.first and takeover.first.format == SHARED_FORMAT:
            raise UserError(
                f"{settings.history} has lost the shared model, or {settings.examples} was made "
                "anew. Install a model with `ranlsh checkpoint import`, or use another --name."
            )
        model = first_model(settings, takeover)
        check_model(settings.partition, model)
        data = Partition(0, settings.partition, model).to_bytes()
        lineage.history.save(Origin, lineage.held().start, (), data)

    def _snapshot(self, copy: Copy) -> bytes:
        return Partition(0, self._settings.partition, copy.model).to_bytes()

    def _advise(self) -> None:
        model = self._replica.copy.model
        self._hints.about_model(model)
        if len(model.classes) == 1 and model.version >= _EXAMPLES_OF_ONE_CLASS:
            self._hints.tell("one class", "%s", _on_one_class(model.classes[0], self._commons.join))

    def _lost_state(self, stored: Stored) -> UserError:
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
