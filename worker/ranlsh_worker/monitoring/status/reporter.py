"""A worker's reports. They are sent in the background, and one that is lost harms nothing."""

import logging
import threading
import uuid
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager

from confluent_kafka import KafkaException
from msgspec.structs import replace

from ranlsh_worker.errors import UserError
from ranlsh_worker.monitoring.status.period import Period
from ranlsh_worker.monitoring.status.reports import (
    KEPT,
    TICK,
    PeriodReport,
    Report,
    TaskReport,
    WorkerReport,
    expired,
    report_board,
)
from ranlsh_worker.runtime.context import TaskContext

log = logging.getLogger(__name__)

_IDLE_SECONDS = 60
_SWEEP_SECONDS = 3600
_LAST_WORD_SECONDS = 1.0


class Reporter:
    """Reports every few seconds while anything happens, and otherwise once a minute."""

    def __init__(self, context: TaskContext, tasks: Callable[[], list[TaskReport]]) -> None:
        self._context, self._tasks = context, tasks
        self._id = uuid.uuid4().hex[:12]
        self._board = report_board(context.settings.cluster, context.settings.name)
        self._started = self._counted_at = self._due = self._now()
        self._next_sweep = self._started + _IDLE_SECONDS
        self._open: dict[int, PeriodReport] = {}
        self._unsent: set[int] = set()
        self._is_ready = False
        self._last: WorkerReport | None = None

    def step(self, is_ready: bool) -> None:
        """Returns at once, unless a period is over or the worker has just become ready."""
        now, was_ready, self._is_ready = self._now(), self._is_ready, is_ready
        if now // TICK != self._counted_at // TICK or (is_ready and not was_ready):
            self._report(now, is_last=False)

    def close(self) -> None:
        with _harmless(), closing(self._board):
            if self._last:
                self._report(self._now(), is_last=True)
                self._board.flush(_LAST_WORD_SECONDS)

    def _report(self, now: float, *, is_last: bool) -> None:
        period = self._context.metrics.take_period()
        reports: list[tuple[str, Report]] = [
            (f"{self._id}/{each.slot}", each) for each in self._periods(period, now, is_last)
        ]
        self._counted_at = now
        standing, last = self._standing(now), self._last
        is_news = bool(period) or not last or replace(last, time=now, due=None) != standing
        if is_last or is_news or now >= self._due:
            self._due = now + (TICK if is_news else _IDLE_SECONDS) - now % TICK
            self._last = replace(standing, due=None if is_last else self._due)
            reports.append((self._id, self._last))
        with _harmless():
            self._board.post(reports)
        is_first = any(task.partition == 0 for task in standing.tasks)
        if is_first and not is_last and now >= self._next_sweep:
            self._next_sweep = now + _SWEEP_SECONDS
            threading.Thread(target=self._sweep, name="sweep", daemon=True).start()

    def _periods(self, period: Period, now: float, is_last: bool) -> Iterator[PeriodReport]:
        """A long period is sent again whenever one of the next shorter length is over."""
        then, shorter = int(self._counted_at), None
        for seconds in KEPT:
            start = then - then % seconds
            if period:
                if seconds not in self._open or self._open[seconds].start != start:
                    self._open[seconds] = PeriodReport(start, seconds, Period())
                self._open[seconds].period.add(period)
                self._open[seconds].period.trim()
                self._unsent.add(seconds)
            is_due = is_last or shorter is None or now // shorter != then // shorter
            if is_due and seconds in self._unsent:
                self._unsent.remove(seconds)
                yield self._open[seconds]
            shorter = seconds

    def _standing(self, now: float) -> WorkerReport:
        context = self._context
        settings, replica, learning = context.settings, context.replica, context.metrics.learning
        follower = context.entities.follower if context.entities else None
        return WorkerReport(
            started=self._started,
            time=now,
            due=None,
            inputs=settings.inputs,
            partitions=dict(context.ends.partitions),
            positive=settings.records.positive,
            tasks=self._tasks(),
            model_version=replica.model.version,
            classes=len(replica.model.classes),
            learning_lag=replica.lag,
            is_rebuilding=replica.is_rebuilding,
            entity_delay=int(follower.delay) if follower and follower.lag else 0,
            waiting=learning.waiting,
            holds_defaults=learning.holds_defaults,
            fields=context.metrics.fields.summary(),
        )

    def _sweep(self) -> None:
        """Take down what has expired, whichever worker left it."""
        settings = self._context.settings
        with _harmless(), closing(report_board(settings.cluster, settings.name)) as board:
            board.post((key, None) for key in expired(board.read(), self._now()))
            board.flush(_IDLE_SECONDS)

    def _now(self) -> float:
        return self._context.clock.now() / 1000


@contextmanager
def _harmless() -> Iterator[None]:
    try:
        yield
    except (KafkaException, BufferError, UserError) as error:
        log.debug("a report was lost: %s", error)
