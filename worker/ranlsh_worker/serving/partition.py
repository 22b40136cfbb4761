"""One input partition with a label store of its own: a chunk goes in, outputs come out.

The live worker, its replay and `ranlsh evaluate` all run this code, which is why they agree.
"""

from operator import and_
from time import perf_counter
from typing import Self

from ranlsh import Model
from ranlsh_worker.learning import snapshot
from ranlsh_worker.learning.models import check_model, new_model
from ranlsh_worker.migrate.labelstore import LabelStore, StoreState
from ranlsh_worker.serde.input.batch import Chunk
from ranlsh_worker.serde.input.records import RecordReader
from ranlsh_worker.serving.answers import Answerer
from ranlsh_worker.serving.embeddings import add_embeddings
from ranlsh_worker.serving.hints import Hints
from ranlsh_worker.serving.late import (
    Joined,
    check_answers,
    cut_at_labels,
    drop_unused_fields,
    join_labels,
    lessons_in,
)
from ranlsh_worker.serving.outcome import Clock, Outcome, Stopwatch
from ranlsh_worker.serving.profile import FieldWatch
from ranlsh_worker.serving.rejections import RejectionLimit
from ranlsh_worker.serving.teaching import teaching_for
from ranlsh_worker.settings import RecordSettings


class Partition:
    def __init__(self, number: int, settings: RecordSettings, model: Model | None = None) -> None:
        self.number = number
        self.settings = settings
        self.model = new_model(settings) if model is None else model
        self.reader = RecordReader(settings)
        self.store = LabelStore(settings, StoreState())
        self.limit = RejectionLimit(settings.max_rejected, snapshot.RecentRejections())
        self.watch = FieldWatch(snapshot.Profile(), settings.embeddings.values())
        self._teach = teaching_for(settings)
        self._answerer = Answerer(settings, number)
        self.hints = Hints(f"partition {number}", settings)

    @property
    def waiting(self) -> int:
        """How many records await their labels."""
        return self.store.waiting

    def process(self, chunk: Chunk, clock: Clock = perf_counter) -> Outcome:
        """Predict each record, then learn from it if it has a label.

        After `Pause` nothing has changed. After `UserError`, for nearly every record being
        rejected, the partition is ahead of its outputs and must be dropped without a checkpoint.
        """
        settings, stopwatch = self.settings, Stopwatch(clock)
        read, rejections = self.reader.read(chunk)
        if read:
            self.hints.about_records(read, self.reader.selection, self.model)
        if settings.embed:
            stopwatch.lap("decode")
            add_embeddings(read, settings)
            self.hints.about_embeddings(read)
            stopwatch.lap("embed")
        batch, unreadable = join_labels(read, chunk, self.store, self.reader, bool(settings.ask))
        outcome = Outcome(len(chunk.values), rejections + unreadable, self.store.take_events())
        stopwatch.lap("decode")

        if settings.ask:
            parts = cut_at_labels(batch)
            outcome.extend([self._serve(chunk, part, Outcome(), stopwatch) for part in parts])
        else:
            self._serve(chunk, batch, outcome, stopwatch)
        self.hints.about_model(self.model)
        self.limit.check(outcome.records, outcome.rejections)
        outcome.seconds = stopwatch.seconds
        return outcome

    def _serve(
        self, chunk: Chunk, batch: Joined, outcome: Outcome, stopwatch: Stopwatch
    ) -> Outcome:
        model, known = self.model, len(self.model.classes)
        lessons = lessons_in(batch, self.store, self.settings)
        predictions = self._teach(model, batch, lessons, outcome)
        stopwatch.lap("model")

        answers = self._answerer.answer(chunk, batch, predictions, outcome, classes_before=known)
        wanted = list(map(and_, batch.is_new, answers.usable))
        self._answerer.publish(batch, answers, wanted, outcome)
        check_answers(batch, answers, outcome)
        self.watch.see(batch.features, wanted, predictions.versions, model.version)
        stopwatch.lap("encode")
        return outcome

    def to_bytes(self) -> bytes:
        asker = self._answerer.asker
        doubts = asker.state() if asker else snapshot.RecentDoubts()
        states = self.store.state(), self.limit.state(), doubts, self.watch.profile
        return snapshot.pack(self.settings, self.model, *states)

    @classmethod
    def from_bytes(cls, number: int, settings: RecordSettings, data: bytes) -> Self:
        """Raises ValueError for damaged bytes, and UserError for settings that contradict them."""
        saved = snapshot.unpack(data, settings)
        model = None if saved.model is None else Model.from_bytes(saved.model)
        if model is not None:
            check_model(settings, model)
        partition = cls(number, settings, model)
        if saved.may_hold_unused_fields(settings):
            drop_unused_fields(saved.store, partition.reader)
        else:
            partition.watch.profile = saved.profile
        partition._answerer = Answerer(settings, number, saved.doubts)
        partition.store = LabelStore(settings, saved.store)
        partition.limit = RejectionLimit(settings.max_rejected, saved.rejections)
        return partition
