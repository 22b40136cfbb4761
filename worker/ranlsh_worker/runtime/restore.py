"""Taking tasks over: the one path after a start, a rebalance or any failed transaction.

Fence first and read after, so that what is read is final.
"""

import logging
from collections.abc import Callable, Collection, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from typing import NamedTuple

from ranlsh_worker.errors import UserError
from ranlsh_worker.kafka.client.cluster import timed_out
from ranlsh_worker.kafka.client.offsets import (
    GroupOffset,
    Log,
    group_commits,
    held_offsets,
    unsettled,
)
from ranlsh_worker.kafka.topics.admin import TopicLayout, Topics, partition_count
from ranlsh_worker.kafka.transactions.missing_outputs import NONE_MISSING, MissingOutputs
from ranlsh_worker.kafka.transactions.partial_commits import Evidence, LastCommit, last_commits
from ranlsh_worker.kafka.transactions.state import FORMAT, Progress, TaskState
from ranlsh_worker.kafka.transactions.state_reader import StateReader, first_progress
from ranlsh_worker.kafka.transactions.writer import Writer
from ranlsh_worker.runtime.settings import WorkerSettings

log = logging.getLogger(__name__)

_FENCES_AT_ONCE = 4
_STATES_AT_ONCE = 32
_SECONDS_TO_SETTLE = 2.0
"""A transaction that stays open longer may have been left hanging."""


class StoredTask(NamedTuple):
    """What was last committed for a task that nobody else can write any more."""

    log: Log
    layout: TopicLayout
    state: TaskState
    progress: Progress | None
    done: int | None
    """Records before this offset have their output. None where nothing tells of any progress."""
    held: range
    """The offsets that the task's log still holds."""
    written: Mapping[Log, range]
    """And those of the logs that tasks write to."""
    has_output: bool
    missing_outputs: MissingOutputs = NONE_MISSING
    """To be written before anything else."""


def with_first_input(settings: WorkerSettings) -> WorkerSettings:
    """The first input is the one that was first before, and in a new application the widest."""
    if len(settings.inputs) == 1:
        return settings
    admin = settings.cluster.connect()
    known = settings.cluster.while_unknown(
        lambda: first_progress(settings.cluster, admin, settings.name)
    )

    def rank(topic: str) -> tuple[bool, bool, int, str]:
        was_first = known and known.input == topic
        return not was_first, topic == settings.http, -partition_count(admin, topic), topic

    return replace(settings, inputs=tuple(sorted(settings.inputs, key=rank)))


class Restore:
    """Making one checks and creates the topics."""

    def __init__(self, settings: WorkerSettings) -> None:
        self._settings = settings
        self.admin = settings.cluster.connect()
        self.topics = Topics(self.admin, settings)
        self._was_open_from: dict[Log, int] = {}
        self.first = settings.cluster.while_unknown(
            lambda: first_progress(settings.cluster, self.admin, settings.name)
        )
        """The progress of input partition 0 as this worker found it."""
        self._check_input(self.first)
        self.layout = settings.cluster.while_unknown(self.topics.prepare)

    def take(
        self, tasks: list[Log], is_wanted: Callable[[Log], bool] = lambda _: True
    ) -> Iterator[StoredTask]:
        """After a KafkaException, those not yet yielded are to be tried again."""
        settings = self._settings
        self.layout = layout = self.topics.prepare()
        self._fence(tasks, is_wanted, [])
        written = layout.logs(settings.written)
        held = held_offsets(settings.cluster, settings.name, {*tasks, *written})
        open_from = self._settle({each: held[each] for each in written}, tasks, is_wanted)
        settled = held.keys() - open_from.keys()
        ready = [task for task in tasks if self._state_log(task) in settled]
        left = set(tasks)
        for start in range(0, len(ready), _STATES_AT_ONCE):
            if some := list(filter(is_wanted, ready[start : start + _STATES_AT_ONCE])):
                for stored in self._read(some, layout, held, open_from):
                    left.remove(stored.log)
                    yield stored
        if any(self._state_log(task) not in held for task in filter(is_wanted, left)):
            raise timed_out(f"{settings.state} has too few partitions")
        if any(map(is_wanted, left)):
            raise timed_out("a former owner's transaction is still open")

    def _fence(
        self, tasks: list[Log], is_wanted: Callable[[Log], bool], abort_on: Collection[Log]
    ) -> None:
        """A former owner may have written under the id of any of its tasks."""

        def fence(task: Log) -> None:
            if is_wanted(task):
                writer = Writer(self._settings, task)
                if abort_on:
                    writer.abort_on(abort_on)

        with ThreadPoolExecutor(_FENCES_AT_ONCE, "fence") as threads:
            list(threads.map(fence, tasks))

    def _settle(
        self, written: dict[Log, range], tasks: list[Log], is_wanted: Callable[[Log], bool]
    ) -> dict[Log, int]:
        """Returns where a transaction begins that stays open, under the id of another's task.

        Fencing ends a transaction, unless a broker has lost the marker. Kafka 4 does that for a
        partition without a leader (KAFKA-20734). Readers would wait for good, or the next commit
        would publish the old transaction's records with its own.
        """
        cluster, group = self._settings.cluster, self._settings.name
        if not (hanging := unsettled(cluster, group, written, _SECONDS_TO_SETTLE)):
            return hanging
        self._was_open_from |= hanging
        topics = ", ".join(sorted({each.topic for each in hanging}))
        log.warning("aborting what a former owner may have left open on %s", topics)
        self._fence(tasks, is_wanted, hanging)
        return unsettled(cluster, group, {each: written[each] for each in hanging}, 0.5)

    def _read(
        self,
        tasks: list[Log],
        layout: TopicLayout,
        held: dict[Log, range],
        open_from: dict[Log, int],
    ) -> Iterator[StoredTask]:
        settings = self._settings
        ends = {each.partition: held[each].stop for each in map(self._state_log, tasks)}
        with closing(StateReader(settings.cluster, settings.name, ends, settings.name)) as reader:
            reader.catch_up(ends)
        committed = group_commits(settings.cluster, settings.name, tasks)
        has_own_output = len(settings.inputs) == 1 and (
            layout.partitions[settings.predictions] >= layout.partitions[settings.input]
        )
        offsets = {task: each.offset for task, each in committed.items()}
        evidence = Evidence(held, open_from, self._was_open_from, offsets)
        for task, last in last_commits(settings, tasks, reader, evidence):
            state, has_output = reader.state(settings.place(task)), False
            if task.topic == settings.input:
                self._check_input(last.progress)
                has_output = (
                    has_own_output and held[Log(settings.predictions, task.partition)].stop > 0
                )
            progress, of_group = last.progress, committed.get(task)
            if state.has_damaged_head and not progress and of_group and of_group.is_signed:
                log.warning(
                    "%s: its progress is damaged; the group's offset stands in",
                    settings.title(task),
                )
                progress = Progress(task.topic, "", of_group.offset, 0, format=FORMAT)
            done, missing = self._done(task, last, of_group), last.missing_outputs
            yield StoredTask(
                task, layout, state, progress, done, held[task], held, has_output, missing
            )

    def _state_log(self, task: Log) -> Log:
        return Log(self._settings.state, self._settings.place(task).partition)

    def _check_input(self, progress: Progress | None) -> None:
        settings = self._settings
        if progress and progress.input != settings.input:
            raise UserError(
                f"The state topic {settings.state} belongs to the input {progress.input}, not to "
                f"{settings.input}. Choose another --name."
            )

    def _done(self, task: Log, last: LastCommit, of_group: GroupOffset | None) -> int | None:
        """Progress is what the state topic says, whoever has moved the group's offset.

        One that ranlsh has committed may be later: after `ranlsh skip`, or where the state topic
        has lost a commit. Release 0.1.0 signed none, and had only this to mend such a loss.
        """
        if of_group is None or of_group.offset in {last.offset, *last.aborted_offsets}:
            return last.offset
        if last.progress is None or last.offset is None:
            return of_group.offset
        is_ours = of_group.is_signed or last.is_bare
        is_later = is_ours and of_group.offset > last.offset
        log.warning(
            "%s: the group's offset is %d but the state topic's is %d; going on from the %s",
            *(self._settings.title(task), of_group.offset, last.offset),
            "later" if is_later else "state topic's. To pass over records, use `ranlsh skip`",
        )
        return of_group.offset if is_later else last.offset
