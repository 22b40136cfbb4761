"""From a model's predictions to what is published."""

from collections.abc import Sequence
from itertools import chain, compress
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import asdict
from numpy.typing import NDArray

from ranlsh import Predictions
from ranlsh_worker.entities.enricher import Enricher
from ranlsh_worker.serde.formats.codecs import output_codec
from ranlsh_worker.serde.input.batch import Batch, Chunk, Headers, OutputRecords, Rejection
from ranlsh_worker.serde.input.features import plain
from ranlsh_worker.serde.output.carried import carried_headers, copied_fields
from ranlsh_worker.serde.output.writer import Columns, OutputWriter
from ranlsh_worker.serving.asking import RANDOM, Asker
from ranlsh_worker.serving.checks import Stated, stated_numbers
from ranlsh_worker.serving.decisions import decide
from ranlsh_worker.serving.outcome import Answered, Outcome
from ranlsh_worker.settings import RecordSettings

_UNFAMILIAR_BELOW = 0.49995
"""What an output shows as less than 0.5."""


class BatchAnswers(NamedTuple):
    """Beside the rows of a batch."""

    outputs: Columns
    classes: list[str | None]
    """The names of those predicted."""
    usable: list[bool]
    """False where the model refused the record."""
    stated: Stated
    predictions: Predictions
    asked: list[str | None] | None = None
    """Why its label is asked for, under --ask."""
    headers: list[Headers | None] | None = None
    unsure: NDArray[np.bool_] | None = None


class Answerer:
    """For the records of one input partition."""

    def __init__(
        self, settings: RecordSettings, partition: int, topic: str, enricher: Enricher
    ) -> None:
        self._settings, self._enricher = settings, enricher
        self.asker = Asker(settings.ask, partition) if settings.ask else None
        self.writer = OutputWriter(settings, partition, topic)

    def answer(
        self,
        chunk: Chunk,
        batch: Batch,
        predictions: Predictions,
        outcome: Outcome,
        unscored: int,
        model_offset: int | None,
    ) -> BatchAnswers:
        """What the model refused goes among the outcome's rejections."""
        usable = [True] * len(batch)
        for at, error in predictions.errors.items():
            usable[at] = False
            outcome.rejections.append(Rejection(batch.rows[at], error.reason, str(error)))
        outcome.rejections.sort()
        whole = len(batch) == len(chunk.offsets)
        offsets = chunk.offsets if whole else [chunk.offsets[row] for row in batch.rows]

        decisions, scores = decide(predictions, self._settings, unscored)
        if self._settings.entity:
            for reason in chain.from_iterable(decisions.columns.get("reasons", ())):
                reason["text"] = self._enricher.describe(reason["field"], reason["value"])
        stated = stated_numbers(offsets, decisions.confidence, scores)
        asked = None
        if self.asker:
            unlabelled = [ok and not truth for ok, truth in zip(usable, batch.truths, strict=True)]
            asked = self.asker.ask(predictions, unlabelled, stated)
            decisions.columns["ask"] = [why is not None for why in asked]
            decisions.columns["random"] = [why == RANDOM for why in asked]
        if self._settings.envelope == "debezium":
            decisions.columns["change"] = batch.changes or [None] * len(batch)
        if self._settings.copy:
            decisions.columns["fields"] = copied_fields(batch.values, self._settings)
        outputs, classes = self.writer.columns(
            predictions, decisions, batch.ids, offsets, model_offset
        )
        headers = carried_headers(chunk, batch.rows, self._settings)
        return BatchAnswers(
            outputs, classes, usable, stated, predictions, asked, headers, decisions.unsure
        )

    def as_served(
        self, answers: BatchAnswers, keep: Sequence[bool], outcome: Outcome
    ) -> list[bytes]:
        """Some of the predictions that were published, in the format of an example."""
        published = outcome.predictions.values
        if self._settings.output_format in (None, "json", "msgpack") and len(published) == sum(
            keep
        ):
            return list(published)
        return output_codec(self._settings).encode_all(self.writer.structs(answers.outputs, keep))

    def publish(self, batch: Batch, answers: BatchAnswers, outcome: Outcome) -> None:
        wanted = answers.usable
        rows, outputs, predictions = batch.rows, answers.outputs, answers.predictions
        unfamiliar = predictions.ready & (predictions.similarity < _UNFAMILIAR_BELOW)
        outcome.predicted = answers.classes
        headers = answers.headers
        if not all(wanted):
            headers = headers and list(compress(headers, wanted))
            outcome.predicted = list(compress(answers.classes, wanted))
            rows = list(compress(rows, wanted))
            unfamiliar &= np.frombuffer(bytes(wanted), np.bool_)
        outcome.predictions = OutputRecords(rows, self.writer.encode(outputs, wanted), headers)
        outcome.unfamiliar = int(np.count_nonzero(unfamiliar))
        outcome.answered = (Answered(wanted, answers.classes, answers.stated, predictions),)
        if answers.unsure is not None:
            outcome.unsure = sum(compress(answers.unsure.tolist(), wanted))
        if answers.asked:
            asked = [why if ok else None for why, ok in zip(answers.asked, wanted, strict=True)]
            outcome.asked = list(filter(None, asked))
            features = compress(batch.features, asked)
            requests = list(map(self._request, self.writer.structs(outputs, asked), features))
            outcome.requests = OutputRecords(list(compress(batch.rows, asked)), requests)

    def _request(self, output: Any, features: Any) -> bytes:
        """The prediction, with what someone needs to label its record."""
        fields, vectors = plain(features), self._settings.embeddings.values()
        if isinstance(fields, dict):
            fields = {n: v for n, v in fields.items() if v is not None and n not in vectors}
        return output_codec(self._settings).encode(asdict(output) | {"features": fields})
