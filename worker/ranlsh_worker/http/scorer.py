"""Answering posted records by the worker's own code. It does no I/O."""

import secrets
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import repeat
from typing import Any

from ranlsh import Activity, Entities, Model, Table
from ranlsh_worker.entities.enricher import Enriched
from ranlsh_worker.errors import Unusable
from ranlsh_worker.http.messages import Posted, batch_of, rows_of
from ranlsh_worker.join.pending import selection_of
from ranlsh_worker.join.settings import JoinSettings
from ranlsh_worker.runtime.settings import WorkerSettings
from ranlsh_worker.serde.envelopes.guesses import envelope_of
from ranlsh_worker.serde.envelopes.unwrap import Unwrapper
from ranlsh_worker.serde.formats.codecs import JSON, Fields
from ranlsh_worker.serde.input.batch import Batch, Chunk
from ranlsh_worker.serving.embeddings import add_embeddings
from ranlsh_worker.serving.outcome import Outcome, Stopwatch
from ranlsh_worker.serving.routing import Routing
from ranlsh_worker.serving.server import Passage, Server
from ranlsh_worker.settings import KEY_ENTITY, RecordSettings

Tables = Callable[[], Entities] | None

_NO_RECORD = "there is nothing to predict from. A label alone goes to /labels"


class Refused(Exception):
    """Some records cannot be used, so none has an answer. The tables may hold them all the same."""

    def __init__(self, reasons: dict[int, str]) -> None:
        super().__init__(reasons)
        self.reasons = reasons
        """By row."""


class _AllJoined(Routing):
    """Where a record goes on to is for the worker to say."""

    def may_join(self, batch: Batch) -> bool:
        return True

    def joins(self, batch: Batch) -> bool:
        return True

    def late_labels(self, batch: Batch) -> list[bool]:
        return [features is None for features in batch.features]


class Scorer:
    """One that is not `recorded` gives no ids, and asks for no labels."""

    def __init__(self, settings: WorkerSettings, tables: Tables, *, recorded: bool) -> None:
        self._settings, self._recorded = settings.records, recorded
        own, join = _in_json(settings.records), JoinSettings(wait=settings.join.wait)
        self._server = Server(own, join, _AllJoined(join), 0, settings.http, tables)
        self._server.hints.expect_labels()
        self._selection = selection_of(own)
        self._count = secrets.randbits(48)
        """It stands in for the offsets, from which the random requests for labels are drawn."""
        wrapped = replace(own, envelope=settings.records.envelope)
        self._unwrapper = Unwrapper(wrapped) if wrapped.envelope else None
        self._has_keys = KEY_ENTITY in own.entity_parts

    def score(
        self, records: Sequence[bytes], model: Model, model_offset: int | None, now: int
    ) -> list[Posted]:
        """Raises `Refused`."""
        chunk, changes = self._chunk(records, now)
        passage = self._server.read(chunk, model, now)
        batch, outcome = passage.records, passage.outcome
        if len(batch) < len(records):
            lacking = dict.fromkeys(set(range(len(records))) - set(batch.rows), _NO_RECORD)
            raise Refused(lacking | {each.row: each.message for each in outcome.rejections})
        if self._recorded and None in batch.ids:
            batch.ids = [secrets.token_hex(12) if each is None else each for each in batch.ids]
        answers = _answers(self._server, passage, model, model_offset)
        for answer, change in zip(answers, changes, strict=False):
            answer["change"] = change
        if not self._recorded and self._settings.ask is not None:
            answers = [answer | {"ask": False, "random": False} for answer in answers]
        activity = passage.enriched and passage.enriched.events[0]
        return list(
            map(
                Posted,
                batch.ids,
                batch.times,
                batch.labels,
                batch.features,
                answers,
                batch.weights or repeat(1.0),
                repeat(self._selection),
                rows_of(activity) if isinstance(activity, Activity) else repeat(None),
            )
        )

    def _chunk(self, records: Sequence[bytes], now: int) -> tuple[Chunk, Sequence[str | None]]:
        """Also returns the kinds of change, if the records are a database's."""
        offsets = range(self._count, self._count + len(records))
        self._count = offsets.stop
        if not (self._unwrapper or self._has_keys):
            return Chunk(records, offsets, [now] * len(records)), ()
        opened, refused = [], {}
        for row, record in enumerate(records):
            try:
                opened.append(self._opened(record))
            except Unusable as error:
                refused[row] = str(error)
        if refused:
            raise Refused(refused)
        values, keys, changes = zip(*opened, strict=True)
        has_changes = self._settings.envelope == "debezium"
        return Chunk(values, offsets, [now] * len(records), keys), changes if has_changes else ()

    def _opened(self, record: bytes) -> tuple[bytes, bytes | None, str | None]:
        """Its value, key and kind of change. It may come with its envelope or without."""
        fields, change = JSON.decode(record), None
        key = fields.pop(KEY_ENTITY, None) if self._has_keys else None
        value = record if key is None else JSON.encode(fields)
        if self._unwrapper and envelope_of(fields):
            [inner], changes = self._unwrapper.unwrap(Chunk([value], [0], [0]))
            if not isinstance(inner, bytes):
                raise inner if isinstance(inner, Unusable) else Unusable("empty", _NO_RECORD)
            value, change = inner, changes[0] if changes else None
        return value, None if key is None else str(key).encode(errors="replace"), change


def score_features(
    settings: RecordSettings,
    features: Sequence[Any],
    model: Model,
    model_offset: int | None,
    tables: Tables = None,
) -> list[Fields]:
    """For features as a model saw them. No past is looked up. Raises `Refused`."""
    own, join = replace(_in_json(settings), ask=None, copy=()), JoinSettings()
    if empty := [row for row, each in enumerate(features) if not each]:
        raise Refused(dict.fromkeys(empty, _NO_RECORD))
    batch = batch_of({row: Posted("", 0, features=each) for row, each in enumerate(features)})
    add_embeddings(batch, own)
    chunk = Chunk(batch.values, batch.rows, batch.times)
    passage = Passage(chunk, 0, batch, Outcome(len(batch)), Stopwatch(float))
    passage.enriched = Enriched([], Table({}))
    server = Server(own, join, Routing(join), tables=tables)
    return _answers(server, passage, model, model_offset)


def _answers(server: Server, passage: Passage, model: Model, offset: int | None) -> list[Fields]:
    server.answer(passage, model, offset, server.predict)
    if rejections := passage.outcome.rejections:
        raise Refused({each.row: each.message for each in rejections})
    answers = list(map(JSON.decode, passage.outcome.predictions.values))
    for answer in answers:
        answer["partition"] = answer["offset"] = None
    return answers


def _in_json(settings: RecordSettings) -> RecordSettings:
    return replace(
        settings,
        format="json",
        output_format="json",
        envelope=None,
        id_from=None,
        copy_headers=(),
        max_rejected=1,
    )
