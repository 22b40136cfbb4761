"""Making a record's prediction again, with the model as it then was."""

from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

from ranlsh import PAST_MARK, Table
from ranlsh_worker.audit import lookup
from ranlsh_worker.audit.lookup import InputPlace, Published
from ranlsh_worker.audit.past import Past
from ranlsh_worker.build import this_build
from ranlsh_worker.entities.enricher import Enriched
from ranlsh_worker.entities.served import served_past
from ranlsh_worker.errors import UserError
from ranlsh_worker.http.messages import answered_record
from ranlsh_worker.http.scorer import Refused, score_features
from ranlsh_worker.join.settings import JoinSettings
from ranlsh_worker.kafka.client.offsets import Log
from ranlsh_worker.learning.commands import after, name_of
from ranlsh_worker.learning.history import Candidate, Saved, leading_to, newest
from ranlsh_worker.learning.model_store import ModelAtOffset
from ranlsh_worker.learning.snapshot import saved_settings
from ranlsh_worker.serde.formats.codecs import JSON, Fields
from ranlsh_worker.serde.input.batch import Chunk
from ranlsh_worker.serde.input.features import plain, without
from ranlsh_worker.serving.routing import Routing
from ranlsh_worker.serving.server import Server
from ranlsh_worker.settings import EMBEDDED_NAME, RecordSettings, RegistryAccess

_COMPARED = ("confidence", "probabilities", "similarity", "status", "model_version", "score")
_MOST_MODELS = 8
"""How many commands a worker may have had yet to carry out."""
_SLACK_MS = 1000
"""For clocks that differ."""


class Recomputed(NamedTuple):
    matches: bool
    record: Any
    """Its features."""
    served: Fields
    recomputed: Fields
    reasons: list[Any]
    label: Fields | None
    notes: list[str]


class _Answer(NamedTuple):
    output: Fields
    features: Any
    refusal: str = ""


def explain_id(
    past: Past,
    record_id: str,
    reasons: int = 5,
    registry: RegistryAccess | None = None,
    most: int | None = None,
) -> Recomputed:
    """Its latest prediction, among the `most` newest of each partition."""
    served = lookup.prediction_for(past, record_id, most)
    return _explain(past, lookup.input_record(past, served.place), served, reasons, registry)


def explain_place(
    past: Past, place: InputPlace, reasons: int = 5, registry: RegistryAccess | None = None
) -> Recomputed:
    record = lookup.input_record(past, place)
    return _explain(past, record, lookup.prediction_at(past, place), reasons, registry)


def _explain(
    past: Past, record: Chunk, served: Published, reasons: int, registry: RegistryAccess | None
) -> Recomputed:
    neighbours, sequel = _checkpoints_around(past, served.time), lookup.sequel_of(past, served)
    attempts, known = [], _entities_past(past, served, sequel.features)
    for model, settings in _possibilities(past, served, neighbours, registry):
        again = _serve(record, served, model, replace(settings, reasons=0), known)
        attempts.append((_agree(served.fields, again.output), again, model, settings))
        if attempts[-1][0]:
            break
    if not attempts:
        raise past.too_old("The model that made this prediction")
    matches, again, model, settings = max(attempts, key=lambda each: (each[0], not each[1].refusal))
    if again.refusal:
        raise UserError(f"The record cannot be read again: {again.refusal}")
    why = _serve(record, served, model, replace(settings, reasons=reasons, threshold=None), known)
    notes = [
        f"It may have been served by {build}, and this is {this_build()}. Only the same release "
        "on the same kind of CPU is sure to give the same result."
        for build in sorted({each.build for each in (*neighbours, model.source)} - {this_build()})
    ]
    features = without(again.features, EMBEDDED_NAME.fullmatch)
    found = why.output.get("reasons", [])
    return Recomputed(matches, features, served.fields, again.output, found, sequel.label, notes)


def _possibilities(
    past: Past, served: Published, neighbours: list[Saved], registry: RegistryAccess | None
) -> Iterator[tuple[ModelAtOffset, RecordSettings]]:
    """The workers may have been given other options between two checkpoints."""
    if "model_offset" not in served.fields:
        raise UserError("That prediction was made by a partition's own model, before 0.3.0.")
    offset = served.fields["model_offset"]
    models = _of_version(past, served) if offset is None else [past.models.model_at(offset)]
    for model in models:
        for saved in neighbours:
            yield model, saved_settings(past.models.load([saved, model.source]).data, registry)


def _of_version(past: Past, served: Published) -> Iterator[ModelAtOffset]:
    """A forget takes versions back, so there is one such model for each set of commands in force.

    The latest set comes first. An earlier one serves on until the workers have rebuilt the model.
    """
    models, time = past.models, served.time
    end = models.offset_at(time + _SLACK_MS, past.held.stop)
    settled = [each for each in past.saved if each.timestamp * 1000 <= time - _SLACK_MS]
    if not (start := newest(settled) or newest(past.saved, min(e.offset for e in past.saved))):
        return
    given = models.commands(range(start.offset, end))
    for count in range(len(given), -1, -1)[:_MOST_MODELS]:
        in_force = after(start.commands, *given[:count])
        points = [each for each in leading_to(past.saved, in_force) if each.offset <= end]
        if found := models.model_of_version(served.fields["model_version"], in_force, points):
            yield found


def _checkpoints_around(past: Past, time: int) -> list[Saved]:
    saved = [each for each in past.saved if not isinstance(each, Candidate)]
    saved.sort(key=lambda each: each.timestamp)
    later = bisect_right(saved, time / 1000, key=lambda each: each.timestamp)
    return saved[max(later - 1, 0) : later + 1]


def _entities_past(past: Past, served: Published, features: Any) -> Table:
    """The tables have moved on since, so it is read as it was served."""
    topic, partition, offset = served.place
    if found := served_past(past.worker, Log(topic, partition), offset, served.time):
        return found
    fields = features.items() if isinstance(features, dict) else ()
    return Table({name: [value] for name, value in fields if PAST_MARK in str(name)})


def _serve(
    record: Chunk, served: Published, model: ModelAtOffset, settings: RecordSettings, known: Table
) -> _Answer:
    if posted := answered_record(served.place.topic, record):
        if not posted.features:
            return _Answer({}, None, "its id was forgotten, so it was not kept")
        return _serve_features(posted.features, model, settings)
    settings = replace(settings, output_format="json", ask=None, copy=())
    join, (topic, partition, _) = JoinSettings(wait=0), served.place
    server = Server(settings, join, Routing(join), partition, topic)
    passage = server.read(record, model.model, served.time)
    passage.enriched = Enriched([], known)
    server.answer(passage, model.model, served.fields["model_offset"], server.predict)
    outputs, rejections = passage.outcome.predictions.values, passage.outcome.rejections
    if not outputs:
        return _Answer({}, None, rejections[0].message if rejections else "it has no features")
    return _Answer(JSON.decode(outputs[0]), plain(passage.records.features[0] or {}))


def _serve_features(features: Any, model: ModelAtOffset, settings: RecordSettings) -> _Answer:
    """What was answered over HTTP is kept as the model saw it."""
    try:
        return _Answer(score_features(settings, [features], model.model, model.offset)[0], features)
    except Refused as refused:
        return _Answer({}, None, refused.reasons[0])


def _agree(served: Fields, again: Fields) -> bool:
    return name_of(served.get("prediction")) == name_of(again.get("prediction")) and all(
        served.get(name) == again.get(name) for name in _COMPARED
    )
