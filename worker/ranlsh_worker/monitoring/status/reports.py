"""What workers report of themselves. No I/O.

    report/<worker>                      how it stands now
    report/<worker>/<seconds>/<slot>     what it did in a period of that length

The slots of each length form a ring, and workers take down what has expired, so the keys are few.
"""

from collections.abc import Mapping
from typing import Literal

import msgspec

from ranlsh_worker.kafka.client.cluster import Cluster
from ranlsh_worker.monitoring.fields import FieldsSummary
from ranlsh_worker.monitoring.status.board import Board
from ranlsh_worker.monitoring.status.period import Period

KEPT = {5: 15 * 60, 60: 3 * 3600, 3600: 7 * 86_400}
"""For how many seconds the periods of each length are kept."""
TICK = min(KEPT)
_MOST_REPORTS = 20_000
"""Far more than steady workers leave. One that crashes again and again would go past it."""


class TaskReport(msgspec.Struct, array_like=True):
    topic: str
    partition: int
    state: Literal["running", "restoring", "halted"]
    lag: int | None = None
    reason: str = ""


class WorkerReport(msgspec.Struct, tag="worker", kw_only=True):
    """Times are in seconds."""

    started: float
    time: float
    due: float | None
    """By when the next report comes. None if the worker has stopped."""
    inputs: tuple[str, ...]
    partitions: dict[str, int]
    """Of the topics that the application's tasks read."""
    positive: str | None
    tasks: list[TaskReport]
    model_version: int
    classes: int
    learning_lag: int
    is_rebuilding: bool
    entity_delay: int
    """By how much its tables of entities are behind their log."""
    waiting: int
    holds_defaults: bool
    fields: FieldsSummary


class PeriodReport(msgspec.Struct, tag="period"):
    start: int
    seconds: int
    period: Period

    @property
    def slot(self) -> str:
        return f"{self.seconds}/{self.start % (KEPT[self.seconds] + self.seconds) // self.seconds}"


Report = WorkerReport | PeriodReport


def report_board(cluster: Cluster, name: str) -> Board[Report]:
    return Board(cluster, name, "report", Report)


def expired(reports: Mapping[str, Report], now: float) -> list[str]:
    """Of reports that are in the order of their writing."""
    keys = [key for key, report in reports.items() if _expiry(report) < now]
    return list(dict.fromkeys([*keys, *list(reports)[:-_MOST_REPORTS]]))


def _expiry(report: Report) -> float:
    if isinstance(report, WorkerReport):
        return report.time + max(KEPT.values())
    return report.start + report.seconds + KEPT.get(report.seconds, 0)
