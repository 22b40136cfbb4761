"""The records of NAME.http: what `ranlsh serve` has answered, and the labels that it has taken.

A record is there as the model saw it, so no ignored field is, and nothing is worked out again.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import lru_cache
from itertools import groupby
from operator import attrgetter
from typing import Annotated, Any

import msgspec
import numpy as np

from ranlsh import Activity, class_name, pack_events, unpack_events
from ranlsh_worker.kafka.application import http_topic
from ranlsh_worker.learning.commands import InForce, forgotten
from ranlsh_worker.serde.formats.codecs import Fields
from ranlsh_worker.serde.input.batch import Batch, Chunk, Rejection
from ranlsh_worker.serde.input.ids import id_texts

_NEEDED = {"prediction", "confidence", "similarity", "status", "model_version"}
_ARRAYS = ("keys", "times", "marks", "values")
_MOST_LAYOUTS = 256
_layouts: dict[Any, bytes] = {}


class ActivityRow(msgspec.Struct, array_like=True, gc=False):
    """What a record adds to its entities' past."""

    layout: bytes
    """An activity without rows, packed."""
    cells: bytes


class Posted(msgspec.Struct, omit_defaults=True, gc=False):
    """Without an answer, it is a label."""

    id: str | int | float
    time: Annotated[int, msgspec.Meta(ge=-(2**62), le=2**62)]
    """In milliseconds: a record's event time, and when a label came."""
    label: Any = None
    features: Any = None
    """An answer has none if its id was forgotten."""
    answer: Fields | None = None
    """Its prediction, but for the offset."""
    weight: float = 1.0
    selection: int = 0
    """Stands for the options that chose the features."""
    activity: ActivityRow | None = None


_decode = msgspec.json.Decoder(Posted).decode


def read_posted(chunk: Chunk) -> tuple[dict[int, Posted], list[Rejection]]:
    """By row. Anyone may have written to the topic."""
    found, rejections = {}, []
    for row, value in enumerate(chunk.values):
        try:
            found[row] = _checked(_decode(value or b""))
        except (ValueError, RecursionError) as error:
            rejections.append(Rejection(row, "format", f"not from `ranlsh serve`: {error}"))
    return found, rejections


def answered_record(topic: str, record: Chunk) -> Posted | None:
    """If this record of an input is one that a server has answered."""
    posted = read_posted(record)[0].get(0) if topic.endswith(http_topic("")) else None
    return posted if posted and posted.answer else None


def _checked(posted: Posted) -> Posted:
    if class_name(posted.label) is None and posted.answer is None:
        raise ValueError("it has neither a label nor an answer")
    if posted.answer is not None and not posted.answer.keys() >= _NEEDED:
        raise ValueError("its answer is incomplete")
    if (row := posted.activity) and len(row.cells) != _unpacked(row.layout)[1].itemsize:
        raise ValueError("its entities are damaged")
    return posted


def _erased(posted: Posted) -> Posted:
    """What is kept for a forgotten id. No label for it would be learned, so none is asked for."""
    answer = posted.answer or {}
    unasked = {name: False for name in ("ask", "random") if name in answer}
    return msgspec.structs.replace(posted, label=None, features=None, answer=answer | unasked)


def without_forgotten(records: list[Posted], commands: InForce) -> list[Posted]:
    if not (gone := forgotten(commands).erased):
        return records
    texts = id_texts([each.id for each in records])
    pairs = zip(records, texts, strict=True)
    return [_erased(each) if text in gone else each for each, text in pairs]


def batch_of(posted: dict[int, Posted]) -> Batch:
    every = posted.values()
    labels, weights = [each.label for each in every], [each.weight for each in every]
    return Batch(
        list(posted),
        [b"{}"] * len(posted),
        [each.id for each in every],
        [each.time for each in every],
        [each.features for each in every],
        labels,
        list(map(class_name, labels)),
        weights=None if weights.count(1.0) == len(weights) else weights,
    )


def rows_of(activity: Activity) -> list[ActivityRow]:
    if len(_layouts) > _MOST_LAYOUTS:
        _layouts.clear()
    key = activity.kinds, activity.fields
    layout = _layouts.get(key) or _layouts.setdefault(key, pack_events(activity[:0]))
    cells = np.empty(len(activity), _unpacked(layout)[1])
    for name in _ARRAYS:
        cells[name] = getattr(activity, name)
    data, size = cells.tobytes(), cells.itemsize
    return [ActivityRow(layout, data[at : at + size]) for at in range(0, len(data), size)]


def activities_of(rows: Iterable[ActivityRow]) -> Iterator[Activity]:
    """In order, and as few as can hold them."""
    for layout, run in groupby(rows, attrgetter("layout")):
        empty, kind = _unpacked(layout)
        cells = np.frombuffer(b"".join([row.cells for row in run]), kind)
        arrays: dict[str, Any] = {name: cells[name].copy() for name in _ARRAYS}
        yield replace(empty, **arrays)


@lru_cache(_MOST_LAYOUTS)
def _unpacked(layout: bytes) -> tuple[Activity, np.dtype[Any]]:
    if not isinstance(empty := unpack_events(layout), Activity):
        raise ValueError("its entities are damaged")
    arrays = {name: getattr(empty, name) for name in _ARRAYS}
    return empty, np.dtype([(name, each.dtype, each.shape[1:]) for name, each in arrays.items()])


def reached_key(partition: int, offset: int) -> bytes:
    """For the entry of NAME.entities with which that log has all of a partition up to here."""
    return b"http/%d/%d" % (partition, offset)


def reached(key: bytes | None) -> tuple[int, int] | None:
    """Other entries have no key, or one of 8 bytes."""
    match (key or b"").split(b"/"):
        case [b"http", partition, offset] if partition.isdigit() and offset.isdigit():
            return int(partition), int(offset)
    return None
