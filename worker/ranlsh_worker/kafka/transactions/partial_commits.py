"""Completing a commit of which only some markers landed.

Kafka 4 drops the marker for a partition that has no leader (KAFKA-20734). The transaction stays
open there until it is aborted, although the other partitions have committed it. So each progress
names its task's last outputs on every log, and aborted records can still be read:

- If the state topic committed, outputs that it names but that nobody can read are written again.
  So are those of the commits before, if the log has lost several markers in a row.
- If it did not, but some outputs did, the aborted progress that names them is the true one.
- If only the group's offset did, nothing has happened.

Where the account may not read the outputs, the group's offset has to speak for them.
"""

import logging
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from msgspec.structs import replace

from ranlsh_worker.kafka.application import Application
from ranlsh_worker.kafka.client.offsets import UNCOMMITTED, Log
from ranlsh_worker.kafka.client.range_reader import read_ranges
from ranlsh_worker.kafka.transactions.missing_outputs import (
    MissingOutputs,
    OutputRecovery,
    readable_among,
)
from ranlsh_worker.kafka.transactions.state import OutputRange, Progress, TaskState
from ranlsh_worker.kafka.transactions.state_reader import StateReader

log = logging.getLogger(__name__)


class LastCommit(NamedTuple):
    progress: Progress | None
    """To go on with. It names no outputs: they have landed, or will be written again."""
    offset: int | None
    """Of the last transaction that committed on any log."""
    aborted_offsets: set[int]
    """Of those that came after."""
    missing_outputs: MissingOutputs
    is_bare: bool
    """Its head is of the first format and names no outputs, as those of release 0.1.0."""


class Evidence(NamedTuple):
    """What was found once the tasks were fenced."""

    held: Mapping[Log, range]
    open_from: Mapping[Log, int]
    """Where a transaction begins that is still open."""
    was_open_from: Mapping[Log, int]
    """Where one began that had to be aborted."""
    group_offsets: Mapping[Log, int]


def last_commits(
    settings: Application, tasks: list[Log], reader: StateReader, evidence: Evidence
) -> Iterator[tuple[Log, LastCommit]]:
    """Leaves out each task whose outputs lie where a transaction is still open."""
    held, open_from = evidence.held, evidence.open_from
    heads = _heads(settings, tasks, reader, held)
    named = {task: _still_held(heads[task], held) for task in tasks}
    tasks = [
        task
        for task in tasks
        if all(each.last < open_from.get(each.log, each.last + 1) for each in named[task])
    ]
    ranges = {each for task in tasks for each in named[task]}
    # One marker decides a whole range, so its first record tells.
    found, denied = readable_among(settings, {(each.log, each.first) for each in ranges})
    for topic in denied:
        log.warning("may not read %s, so cannot complete a partial commit", topic)
    landed = {each for each in ranges if (each.log, each.first) in found}
    unreadable = {each for each in ranges if each.topic in denied}
    for task in tasks:
        landed |= unreadable & _presumed_landed(task, heads[task], evidence)
        progress, at = heads[task][0], _last_landed(heads[task], landed)
        last = heads[task][at]
        landed |= {each for each in unreadable & set(_outputs(last)) if not _hung(each, evidence)}
        missing = [each for each in _outputs(last) if each in named[task] - landed]
        missing_outputs = OutputRecovery(settings, task, held).recover(missing, denied)
        if last:
            progress = replace(progress or last, format=last.format, note=last.note, outputs=())
        aborted = {head.offset for head in heads[task][at + 1 :] if head}
        is_bare = last is not None and not (last.has_history or last.outputs)
        offset = last.offset if last else None
        yield task, LastCommit(progress, offset, aborted, missing_outputs, is_bare)


def _presumed_landed(
    task: Log, heads: list[Progress | None], evidence: Evidence
) -> set[OutputRange]:
    """Those of the first transaction that has the group's offset."""
    reached = (head for head in heads if head and head.offset == evidence.group_offsets.get(task))
    return {each for each in _outputs(next(reached, None)) if not _hung(each, evidence)}


def _hung(each: OutputRange, evidence: Evidence) -> bool:
    return evidence.was_open_from.get(each.log) in (each.first, each.previous)


def _last_landed(heads: list[Progress | None], landed: set[OutputRange]) -> int:
    """A progress also names what earlier ones did, which says nothing of its own transaction."""
    found, earlier = 0, set[OutputRange]()
    for number, head in enumerate(heads):
        if landed.intersection(_outputs(head)) - earlier:
            found = number
        earlier.update(_outputs(head))
    return found


def _heads(
    settings: Application, tasks: list[Log], reader: StateReader, held: Mapping[Log, range]
) -> dict[Log, list[Progress | None]]:
    """Each task's committed progress, and then those of its aborted transactions since."""
    places = {task: settings.place(task) for task in tasks}
    unread: dict[tuple[Log, bytes], range] = {}
    for place in places.values():
        where, key = Log(settings.state, place.partition), place.key("head")
        start = max(reader.offset_of(place.partition, key) + 1, held[where].start)
        unread[where, key] = range(start, held[where].stop)
    values = defaultdict(list)
    stretches = [(where, offsets) for (where, _), offsets in unread.items()]
    for where, message in read_ranges(settings, stretches, UNCOMMITTED):
        if message.offset() in unread.get((where, message.key()), ()):
            values[message.key()].append({message.key(): message.value()})
    return {
        task: [reader.state(place).progress()]
        + [TaskState(place, value).progress() for value in values[place.key("head")]]
        for task, place in places.items()
    }


def _outputs(head: Progress | None) -> tuple[OutputRange, ...]:
    return head.outputs if head else ()


def _still_held(heads: list[Progress | None], held: Mapping[Log, range]) -> set[OutputRange]:
    return {
        each
        for head in heads
        for each in _outputs(head)
        if each.first in (offsets := held.get(each.log, ())) and each.last in offsets
    }
