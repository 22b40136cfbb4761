"""An application's status: what `ranlsh status --json` prints."""

import threading
from collections import Counter
from collections.abc import Collection, Iterable
from typing import Any

from ranlsh_worker.clock import as_time
from ranlsh_worker.kafka.client.cluster import REQUEST_SECONDS, Cluster
from ranlsh_worker.kafka.client.offsets import Log, group_offsets, held_offsets
from ranlsh_worker.monitoring.fields import FieldsSummary, mean_summary
from ranlsh_worker.monitoring.status import figures
from ranlsh_worker.monitoring.status.problems import LEVELS, Problem, field_trouble, problems
from ranlsh_worker.monitoring.status.reports import (
    PeriodReport,
    Report,
    WorkerReport,
    report_board,
)
from ranlsh_worker.monitoring.status.workload import Workload

_ENOUGH_LABELS = 1000
_RECENT_SECONDS = 900
_GRACE_SECONDS = 20
_MATCHED = ("joined", "early", "corrected", "second_label")


class Standing:
    """The reports as of one moment."""

    def __init__(self, name: str, reports: Collection[Report], now: float) -> None:
        self.name, self.now = name, now
        known = [each for each in reports if isinstance(each, WorkerReport)]
        self.workers = _running(known, now)
        self.newest = known[-1] if known else None
        self.positive = self.newest.positive if self.newest else None
        periods = (each for each in reports if isinstance(each, PeriodReport))
        self.workload = Workload(periods, min((each.started for each in known), default=now), now)
        self.tasks = {Log(t.topic, t.partition): t for each in self.workers for t in each.tasks}
        partitions = self.newest.partitions if self.newest else {}
        self.lags: dict[Log, int | None] = {
            log: self.tasks[log].lag if log in self.tasks else None
            for log in (Log(topic, n) for topic, count in partitions.items() for n in range(count))
        }

    def summary(self) -> dict[str, Any]:
        workload, workers, newest = self.workload, self.workers, self.newest
        seconds, labelled = workload.latest(
            lambda period: figures.evidence(period, self.positive) >= _ENOUGH_LABELS
        )
        recent, inputs = workload.last(_RECENT_SECONDS), newest.inputs if newest else ()
        events, fields = recent.by_label("label_events"), mean_summary([w.fields for w in workers])
        lags: Counter[str] = Counter()
        for log, lag in self.lags.items():
            lags[log.topic] += lag or 0
        status: dict[str, Any] = {
            "name": self.name,
            "time": as_time(self.now),
            "reported_at": newest and as_time(newest.time),
            "inputs": list(inputs),
            "workers": len(workers),
            "lag": sum(lags[topic] for topic in inputs) if newest else None,
            "lag_by_topic": dict(lags),
            "records_per_second": workload.rate("records"),
            "labels_per_second": workload.rate("labelled_records"),
            "waiting": sum(each.waiting for each in workers) if workers else None,
            "recent": {
                "seconds": _RECENT_SECONDS,
                "records": int(recent["records"]),
                "labels": int(recent["labelled_records"]),
                "matched": int(sum(events.get(event, 0) for event in _MATCHED)),
                "unmatched": int(events.get("unmatched", 0)),
                "unreadable": int(events.get("unreadable", 0)),
                "rejected": {k: int(n) for k, n in recent.by_label("rejected_records").items()},
            },
            "selection_ratio": figures.selection_ratio(labelled),
            "chunk_seconds": {f"p{p}": figures.latency(recent, p / 100) for p in (50, 99)},
            "model": newest and {"version": newest.model_version, "classes": newest.classes},
            "quality": {"seconds": seconds, **figures.quality(labelled, self.positive)},
            "confusion": figures.confusion(labelled),
            "fields": _fields(fields),
        }
        found = sorted(problems(status, workers, self.lags, workload), key=_severity)
        state = next((each.level for each in found if each.level != "note"), "ok")
        return {"state": state, "problems": [each._asdict() for each in found], **status}


class StatusReader:
    """Follows an application's reports, from its first use on. Any thread may call it."""

    def __init__(self, cluster: Cluster, name: str, seconds: float = REQUEST_SECONDS) -> None:
        """`seconds` is how long Kafka may take."""
        self._cluster, self._name, self._seconds = cluster, name, seconds
        self._board = report_board(cluster, name)
        self._lock = threading.Lock()

    def read(self) -> Standing:
        with self._lock:
            reports = self._board.read(self._seconds).values()
        standing = Standing(self._name, reports, self._cluster.clock.now() / 1000)
        if unknown := [log for log, lag in standing.lags.items() if lag is None]:
            done = group_offsets(self._cluster, self._name, unknown)
            for log, held in held_offsets(self._cluster, self._name, unknown).items():
                standing.lags[log] = max(held.stop - max(done.get(log, 0), held.start), 0)
        return standing

    def close(self) -> None:
        with self._lock:
            self._board.close()


def _running(reports: Iterable[WorkerReport], now: float) -> list[WorkerReport]:
    """A worker that was killed is gone once its report is overdue, or others have its tasks."""
    running, taken = [], set[Log]()
    for report in reversed(list(reports)):
        tasks = {Log(task.topic, task.partition) for task in report.tasks}
        is_replaced = bool(tasks) and tasks <= taken
        if report.due is not None and now < report.due + _GRACE_SECONDS and not is_replaced:
            running.append(report)
        taken |= tasks
    return running[::-1]


def _fields(summary: FieldsSummary) -> list[dict[str, Any]]:
    known = [
        {"name": name, "relevance": relevance, **summary.health[name]._asdict()}
        for name, relevance in summary.relevance.items()
    ]
    unknown = [{"name": name, "unknown": share} for name, share in summary.unknown.items()]
    return [field | {"trouble": field_trouble(field)} for field in (*known, *unknown)]


def _severity(problem: Problem) -> int:
    return LEVELS.index(problem.level)
