"""Finding what the application's topics hold of one record."""

import sys
from bisect import bisect_right
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from ranlsh_worker.audit.past import Past
from ranlsh_worker.errors import Unusable, UserError
from ranlsh_worker.join.output import label_of
from ranlsh_worker.join.pending import (
    ERASED,
    PendingRecords,
    Rows,
    decode,
    partition_of,
    possible_keys,
)
from ranlsh_worker.kafka.client.offsets import Log, held_offsets, offset_since, stable_end
from ranlsh_worker.kafka.client.scan import scan
from ranlsh_worker.kafka.topics.admin import partition_count
from ranlsh_worker.learning.commands import forgotten
from ranlsh_worker.learning.examples import Audited, Example, ServedAnswer, read_examples
from ranlsh_worker.serde.formats.codecs import Fields, codec_for
from ranlsh_worker.serde.input.batch import Chunk, cut
from ranlsh_worker.serde.input.ids import id_text
from ranlsh_worker.serde.output.typed import read_output

_STRIDE = 2000
"""The predictions are searched by halves, down to this many offsets."""
_FIRST_LOOK = 10_000
"""How many of a partition's newest predictions are searched for an id at first."""
_SLACK_MS = 60_000
"""For what is written in a prediction's transaction, and for clocks that differ."""


class InputPlace(NamedTuple):
    topic: str
    partition: int
    offset: int


class Published(NamedTuple):
    place: InputPlace
    fields: Fields
    time: int


class Sequel(NamedTuple):
    """What became of a record once it was served."""

    features: Any = None
    """As the model saw them, if they are still kept."""
    label: dict[str, Any] | None = None


def input_record(past: Past, place: InputPlace) -> Chunk:
    cluster, (topic, partition, offset) = past.worker.cluster, place
    if partition >= (count := partition_count(cluster.connect(), topic)):
        raise UserError(f"{topic} has {count} partitions, so none is {partition}.")
    log = Log(topic, partition)
    held = held_offsets(cluster, past.worker.name, [log])[log]
    if offset < held.start:
        raise UserError(
            f"That record has expired: partition {partition} of {topic} now begins at "
            f"offset {held.start}."
        )
    for chunk in scan(past.worker, log, range(offset, min(offset + 1, held.stop)), size=1):
        return chunk
    raise UserError(f"Partition {partition} of {topic} has no record at offset {offset}.")


def prediction_at(past: Past, place: InputPlace) -> Published:
    """The predictions for one partition of an input are in the order of their records."""
    logs = _logs_of_predictions(past)
    log = logs[place.partition % len(logs)]
    held = _readable(past, log)

    def own(start: int) -> Iterator[Published]:
        found = _published(past, log, range(start, held.stop), 100)
        return (each for each in found if each.place[:2] == place[:2])

    def next_offset(start: int) -> int:
        return next((each.place.offset for each in own(start)), sys.maxsize)

    starts = range(held.start, max(held.stop, held.start + 1), _STRIDE)
    for each in own(starts[bisect_right(starts, place.offset, 1, key=next_offset) - 1]):
        if each.place == place:
            return each
        if each.place.offset > place.offset:
            break
    raise UserError(
        f"{log.topic} has no prediction for that record. It is a label, was rejected, "
        "has not been served yet, or its prediction has expired."
    )


def prediction_for(past: Past, record_id: str, most: int | None = None) -> Published:
    """The latest, among the `most` newest of each partition. The search goes back in time."""
    wanted = id_text(record_id)
    left = {log: _readable(past, log)[-(most or 0) :] for log in _logs_of_predictions(past)}

    def is_wanted(fields: Fields) -> bool:
        return fields.get("id") is not None and id_text(fields["id"]) == wanted

    size = _FIRST_LOOK
    while any(left.values()):
        looks = (_published(past, log, held[-size:], 4000, is_wanted) for log, held in left.items())
        if found := [each for look in looks for each in look]:
            return max(found, key=lambda each: (each.time, each.place.offset))
        left, size = {log: held[:-size] for log, held in left.items()}, 4 * size
    among = f" among the newest {most:,} of each partition" if most else ""
    raise UserError(f"{past.worker.predictions} has no prediction for the id {record_id!r}{among}.")


def sequel_of(past: Past, served: Published) -> Sequel:
    """A record without an id has no key to be found by."""
    for key in possible_keys(served.fields.get("id")):
        found = _in_examples(past, served, key) or _in_pending(past, served, key)
        if found and any(found):
            return found
    return Sequel()


def _in_examples(past: Past, served: Published, key: bytes) -> Sequel | None:
    start, found = past.models.offset_at(served.time - _SLACK_MS, past.held.stop), None
    for chunk in past.models.read(range(start, past.held.stop)):
        for own in (cut(chunk, n, n + 1) for n, each in enumerate(chunk.keys) if each == key):
            [example] = read_examples(own, Audited)
            if _place(past, example.served) == served.place:
                is_gone = bool(forgotten(past.in_force).among(own.offsets, [example]))
                label = _label(example.label, example.source, True, is_gone)
                found = Sequel(read_examples(own, Example)[0].features, label)
    return found


def _in_pending(past: Past, served: Published, key: bytes) -> Sequel | None:
    """Under a default label, a record's own label waits there with it."""
    worker = past.worker
    if not (joins := partition_count(worker.cluster.connect(), worker.pending)):
        return None
    log, features, label = Log(worker.pending, partition_of(key, joins)), None, None
    end = stable_end(worker.cluster, worker.name, log)
    start = offset_since(worker.cluster, worker.name, log, served.time - _SLACK_MS, end)
    values = (value for chunk in scan(worker, log, range(start, end)) for value in chunk.values)
    for message in map(decode, values):
        if not (isinstance(message, Rows) and key in message.keys):
            continue
        for row in (row for row, each in enumerate(message.keys) if each == key):
            source = "late"
            if isinstance(message, PendingRecords):
                source, decoder = "inline", codec_for(message.format).decoder
                if _place(past, decoder(ServedAnswer)(message.outputs[row])) == served.place:
                    features = decoder(Any)(message.features[row])
            if (text := message.labels[row]) and text != ERASED:
                label = _label(label_of(text).value, source)
    return Sequel(features, label)


def _label(
    label: Any, source: str | None, is_learned: bool = False, is_gone: bool = False
) -> Fields:
    return {"label": label, "source": source, "learned": is_learned, "forgotten": is_gone}


def _place(past: Past, served: ServedAnswer) -> InputPlace:
    return InputPlace(served.topic or past.worker.input, served.partition, served.offset)


def _logs_of_predictions(past: Past) -> list[Log]:
    topic = past.worker.predictions
    width = max(partition_count(past.worker.cluster.connect(), topic), 1)
    return [Log(topic, number) for number in range(width)]


def _readable(past: Past, log: Log) -> range:
    cluster, name = past.worker.cluster, past.worker.name
    return range(held_offsets(cluster, name, [log])[log].start, stable_end(cluster, name, log))


def _published(
    past: Past, log: Log, offsets: range, size: int, is_wanted: Callable[[Fields], bool] = bool
) -> Iterator[Published]:
    for chunk in scan(past.worker, log, offsets, size):
        for value, time in zip(chunk.values, chunk.timestamps, strict=True):
            with suppress(Unusable, KeyError):
                if is_wanted(fields := read_output(value or b"", past.settings)):
                    topic = fields.get("topic") or past.worker.input
                    place = InputPlace(topic, fields["partition"], fields["offset"])
                    yield Published(place, fields, time)
