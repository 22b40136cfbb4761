"""The two ways into NAME.pending: serving an input partition, and routing one of labels."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import compress
from time import perf_counter
from typing import Any, NamedTuple

import msgspec
import numpy as np
from msgspec.structs import astuple

from ranlsh import Model
from ranlsh_worker.join.event_time import EventTimes, milliseconds
from ranlsh_worker.join.pending import PendingLabels, PendingRecords, keys_of
from ranlsh_worker.join.settings import JoinSettings
from ranlsh_worker.learning.snapshot import Profile, RecentRejections
from ranlsh_worker.serde.formats.codecs import JSON, MSGPACK, output_codec
from ranlsh_worker.serde.input.batch import Batch, Chunk
from ranlsh_worker.serde.input.features import Flat, plain
from ranlsh_worker.serde.input.records import RecordReader
from ranlsh_worker.serving import teaching
from ranlsh_worker.serving.answers import Answerer, BatchAnswers
from ranlsh_worker.serving.checks import to_bytes
from ranlsh_worker.serving.embeddings import add_embeddings
from ranlsh_worker.serving.hints import Hints
from ranlsh_worker.serving.outcome import Outcome, Stopwatch
from ranlsh_worker.serving.profile import FieldWatch
from ranlsh_worker.serving.rejections import RejectionLimit
from ranlsh_worker.settings import RecordSettings

log = logging.getLogger(__name__)

_RECORDS_WITHOUT_FIELD = 20


class Passed(NamedTuple):
    """What came of a chunk."""

    outcome: Outcome
    pending: list[PendingRecords | PendingLabels]
    times: list[int]
    """The event times of its usable records."""


class _Reading:
    def __init__(self, settings: RecordSettings, join: JoinSettings, lag: int) -> None:
        self.reader = RecordReader(settings)
        self._settings = settings
        self._limit = RejectionLimit(settings.max_rejected, RecentRejections())
        self._times = EventTimes(join.wait, lag)
        self._join = join
        self._lacking: dict[str, int] = {}
        """By setting, how many records came before any had its field; -1 once that is settled."""

    def _read(self, chunk: Chunk, now: int) -> tuple[Batch, Outcome, list[bool]]:
        """Puts event times into the batch. Also says which records had the time field."""
        batch, rejections = self.reader.read(chunk)
        stamps: list[Any] = [stamp if stamp > 0 else None for stamp in chunk.timestamps]
        if len(batch) < len(stamps):
            stamps = [stamps[row] for row in batch.rows]
        timed = [True] * len(batch)
        if self._settings.time_field:
            own = list(map(milliseconds, batch.times))
            timed = [time is not None for time in own]
            stamps = own if any(timed) else stamps
            self._expect("time_field", any(timed), len(batch), "Kafka's timestamps stand in")
        batch.times = self._times.credible(stamps, now)
        return batch, Outcome(rejections=rejections), timed

    def _expect(self, setting: str, is_there: bool, records: int, harm: str) -> None:
        if (before := self._lacking.get(setting, 0)) < 0:
            return
        self._lacking[setting] = -1 if is_there else before + records
        if self._lacking[setting] >= _RECORDS_WITHOUT_FIELD:
            self._lacking[setting] = -1
            name, option = getattr(self._settings, setting), self._settings.option(setting)
            log.warning("the first records have no usable %r, so %s. Check %s", name, harm, option)


class Router(_Reading):
    """For a partition of a topic of labels."""

    def __init__(self, join: JoinSettings) -> None:
        super().__init__(join.labels, join, 0)

    def route(self, chunk: Chunk, now: int) -> Passed:
        batch, outcome, timed = self._read(chunk, now)
        self._limit.check(len(chunk.values), outcome.rejections)
        return Passed(outcome, [_labels(batch, all(timed), now)], batch.times)


class Server(_Reading):
    """For a partition of the input. It predicts with a model that it never changes."""

    def __init__(
        self, number: int, settings: RecordSettings, join: JoinSettings, lag: int = 0
    ) -> None:
        super().__init__(settings, join, lag)
        self.watch = FieldWatch(Profile(), settings.embeddings.values())
        self._answerer = Answerer(settings, number)
        self._hints = Hints(f"partition {number}", settings)
        if join.topics or join.default_label is not None:
            self._hints.expect_labels()
        self._codec = output_codec(settings)

    def serve(self, chunk: Chunk, model: Model, model_offset: int, now: int) -> Passed:
        settings, stopwatch = self._settings, Stopwatch(perf_counter)
        read, outcome, timed = self._read(chunk, now)
        outcome.records = len(chunk.values)
        if read:
            self._hints.about_records(read, self.reader.selection, model)
            if self._join.topics:
                has_ids = read.ids.count(None) < len(read)
                self._expect("id_field", has_ids, len(read), "no label can find them")
        batch, pending = read.where(read.features), list[PendingRecords | PendingLabels]()
        if len(batch) < len(read):
            is_label = [features is None for features in read.features]
            pending.append(_labels(read.where(is_label), all(compress(timed, is_label)), now))
        stopwatch.lap("decode")
        if settings.embed:
            add_embeddings(batch, settings)
            self._hints.about_embeddings(batch)
            stopwatch.lap("embed")

        predictions = teaching.predict(settings, model, batch)
        if len(model.classes) < 2:
            predictions = replace(predictions, ready=np.zeros(len(batch), np.bool_))
        stopwatch.lap("model")

        answers = self._answerer.answer(
            chunk, batch, predictions, outcome, model_offset=model_offset
        )
        self._answerer.publish(batch, answers, answers.usable, outcome)
        self.watch.see(batch.features, answers.usable, predictions.versions, model.version)
        self._limit.check(outcome.records, outcome.rejections)
        pending.insert(0, self._served(batch, answers, outcome, now))
        stopwatch.lap("encode")
        outcome.seconds = stopwatch.seconds
        return Passed(outcome, pending, read.times)

    def _served(
        self, batch: Batch, answers: BatchAnswers, outcome: Outcome, now: int
    ) -> PendingRecords:
        """Those records that may yet be learned."""
        codec, keep = self._codec, answers.usable
        if self._join.default_label is None and None in batch.ids:
            halves = zip(keep, batch.ids, batch.truths, strict=True)
            keep = [
                ok and (record_id is not None or bool(truth)) for ok, record_id, truth in halves
            ]

        def kept(column: Sequence[Any]) -> list[Any]:
            return list(compress(column, keep))

        is_as_published = self._settings.output_format in (None, "json", "msgpack")
        outputs = list(outcome.predictions.values)
        if not is_as_published or len(outputs) != sum(keep):
            outputs = codec.encode_all(self._answerer.writer.structs(answers.outputs, keep))
        batch = batch.where(keep)
        return PendingRecords(
            at=now,
            format="msgpack" if codec is MSGPACK else "json",
            keys=keys_of(batch.ids),
            times=batch.times,
            ids=codec.encode_all(batch.ids),
            features=codec.encode_all(_only_features(batch.features)),
            outputs=outputs,
            classes=kept(answers.classes),
            stated=kept(to_bytes(answers.stated)),
            labels=_encoded_labels(batch),
        )


def _labels(batch: Batch, timed: bool, now: int) -> PendingLabels:
    return PendingLabels(now, timed, keys_of(batch.ids), batch.times, _encoded_labels(batch))


def _encoded_labels(batch: Batch) -> list[bytes | None]:
    pairs = zip(batch.labels, batch.truths, strict=True)
    return [None if truth is None else JSON.encode(label) for label, truth in pairs]


def _only_features(features: list[Any]) -> list[Any]:
    """A struct is encoded in half the time of a dict."""
    kinds = set(map(type, features))
    if len(kinds) != 1 or not issubclass(kind := kinds.pop(), Flat):
        return list(map(plain, features))
    struct, start = _struct_of(kind.names), kind.start
    return [struct(*astuple(record)[start:]) for record in features]


@lru_cache(64)
def _struct_of(names: tuple[str, ...]) -> Any:
    slots = {f"slot{number}": name for number, name in enumerate(names)}
    fields = [(slot, Any, None) for slot in slots]
    return msgspec.defstruct("Features", fields, rename=slots, omit_defaults=True, gc=False)
