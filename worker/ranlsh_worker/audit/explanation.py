"""Finding the prediction that a record got, and making it again."""

import sys
from bisect import bisect_right
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

from ranlsh_worker.audit.past import Past
from ranlsh_worker.build import this_build
from ranlsh_worker.errors import Unusable, UserError
from ranlsh_worker.join.settings import JoinSettings
from ranlsh_worker.kafka.client.offsets import Log, held_offsets, stable_end
from ranlsh_worker.kafka.client.scan import scan
from ranlsh_worker.kafka.topics.admin import partition_count
from ranlsh_worker.learning.commands import name_of
from ranlsh_worker.learning.history import Candidate, Saved
from ranlsh_worker.learning.model_store import ModelAtOffset
from ranlsh_worker.learning.snapshot import saved_settings
from ranlsh_worker.serde.formats.codecs import JSON, Fields
from ranlsh_worker.serde.input.batch import Chunk
from ranlsh_worker.serde.output.typed import read_output
from ranlsh_worker.serving.routing import Routing
from ranlsh_worker.serving.server import Server
from ranlsh_worker.settings import RecordSettings, RegistryAccess

_COMPARED = ("confidence", "probabilities", "similarity", "status", "model_version", "score")
_STRIDE = 2000
"""The predictions are searched by halves, down to this many offsets."""


class Recomputed(NamedTuple):
    matches: bool
    served: Fields
    recomputed: Fields
    reasons: list[Any]
    notes: list[str]


def explain(
    past: Past, partition: int, offset: int, reasons: int, registry: RegistryAccess | None
) -> Recomputed:
    record = _input_record(past, Log(past.worker.input, partition), offset)
    served, time = _prediction(past, partition, offset)
    if served.get("model_offset") is None:
        raise UserError("That prediction was made before the model was shared.")
    copy = past.models.model_at(served["model_offset"])
    neighbours = _checkpoints_around(past, time)
    attempts = []
    for saved in neighbours:  # the workers may have been given other options in between
        data = past.models.load([saved, copy.source]).data
        settings = saved_settings(data, registry)
        again = _serve(record, partition, copy, replace(settings, reasons=0))
        attempts.append((_agree(served, again), again, settings))
        if attempts[-1][0]:
            break
    matches, again, settings = max(attempts, key=lambda attempt: attempt[0])
    why = _serve(record, partition, copy, replace(settings, reasons=reasons, threshold=None))
    builds = sorted({each.build for each in (*neighbours, copy.source)} - {this_build()})
    notes = [
        f"It may have been served by {build}, and this is {this_build()}. Only the same release "
        "on the same kind of CPU is sure to give the same result."
        for build in builds
    ]
    return Recomputed(matches, served, again, why.get("reasons", []), notes)


def _input_record(past: Past, log: Log, offset: int) -> Chunk:
    cluster, name = past.worker.cluster, past.worker.name
    if log.partition >= (count := partition_count(cluster.connect(), log.topic)):
        raise UserError(f"{log.topic} has {count} partitions, so none is {log.partition}.")
    held = held_offsets(cluster, name, [log])[log]
    if offset < held.start:
        raise UserError(
            f"That record has expired: partition {log.partition} of {log.topic} now begins at "
            f"offset {held.start}."
        )
    for chunk in scan(past.worker, log, range(offset, min(offset + 1, held.stop)), size=1):
        return chunk
    raise UserError(f"Partition {log.partition} of {log.topic} has no record at offset {offset}.")


def _prediction(past: Past, partition: int, offset: int) -> tuple[Fields, float]:
    """With its time. A partition's predictions are in the order of their records."""
    worker = past.worker
    width = max(partition_count(worker.cluster.connect(), worker.predictions), 1)
    log = Log(worker.predictions, partition % width)
    first = held_offsets(worker.cluster, worker.name, [log])[log].start
    end = stable_end(worker.cluster, worker.name, log)

    def predictions(start: int) -> Iterator[tuple[Fields, float]]:
        for chunk in scan(worker, log, range(start, end), size=100):
            for value, stamp in zip(chunk.values, chunk.timestamps, strict=True):
                with suppress(Unusable):
                    fields = read_output(value or b"", past.settings)
                    if fields.get("partition") == partition:
                        yield fields, stamp / 1000

    def next_offset(start: int) -> int:
        return next((int(fields["offset"]) for fields, _ in predictions(start)), sys.maxsize)

    starts = range(first, max(end, first + 1), _STRIDE)
    for fields, time in predictions(starts[bisect_right(starts, offset, 1, key=next_offset) - 1]):
        if fields["offset"] == offset:
            return fields, time
        if fields["offset"] > offset:
            break
    raise UserError(
        f"{worker.predictions} has no prediction for that record. It is a label, was rejected, "
        "has not been served yet, or its prediction has expired."
    )


def _checkpoints_around(past: Past, time: float) -> list[Saved]:
    saved = [each for each in past.saved if not isinstance(each, Candidate)]
    saved.sort(key=lambda each: each.timestamp)
    after = bisect_right(saved, time, key=lambda each: each.timestamp)
    return saved[max(after - 1, 0) : after + 1]


def _serve(record: Chunk, partition: int, copy: ModelAtOffset, settings: RecordSettings) -> Fields:
    settings, join = replace(settings, output_format="json", ask=None, copy=()), JoinSettings()
    server = Server(settings, join, Routing(join), partition)
    passage = server.read(record, copy.model, 0)
    server.answer(passage, copy.model, copy.offset, server.predict)
    outcome = passage.outcome
    for rejection in outcome.rejections:
        raise UserError(f"The record cannot be read again: {rejection.message}")
    return JSON.decode(outcome.predictions.values[0]) if outcome.predictions.values else {}


def _agree(served: Fields, again: Fields) -> bool:
    return name_of(served.get("prediction")) == name_of(again.get("prediction")) and all(
        served.get(name) == again.get(name) for name in _COMPARED
    )
