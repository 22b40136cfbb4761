"""Reading a topic, a chunk at a time, from wherever each partition is told to start."""

import logging
import threading
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from itertools import groupby
from operator import itemgetter
from typing import Any, NamedTuple

from confluent_kafka import KafkaError, Message, TopicPartition

from ranlsh_worker.errors import UserError
from ranlsh_worker.kafka.application import Application
from ranlsh_worker.kafka.client.cluster import stop_if_hopeless
from ranlsh_worker.kafka.client.fair_fetch import FairFetch
from ranlsh_worker.serde.input.batch import Chunk, Headers

log = logging.getLogger(__name__)

_LONGEST_BLOCK = 0.2
_QUIET_SECONDS = 10.0
"""After this long without news a partition is opened anew, which brings records or its end."""
_ANSWER_SECONDS = (5.0, 120.0)
"""The wait for that doubles up to the second, as a throttled or distant broker may need it."""
_WIDE_PARTITIONS = 32
_WIDE_FETCHES = {"fetch.min.bytes": 64 << 10, "fetch.wait.max.ms": 150}
"""Each fetch names every partition, so on a wide topic it had better wait for more records."""
_UNREADABLE = (KafkaError._BAD_MSG, KafkaError._BAD_COMPRESSION, KafkaError._NOT_IMPLEMENTED)


class Reading(NamedTuple):
    """Each member is keyed by partition."""

    chunks: dict[int, Chunk]
    ends: dict[int, int]
    """Where the committed log was seen to end. All records before that have been delivered."""
    out_of_range: set[int]
    full: bool
    """The read closed on its size, so more is likely waiting."""


class _Cursor(NamedTuple):
    offset: int
    due: float
    """By when there should be news."""
    answered: bool


class Source:
    """After a broker's restart the client can stop fetching for good, and is then replaced."""

    def __init__(
        self,
        settings: Application,
        topic: str,
        size: int,
        stopping: threading.Event,
        partitions: int = 1,
    ) -> None:
        self.topic = topic
        self.open: dict[int, _Cursor] = {}
        self._settings, self._clock = settings, settings.cluster.clock
        self._size = size
        self._stopping = stopping
        own = _WIDE_FETCHES if partitions >= _WIDE_PARTITIONS else {}
        self._own = {name: own[name] for name in own.keys() - settings.cluster.properties.keys()}
        self._consumer = settings.cluster.consumer(settings.name, self._own)
        self._patience = _ANSWER_SECONDS[0]
        self._fair_fetch = FairFetch()

    def choose(self, wanted: Mapping[int, int]) -> None:
        """Read these partitions and no others, each from that offset if it is not open."""
        resting = self._fair_fetch.resting(wanted, self.end, self._clock.monotonic())
        self.stop((self.open.keys() - wanted.keys()) | resting)
        self.start({n: wanted[n] for n in wanted.keys() - self.open.keys() - resting})

    def start(self, offsets: Mapping[int, int]) -> None:
        if offsets:
            places = [TopicPartition(self.topic, *place) for place in offsets.items()]
            self._consumer.incremental_assign(places)
            due = self._clock.monotonic() + self._patience
            self.open |= {number: _Cursor(at, due, False) for number, at in offsets.items()}

    def stop(self, numbers: Iterable[int]) -> None:
        """Also discards what was fetched ahead."""
        if closed := [TopicPartition(self.topic, n) for n in numbers if self.open.pop(n, None)]:
            self._consumer.incremental_unassign(closed)

    def read(self, seconds: float) -> Reading:
        messages = self._consume(seconds)
        reading = Reading({}, {}, set(), len(messages) == self._size)
        if any(map(Message.error, messages)):
            for event in filter(Message.error, messages):
                self._note(event, reading)
            messages = [message for message in messages if message.error() is None]
        for number, records in self._by_partition(messages).items():
            reading.chunks[number] = chunk_of(records)
        self._fair_fetch.count(reading.chunks, reading.full, self._clock.monotonic())
        self._watch(reading)
        return reading

    def end(self, number: int) -> int:
        """The log's end as of the last fetch; negative before the first."""
        where = TopicPartition(self.topic, number)
        return self._consumer.get_watermark_offsets(where, cached=True)[1]

    def close(self) -> None:
        self._consumer.close()

    def _by_partition(self, messages: list[Any]) -> Mapping[int, list[Any]]:
        if messages and len(self.open) == 1:
            return {messages[0].partition(): messages}
        records: dict[Any, list[Any]] = defaultdict(list)
        for number, run in groupby(messages, Message.partition):
            records[number].extend(run)
        return records

    def _watch(self, reading: Reading) -> None:
        now = self._clock.monotonic()
        reached = {number: chunk.offsets[-1] + 1 for number, chunk in reading.chunks.items()}
        for number, offset in (*reading.ends.items(), *reached.items()):
            offset = max(offset, self.open[number].offset)
            self.open[number] = _Cursor(offset, now + _QUIET_SECONDS, True)
        if reading.full:  # others may only be waiting for their turn
            return
        silent = {number: cursor for number, cursor in self.open.items() if cursor.due < now}
        if not all(cursor.answered for cursor in silent.values()):
            log.warning("%s does not answer; connecting anew", self.topic)
            threading.Thread(target=self._consumer.close, daemon=True).start()
            self._consumer = self._settings.cluster.consumer(self._settings.name, self._own)
            self._patience = min(2 * self._patience, _ANSWER_SECONDS[1])
            silent, self.open = self.open, {}
        elif all(cursor.answered for cursor in self.open.values()):
            self._patience = _ANSWER_SECONDS[0]
        self.stop(silent)
        self.start({number: cursor.offset for number, cursor in silent.items()})

    def _consume(self, seconds: float) -> list[Any]:
        deadline = self._clock.monotonic() + seconds
        messages: list[Any] = []
        while True:
            left = max(deadline - self._clock.monotonic(), 0.001)
            messages += self._consumer.consume(
                self._size - len(messages), min(left, _LONGEST_BLOCK)
            )
            if len(messages) == self._size or left <= _LONGEST_BLOCK or self._stopping.is_set():
                return messages

    def _note(self, event: Any, reading: Reading) -> None:
        error, number = event.error(), event.partition()
        if error.code() == KafkaError._PARTITION_EOF:
            reading.ends[number] = event.offset()
        elif error.code() == KafkaError._AUTO_OFFSET_RESET:
            reading.out_of_range.add(number)
        elif error.code() in _UNREADABLE:  # the client would skip the batch
            raise UserError(
                f"Cannot read {self.topic} partition {number}: {error.str()}. "
                "Delete the records up to there, and pass --skip-expired."
            )
        else:
            stop_if_hopeless(error)
            log.warning("reading %s: %s", self.topic, error.str())


class _Column:
    """One property of each message, fetched only if it is asked for."""

    def __init__(self, get: Callable[[list[Any]], Iterator[Any]], messages: list[Any]) -> None:
        self._get, self._messages = get, messages

    def __iter__(self) -> Iterator[Any]:
        return self._get(self._messages)

    def __getitem__(self, rows: slice) -> "_Column":
        return _Column(self._get, self._messages[rows])


def chunk_of(messages: list[Any]) -> Chunk:
    offsets: Any = range(messages[0].offset(), messages[-1].offset() + 1)
    if len(offsets) != len(messages):  # markers, aborted records and compaction leave gaps
        offsets = list(map(Message.offset, messages))
    timestamps = _Column(lambda some: map(itemgetter(1), map(Message.timestamp, some)), messages)
    keys, headers = _Column(partial(map, Message.key), messages), _headers(messages)
    return Chunk(list(map(Message.value, messages)), offsets, timestamps, keys, headers)


def _headers(messages: list[Any]) -> list[Headers | None]:
    """The client fails on a name that is not UTF-8, and that message must not be asked again."""
    found: list[Any] = []
    rest = map(Message.headers, messages)
    while len(found) < len(messages):
        try:
            found.extend(rest)
        except (SystemError, UnicodeError):
            found.append(None)
    return found
