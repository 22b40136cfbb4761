"""Checkpoints of the shared model. One worker writes them, in the background, and thins them."""

import logging
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait

from confluent_kafka import KafkaException

from ranlsh_worker.kafka.client.cluster import describe, stop_if_hopeless
from ranlsh_worker.kafka.topics.retention import Retention
from ranlsh_worker.learning.commands import InForce
from ranlsh_worker.learning.history import Checkpoint, HistoryEntry, Tried, surplus
from ranlsh_worker.learning.model_store import ModelAtOffset, ModelStore
from ranlsh_worker.monitoring.metrics import Metrics
from ranlsh_worker.runtime.checkpointer import work_until_next

log = logging.getLogger(__name__)

_SECONDS_TO_FINISH = 2.0
_SCRAP_SECONDS = 3600
"""After this long, half-written checkpoints and workers' notes are deleted."""


class CheckpointWriter:
    def __init__(
        self,
        models: ModelStore,
        snapshot: Callable[[ModelAtOffset], bytes],
        retention: Retention,
        metrics: Metrics,
    ) -> None:
        self._models = models
        self._snapshot = snapshot
        self._retention = retention
        self._metrics = metrics
        self._thread = ThreadPoolExecutor(1, "checkpoint")
        self._saving: Future[None] | None = None
        self._saved: tuple[int, InForce] = (-1, ())
        """Nothing at first: the release or the settings may be new."""
        self._due_at = self._work_left = 0.0

    def distrust(self) -> None:
        """What was saved may be gone, so the next checkpoint is due now."""
        self._saved, self._due_at = (-1, ()), 0.0

    def worked(self, seconds: float) -> None:
        self._work_left -= seconds

    def save_if_due(self, copy: ModelAtOffset, final: bool = False) -> None:
        if self._saving and final:  # but not for a slow link, since the tasks are waiting
            wait([self._saving], _SECONDS_TO_FINISH)
        if self._saving and self._saving.done():
            saving, self._saving = self._saving, None
            saving.result()
        offset, commands = self._saved
        is_time = final or self._work_left <= 0 or time.monotonic() >= self._due_at
        if self._saving or copy.offset == offset or not (is_time or copy.commands != commands):
            return
        started, data = time.monotonic(), self._snapshot(copy)
        seconds = time.monotonic() - started
        self._metrics.stage_duration.labels("checkpoint").observe(seconds)
        self._saved = copy.offset, copy.commands
        self._due_at = started + self._models.settings.checkpoint_interval
        self._work_left = work_until_next(seconds)
        self._saving = self._thread.submit(self._save, copy.offset, copy.commands, data)

    def close(self) -> None:
        self._thread.shutdown()

    def _save(self, offset: int, commands: InForce, data: bytes) -> None:
        try:
            saved = self._models.history.save(Checkpoint, offset, commands, data)
            self._metrics.checkpoints.inc()
            self._metrics.shared.checkpointed(saved.timestamp, saved.size)
            self._thin()
        except KafkaException as error:
            stop_if_hopeless(error.args[0])
            log.warning("the shared model was not checkpointed: %s", describe(error))
            self._saved = -1, commands

    def _thin(self) -> None:
        models, now = self._models, time.time()
        entries, saved = models.history.read()
        gone: list[HistoryEntry] = list(surplus(saved, now - models.settings.history_seconds))
        kept = [each for each in saved if each not in gone]
        oldest = min((each.offset for each in kept), default=0)
        for each in entries:
            is_spent = each.offset < oldest or not isinstance(each, Tried)
            if each not in saved and is_spent and each.timestamp < now - _SCRAP_SECONDS:
                gone.append(each)
        models.history.delete(gone)
        self._retention.trim(models.examples, oldest)
