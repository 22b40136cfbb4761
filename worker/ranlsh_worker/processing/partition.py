"""One partition's state: a chunk goes in, outputs come out.

There is no I/O here, and the clock only times the stages. The live worker, its replay and
`ranlsh evaluate` all run this code, which is why they agree.
"""

import logging
from collections import Counter
from dataclasses import dataclass, field
from itertools import compress
from time import perf_counter
from typing import NamedTuple, Self

import numpy as np

from ranlsh import MODELS, Model, Predictions
from ranlsh_worker.errors import UserError
from ranlsh_worker.processing.batch import Batch, Chunk, gather
from ranlsh_worker.processing.rejections import BrakeState, Rejection, RejectionBrake
from ranlsh_worker.serde.codecs import codec_for
from ranlsh_worker.serde.outputs import Answers
from ranlsh_worker.serde.records import RecordReader
from ranlsh_worker.settings import PartitionSettings, option_for
from ranlsh_worker.state import snapshot
from ranlsh_worker.state.labelstore import LabelStore, StoreState

__all__ = ["Chunk", "Encoded", "Outcome", "Partition", "warm_up"]

log = logging.getLogger(__name__)

UNFAMILIAR_BELOW = 0.5
_MAX_FIELDS_LOGGED = 50


class Encoded(NamedTuple):
    """Records to publish, each beside the row of the chunk that gave rise to it."""

    rows: list[int]
    values: list[bytes]


@dataclass
class Outcome:
    records: int
    rejections: list[Rejection]
    label_events: Counter[str]
    predictions: Encoded = field(default_factory=lambda: Encoded([], []))
    forwards: Encoded = field(default_factory=lambda: Encoded([], []))
    truths: list[str] = field(default_factory=list)
    """The class of each label that met its record."""
    served: list[str | None] = field(default_factory=list)
    """Beside each of those, the class that was predicted."""
    considered: int = 0
    """Labelled records that the model selected or passed over. Some learners work in blocks."""
    selected: int = 0
    unfamiliar: int = 0
    seconds: dict[str, float] = field(default_factory=dict)
    """By stage: decode, model and encode."""

    @property
    def scored(self) -> list[tuple[str, str | None]]:
        return list(zip(self.truths, self.served, strict=True))


class Partition:
    def __init__(
        self, number: int, settings: PartitionSettings, model: Model | None = None
    ) -> None:
        self.number = number
        self.settings = settings
        self.model = _new_model(settings) if model is None else model
        self._reader = RecordReader(settings)
        self._codec = codec_for(settings.format)
        self._store = LabelStore(settings, StoreState())
        self._brake = RejectionBrake(settings.max_rejected, BrakeState())
        self._fields_logged: set[str] = set()

    @property
    def waiting(self) -> int:
        """How many records await their labels."""
        return self._store.waiting

    def process(self, chunk: Chunk) -> Outcome:
        """Predict each record, then learn from it if it has a label.

        After `Pause` nothing has changed. After `UserError`, for nearly every record being
        rejected, the partition is ahead of its outputs and must be dropped without a checkpoint.
        """
        started = perf_counter()
        batch, rejections = gather(chunk, self._reader, self._store)
        outcome = Outcome(len(chunk.values), rejections, self._store.take_events())
        decoded = modelled = perf_counter()
        if batch.rows:
            predictions = self._predict_and_learn(batch, outcome)
            modelled = perf_counter()
            self._answer(chunk, batch, predictions, outcome)
            self._log_ignored_fields()
        self._brake.check(outcome.records, outcome.rejections)
        outcome.seconds = {
            "decode": decoded - started,
            "model": modelled - decoded,
            "encode": perf_counter() - modelled,
        }
        return outcome

    def to_bytes(self) -> bytes:
        """A follower's bytes leave out the model, which belongs to the learner."""
        model = None if self.settings.follow else self.model
        return snapshot.pack(self.settings, model, self._store.state(), self._brake.state())

    @classmethod
    def from_bytes(cls, number: int, settings: PartitionSettings, data: bytes) -> Self:
        """Raises ValueError for damaged bytes, and UserError for settings that contradict them."""
        model, store, brake = snapshot.unpack(settings, data)
        partition = cls(number, settings, model)
        partition._store = LabelStore(settings, store)
        partition._brake = RejectionBrake(settings.max_rejected, brake)
        return partition

    def _predict_and_learn(self, batch: Batch, outcome: Outcome) -> Predictions:
        model = self.model
        if self.settings.follow or not self.settings.learn:
            return model.predict(batch.features, strict=False)
        selected, considered = model.selected, model.version - model.pending
        predictions = model.predict_learn(batch.features, batch.labels, strict=False)
        outcome.selected = model.selected - selected
        outcome.considered = model.version - model.pending - considered
        return predictions

    def _answer(
        self, chunk: Chunk, batch: Batch, predictions: Predictions, outcome: Outcome
    ) -> None:
        answers = Answers(predictions, self.settings.top)
        served, truths = answers.class_names, batch.truths
        wanted = bytearray([True]) * len(batch.rows)
        for index, entry in batch.waiting.items():
            entry.served = served[index]
        for index, entry in batch.late.items():
            served[index], wanted[index] = entry.served, False
        for index, error in predictions.errors.items():
            truths[index], wanted[index] = None, False
            outcome.rejections.append(Rejection(batch.rows[index], error.reason, str(error)))
        outcome.rejections.sort()

        offsets = map(chunk.offsets.__getitem__, batch.rows)
        outputs = answers.encode(self._codec, batch.ids, self.number, offsets)
        outcome.predictions = Encoded(
            list(compress(batch.rows, wanted)), list(compress(outputs, wanted))
        )
        outcome.truths, outcome.served = list(filter(None, truths)), list(compress(served, truths))
        unfamiliar = predictions.ready & (predictions.similarity < UNFAMILIAR_BELOW)
        outcome.unfamiliar = int(np.count_nonzero(unfamiliar & np.frombuffer(wanted, np.bool_)))
        if self.settings.follow:
            outcome.forwards = self._forwards(batch)

    def _forwards(self, batch: Batch) -> Encoded:
        labelled = [index for index, truth in enumerate(batch.truths) if truth is not None]
        label_field = self.settings.label_field
        records = ({"features": batch.features[i], label_field: batch.labels[i]} for i in labelled)
        return Encoded([batch.rows[i] for i in labelled], list(map(self._codec.encode, records)))

    def _log_ignored_fields(self) -> None:
        logged = self._fields_logged
        for name, reason in self.model.ignored_fields.items():
            if name not in logged and len(logged) < _MAX_FIELDS_LOGGED:
                logged.add(name)
                log.warning("partition %d ignores the field %r: %s", self.number, name, reason)


def _new_model(settings: PartitionSettings) -> Model:
    try:
        return Model(settings.model or MODELS[0], **settings.model_settings)
    except ValueError as error:
        given = " ".join(f"{option_for(n)} {v}" for n, v in settings.model_settings.items())
        raise UserError(f"Cannot make a model with {given}: {error}") from None


def warm_up(kind: str | None) -> None:
    """Load or compile a model's kernels now, so that no chunk waits for them."""
    records = np.random.default_rng(0).random((80, 4))
    model = Model(kind or MODELS[0])
    for _ in range(2):
        model.learn(records, (records[:, 0] > 0.5).tolist())
        model.flush()
    model.predict(records).top(1)
