"""From a model's predictions to what is published."""

from collections.abc import Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np

from ranlsh import Predictions
from ranlsh_worker.processing.decisions import decide, rows_before_two_classes
from ranlsh_worker.processing.outcome import Answered, Outcome
from ranlsh_worker.processing.served import Stated, stated_numbers
from ranlsh_worker.serde.batch import Batch, Chunk, Encoded, Rejection
from ranlsh_worker.serde.outputs import Output, OutputWriter
from ranlsh_worker.settings import PartitionSettings

_UNFAMILIAR_BELOW = 0.49995
"""What an output shows as less than 0.5."""


class Answers(NamedTuple):
    """Beside the rows of a batch."""

    outputs: list[Output]
    classes: list[str | None]
    """The names of those predicted."""
    usable: list[bool]
    """False where the model refused the record."""
    stated: Stated
    predictions: Predictions


class Answerer:
    """For the records of one input partition."""

    def __init__(self, settings: PartitionSettings, number: int) -> None:
        self._settings = settings
        self.writer = OutputWriter(settings, number)

    def answer(
        self,
        chunk: Chunk,
        batch: Batch,
        predictions: Predictions,
        outcome: Outcome,
        *,
        classes_before: int | None = None,
        model_offset: int | None = None,
    ) -> Answers:
        """What the model refused goes among the outcome's rejections.

        If the model learned from the batch, `classes_before` is how many it had known.
        """
        usable = [True] * len(batch)
        for at, error in predictions.errors.items():
            usable[at] = False
            outcome.rejections.append(Rejection(batch.rows[at], error.reason, str(error)))
        outcome.rejections.sort()
        whole = len(batch) == len(chunk.offsets)
        offsets = chunk.offsets if whole else [chunk.offsets[row] for row in batch.rows]

        known = len(predictions.classes) if classes_before is None else classes_before
        unscored = rows_before_two_classes(predictions, batch.truths, known)
        decisions, scores = decide(predictions, self._settings, unscored)
        stated = stated_numbers(offsets, decisions.confidence, scores)
        outputs, classes = self.writer.outputs(
            predictions, batch.ids, offsets, model_offset, decisions
        )
        return Answers(outputs, classes, usable, stated, predictions)

    def publish(
        self, batch: Batch, answers: Answers, wanted: Sequence[bool], outcome: Outcome
    ) -> None:
        rows, outputs, predictions = batch.rows, answers.outputs, answers.predictions
        unfamiliar = predictions.ready & (predictions.similarity < _UNFAMILIAR_BELOW)
        if not all(wanted):
            rows, outputs = list(compress(rows, wanted)), list(compress(outputs, wanted))
            unfamiliar &= np.frombuffer(bytes(wanted), np.bool_)
        outcome.predictions = Encoded(rows, self.writer.encode(outputs))
        outcome.unfamiliar = int(np.count_nonzero(unfamiliar))
        outcome.answered = Answered(wanted, answers.classes, answers.stated, predictions)
