"""Adding to records what they do not say themselves: the hour of the day, and their past."""

from collections.abc import Callable, Sequence
from datetime import date
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from ranlsh import MODELS, Activity, Entities, Outcomes, Table
from ranlsh_worker.entities.traces import traces_of
from ranlsh_worker.errors import Unusable
from ranlsh_worker.join.event_time import NO_CLOCK
from ranlsh_worker.serde.formats.codecs import Fields, codec_for
from ranlsh_worker.serde.input.batch import Batch, Chunk
from ranlsh_worker.serde.input.features import as_fields, for_model, with_columns
from ranlsh_worker.serde.input.paths import peek
from ranlsh_worker.serde.input.selection import MEMBER
from ranlsh_worker.serde.input.times import milliseconds
from ranlsh_worker.settings import KEY_ENTITY, TIME_FEATURE, RecordSettings

_YEAR_2001 = 10**12
"""An earlier time is a count of steps or seconds, which has no hour."""


class Enriched(NamedTuple):
    """What a batch has added to the tables, and what they said of it."""

    events: list[Activity | Outcomes]
    past: Table


class Enricher:
    """`tables` gives them as they are now. It is not asked without --entity."""

    def __init__(self, settings: RecordSettings, tables: Callable[[], Entities]) -> None:
        self.tables = tables
        self.heeds_labels = True
        """Whether the labels that come with records join the past."""
        self._settings, self._parts = settings, settings.entity_parts
        self._of_labels_too = {KEY_ENTITY, *settings.id_parts}
        name, is_default_model = settings.time_field, settings.model in (None, MODELS[0])
        self._has_clock = bool(name and settings.is_feature(name) and is_default_model)
        self._has_ids = settings.id_field not in self._parts

    def note(self, chunk: Chunk, batch: Batch) -> None:
        """For a batch as it was read. A record whose only field is an entity is still a record."""
        if self._has_clock:
            batch.clocks = _clocks(batch.times)
        if not self._parts:
            return
        batch.entities = entity_values(self._settings, chunk, batch)
        for at in [at for at, features in enumerate(batch.features) if features is None]:
            own = zip(self._parts, batch.entities[at], strict=True)
            named = [value for part, value in own if part not in self._of_labels_too]
            is_label = batch.truths[at] and batch.ids[at] is not None
            if named.count(None) < len(named) or not is_label:
                batch.features[at] = {TIME_FEATURE: None}

    def observe(
        self,
        batch: Batch,
        counts: Sequence[bool] = (),
        earlier: Sequence[tuple[Outcomes, Sequence[int]]] = (),
    ) -> Enriched | None:
        """For a batch with event times. `counts` says whose own labels join the past after them.

        `earlier` has labels of earlier records, each with the first row that may know it.
        """
        if not (self._parts and batch):
            return None
        tables, times = self.tables(), np.array(batch.times, np.float64)
        batch.features = as_fields(batch.features)
        activity = tables.read(
            for_model(batch.features),
            times=None if times[0] >= NO_CLOCK else times / 1000,
            ids=batch.ids if self._has_ids else [None] * len(batch),
            apart=dict(zip(self._parts, zip(*batch.entities or (), strict=True), strict=True)),
        )
        batch.traces = traces_of(activity)
        heeded = enumerate(counts if self.heeds_labels else ())
        rows = [at for at, counted in heeded if counted and batch.truths[at]]
        if not rows:
            return Enriched([activity], tables.observe(activity, earlier))
        own = activity[rows].outcomes([batch.truths[at] for at in rows])
        past = tables.observe(activity, [*earlier, (own, np.add(rows, 1))])
        return Enriched([activity, own], past)

    def add(self, batch: Batch, past: Table | None) -> None:
        """From here on they are fields like any other, and go wherever the features go."""
        columns = dict(past.columns) if past else {}
        if batch.clocks:
            columns[TIME_FEATURE] = batch.clocks
        if columns:
            features = as_fields(batch.features) if past else batch.features
            batch.features = with_columns(features, columns)

    def describe(self, field: str, value: Any) -> str | None:
        return self.tables().describe(field, value) if self._parts else None


def entity_values(settings: RecordSettings, chunk: Chunk, batch: Batch) -> list[tuple[Any, ...]]:
    """Each record's, for `entity_parts`. It is decoded again, since those need be no features."""
    decode, keys = codec_for(settings.format).decode, _keys(chunk, batch)
    records = [_decoded(decode, value) for value in batch.values]
    columns = [_column(records, part, keys) for part in settings.entity_parts]
    return list(zip(*columns, strict=True))


def _decoded(decode: Callable[[bytes], Fields], value: bytes) -> Fields:
    try:
        return decode(value)
    except Unusable:  # nested to within a call or two of the recursion limit
        return {}


def _keys(chunk: Chunk, batch: Batch) -> list[bytes | None]:
    keys = list(islice(chunk.keys, len(chunk.values)))
    return [keys[row] for row in batch.rows]


def _column(records: list[Fields], part: str, keys: list[bytes | None]) -> list[Any]:
    """A file has no keys, but may have a column of that name."""
    if part == KEY_ENTITY and any(keys):
        return keys
    return [each[part] if part in each else _nested(each, part) for each in records]


def _nested(fields: Fields, name: str) -> Any:
    found = peek(fields, name)
    return peek(fields, f"{MEMBER}.{name}") if found is None and MEMBER in fields else found


def _clocks(times: list[Any]) -> list[Any]:
    """Text stays as it is written, since the local hour says more than that in UTC."""
    return [each if type(each) is str and ":" in each else _clock(each) for each in times]


def _clock(value: Any) -> Any:
    if isinstance(value, date):
        return value.isoformat()
    time = milliseconds(value)
    return time if time is not None and time >= _YEAR_2001 else None
