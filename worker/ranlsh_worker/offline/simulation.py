"""A worker with one partition and no broker: it serves, joins and learns in turn."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from typing import Self

from ranlsh import Entities, Model
from ranlsh_worker.entities.traces import TracedLabel, outcomes_of
from ranlsh_worker.join.event_time import NO_CLOCK
from ranlsh_worker.join.sampling import sampler_for
from ranlsh_worker.join.settings import JoinSettings
from ranlsh_worker.learning.examples import Example
from ranlsh_worker.learning.learn import learn
from ranlsh_worker.learning.models import new_model
from ranlsh_worker.offline.file_join import FileJoin
from ranlsh_worker.offline.interleaving import heeded, interleaved, set_delays, stretches
from ranlsh_worker.offline.label_files import LabelFiles
from ranlsh_worker.serde.input.batch import Chunk, cut
from ranlsh_worker.serde.input.records import RecordReader
from ranlsh_worker.serving.outcome import Outcome
from ranlsh_worker.serving.routing import Routing
from ranlsh_worker.serving.server import Passage, Server
from ranlsh_worker.settings import RecordSettings

_STEP = 100
"""Rows between two visits to the join. It stands in for the worker's timing, so it is fixed."""


class Simulation:
    """Labels among the records are learned where they stand, before the next record is served.

    Labels from other files and default labels go by event time, and are learned step by step.
    """

    def __init__(
        self,
        settings: RecordSettings,
        join: JoinSettings | None = None,
        model: Model | None = None,
        labels: LabelFiles | None = None,
        tables: Entities | None = None,
    ) -> None:
        join = join or JoinSettings()
        self.settings, self.model = settings, model or new_model(settings)
        self.default_label, self._routing = join.default_label, Routing(join)
        self.is_stepwise = not self._routing.is_straight
        given = (lambda: tables) if tables else None
        self.server = Server(settings, join, self._routing, tables=given)
        self.server.enricher.heeds_labels = settings.learn
        self.tables = self.server.enricher.tables() if settings.entity else None
        self._peeker = RecordReader(settings, warns=False)
        self._resources = ExitStack()
        is_timed = bool(settings.time_field)
        sampler = sampler_for(self.model, 1) if is_timed else None
        self.join = FileJoin(join, labels, is_timed, self._resources, sampler)
        self._examples = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._resources.__exit__(*exception)  # type: ignore[arg-type]

    def chunk_size(self, wanted: int) -> int:
        return _STEP if self.is_stepwise else min(wanted, self.settings.max_chunk or wanted)

    def process(self, chunk: Chunk) -> Iterator[Outcome]:
        if self.is_stepwise:
            yield from self._step(chunk)
            return
        if self._routing.is_straight:
            passage = self.server.read(chunk, self.model, NO_CLOCK)
            if not passage.is_joined:
                yield self._straight(passage)
                return
            self._routing.reset()  # the rows before the first that waits go straight
        batch, _ = self._peeker.read(chunk)
        size, exact_ids = len(chunk.values), self.server.settings.exact_ids
        for start, stop in stretches(batch, size, self.join, self._routing, exact_ids):
            passage = self.server.read(cut(chunk, start, stop), self.model, NO_CLOCK)
            yield from self._in_place(passage) if passage.is_joined else [self._straight(passage)]

    def finish(self) -> Iterator[Outcome]:
        """Score the records that still wait. Those whose waits have not ended teach nothing."""
        for examples, outcome in self.join.finish(self.model):
            self._remember(outcome.traced)
            yield outcome
            yield self._learn(examples)

    def _straight(self, passage: Passage) -> Outcome:
        predict = self.server.predict_learn if self.settings.learn else self.server.predict
        self.server.score(passage, self.server.answer(passage, self.model, None, predict))
        return passage.outcome

    def _step(self, chunk: Chunk) -> Iterator[Outcome]:
        passage = self.server.read(chunk, self.model, NO_CLOCK)
        answers = self.server.answer(passage, self.model, self._examples, self.server.predict)
        yield passage.outcome
        if passage.is_joined:
            self.join.add(self.server.pending(passage, answers), passage.labels)
            for examples, outcome in self.join.catch_up(passage.times, self.model):
                self._remember(outcome.traced)
                yield outcome
                yield self._learn(examples)

    def _in_place(self, passage: Passage) -> Iterator[Outcome]:
        yield from interleaved(passage, self.server, self.join, self.model, self._wanted)
        for examples, outcome in self.join.catch_up(passage.times, self.model):
            self._remember([each for each in outcome.traced if each.source != "inline"])
            yield outcome
            yield self._learn([each for each in examples if each.source != "inline"])

    def _wanted(self, example: Example) -> bool:
        return self.settings.learn and (example.served.ask or not self.settings.only_asked)

    def _remember(self, labels: Sequence[TracedLabel]) -> None:
        if self.tables:
            for outcomes in outcomes_of(self.tables.kinds, heeded(labels, self.settings)):
                self.tables.fold(outcomes)

    def _learn(self, examples: list[Example]) -> Outcome:
        examples = list(filter(self._wanted, examples))
        set_delays(examples, self.model)
        offsets = range(self._examples, self._examples + len(examples))
        self._examples = offsets.stop
        outcome = learn(self.model, offsets, examples)
        self.server.hints.about_refusals(outcome.rejections)
        outcome.rejections = []
        return outcome
