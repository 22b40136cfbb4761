"""The way of a chunk through one partition of an input: read, predict, answer, pass on.

The worker, `evaluate` and `explain` all run this code, which is why they agree. It does no I/O.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import compress, count, repeat
from operator import and_
from time import perf_counter
from typing import Any

import numpy as np

from ranlsh import Entities, Model, Predictions, class_name
from ranlsh_worker.entities.enricher import Enriched, Enricher
from ranlsh_worker.entities.options import new_tables
from ranlsh_worker.join.pending import PendingLabels, PendingRecords
from ranlsh_worker.join.settings import JoinSettings
from ranlsh_worker.learning.learn import counting
from ranlsh_worker.serde.formats.codecs import output_codec
from ranlsh_worker.serde.input.batch import Batch, Chunk
from ranlsh_worker.serde.input.features import for_model
from ranlsh_worker.serving import handoff
from ranlsh_worker.serving.answers import Answerer, BatchAnswers
from ranlsh_worker.serving.checks import Checks
from ranlsh_worker.serving.decisions import reasons_wanted, rows_before_two_classes
from ranlsh_worker.serving.embeddings import add_embeddings
from ranlsh_worker.serving.hints import Hints
from ranlsh_worker.serving.intake import Intake
from ranlsh_worker.serving.outcome import Outcome, Stopwatch
from ranlsh_worker.serving.profile import FieldWatch, Profile
from ranlsh_worker.serving.rejections import RejectionLimit
from ranlsh_worker.serving.routing import Routing
from ranlsh_worker.settings import RecordSettings

_COUNTED_REFUSALS = ("too_many_classes", "wrong_length")

Predicted = tuple[Predictions, int]
"""With how many of the first rows met a model that knew one class at most."""
Predict = Callable[[Model, Batch, Outcome], Predicted]


@dataclass
class Passage:
    """A chunk on its way. Each step of the server adds to it."""

    chunk: Chunk
    now: int
    records: Batch
    """Those that get a prediction."""
    outcome: Outcome
    stopwatch: Stopwatch
    is_joined: bool = False
    """Only then has it event times."""
    times: Sequence[int] = ()
    """Of its records and its labels."""
    labels: PendingLabels | None = None
    label_rows: Sequence[int] = ()
    sources: Sequence[str] = ()
    """Of the records' labels, unless all came with their records."""
    enriched: Enriched | None = None
    """Its records' past. Unless it has been set, `answer` works it out."""


class Server:
    def __init__(
        self,
        settings: RecordSettings,
        join: JoinSettings,
        routing: Routing,
        partition: int = 0,
        topic: str = "",
        tables: Callable[[], Entities] | None = None,
    ) -> None:
        """Unless it is given `tables` of entities, it has its own."""
        self.enricher = Enricher(settings, tables or cache(lambda: new_tables(settings, join)))
        self.settings = settings
        self.intake = Intake(settings, join)
        self.watch = FieldWatch(Profile(), settings.embeddings.values())
        self.hints = Hints(f"partition {partition}", settings)
        if join.topics or join.default_label is not None:
            self.hints.expect_labels()
        self._join, self._routing = join, routing
        self._limit = RejectionLimit(settings.max_rejected)
        self._answerer = Answerer(settings, partition, topic, self.enricher)

    def read(self, chunk: Chunk, model: Model, now: int) -> Passage:
        """After `Pause` nothing has changed."""
        stopwatch = Stopwatch(perf_counter)
        batch, rejections = self.intake.reader.read(chunk)
        passage = Passage(chunk, now, batch, Outcome(len(chunk.values), rejections), stopwatch)
        if batch:
            self.hints.about_records(batch, self.intake.reader.selection, model)
            self.enricher.note(chunk, batch)
            self._route(passage)
        stopwatch.lap("decode")
        if self.settings.embed:
            add_embeddings(passage.records, self.settings)
            self.hints.about_embeddings(passage.records)
            stopwatch.lap("embed")
        return passage

    def predict(self, model: Model, batch: Batch, outcome: Outcome) -> Predicted:
        reasons = reasons_wanted(self.settings)
        predictions = model.predict(for_model(batch.features), strict=False, reasons=reasons)
        return predictions, len(batch) * (len(model.classes) < 2)

    def predict_learn(self, model: Model, batch: Batch, outcome: Outcome) -> Predicted:
        """Learn each label that came with its record before the next record is predicted."""
        known, reasons = len(model.classes), reasons_wanted(self.settings)
        with counting(model, outcome):
            records = for_model(batch.features)
            predictions = model.predict_learn(
                records, batch.labels, strict=False, weight=batch.weights or 1, reasons=reasons
            )
        return predictions, rows_before_two_classes(predictions, batch.truths, known)

    def answer(
        self, passage: Passage, model: Model, model_offset: int | None, predict: Predict
    ) -> BatchAnswers:
        """Raises `TooManyRejected`."""
        batch, outcome = passage.records, passage.outcome
        own_features = self._enrich(passage)
        predictions, unscored = predict(model, batch, outcome)
        if unscored:
            predictions = replace(predictions, ready=predictions.ready.copy())
            predictions.ready[:unscored] = False
        passage.stopwatch.lap("model")

        answers = self._answerer.answer(
            passage.chunk, batch, predictions, outcome, unscored, model_offset
        )
        self._answerer.publish(batch, answers, outcome)
        self.watch.see(batch.ids, own_features, answers.usable, predictions.versions, model.version)
        self._limit.check(outcome.records, outcome.rejections)
        passage.stopwatch.lap("encode")
        outcome.seconds = passage.stopwatch.seconds
        return answers

    def pending(
        self, passage: Passage, answers: BatchAnswers, among: Sequence[bool] = ()
    ) -> PendingRecords:
        """The records that may yet be learned, for a passage that is joined."""
        batch, keep = passage.records, _usable(answers, among)
        if self._join.default_label is None and None in batch.ids:
            halves = zip(keep, batch.ids, batch.truths, strict=True)
            keep = [ok and (key is not None or bool(truth)) for ok, key, truth in halves]
        outputs = self._answerer.as_served(answers, keep, passage.outcome)
        return handoff.pending_records(self.settings, batch, answers, keep, outputs, passage.now)

    def score(
        self, passage: Passage, answers: BatchAnswers, among: Sequence[bool] = ()
    ) -> list[bool]:
        """For a passage that is not joined. Returns which records have a label."""
        truths, served, stated = passage.records.truths, answers.classes, answers.stated
        keep = _usable(answers, among)
        if not (all(keep) and all(truths)):
            keep = [ok and bool(truth) for ok, truth in zip(keep, truths, strict=True)]
            served, stated = list(compress(served, keep)), stated[keep]
        weights = np.compress(keep, passage.records.weights) if passage.records.weights else None
        kept = list(filter(None, compress(truths, keep)))
        passage.outcome.checks = Checks(kept, served, stated, weights)
        return keep

    def examples(
        self, passage: Passage, answers: BatchAnswers, delay: int | None
    ) -> handoff.Examples:
        """For a passage that is not joined. `delay` is that of the first, or None if learned."""
        keep = self.score(passage, answers)
        outputs = self._answerer.as_served(answers, keep, passage.outcome)
        if refused := _refusals_that_count(passage.records, answers):
            served, none = iter(outputs), output_codec(self.settings).encode({})
            keep = [ok or row in refused for row, ok in enumerate(keep)]
            outputs = [none if row in refused else next(served) for row in compress(count(), keep)]
        sources = list(compress(passage.sources or repeat("inline"), keep))
        passage.outcome.sources.update(sources if passage.sources else {"inline": len(sources)})
        return handoff.examples(self.settings, passage.records.where(keep), sources, outputs, delay)

    def _enrich(self, passage: Passage) -> list[Any]:
        """Returns the features as they were. Labels that go through the join count from there."""
        batch = passage.records
        counts = [not passage.is_joined] * len(batch)
        passage.enriched = passage.enriched or self.enricher.observe(batch, counts)
        features = batch.features
        self.enricher.add(batch, passage.enriched and passage.enriched.past)
        if passage.enriched:
            passage.stopwatch.lap("entities")
        return features

    def _route(self, passage: Passage) -> None:
        batch, routing = passage.records, self._routing
        if self._join.topics:
            has_ids = batch.ids.count(None) < len(batch)
            self.intake.expect("id_field", has_ids, len(batch), "no label can find them")
        if routing.may_join(batch):
            timed = self.intake.add_times(passage.chunk, batch, passage.now)
            passage.times, passage.is_joined = batch.times, routing.joins(batch)
            if any(is_label := routing.late_labels(batch)):
                passage.labels = self.intake.pending_labels(batch, is_label, timed, passage.now)
                passage.label_rows = list(compress(batch.rows, is_label))
                passage.records = batch.where([not each for each in is_label])
            return
        if self.settings.entity:
            self.intake.add_times(passage.chunk, batch, passage.now)
        if not self._join.wait:
            self._do_without_a_wait(passage)

    def _do_without_a_wait(self, passage: Passage) -> None:
        """No late label can find its record, and the default is given at once."""
        batch, default = passage.records, self._join.default_label
        passage.records = records = batch.where(batch.features)
        passage.outcome.label_events["unmatched"] += len(batch) - len(records)
        if default is not None:
            passage.sources = ["inline" if truth else "default" for truth in records.truths]
            pairs = zip(records.labels, records.truths, strict=True)
            records.labels = [label if truth else default for label, truth in pairs]
            records.truths = [truth or class_name(default) for truth in records.truths]


def _refusals_that_count(batch: Batch, answers: BatchAnswers) -> set[int]:
    """A model gives way if these go on, so the examples must have them too."""
    errors = answers.predictions.errors.items()
    return {row for row, why in errors if why.reason in _COUNTED_REFUSALS and batch.truths[row]}


def _usable(answers: BatchAnswers, among: Sequence[bool]) -> list[bool]:
    return list(map(and_, answers.usable, among)) if among else answers.usable
