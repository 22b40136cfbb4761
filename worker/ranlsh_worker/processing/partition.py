"""One input partition with a label store of its own: a chunk goes in, outputs come out.

The live worker, its replay and `ranlsh evaluate` all run this code, which is why they agree.
"""

from operator import and_
from time import perf_counter
from typing import Self

from ranlsh import Model
from ranlsh_worker.processing.answers import Answerer
from ranlsh_worker.processing.hints import Hints
from ranlsh_worker.processing.late import check_answers, drop_unused_fields, join_labels
from ranlsh_worker.processing.models import check_model, new_model
from ranlsh_worker.processing.outcome import Clock, Outcome, Stopwatch
from ranlsh_worker.processing.rejections import RejectionLimit
from ranlsh_worker.processing.teaching import teaching_for
from ranlsh_worker.serde.batch import Chunk
from ranlsh_worker.serde.records import RecordReader
from ranlsh_worker.settings import PartitionSettings
from ranlsh_worker.state import snapshot
from ranlsh_worker.state.labelstore import LabelStore, StoreState


class Partition:
    def __init__(
        self, number: int, settings: PartitionSettings, model: Model | None = None
    ) -> None:
        self.number = number
        self.settings = settings
        self.model = new_model(settings) if model is None else model
        self.reader = RecordReader(settings)
        self.store = LabelStore(settings, StoreState())
        self.limit = RejectionLimit(settings.max_rejected, snapshot.RecentRejections())
        self._teach = teaching_for(settings)
        self._answerer = Answerer(settings, number)
        self._hints = Hints(number, settings)

    @property
    def waiting(self) -> int:
        """How many records await their labels."""
        return self.store.waiting

    def process(self, chunk: Chunk, clock: Clock = perf_counter) -> Outcome:
        """Predict each record, then learn from it if it has a label.

        After `Pause` nothing has changed. After `UserError`, for nearly every record being
        rejected, the partition is ahead of its outputs and must be dropped without a checkpoint.
        """
        watch = Stopwatch(clock)
        read, rejections = self.reader.read(chunk)
        if read:
            self._hints.about_records(read, self.reader.selection, self.model)
        batch, unreadable = join_labels(read, chunk, self.store, self.reader)
        outcome = Outcome(len(chunk.values), rejections + unreadable, self.store.take_events())
        watch.lap("decode")

        known = len(self.model.classes)
        predictions = self._teach(self.model, batch, outcome)
        watch.lap("model")

        answers = self._answerer.answer(chunk, batch, predictions, outcome, classes_before=known)
        wanted = list(map(and_, batch.is_new, answers.usable))
        self._answerer.publish(batch, answers, wanted, outcome)
        check_answers(batch, answers, outcome)
        self._hints.about_model(self.model)
        self.limit.check(outcome.records, outcome.rejections)
        watch.lap("encode")
        outcome.seconds = watch.seconds
        return outcome

    def to_bytes(self) -> bytes:
        return snapshot.pack(self.settings, self.model, self.store.state(), self.limit.state())

    @classmethod
    def from_bytes(cls, number: int, settings: PartitionSettings, data: bytes) -> Self:
        """Raises ValueError for damaged bytes, and UserError for settings that contradict them."""
        saved = snapshot.unpack(data, settings)
        model = None if saved.model is None else Model.from_bytes(saved.model)
        if model is not None:
            check_model(settings, model)
        partition = cls(number, settings, model)
        if saved.may_hold_unused_fields(settings):
            drop_unused_fields(saved.store, partition.reader)
        partition.store = LabelStore(settings, saved.store)
        partition.limit = RejectionLimit(settings.max_rejected, saved.rejections)
        return partition
