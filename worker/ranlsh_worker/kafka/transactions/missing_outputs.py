"""Getting back outputs that were committed, but that lie aborted in their log."""

import logging
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from confluent_kafka import KafkaError, KafkaException

from ranlsh_worker.kafka.application import Application
from ranlsh_worker.kafka.client.offsets import UNCOMMITTED, Log
from ranlsh_worker.kafka.client.range_reader import read_ranges
from ranlsh_worker.kafka.client.source import chunk_of
from ranlsh_worker.kafka.transactions.output_ranges import checksum
from ranlsh_worker.kafka.transactions.records import Records
from ranlsh_worker.kafka.transactions.state import OutputRange, TaskState

log = logging.getLogger(__name__)

Position = tuple[Log, int]

_GO_ON = "Pass --skip-expired to go on without them"


class MissingOutputs(NamedTuple):
    """The outputs of a commit that are missing from their logs."""

    records: tuple[Records, ...] = ()
    obstacle: str | None = None
    """Why some cannot be had."""


NONE_MISSING = MissingOutputs()


def readable_among(
    settings: Application, positions: set[Position], how: Mapping[str, str] | None = None
) -> tuple[set[Position], set[str]]:
    """Those that hold a committed record, unless `how` differs, and the topics that are denied."""
    found, denied = set[Position](), set[str]()
    for topic in {where.topic for where, _ in positions}:
        own = [(where, range(at, at + 1)) for where, at in positions if where.topic == topic]
        try:
            found |= {(where, each.offset()) for where, each in read_ranges(settings, own, how)}
        except KafkaException as error:
            if error.args[0].code() != KafkaError.TOPIC_AUTHORIZATION_FAILED:
                raise
            denied.add(topic)
    return found, denied


def aborted_among(settings: Application, positions: set[Position]) -> set[Position]:
    committed, _ = readable_among(settings, positions)
    return readable_among(settings, positions - committed, UNCOMMITTED)[0]


class OutputRecovery:
    """For one task. `held` has the offsets that the logs hold."""

    def __init__(self, settings: Application, task: Log, held: Mapping[Log, range]) -> None:
        self._settings, self._task, self._held = settings, task, held
        self._records: list[Records] = []
        self._obstacle: str | None = None

    def recover(self, missing: Iterable[OutputRange], denied: set[str]) -> MissingOutputs:
        """These, and those of the commits before them that the same abort has undone."""
        for last in missing:
            if last.topic in denied:
                cure = "Allow Read on that topic, so that they can be written again"
                self._give_up(_loss(last), cure)
            elif (messages := self._aborted(last)) is not None:
                for each in reversed(list(self._lost_before(last))):
                    self._write_again(each, self._aborted(each) or [])
                self._write_again(last, messages)
        return MissingOutputs(tuple(self._records), self._obstacle)

    def _lost_before(self, outputs: OutputRange) -> Iterator[OutputRange]:
        """The latest first. The task's earlier heads name them, until compaction takes those."""
        where, named = outputs.log, dict[int, OutputRange]()
        while (first := outputs.previous) in self._held[where] and aborted_among(
            self._settings, {(where, first)}
        ):
            named = named or {each.first: each for each in self._ever_named() if each.log == where}
            if first not in named:
                loss = f"Kafka lost the commits up to offset {first} of {_title(where)}"
                self._give_up(f"{loss}, and it is no longer known what they held", _GO_ON)
                return
            yield (outputs := named[first])

    def _ever_named(self) -> Iterator[OutputRange]:
        place = self._settings.place(self._task)
        state = Log(self._settings.state, place.partition)
        for _, message in read_ranges(self._settings, [(state, self._held[state])], UNCOMMITTED):
            if head := TaskState(place, {message.key(): message.value()}).progress():
                yield from head.outputs

    def _aborted(self, outputs: OutputRange) -> list[Any] | None:
        """The aborted records within a range. None if the topic was compacted, or made anew."""
        settings, stretch = self._settings, [(outputs.log, range(outputs.first, outputs.last + 1))]
        committed = {message.offset() for _, message in read_ranges(settings, stretch)}
        written = (message for _, message in read_ranges(settings, stretch, UNCOMMITTED))
        aborted = [message for message in written if message.offset() not in committed]
        is_ours = len(aborted) >= outputs.count and checksum(aborted[-1].value()) == outputs.crc32
        return aborted if is_ours else None

    def _write_again(self, outputs: OutputRange, messages: list[Any]) -> None:
        if len(messages) != outputs.count:
            loss = f"{_loss(outputs)}, and they are mixed with another worker's aborted ones"
            self._give_up(loss, _GO_ON)
            return
        log.warning("%s: %s; writing them again", self._settings.title(self._task), _loss(outputs))
        values, _, _, keys, headers = chunk_of(messages)
        self._records.append(Records(outputs.log, list(keys), values, list(headers)))

    def _give_up(self, loss: str, cure: str) -> None:
        if self._settings.skip_expired:
            log.warning("%s: %s; going on without them", self._settings.title(self._task), loss)
        else:
            self._obstacle = f"{loss}. {cure}."


def _loss(outputs: OutputRange) -> str:
    return (
        f"Kafka lost the commit of {outputs.count} records at offsets {outputs.first} to "
        f"{outputs.last} of {_title(outputs.log)}"
    )


def _title(where: Log) -> str:
    return f"{where.topic} partition {where.partition}"
