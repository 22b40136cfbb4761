"""The pasts that records were served with. The tables move on, so `explain` needs these."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from typing import Any

import msgspec

from ranlsh import Table
from ranlsh_worker.compression import compress, decompress
from ranlsh_worker.entities.topic import PASTS, log_of
from ranlsh_worker.kafka.application import Application
from ranlsh_worker.kafka.client.offsets import Log, offsets_at, stable_end
from ranlsh_worker.kafka.client.scan import scan
from ranlsh_worker.kafka.topics.admin import partition_count

_CELLS_IN_MESSAGE = 50_000
_AROUND_MS = 120_000
"""A past is written in its prediction's transaction, and so at about the same time."""


class ServedPasts(msgspec.Struct, array_like=True, tag="pasts/1"):
    offsets: list[int]
    columns: dict[str, Any]


_encode, _decode = msgspec.msgpack.Encoder().encode, msgspec.msgpack.Decoder(ServedPasts).decode


def encode_pasts(source: Log, offsets: Sequence[int], past: Table) -> Iterator[tuple[bytes, bytes]]:
    """Keys and values."""
    most = max(_CELLS_IN_MESSAGE // len(past.columns), 1)
    for start in range(0, len(past), most):
        rows, own = past[start : start + most], list(offsets[start : start + most])
        key = f"{source.topic}/{source.partition}/{own[0]}/{own[-1]}"
        yield key.encode(), compress(_encode(ServedPasts(own, dict(rows.columns))))


def served_past(application: Application, source: Log, offset: int, time: int) -> Table | None:
    """Of the record whose prediction was written at that time, in milliseconds."""
    cluster, where = application.cluster, log_of(application, PASTS)
    if not partition_count(cluster.connect(), where.topic):
        return None
    with closing(cluster.consumer(application.name)) as consumer:
        start, stop = (
            offsets_at(consumer, [where], max(time + shift, 0))[where]
            for shift in (-_AROUND_MS, _AROUND_MS)
        )
    stop = stable_end(cluster, application.name, where) if stop < 0 else stop
    for chunk in scan(application, where, range(start, stop) if start >= 0 else range(0), 64):
        for key, value in zip(chunk.keys, chunk.values, strict=True):
            topic, *numbers = (key or b"").decode().split("/")
            partition, first, last = map(int, numbers)
            if (topic, partition) == source and first <= offset <= last:
                pasts = _decode(decompress(value or b""))
                if offset in pasts.offsets:
                    row = pasts.offsets.index(offset)
                    return Table(pasts.columns)[row : row + 1]
    return None
