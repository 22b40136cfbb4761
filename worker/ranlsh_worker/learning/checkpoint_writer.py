"""Checkpoints of the model. One worker writes them, in the background, and thins them."""

import logging
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from copy import copy
from functools import partial

from confluent_kafka import KafkaException

from ranlsh_worker.kafka.client.cluster import describe, stop_if_hopeless
from ranlsh_worker.kafka.topics.retention import Retention
from ranlsh_worker.learning.commands import InForce, forgets
from ranlsh_worker.learning.erasure import Compactor
from ranlsh_worker.learning.history import Checkpoint, HistoryEntry, Saved, Tried, newest, surplus
from ranlsh_worker.learning.model_store import ModelAtOffset, ModelStore
from ranlsh_worker.learning.snapshot import snapshot
from ranlsh_worker.monitoring.metrics import Metrics
from ranlsh_worker.runtime.settings import WorkerSettings

log = logging.getLogger(__name__)

_REPLAY_SECONDS = 2.0
"""A busy model is saved early, so that a replay takes about this long at most."""
_WORK_PER_CHECKPOINT = 10
"""But not before it has worked this many times as long as its last checkpoint took."""
_SECONDS_TO_FINISH = 2.0
_SCRAP_SECONDS = 3600
"""After this long, half-written checkpoints and workers' notes are deleted."""


def upkeep_seconds(settings: WorkerSettings) -> float:
    """How often what has outlived --history is looked for."""
    return min(max(settings.history_seconds / 10, 1), 60)


class CheckpointWriter:
    def __init__(
        self, settings: WorkerSettings, models: ModelStore, retention: Retention, metrics: Metrics
    ) -> None:
        self._settings, self._models = settings, models
        self._retention, self._metrics = retention, metrics
        self._clock = settings.cluster.clock
        self._thread = ThreadPoolExecutor(1, "checkpoint")
        self._saving: Future[None] | None = None
        self._saved: tuple[int, InForce] = (-1, ())
        """Nothing at first: the release or the settings may be new."""
        self._committed: int | None = None
        self._due_at = self._due_after = 0.0
        """By the clock, and by the seconds spent on learning."""
        self._thin_at = 0.0
        self._compactor = Compactor(settings)

    def distrust(self) -> None:
        """What was saved may be gone, so the next checkpoint is due now."""
        self._saved, self._due_at = (-1, ()), 0.0

    def resign(self) -> None:
        """Another worker writes them for now."""
        self.distrust()
        self._metrics.learning.forget_checkpoint()

    def save_if_due(self, current: ModelAtOffset, seconds_learning: float, final: bool) -> None:
        if self._saving and final:  # but not for a slow link, since the tasks are waiting
            wait([self._saving], _SECONDS_TO_FINISH)
        if self._saving and self._saving.done():
            saving, self._saving = self._saving, None
            saving.result()
        (offset, commands), started = self._saved, self._clock.monotonic()
        self._metrics.learning.unsaved(current.offset - max(offset, current.source.offset))
        is_time = final or seconds_learning >= self._due_after or started >= self._due_at
        is_due = is_time or (current.commands is not commands and current.commands != commands)
        if self._saving:
            return
        if current.offset == offset or not is_due:
            if started >= self._thin_at and not final:
                self._submit(self._thin)
            return
        data = snapshot(self._settings.records, current.model)
        seconds = self._clock.monotonic() - started
        self._metrics.stage_duration.labels("checkpoint").observe(seconds)
        self._saved = current.offset, current.commands
        self._due_at = started + self._settings.checkpoint_interval
        self._due_after = seconds_learning + max(_REPLAY_SECONDS, _WORK_PER_CHECKPOINT * seconds)
        self._submit(partial(self._save, copy(current), data))

    def close(self) -> None:
        self._thread.shutdown()

    def _submit(self, work: Callable[[], None]) -> None:
        self._thin_at = self._clock.monotonic() + upkeep_seconds(self._settings)
        self._saving = self._thread.submit(work)

    def _save(self, current: ModelAtOffset, data: bytes) -> None:
        offset, commands = current.offset, current.commands
        try:
            if not self._is_committed(current.unread):
                return
            saved = self._models.history.save(Checkpoint, offset, commands, data)
        except KafkaException as error:
            stop_if_hopeless(error.args[0])
            log.warning("the model was not checkpointed: %s", describe(error))
            self._saved = -1, commands
            return
        self._metrics.checkpoints.inc()
        self._metrics.learning.checkpointed(saved.timestamp, saved.size)
        self._thin()

    def _is_committed(self, offset: int | None) -> bool:
        """An example whose commit has lost its marker is aborted, and then written again."""
        if offset is not None and offset != self._committed:
            if not any(self._models.read(range(offset, offset + 1))):
                return False
            self._committed = offset
        return True

    def _thin(self) -> None:
        try:
            self._delete_surplus()
            self._compactor.roll_if_due()
        except KafkaException as error:
            stop_if_hopeless(error.args[0])
            log.warning("old checkpoints were not deleted: %s", describe(error))

    def _delete_surplus(self) -> None:
        models, now = self._models, self._clock.now() / 1000
        entries, saved = models.history.read()
        horizon = now - self._settings.history_seconds
        erased_before = self._erased_before(saved, horizon)
        gone: list[HistoryEntry] = list(surplus(saved, horizon, erased_before))
        kept = [each for each in saved if each not in gone]
        oldest = min((each.offset for each in kept), default=0)
        for each in entries:
            is_spent = each.offset < oldest or not isinstance(each, Tried)
            if each not in saved and is_spent and each.timestamp < now - _SCRAP_SECONDS:
                gone.append(each)
        models.history.delete(gone)
        self._retention.trim(models.examples, oldest)
        if gone and len(kept) == 1:  # a second is kept, in case one is damaged
            self.distrust()
        # The last worker may have stopped between the tombstones and their compaction.
        is_unsure = erased_before and not self._compactor.has_begun
        if is_unsure or any(each.offset < erased_before for each in gone):
            self._compactor.deleted()

    def _erased_before(self, saved: Sequence[Saved], horizon: float) -> int:
        """The offset after the last command that erased an id before the time `horizon`."""
        last = newest(saved)
        if not (last and (erasures := [e for e in forgets(last.commands) if e.is_erasure])):
            return 0
        expired = self._models.offset_at(round(horizon * 1000), last.offset)
        return max((each.offset + 1 for each in erasures if each.offset < expired), default=0)
