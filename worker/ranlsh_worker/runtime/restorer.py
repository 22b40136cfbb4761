"""Restoring tasks in the background, while the loop serves the others."""

import logging
import threading
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

from confluent_kafka import KafkaException

from ranlsh_worker.clock import Clock
from ranlsh_worker.kafka.client.cluster import describe, stop_if_hopeless
from ranlsh_worker.kafka.client.offsets import Log
from ranlsh_worker.runtime.task import Task

log = logging.getLogger(__name__)

RETRY_SECONDS = 1.0
"""Long enough for a former owner to learn that it is one, before it fences its successor."""

RestoreTasks = Callable[[list[Log], Callable[[Log], bool]], Iterator[Task]]
"""Takes the logs, and a way to ask whether one is still wanted."""


@dataclass(eq=False)
class _Order:
    due: float


class Restorer:
    """Tasks that are due together are restored together, which saves most of the requests."""

    def __init__(self, restore: RestoreTasks, clock: Clock) -> None:
        self._restore, self._clock = restore, clock
        self._changed = threading.Condition()
        self._orders: dict[Log, _Order] = {}
        self._finished: dict[Log, Task] = {}
        self._error: Exception | None = None
        self._closed = False
        self._thread = threading.Thread(target=self._run, name="restore", daemon=True)
        self._thread.start()

    def start(self, logs: Iterable[Log], delay: float = 0) -> None:
        with self._changed:
            due = self._clock.monotonic() + delay
            self._orders |= {each: _Order(due) for each in logs}
            self._changed.notify()

    def cancel(self, task: Log) -> None:
        with self._changed:
            self._orders.pop(task, None)
            if finished := self._finished.pop(task, None):
                finished.processor.close()

    def finished(self) -> list[Task]:
        """Raises what a restore raised."""
        with self._changed:
            if self._error:
                raise self._error
            tasks, self._finished = self._finished, {}
        return list(tasks.values())

    def close(self) -> None:
        with self._changed:
            self._closed = True
            for task in [*self._orders, *self._finished]:
                self.cancel(task)
            self._changed.notify()
        self._thread.join()

    def _run(self) -> None:
        try:
            while orders := self._await_orders():
                self._attempt(orders)
        except Exception as error:
            self._error = error

    def _await_orders(self) -> dict[Log, _Order]:
        with self._changed:
            while not self._closed:
                now = self._clock.monotonic()
                if due := {each: o for each, o in self._orders.items() if o.due <= now}:
                    return due
                self._changed.wait(min((o.due - now for o in self._orders.values()), default=None))
        return {}

    def _attempt(self, orders: dict[Log, _Order]) -> None:
        def is_wanted(task: Log) -> bool:
            return self._orders.get(task) is orders[task]

        try:
            for task in self._restore(sorted(orders), is_wanted):
                with self._changed:
                    if is_wanted(task.log):
                        del self._orders[task.log]
                        self._finished[task.log] = task
                    else:
                        task.processor.close()
        except KafkaException as error:
            stop_if_hopeless(error.args[0])
            left = sum(map(is_wanted, orders))
            log.warning("%d partitions cannot be restored yet: %s", left, describe(error))
            for order in orders.values():
                order.due = self._clock.monotonic() + RETRY_SECONDS
