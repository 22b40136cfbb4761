"""What the log, the gauges and the readiness probe say of a worker's tasks."""

import logging
from collections.abc import Iterable, Mapping
from itertools import islice

from ranlsh_worker.kafka.client.offsets import Log
from ranlsh_worker.monitoring.metrics import Metrics
from ranlsh_worker.monitoring.status.reports import TaskReport
from ranlsh_worker.runtime.settings import WorkerSettings
from ranlsh_worker.runtime.task import Task

log = logging.getLogger(__name__)

_REPORTS_AT_ONCE = 8
"""On a wide topic tasks take turns, or their gauges would cost more than their records."""


class TaskStatus:
    def __init__(self, settings: WorkerSettings, metrics: Metrics) -> None:
        self._settings = settings
        self._metrics = metrics
        self._restoring_since: dict[Log, float] = {}
        self._halted: dict[Log, str] = {}
        self._stale: dict[Log, None] = {}

    @property
    def all_restored(self) -> bool:
        return not self._restoring_since

    def restoring(self, task: Log) -> None:
        self._restoring_since[task] = self._settings.cluster.clock.monotonic()
        if task.topic == self._settings.input:
            self._metrics.restoring.labels(task.partition).set(1)

    def halted(self, task: Log, reason: str) -> None:
        log.error("%s is halted until the next start: %s", self._settings.title(task), reason)
        self._halted[task] = reason
        self._metrics.halted.labels(*task).set(1)

    def changed(self, tasks: Iterable[Log]) -> None:
        self._stale.update(dict.fromkeys(tasks))

    def forget(self, task: Log) -> None:
        self._restoring_since.pop(task, None)
        self._halted.pop(task, None)
        self._metrics.forget_task(*task)
        if task.topic == self._settings.input:
            self._metrics.forget(task.partition)

    def report(self, tasks: Mapping[Log, Task]) -> None:
        restoring = (tasks[each] for each in self._restoring_since if each in tasks)
        for task in [task for task in restoring if not task.replaying]:
            self._describe(task)
            self._restored(task)
        for each in list(islice(self._stale, _REPORTS_AT_ONCE)):
            del self._stale[each]
            if each in tasks:
                self._describe(tasks[each])

    def states(self, tasks: Mapping[Log, Task]) -> list[TaskReport]:
        states = {each: TaskReport(*each, "running", task.lag) for each, task in tasks.items()}
        states |= {each: TaskReport(*each, "restoring") for each in self._restoring_since}
        states |= {
            each: TaskReport(*each, "halted", None, why) for each, why in self._halted.items()
        }
        return list(states.values())

    def _restored(self, task: Task) -> None:
        seconds = self._settings.cluster.clock.monotonic() - self._restoring_since.pop(task.log)
        title = self._settings.title(task.log)
        log.info("%s is ready at offset %d in %.2f s", title, task.position, seconds)
        if task.log.topic == self._settings.input:
            self._metrics.restoring.labels(task.log.partition).set(0)

    def _describe(self, task: Task) -> None:
        metrics, (topic, number) = self._metrics, task.log
        task.processor.report()
        if task.lag is not None:
            is_input = topic == self._settings.input
            lag = metrics.lag.labels(number) if is_input else metrics.task_lag.labels(*task.log)
            lag.set(task.lag)
