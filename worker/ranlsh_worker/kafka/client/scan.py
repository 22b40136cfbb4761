"""Reading a stretch of one log, outside any task."""

import threading
from bisect import bisect_left
from collections.abc import Iterator
from contextlib import closing

from ranlsh_worker.errors import UserError
from ranlsh_worker.kafka.application import Application
from ranlsh_worker.kafka.client.cluster import REQUEST_SECONDS, timed_out
from ranlsh_worker.kafka.client.offsets import Log
from ranlsh_worker.kafka.client.source import Source
from ranlsh_worker.serde.input.batch import Chunk, cut


def scan(
    settings: Application,
    log: Log,
    offsets: range,
    size: int = 1000,
    stopping: threading.Event | None = None,
) -> Iterator[Chunk]:
    """The committed records. It waits for transactions that are open among them."""
    if not offsets:
        return
    clock, stopping = settings.cluster.clock, stopping or threading.Event()
    patience = settings.cluster.transaction_seconds + 2 * REQUEST_SECONDS
    with closing(Source(settings, log.topic, size, stopping)) as source:
        source.start({log.partition: offsets.start})
        position, heard = offsets.start, clock.monotonic()
        while position < offsets.stop:
            reading = source.read(0.02)
            if reading.out_of_range:
                raise UserError(f"{log.topic} no longer holds offset {position}.")
            if chunk := reading.chunks.get(log.partition):
                position = chunk.offsets[-1] + 1
                if wanted := bisect_left(chunk.offsets, offsets.stop):
                    yield cut(chunk, 0, wanted)
                heard = clock.monotonic()
            position = max(position, reading.ends.get(log.partition, 0))
            if stopping.is_set() or clock.monotonic() - heard > patience:
                raise timed_out(f"reading {log.topic} was given up")
