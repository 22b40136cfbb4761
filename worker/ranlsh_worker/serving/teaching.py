"""Where a partition's labelled records go: into its model, to another's, or nowhere."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

from ranlsh import Model, Predictions
from ranlsh_worker.serde.formats.codecs import codec_for
from ranlsh_worker.serde.input.batch import Batch, OutputRecords
from ranlsh_worker.serde.input.features import for_model, plain
from ranlsh_worker.serving.decisions import reasons_wanted
from ranlsh_worker.serving.outcome import Outcome
from ranlsh_worker.settings import RecordSettings


class Lessons(NamedTuple):
    """Beside the rows of a batch, or one value for all."""

    labels: Sequence[Any]
    delays: Sequence[int] | int = 0
    """Labelled records learned between a record's prediction and its label."""
    picked: Sequence[bool] | bool = False


Teaching = Callable[[Model, Batch, Lessons, Outcome], Predictions]
"""Predicts a batch, and notes in the outcome what became of its labels."""


def teaching_for(settings: RecordSettings) -> Teaching:
    if settings.follow:
        return partial(_forward, settings)
    if settings.learn:
        return partial(_learn, settings)
    return lambda model, batch, *_: predict(settings, model, batch)


def predict(settings: RecordSettings, model: Model, batch: Batch) -> Predictions:
    return model.predict(for_model(batch.features), strict=False, reasons=reasons_wanted(settings))


def _learn(
    settings: RecordSettings, model: Model, batch: Batch, lessons: Lessons, outcome: Outcome
) -> Predictions:
    selected, considered = model.selected, model.version - model.pending
    predictions = model.predict_learn(
        for_model(batch.features),
        lessons.labels,
        strict=False,
        delay=lessons.delays,
        asked=lessons.picked,
        reasons=reasons_wanted(settings),
    )
    outcome.selected = model.selected - selected
    outcome.considered = model.version - model.pending - considered
    return predictions


def _forward(
    settings: RecordSettings, model: Model, batch: Batch, lessons: Lessons, outcome: Outcome
) -> Predictions:
    labelled, encode = batch.where(batch.truths), codec_for(settings.format).encode
    records = [
        encode({"features": plain(features), settings.label_field: label})
        for features, label in zip(filter(None, labelled.features), labelled.labels, strict=True)
    ]
    outcome.forwards = OutputRecords(labelled.rows, records)
    return predict(settings, model, batch)
