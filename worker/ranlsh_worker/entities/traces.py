"""A record's trace: the few bytes that travel with it, so that its label finds its entities.

It has the record's time and mark, and for each kind a checksum of its name and the entity's hash.
"""

import zlib
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from ranlsh import Activity, Outcomes
from ranlsh_worker.join.event_time import NO_CLOCK

_ENTITY = np.dtype([("kind", "<u4"), ("key", "<u8")])


class TracedLabel(NamedTuple):
    """A label that has met its record, or with a `sign` of -1 one that stands no longer."""

    trace: bytes
    name: str
    sign: int = 1
    known: int | None = None
    """The event time from which it counts, if it has one."""
    key: bytes | None = None
    source: str = ""
    served: bytes = b""
    """The record's prediction."""


@lru_cache(32)
def _layout(kinds: int) -> np.dtype[Any]:
    return np.dtype([("time", "<f8"), ("mark", "<u8"), ("entities", _ENTITY, (kinds,))])


def _checksum(kind: str) -> int:
    return zlib.crc32(kind.encode(errors="replace"))


def traces_of(activity: Activity) -> list[bytes]:
    traces = np.zeros(len(activity), _layout(len(activity.kinds)))
    traces["time"], traces["mark"] = activity.times, activity.marks
    traces["entities"]["kind"] = list(map(_checksum, activity.kinds))
    traces["entities"]["key"] = activity.keys
    return list(traces.view(f"V{traces.itemsize}").tolist())


def mark_of(trace: bytes) -> int:
    """It is the same for a record that is delivered again, and 0 for one without an id."""
    return int.from_bytes(trace[8:16], "little")


def outcomes_of(kinds: tuple[str, ...], labels: Sequence[TracedLabel]) -> Iterator[Outcomes]:
    """In order. The records may have been served under other kinds."""
    for size, run in groupby(labels, lambda label: len(label.trace)):
        raw, names, signs, known, *_ = zip(*run, strict=True)
        count, rest = divmod(size - _layout(0).itemsize, _ENTITY.itemsize)
        if count < 1 or rest:
            continue
        traces = np.frombuffer(b"".join(raw), _layout(count))
        own = traces["entities"]
        keys = [(own["key"] * (own["kind"] == _checksum(kind))).max(axis=1) for kind in kinds]
        times = np.array(known, np.float64)
        yield Outcomes(
            kinds,
            np.stack(keys, axis=1),
            traces["time"].copy(),
            traces["mark"].copy(),
            np.array(names, object),
            np.where(times < NO_CLOCK, times / 1000, -np.inf),
            np.array(signs, np.int8),
        )
