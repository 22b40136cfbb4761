"""The worker: read chunks, pass them to their tasks, commit, and again."""

import logging
import threading
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, closing, contextmanager
from typing import Self

from confluent_kafka import KafkaException

from ranlsh import MODELS, warm_up
from ranlsh_worker.errors import Pause, RestoreNeeded, TooManyRejected
from ranlsh_worker.kafka.client.cluster import describe, explained, stop_if_hopeless
from ranlsh_worker.kafka.client.offsets import Log
from ranlsh_worker.kafka.client.source import Reading, Source
from ranlsh_worker.kafka.transactions.writer import Outdated
from ranlsh_worker.migrate.standby import is_of_an_earlier_release, stand_by
from ranlsh_worker.monitoring.health import Health
from ranlsh_worker.monitoring.metrics import Metrics
from ranlsh_worker.monitoring.status.reporter import Reporter
from ranlsh_worker.runtime.assignment import tasks_of
from ranlsh_worker.runtime.committer import Committer
from ranlsh_worker.runtime.group import Membership
from ranlsh_worker.runtime.restore import Restore, with_first_input
from ranlsh_worker.runtime.restorer import RETRY_SECONDS, Restorer
from ranlsh_worker.runtime.settings import WorkerSettings
from ranlsh_worker.runtime.status import TaskStatus
from ranlsh_worker.runtime.stored_settings import SettingsLog, adopted, differ
from ranlsh_worker.runtime.task import Task
from ranlsh_worker.runtime.tasks import Tasks

log = logging.getLogger(__name__)

_TRANSACTION_SECONDS = 0.1
"""While a topic's chunks come full, this long a run of them shares a transaction."""
_FOLLOW_UP_SECONDS = 0.01
"""While outputs or a backlog are waiting, the next chunk gets only this long to fill."""


class Worker:
    """A context manager. Leaving it without an exception commits, and saves the model."""

    def __init__(self, settings: WorkerSettings, metrics: Metrics, health: Health) -> None:
        self._settings, self._metrics, self._health = settings, metrics, health
        self._clock = settings.cluster.clock
        self._stopping = threading.Event()
        self._assigned: set[Log] = set()
        """The partitions of the inputs that the group has given this worker."""
        self._owned: set[Log] = set()
        """Those, and the tasks that go with them."""
        self._tasks: dict[Log, Task] = {}
        """Those that are restored, and not halted."""
        self._halted: dict[Log, TooManyRejected] = {}
        self.successor: WorkerSettings | None = None
        """The application's settings, if this worker has stopped because they have changed."""
        self._has_rebalanced = False

    def __enter__(self) -> Self:
        metrics, stopping = self._metrics, self._stopping
        with explained(), ExitStack() as stack:
            self._settings = settings = with_first_input(self._settings)
            self._status = TaskStatus(settings, metrics)
            self._restoring = restore = Restore(settings)
            warm_up(settings.records.model or MODELS[0])  # so that no task waits for it
            if is_of_an_earlier_release(restore.first):
                stand_by(settings, restore.admin, self._health)
            factory = settings.cluster.while_unknown(
                lambda: Tasks(settings, restore, metrics, stopping)
            )
            self._factory, self._context = stack.enter_context(closing(factory)), factory.context
            reporter = Reporter(self._context, lambda: self._status.states(self._tasks))
            self._reporter = stack.enter_context(closing(reporter))
            committer = Committer(settings, restore.topics, metrics)
            self._committer = stack.enter_context(closing(committer))
            self._sources: dict[str, Source] = {}
            for topic in settings.read:
                size, width = settings.chunk_size_of(topic), restore.layout.partitions[topic]
                source = Source(settings, topic, size, stopping, width)
                self._sources[topic] = stack.enter_context(closing(source))
            self._restorer = stack.enter_context(closing(Restorer(self._restored, self._clock)))
            stored = stack.enter_context(closing(SettingsLog(settings.cluster, settings.name)))
            # Only settings that have come this far, and before the others hear of this worker.
            settings.cluster.while_unknown(lambda: stored.save(settings))
            self._stored, self._accepted = stored.follow(), settings
            group = Membership(settings, self._on_assign, self._on_revoke, self._on_lost)
            self._group = stack.enter_context(closing(group))
            stack.callback(self._restorer.close)  # before leaving, or it could fence a successor
            self._resources = stack.pop_all()
        inputs = ", ".join(settings.inputs)
        log.info("%s reads %s and writes %s", settings.name, inputs, settings.predictions)
        return self

    def __exit__(self, exception: type[BaseException] | None, *_: object) -> None:
        self.stop()
        self._health.ready = False
        with self._resources:
            try:
                if exception is None:
                    self._commit()
                    self._factory.learn(self._is_first)
                    self._factory.end_step(self._is_first, final=True)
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
            if not self._has_the_settings():
                return
            self._take_up()
            wait = self._settings.chunk_wait if self._health.ready else _TRANSACTION_SECONDS
            for source in self._sources.values():
                self._read(source, min(wait, _FOLLOW_UP_SECONDS) if self._context.is_held else wait)
                wait = 0  # the others have been fetching meanwhile
            for task in list(self._tasks.values()):
                with self._guarded(task):
                    task.processor.punctuate(task)
            self._commit()
            self._factory.end_step(self._is_first)
            self._stop_if_all_is_junk()
            self._status.report(self._tasks)
            self._health.ready = self._group.joined and self._status.all_restored
            self._reporter.step(self._health.ready)
            self._health.beat()

    @property
    def _is_first(self) -> bool:
        return Log(self._settings.input, 0) in self._assigned

    def _has_the_settings(self) -> bool:
        """A worker with others joins the group after storing them, and all hear of that."""
        try:
            latest = self._stored.read() if self._has_rebalanced else self._stored.latest
        except KafkaException as error:
            log.warning("waiting to read the application's settings: %s", describe(error))
            self._health.beat()
            self._stopping.wait(RETRY_SECONDS)
            return False
        self._has_rebalanced = False
        if latest and latest is not self._accepted and differ(latest, self._settings):
            self.successor = adopted(latest, self._settings)
            self.stop()
        self._accepted = latest or self._accepted
        return self.successor is None

    def _on_assign(self, logs: list[Log]) -> None:
        self._has_rebalanced = True
        self._context.ends.count_anew()
        self._assigned.update(logs)
        self._take_up()

    def _on_revoke(self, logs: list[Log]) -> None:
        self._commit()
        self._on_lost(logs)

    def _on_lost(self, logs: list[Log]) -> None:
        self._assigned.difference_update(logs)
        kept = tasks_of(self._assigned, self._settings, self._context.ends.partitions)
        self._drop(self._owned - kept)
        self._owned &= kept

    def _take_up(self) -> None:
        """Restore the tasks that are new to this worker, and begin those that are restored."""
        wanted = tasks_of(self._assigned, self._settings, self._context.ends.partitions)
        self._restore(wanted - self._owned)
        self._owned |= wanted
        for task in self._restorer.finished():
            self._tasks[task.log] = task
            if task.obstacle:
                self._drop([task.log])
                self._status.halted(task.log, task.obstacle)

    def _read(self, source: Source, wait: float) -> None:
        tasks = {n: task for (topic, n), task in self._tasks.items() if topic == source.topic}
        source.choose(
            {n: task.received for n, task in tasks.items() if task.wants_records(n in source.open)}
        )
        reading = source.read(wait)
        # After the wait, so that these records meet the newest model.
        if source.topic == self._settings.input and self._factory.learn(self._is_first):
            self._status.changed(self._tasks)
        deadline = self._clock.monotonic() + _TRANSACTION_SECONDS
        while self._pass_on(reading, source, tasks) and self._clock.monotonic() < deadline:
            reading = source.read(min(wait, _FOLLOW_UP_SECONDS))

    def _pass_on(self, reading: Reading, source: Source, tasks: dict[int, Task]) -> bool:
        """Returns whether more is likely waiting."""
        closed_at = self._clock.monotonic()
        for number, chunk in reading.chunks.items():
            tasks[number].receive(chunk, closed_at, source.end(number))
        for number, end in reading.ends.items():
            tasks[number].reach(end)
            self._status.changed([tasks[number].log])
        for number, task in tasks.items():
            if task.position < task.received and self._tasks.get(task.log) is task:
                self._status.changed([task.log])
                with self._guarded(task):
                    task.work(closed_at)
                if not task.wants_records(is_reading=True):
                    source.stop([number])
        # A restore finds out what was lost, and what to do about it.
        if lost := [Log(source.topic, n) for n in reading.out_of_range & source.open.keys()]:
            self._commit()
            self._drop(lost)
            self._restore(lost, RETRY_SECONDS)
        return reading.full

    @contextmanager
    def _guarded(self, task: Task) -> Iterator[None]:
        """What goes wrong with one task leaves the others alone."""
        try:
            yield
        except Pause as reason:
            log.warning("%s is paused: %s", self._settings.title(task.log), reason)
        except RestoreNeeded as reason:
            log.warning("%s is restored anew: %s", self._settings.title(task.log), reason)
            self._drop([task.log])
            self._restore([task.log])
        except TooManyRejected as reason:
            self._drop([task.log])
            self._halted[task.log] = reason
            self._status.halted(task.log, str(reason))

    def _commit(self) -> None:
        try:
            self._committer.check_markers()
            drafts = {task: draft for task in self._tasks.values() if (draft := task.draft())}
            stored = drafts and self._committer.commit(drafts, self._group.metadata())
        except Outdated:
            log.debug("the group moved during a transaction; it will be tried again")
            return
        except KafkaException as error:
            stop_if_hopeless(error.args[0])
            log.warning("a transaction failed: %s", describe(error))
            self._recover()
            return
        self._status.changed(task.log for task in stored)
        for task, progress in stored.items():
            with self._guarded(task):
                task.committed(progress)

    def _recover(self) -> None:
        """Restoring the task whose id the producer had fences it, which settles its transaction.

        That may abort what any task has written, so all are restored.
        """
        failed = set(self._tasks)
        self._metrics.recoveries.inc(len(failed))
        self._drop(failed)
        self._committer.start_over()
        if not self._stopping.is_set():
            self._restore(failed, RETRY_SECONDS)

    def _stop_if_all_is_junk(self) -> None:
        """Junk halts its own partition. If no other has any records, an option must be wrong."""
        for reason in self._halted.values():
            every = self._restoring.layout.logs(self._settings.inputs)
            others = [each for each in every if each not in self._halted]
            if all(
                e in self._tasks and self._sources[e.topic].end(e.partition) == 0 for e in others
            ):
                raise reason

    def _restore(self, logs: Collection[Log], delay: float = 0) -> None:
        for each in logs:
            self._status.restoring(each)
        if logs:
            self._restorer.start(logs, delay)

    def _restored(self, logs: list[Log], is_wanted: Callable[[Log], bool]) -> Iterator[Task]:
        for stored in self._restoring.take(logs, is_wanted):
            task = self._factory.task(stored)
            task.inherit(stored.missing_outputs)
            yield task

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
