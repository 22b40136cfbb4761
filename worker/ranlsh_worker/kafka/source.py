"""Reading the input topic, a chunk at a time, from wherever each partition is told to start."""

import logging
import threading
import time
from collections import defaultdict
from itertools import groupby
from typing import Any, NamedTuple

from confluent_kafka import KafkaError, Message, TopicPartition

from ranlsh_worker.errors import UserError
from ranlsh_worker.kafka.cluster import stop_if_hopeless
from ranlsh_worker.kafka.settings import WorkerSettings

log = logging.getLogger(__name__)

_LONGEST_BLOCK = 0.2
_QUIET_SECONDS = 10.0
"""After this long without news a partition is opened anew, which brings records or its end."""
_ANSWER_SECONDS = (5.0, 120.0)
"""The wait for that doubles up to the second, as a throttled or distant broker may need it."""
_UNREADABLE = (KafkaError._BAD_MSG, KafkaError._BAD_COMPRESSION, KafkaError._NOT_IMPLEMENTED)


class Reading(NamedTuple):
    """Each member is keyed by partition."""

    records: dict[int, list[Any]]
    ends: dict[int, int]
    """Where the committed log was seen to end. All records before that have been delivered."""
    out_of_range: set[int]
    full: bool
    """The chunk closed on its size, so more is likely waiting."""


class _Place(NamedTuple):
    offset: int
    due: float
    """By when there should be news."""
    answered: bool


class Source:
    """After a broker's restart the client can stop fetching for good, and is then replaced."""

    def __init__(self, settings: WorkerSettings, stopping: threading.Event) -> None:
        self._settings = settings
        self._stopping = stopping
        self._consumer = settings.cluster.consumer(settings.name)
        self._open: dict[int, _Place] = {}
        self._patience = _ANSWER_SECONDS[0]

    def start(self, number: int, offset: int) -> None:
        self._consumer.incremental_assign([TopicPartition(self._settings.input, number, offset)])
        self._open[number] = _Place(offset, time.monotonic() + self._patience, False)

    def stop(self, number: int) -> None:
        """Also discards what was fetched ahead."""
        if self._open.pop(number, None):
            self._consumer.incremental_unassign([TopicPartition(self._settings.input, number)])

    def read(self, seconds: float) -> Reading:
        messages = self._consume(seconds)
        reading = Reading(defaultdict(list), {}, set(), len(messages) == self._settings.chunk_size)
        if any(map(Message.error, messages)):
            for event in filter(Message.error, messages):
                self._note(event, reading)
            messages = [message for message in messages if message.error() is None]
        for number, run in groupby(messages, Message.partition):
            reading.records[number].extend(run)  # type: ignore[index]
        self._watch(reading)
        return reading

    def end(self, number: int) -> int:
        """The log's end as of the last fetch; negative before the first."""
        where = TopicPartition(self._settings.input, number)
        return self._consumer.get_watermark_offsets(where, cached=True)[1]

    def close(self) -> None:
        self._consumer.close()

    def _watch(self, reading: Reading) -> None:
        now = time.monotonic()
        reached = {number: run[-1].offset() + 1 for number, run in reading.records.items()}
        for number, offset in (*reading.ends.items(), *reached.items()):
            offset = max(offset, self._open[number].offset)
            self._open[number] = _Place(offset, now + _QUIET_SECONDS, True)
        if reading.full:  # others may only be waiting for their turn
            return
        silent = {number: place for number, place in self._open.items() if place.due < now}
        if not all(place.answered for place in silent.values()):
            log.warning("%s does not answer; connecting anew", self._settings.input)
            threading.Thread(target=self._consumer.close, daemon=True).start()
            self._consumer = self._settings.cluster.consumer(self._settings.name)
            self._patience = min(2 * self._patience, _ANSWER_SECONDS[1])
            silent, self._open = self._open, {}
        elif all(place.answered for place in self._open.values()):
            self._patience = _ANSWER_SECONDS[0]
        for number, place in silent.items():
            self.stop(number)
            self.start(number, place.offset)

    def _consume(self, seconds: float) -> list[Any]:
        size, deadline = self._settings.chunk_size, time.monotonic() + seconds
        messages: list[Any] = []
        while True:
            left = max(deadline - time.monotonic(), 0.001)
            messages += self._consumer.consume(size - len(messages), min(left, _LONGEST_BLOCK))
            if len(messages) == size or left <= _LONGEST_BLOCK or self._stopping.is_set():
                return messages

    def _note(self, event: Any, reading: Reading) -> None:
        error, number = event.error(), event.partition()
        if error.code() == KafkaError._PARTITION_EOF:
            reading.ends[number] = event.offset()
        elif error.code() == KafkaError._AUTO_OFFSET_RESET:
            reading.out_of_range.add(number)
        elif error.code() in _UNREADABLE:  # the client would skip the batch
            raise UserError(
                f"Cannot read {self._settings.input} partition {number}: {error.str()}. "
                "Delete the records up to there, and pass --skip-expired."
            )
        else:
            stop_if_hopeless(error)
            log.warning("reading %s: %s", self._settings.input, error.str())
