"""Completing a commit of which only some markers landed.

Kafka 4 drops the marker for a partition that has no leader (KAFKA-20734). The transaction stays
open there until it is aborted, although the other partitions have committed it. So each progress
names its task's last outputs on every log, and aborted records can still be read:

- If the state topic committed, outputs that it names but that nobody can read are written again.
- If it did not, but some outputs did, the aborted progress that names them is the true one.
- If only the group's offset did, nothing has happened.

Where the account may not read the outputs, the group's offset has to speak for them.
"""

import logging
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from confluent_kafka import KafkaError, KafkaException
from msgspec.structs import replace

from ranlsh_worker.kafka.application import Application
from ranlsh_worker.kafka.client.offsets import UNCOMMITTED, Log
from ranlsh_worker.kafka.client.range_reader import read_ranges
from ranlsh_worker.kafka.client.source import chunk_of
from ranlsh_worker.kafka.transactions.output_ranges import checksum, log_of
from ranlsh_worker.kafka.transactions.records import Records
from ranlsh_worker.kafka.transactions.state import OutputRange, Progress, TaskState
from ranlsh_worker.kafka.transactions.state_reader import StateReader

log = logging.getLogger(__name__)


class MissingOutputs(NamedTuple):
    """The outputs of a commit that are missing from their logs."""

    records: tuple[Records, ...] = ()
    obstacle: str | None = None
    """Why some cannot be had."""


NONE_MISSING = MissingOutputs()


class LastCommit(NamedTuple):
    progress: Progress | None
    """To go on with. It names only outputs that are missing, and a checkpoint that is committed."""
    offset: int | None
    """Of the last transaction that committed on any log."""
    aborted_offsets: set[int]
    """Of those that came after."""
    missing_outputs: MissingOutputs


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
        if all(each.last < open_from.get(log_of(each), each.last + 1) for each in named[task])
    ]
    landed, unreadable = _committed(settings, {each for task in tasks for each in named[task]})
    for task in tasks:
        landed |= unreadable & _presumed_landed(task, heads[task], evidence)
        progress, at = heads[task][0], _last_landed(heads[task], landed)
        last = heads[task][at]
        landed |= {each for each in unreadable & set(_outputs(last)) if not _hung(each, evidence)}
        missing = tuple(each for each in _outputs(last) if each in named[task] - landed)
        missing_outputs = _recover(settings, task, missing, unreadable)
        if last:
            outputs = missing if any(missing_outputs) else ()
            progress = replace(
                progress or last, format=last.format, note=last.note, outputs=outputs
            )
        aborted = {head.offset for head in heads[task][at + 1 :] if head}
        yield task, LastCommit(progress, last.offset if last else None, aborted, missing_outputs)


def _presumed_landed(
    task: Log, heads: list[Progress | None], evidence: Evidence
) -> set[OutputRange]:
    """Those of the first transaction that has the group's offset."""
    reached = (head for head in heads if head and head.offset == evidence.group_offsets.get(task))
    return {each for each in _outputs(next(reached, None)) if not _hung(each, evidence)}


def _hung(each: OutputRange, evidence: Evidence) -> bool:
    return evidence.was_open_from.get(log_of(each)) == each.first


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
        if each.first in (offsets := held.get(log_of(each), ())) and each.last in offsets
    }


def _committed(
    settings: Application, ranges: set[OutputRange]
) -> tuple[set[OutputRange], set[OutputRange]]:
    """Also returns those that may not be read. One marker decides a range, so its first tells."""
    landed, unreadable = set[OutputRange](), set[OutputRange]()
    for topic in {each.topic for each in ranges}:
        own = {each for each in ranges if each.topic == topic}
        firsts = [(log_of(each), range(each.first, each.first + 1)) for each in own]
        try:
            found = {(where, message.offset()) for where, message in read_ranges(settings, firsts)}
            landed |= {each for each in own if (log_of(each), each.first) in found}
        except KafkaException as error:
            if error.args[0].code() != KafkaError.TOPIC_AUTHORIZATION_FAILED:
                raise
            log.warning("may not read %s, so cannot complete a commit that Kafka tears", topic)
            unreadable |= own
    return landed, unreadable


def _recover(
    settings: Application,
    task: Log,
    missing: Iterable[OutputRange],
    unreadable: set[OutputRange],
) -> MissingOutputs:
    records, obstacle = [], None
    for each in missing:
        aborted = [] if each in unreadable else _aborted(settings, each)
        loss = (
            f"Kafka lost the commit of {each.count} records at offsets {each.first} to "
            f"{each.last} of {each.topic} partition {each.partition}"
        )
        if aborted is None:
            continue
        if len(aborted) == each.count:
            log.warning("%s: %s; writing them again", settings.title(task), loss)
            values, _, _, keys, headers = chunk_of(aborted)
            records.append(Records(log_of(each), list(keys), values, list(headers)))
        elif settings.skip_expired:
            log.warning("%s: %s; going on without them", settings.title(task), loss)
        elif each in unreadable:
            obstacle = f"{loss}. Allow Read on that topic, so that they can be written again."
        else:
            obstacle = (
                f"{loss}, and they are mixed with another worker's aborted ones. "
                "Pass --skip-expired to go on without them."
            )
    return MissingOutputs(tuple(records), obstacle)


def _aborted(settings: Application, each: OutputRange) -> list[Any] | None:
    """The aborted records within a range. None if the topic was compacted, or made anew."""
    stretch = [(log_of(each), range(each.first, each.last + 1))]
    committed = {message.offset() for _, message in read_ranges(settings, stretch)}
    written = (message for _, message in read_ranges(settings, stretch, UNCOMMITTED))
    aborted = [message for message in written if message.offset() not in committed]
    is_ours = len(aborted) >= each.count and checksum(aborted[-1].value()) == each.crc32
    return aborted if is_ours else None
