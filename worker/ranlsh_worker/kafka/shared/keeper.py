"""Checkpoints of the shared model. One worker writes them, in the background, and thins them."""

import logging
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait

from confluent_kafka import KafkaException

from ranlsh_worker.kafka.checkpointer import work_until_next
from ranlsh_worker.kafka.cluster import describe, stop_if_hopeless
from ranlsh_worker.kafka.shared.lineage import Copy, Lineage
from ranlsh_worker.kafka.shared.trimmer import Trimmer
from ranlsh_worker.metrics import Metrics
from ranlsh_worker.processing.shared.commands import InForce
from ranlsh_worker.processing.shared.history import Checkpoint, Entry, Tried, surplus

log = logging.getLogger(__name__)

_SECONDS_TO_FINISH = 2.0
_SCRAP_SECONDS = 3600
"""After this long, half-written checkpoints and workers' notes are deleted."""


class Keeper:
    def __init__(
        self,
        lineage: Lineage,
        snapshot: Callable[[Copy], bytes],
        trimmer: Trimmer,
        metrics: Metrics,
    ) -> None:
        self._lineage = lineage
        self._snapshot = snapshot
        self._trimmer = trimmer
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

    def save_if_due(self, copy: Copy, final: bool = False) -> None:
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
        self._due_at = started + self._lineage.settings.checkpoint_interval
        self._work_left = work_until_next(seconds)
        self._saving = self._thread.submit(self._save, copy.offset, copy.commands, data)

    def close(self) -> None:
        self._thread.shutdown()

    def _save(self, offset: int, commands: InForce, data: bytes) -> None:
        try:
            saved = self._lineage.history.save(Checkpoint, offset, commands, data)
            self._metrics.checkpoints.inc()
            self._metrics.shared.checkpointed(saved.timestamp, saved.size)
            self._thin()
        except KafkaException as error:
            stop_if_hopeless(error.args[0])
            log.warning("the shared model was not checkpointed: %s", describe(error))
            self._saved = -1, commands

    def _thin(self) -> None:
        lineage, now = self._lineage, time.time()
        entries, saved = lineage.history.read()
        gone: list[Entry] = list(surplus(saved, now - lineage.settings.history_seconds))
        kept = [each for each in saved if each not in gone]
        oldest = min((each.offset for each in kept), default=0)
        for each in entries:
            is_spent = each.offset < oldest or not isinstance(each, Tried)
            if each not in saved and is_spent and each.timestamp < now - _SCRAP_SECONDS:
                gone.append(each)
        lineage.history.delete(gone)
        self._trimmer.trim(lineage.examples, oldest)
