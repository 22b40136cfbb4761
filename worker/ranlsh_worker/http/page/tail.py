"""Following a topic only while somebody looks at the page."""

import threading
from collections.abc import Iterator, Mapping

from ranlsh_worker.kafka.application import Application
from ranlsh_worker.kafka.client.offsets import Log, held_offsets
from ranlsh_worker.kafka.client.source import Source
from ranlsh_worker.kafka.topics.admin import partition_count
from ranlsh_worker.serde.input.batch import Chunk

_RECORDS_AT_ONCE = 500
_SECONDS_AT_ONCE = 1.5
_IDLE_SECONDS = 300


class Tail:
    def __init__(self, application: Application, topic: str, starts: Mapping[int, int]) -> None:
        self._clock = application.cluster.clock
        self._source = Source(application, topic, _RECORDS_AT_ONCE, threading.Event())
        self._source.start(starts)
        self._behind = set(starts)
        self._is_lost = False
        self._read_at = self._clock.monotonic()

    @property
    def is_current(self) -> bool:
        return not self._behind

    @property
    def is_stale(self) -> bool:
        """Whether to begin anew, near the end."""
        return self._is_lost or self._clock.monotonic() > self._read_at + _IDLE_SECONDS

    def read(self, seconds: float = _SECONDS_AT_ONCE) -> Iterator[tuple[int, Chunk]]:
        """Chunks with their partitions, up to the end or for so long."""
        self._read_at = self._clock.monotonic()
        while self._clock.monotonic() < self._read_at + seconds and not self._is_lost:
            reading = self._source.read(0.01)
            self._is_lost = bool(reading.out_of_range)
            self._behind -= reading.ends.keys()
            for number, chunk in reading.chunks.items():
                if chunk.offsets[-1] >= reading.ends.get(number, 0):
                    self._behind.add(number)
                yield number, chunk
            if self.is_current and not reading.full:
                return

    def close(self) -> None:
        self._source.close()


def newest(application: Application, topic: str, most: int) -> dict[int, int]:
    """Where to start in each partition, to read so many offsets in all."""
    count = partition_count(application.cluster.connect(), topic)
    held = held_offsets(
        application.cluster, application.name, [Log(topic, n) for n in range(count)]
    )
    share = max(most // max(count, 1), 4)
    return {log.partition: offsets[-share:].start for log, offsets in held.items()}
