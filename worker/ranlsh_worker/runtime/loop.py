"""The worker: read chunks, pass them to their tasks, commit, and again."""

import logging
import threading
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, closing
from typing import Self

from confluent_kafka import KafkaException

from ranlsh_worker.errors import Pause, TooManyRejected
from ranlsh_worker.kafka.client.cluster import describe, explained, stop_if_hopeless, while_unknown
from ranlsh_worker.kafka.client.offsets import Log
from ranlsh_worker.kafka.client.source import Reading, Source
from ranlsh_worker.kafka.transactions.writer import Outdated
from ranlsh_worker.learning.models import warm_up
from ranlsh_worker.monitoring.health import Health
from ranlsh_worker.monitoring.metrics import Metrics
from ranlsh_worker.runtime.committer import Committer
from ranlsh_worker.runtime.group import Membership
from ranlsh_worker.runtime.partitions import Follower, OwnModels
from ranlsh_worker.runtime.restore import Restore
from ranlsh_worker.runtime.restorer import RETRY_SECONDS, Restorer
from ranlsh_worker.runtime.settings import WorkerSettings
from ranlsh_worker.runtime.shape import Shape
from ranlsh_worker.runtime.status import TaskStatus
from ranlsh_worker.runtime.task import Task
from ranlsh_worker.runtime.tasks import Shared

log = logging.getLogger(__name__)

_TRANSACTION_SECONDS = 0.1
"""While a topic's chunks come full, this long a run of them shares a transaction."""
_FOLLOW_UP_SECONDS = 0.01
"""After a full chunk, outputs are waiting, so the next one gets only this long to fill."""
_SECONDS_TO_HAND_OVER, _SECONDS_TO_STOP = 5, 20
"""For last checkpoints. Over a link that needs longer, the next owner had better replay."""


class Worker:
    """A context manager. Leaving it without an exception checkpoints every task."""

    def __init__(self, settings: WorkerSettings, metrics: Metrics, health: Health) -> None:
        self._settings = settings
        self._metrics = metrics
        self._health = health
        self._status = TaskStatus(settings, metrics)
        self._stopping = threading.Event()
        self._tasks: dict[Log, Task] = {}
        self._halted: dict[Log, TooManyRejected] = {}

    def __enter__(self) -> Self:
        settings, metrics = self._settings, self._metrics
        with explained(), ExitStack() as stack:
            self._restoring = restore = Restore(settings)
            warm_up(settings.records.model)  # before joining, so that no task waits for it
            self._shape = stack.enter_context(closing(while_unknown(self._chosen_shape)))
            committer = Committer(settings, restore.topics, metrics)
            self._committer = stack.enter_context(closing(committer))
            self._sources: dict[str, Source] = {}
            for topic, size in settings.chunk_sizes.items():
                width = restore.layout.partitions[topic]
                source = Source(settings, topic, size, self._stopping, width)
                self._sources[topic] = stack.enter_context(closing(source))
            self._restorer = stack.enter_context(closing(Restorer(self._restored)))
            group = Membership(settings, self._restore, self._hand_over, self._drop)
            self._group = stack.enter_context(closing(group))
            stack.callback(self._restorer.close)  # before leaving, or it could fence a successor
            self._resources = stack.pop_all()
        log.info("%s reads %s and writes %s", settings.name, settings.input, settings.predictions)
        return self

    def __exit__(self, exception: type[BaseException] | None, *_: object) -> None:
        self.stop()
        self._health.ready = False
        with self._resources:
            try:
                if exception is None:
                    self._shape.finish()
                    self._hand_over(list(self._tasks), _SECONDS_TO_STOP)
            finally:
                self._drop(list(self._tasks))

    def run(self) -> None:
        while not self._stopping.is_set():
            self.step()

    def stop(self) -> None:
        """Make `run` return after the current step. For signal handlers and other threads."""
        self._stopping.set()

    def step(self) -> None:
        """Read what has come, and commit what came of it in one transaction."""
        with explained():
            self._group.poll()
            self._take_up(self._restorer.finished())
            wait = self._settings.chunk_wait if self._health.ready else _TRANSACTION_SECONDS
            for source in self._sources.values():
                self._read(source, wait)
                wait = 0  # the others have been fetching meanwhile
            for task in self._tasks.values():
                task.processor.punctuate(task)
            self._commit()
            self._stop_if_all_is_junk()
            self._status.report(self._tasks, self._sources)
            self._health.ready = self._group.joined and self._status.all_restored
            self._health.beat()

    def _chosen_shape(self) -> Shape:
        settings, restore, metrics = self._settings, self._restoring, self._metrics
        if settings.join:
            return Shared(settings, settings.join, restore, metrics, self._stopping)
        return (Follower if settings.follow else OwnModels)(settings, restore, metrics)

    def _take_up(self, tasks: list[Task]) -> None:
        self._tasks |= {task.log: task for task in tasks}
        for task in tasks:
            if task.obstacle:
                self._drop([task.log])
                self._status.halted(task.log, task.obstacle)

    def _read(self, source: Source, wait: float) -> None:
        tasks = {n: task for (topic, n), task in self._tasks.items() if topic == source.topic}
        for task in [task for task in tasks.values() if task.queued]:
            self._work(task)
        source.choose(
            {
                n: task.received
                for n, task in tasks.items()
                if task.wants_records(n in source.open) and task.log in self._tasks
            }
        )
        reading = source.read(wait)
        # After the wait, so that these records meet the newest model.
        if source.topic == self._settings.input and self._shape.poll():
            self._status.changed(self._tasks)
        deadline = time.monotonic() + _TRANSACTION_SECONDS
        while self._pass_on(reading, source, tasks) and time.monotonic() < deadline:
            reading = source.read(min(wait, _FOLLOW_UP_SECONDS))

    def _pass_on(self, reading: Reading, source: Source, tasks: dict[int, Task]) -> bool:
        """Returns whether more is likely waiting."""
        closed_at = time.monotonic()
        for number, chunk in reading.chunks.items():
            tasks[number].receive(chunk, closed_at)
        for number, end in reading.ends.items():
            tasks[number].reach(end)
        for number in reading.chunks.keys() | reading.ends.keys():
            self._work(tasks[number])
            if not tasks[number].wants_records(is_reading=True):
                source.stop([number])
        # A restore finds out what was lost, and what to do about it.
        if lost := [Log(source.topic, n) for n in reading.out_of_range & source.open.keys()]:
            self._hand_over(lost)
            self._restore(lost, RETRY_SECONDS)
        return reading.full

    def _work(self, task: Task) -> None:
        self._status.changed([task.log])
        try:
            task.work()
        except Pause as reason:
            log.warning("%s is paused: %s", self._settings.title(task.log), reason)
        except TooManyRejected as reason:
            self._drop([task.log])
            self._halted[task.log] = reason
            self._status.halted(task.log, str(reason))

    def _commit(self, final: Collection[Log] = ()) -> bool:
        """Returns whether a task in `final` had something to commit, and has."""
        try:
            self._committer.check_markers()
            if not (drafts := self._committer.drafts(self._tasks.values(), final)):
                return False
            self._committer.commit(drafts, self._group.metadata())
        except Outdated:
            level = logging.WARNING if final else logging.DEBUG
            then = "the next owners will replay" if final else "it will be tried again"
            log.log(level, "the group moved during a transaction; %s", then)
            return False
        except KafkaException as error:
            stop_if_hopeless(error.args[0])
            log.warning("a transaction failed: %s", describe(error))
            self._recover(leaving=final)
            return False
        involved = {task.log for task in drafts}
        self._status.changed(involved)
        return not involved.isdisjoint(final)

    def _recover(self, leaving: Collection[Log]) -> None:
        """Restoring the producer's owner fences it, which settles its transaction.

        That may abort what any task has written, so all are restored.
        """
        failed = set(self._tasks)
        self._metrics.recoveries.inc(len(failed))
        self._drop(failed)
        self._committer.start_over()
        if not self._stopping.is_set():
            self._restore(failed.difference(leaving), RETRY_SECONDS)

    def _stop_if_all_is_junk(self) -> None:
        """Junk halts its own partition. If no other has any records, an option must be wrong.

        Junk among labels is no reason to stop serving.
        """
        topic = self._settings.input
        for reason in (why for where, why in self._halted.items() if where.topic == topic):
            every = self._restoring.layout.logs([topic])
            others = [self._tasks.get(each) for each in every if each not in self._halted]
            if all(task and self._sources[topic].end(task.log.partition) == 0 for task in others):
                raise reason

    def _restore(self, logs: Collection[Log], delay: float = 0) -> None:
        for each in logs:
            self._status.restoring(each)
        self._restorer.start(logs, delay)

    def _restored(self, logs: list[Log], is_wanted: Callable[[Log], bool]) -> Iterator[Task]:
        for stored in self._restoring.take(logs, is_wanted):
            task = self._shape.task(stored)
            task.inherit(stored.missing_outputs)
            yield task

    def _hand_over(self, logs: Collection[Log], seconds: float = _SECONDS_TO_HAND_OVER) -> None:
        """Leave a checkpoint, so that the next owner has nothing to replay."""
        for each in logs:
            self._restorer.cancel(each)
        deadline = time.monotonic() + seconds
        while self._commit(final=logs):
            if time.monotonic() > deadline:
                log.warning("no time is left for checkpoints; the next owners may have to replay")
                break
        self._drop(logs)

    def _drop(self, logs: Collection[Log]) -> None:
        for topic, source in self._sources.items():
            source.stop(each.partition for each in logs if each.topic == topic)
        for each in logs:
            self._restorer.cancel(each)
            self._committer.give_up(each)
            self._status.forget(each)
            self._halted.pop(each, None)
            if task := self._tasks.pop(each, None):
                task.processor.close()
