"""From a model's predictions to what is published."""

from collections.abc import Sequence
from itertools import compress
from typing import NamedTuple

from ranlsh import Predictions
from ranlsh_worker.processing.outcome import Outcome
from ranlsh_worker.serde.batch import Batch, Chunk, Encoded, Rejection
from ranlsh_worker.serde.outputs import Output, OutputWriter

UNFAMILIAR_BELOW = 0.5


class Answers(NamedTuple):
    """Beside the rows of a batch."""

    outputs: list[Output]
    classes: list[str | None]
    """The names of those predicted."""
    usable: list[bool]
    """False where the model refused the record."""


def answer(
    chunk: Chunk, batch: Batch, predictions: Predictions, writer: OutputWriter, outcome: Outcome
) -> Answers:
    """What the model refused goes among the outcome's rejections."""
    usable = [True] * len(batch)
    for at, error in predictions.errors.items():
        usable[at] = False
        outcome.rejections.append(Rejection(batch.rows[at], error.reason, str(error)))
    outcome.rejections.sort()
    whole = len(batch) == len(chunk.offsets)
    offsets = chunk.offsets if whole else [chunk.offsets[row] for row in batch.rows]
    return Answers(*writer.outputs(predictions, batch.ids, offsets), usable)


def publish(
    batch: Batch, answers: Answers, wanted: Sequence[bool], writer: OutputWriter, outcome: Outcome
) -> None:
    rows, outputs = batch.rows, answers.outputs
    if not all(wanted):
        rows, outputs = list(compress(rows, wanted)), list(compress(outputs, wanted))
    outcome.predictions = Encoded(rows, writer.encode(outputs))
    outcome.unfamiliar = sum(
        [each.status == "ready" for each in outputs if each.similarity < UNFAMILIAR_BELOW]
    )
