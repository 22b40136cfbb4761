"""Where a partition's labelled records go: into its model, to another's, or nowhere."""

from collections.abc import Callable
from functools import partial

from ranlsh import Model, Predictions
from ranlsh_worker.processing.outcome import Outcome
from ranlsh_worker.serde.batch import Batch, Encoded
from ranlsh_worker.serde.codecs import codec_for
from ranlsh_worker.serde.features import for_model, plain
from ranlsh_worker.settings import PartitionSettings

Teaching = Callable[[Model, Batch, Outcome], Predictions]
"""Predicts a batch, and notes in the outcome what became of its labels."""


def teaching_for(settings: PartitionSettings) -> Teaching:
    if settings.follow:
        return partial(_forward, settings)
    return _learn if settings.learn else predict


def predict(model: Model, batch: Batch, outcome: Outcome) -> Predictions:
    return model.predict(for_model(batch.features), strict=False)


def _learn(model: Model, batch: Batch, outcome: Outcome) -> Predictions:
    selected, considered = model.selected, model.version - model.pending
    predictions = model.predict_learn(for_model(batch.features), batch.labels, strict=False)
    outcome.selected = model.selected - selected
    outcome.considered = model.version - model.pending - considered
    return predictions


def _forward(
    settings: PartitionSettings, model: Model, batch: Batch, outcome: Outcome
) -> Predictions:
    labelled, encode = batch.where(batch.truths), codec_for(settings.format).encode
    records = [
        encode({"features": plain(features), settings.label_field: label})
        for features, label in zip(filter(None, labelled.features), labelled.labels, strict=True)
    ]
    outcome.forwards = Encoded(labelled.rows, records)
    return predict(model, batch, outcome)
