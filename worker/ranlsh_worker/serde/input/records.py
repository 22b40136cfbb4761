"""Records in: from a chunk's bytes to a batch."""

import logging
import math
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from ranlsh import RecordError, class_name
from ranlsh_worker.errors import Unusable
from ranlsh_worker.serde.envelopes import cloudevents
from ranlsh_worker.serde.envelopes.debezium import FLATTENED
from ranlsh_worker.serde.envelopes.guesses import envelope_of, explain, refuse_batch
from ranlsh_worker.serde.envelopes.unchanged import PLACEHOLDERS
from ranlsh_worker.serde.envelopes.unwrap import (
    FlattenedEvents,
    Skip,
    Unwrapper,
    Value,
    by_name,
    is_plain,
)
from ranlsh_worker.serde.formats.bson import plain_json
from ranlsh_worker.serde.formats.codecs import Fields, codec_for, output_codec
from ranlsh_worker.serde.formats.frames import unframed_json
from ranlsh_worker.serde.input.batch import Batch, Chunk, Rejection
from ranlsh_worker.serde.input.features import Features
from ranlsh_worker.serde.input.ids import has_id_field, take_id
from ranlsh_worker.serde.input.layout import RecordLayout, can_lay_out
from ranlsh_worker.serde.input.paths import take
from ranlsh_worker.serde.input.selection import Selection, UnseenNames
from ranlsh_worker.serde.input.times import TimeField
from ranlsh_worker.settings import RecordSettings

log = logging.getLogger(__name__)

MAX_RECORD_BYTES = 512 << 10
MAX_ID_LENGTH = 32 << 10
_SMALL = MAX_ID_LENGTH // 2
"""No record of this many bytes passes either limit, in whichever format it is written again."""
_RECORDS_WITHOUT_NAME = 200
_ID_TYPES = frozenset({str, int, float, bytes, type(None)})


class RecordReader:
    """Reads the records of a topic by the user's format and field names."""

    def __init__(self, settings: RecordSettings, *, warns: bool = True) -> None:
        """One that only looks at what another reads has nothing to warn of."""
        self._warns = warns
        self._settings = settings
        self._codec = codec_for(settings.format)
        self._written_with = {self._codec, output_codec(settings)}
        self._unwrapper = None if is_plain(settings) else Unwrapper(settings)
        self.selection = selection = Selection(settings)
        self._layout = RecordLayout(self._codec, selection) if can_lay_out(selection) else None
        self._flattened = FlattenedEvents(settings)
        self._time_field = TimeField(settings) if settings.time_field else None
        self._is_weighted = bool(settings.weight_field) and not settings.labels_only
        self.unseen_names = UnseenNames(settings)
        self._records = 0
        self._is_new = True
        self._has_had_id_or_label = False
        self._has_hinted = not warns or settings.envelope in ("debezium", "cloudevents")

    def read(self, chunk: Chunk) -> tuple[Batch, list[Rejection]]:
        """Raises `Pause`. A row that calls for nothing is neither in the batch nor rejected."""
        if self._is_new:
            self._is_new = False
            if cloudevents.is_binary(by_name(next(iter(chunk.headers), None))):
                self._hint("cloudevents", "their ids and other attributes go unread")
        values: Sequence[Value]
        values, changes = self._unwrapper.unwrap(chunk) if self._unwrapper else (chunk.values, None)
        flattened, rejections = self._flattened, list[Rejection]()
        has_placeholders = changes is None and flattened.may_be_in(values, PLACEHOLDERS)
        if has_placeholders or not (batch := self._read_together(values)):
            if has_placeholders or (changes is None and flattened.may_be_in(values, FLATTENED)):
                values, changes = flattened.clean(values)
            batch, rejections = self.read_values(values)
        if changes:
            batch.changes = [changes[row] for row in batch.rows]
        self._records += len(batch)
        if self._warns and self._records >= _RECORDS_WITHOUT_NAME:
            self.report_unseen_names()
        if self._time_field:
            batch = self._with_times(self._time_field, chunk, batch, rejections)
        return batch, rejections

    def report_unseen_names(self) -> None:
        """Once for each. `read` does so by itself after some hundreds of records."""
        for sentence in self.unseen_names.report() if self._records else ():
            log.warning("%s", sentence)

    def read_values(self, values: Sequence[Value]) -> tuple[Batch, list[Rejection]]:
        """For values that need no unwrapping, such as those of a `Batch`."""
        if batch := self._read_together(values):
            return batch, []
        if self._settings.format == "json":
            bodies = [unframed_json(each) if isinstance(each, bytes) else each for each in values]
            if bodies != list(values):
                return self.read_values(bodies)
        return self._read_each(values)

    def _read_together(self, values: Sequence[Any]) -> Batch | None:
        """A column at a time. None unless every record is usable and fits the layout."""
        layout = self._layout
        if not (layout and (records := layout.decode(values))):
            return None
        ids = [record.id for record in records]
        if max(map(len, values)) > _SMALL or not _ID_TYPES.issuperset(map(type, ids)):
            return None
        labels = [record.label for record in records]
        if self._settings.label_value is not None:
            labels = [self._settings.label_value] * len(records)
        try:
            truths = _class_names(labels)
            weights = [self._weight(r.weight) for r in records] if self._is_weighted else None
        except (RecordError, Unusable):
            return None
        times = [record.time for record in records]
        features = layout.only_features(records)
        if not all(features) and not all(map(_is_usable, ids, features, truths)):
            return None
        rows = range(len(values))
        return Batch(rows, values, ids, times, features, labels, truths, weights=weights)

    def _with_times(
        self, field: TimeField, chunk: Chunk, batch: Batch, rejections: list[Rejection]
    ) -> Batch:
        stamps = (stamp for row, stamp in enumerate(chunk.timestamps) if row in batch.rows)
        if not (refused := field.settle(batch.times, stamps)):
            return batch
        rejections += [Rejection(batch.rows[at], "time", why) for at, why in refused.items()]
        rejections.sort()
        return batch.where([at not in refused for at in range(len(batch))])

    def _read_each(self, values: Sequence[Value]) -> tuple[Batch, list[Rejection]]:
        records, rejections, widest = [], [], 0
        names: dict[str, Any] = {}
        for row, value in enumerate(values):
            if value is Skip.SKIP:
                continue
            try:
                fields = self._decode(value)
                if not (names or self._has_hinted) and (envelope := envelope_of(fields)):
                    self._hint(envelope, "the envelope is taken for the record")
                if self.unseen_names:
                    self.unseen_names.look_at(fields)
                names |= fields
                widest = max(widest, len(fields))
                records.append((row, value, *self._take_apart(fields)))
            except (Unusable, RecordError) as error:
                rejections.append(Rejection(row, error.reason, str(error)))
        if self._layout:
            self._layout.extend(list(names), widest)
        *columns, weights = map(list, zip(*records, strict=True) if records else [()] * 8)
        return Batch(*columns, weights=weights if self._is_weighted else None), rejections

    def _hint(self, envelope: str, harm: str) -> None:
        if not self._has_hinted and envelope != self._settings.envelope:
            self._has_hinted, option = True, self._settings.option("envelope")
            log.warning("the records look wrapped. Without %s %s, %s", option, envelope, harm)

    def _decode(self, value: bytes | Unusable | None) -> Fields:
        if not isinstance(value, bytes):
            raise value or Unusable("tombstone", "the record has no value")
        if len(value) > MAX_RECORD_BYTES:
            raise Unusable("size", f"{len(value):,} bytes; the limit is {MAX_RECORD_BYTES:,}")
        try:
            fields = self._codec.decode(value)
        except Unusable as error:
            raise Unusable(error.reason, explain(error, value, self._settings)) from None
        if len(value) > _SMALL:  # its fields go on to other topics, where they may take more room
            size = max(len(codec.encode(fields)) for codec in self._written_with)
            if size > MAX_RECORD_BYTES:
                raise Unusable(
                    "size", f"{size:,} bytes once read; the limit is {MAX_RECORD_BYTES:,}"
                )
        return fields

    def _take_apart(self, fields: dict[str, Any]) -> tuple[Any, ...]:
        """A record's id, time, features, label, class name and weight."""
        id_field, label_field, time_field, weight_field = self.selection.special
        names_id = self._settings.labels_only and has_id_field(fields, id_field)
        record_id, label = take_id(fields, id_field), take(fields, label_field)
        if type(label) is dict:
            label = plain_json(label)
        if self._settings.label_value is not None:
            label = self._settings.label_value
        if type(record_id) not in _ID_TYPES:
            raise Unusable("id", f"field {id_field!r} must be text or a number")
        if isinstance(record_id, str | bytes) and len(record_id) > MAX_ID_LENGTH:
            raise Unusable("id", f"field {id_field!r} is over {MAX_ID_LENGTH:,} characters")
        self._has_had_id_or_label |= record_id is not None or label is not None
        if not self._has_had_id_or_label:
            refuse_batch(fields, self._settings)
        time = take(fields, time_field) if self._time_field else None
        weight = self._weight(take(fields, weight_field)) if self._is_weighted else None
        self.selection.drop_copies_of_label(fields)
        features, truth = self.selection.features(fields), class_name(label)
        may_have_past = self._settings.entity and not self._settings.labels_only
        if not (_is_usable(record_id, features, truth) or may_have_past):
            if record_id is None and names_id:
                raise Unusable("no_id", f"the label's {id_field!r} is null, so it has no record")
            if self._settings.labels_only:
                lacking = id_field if record_id is None else label_field
                raise Unusable("empty", f"a label needs a value in the field {lacking!r}")
            raise Unusable("empty", "no features, and not both an id and a label")
        return record_id, time, features, label, truth, weight

    def _weight(self, value: Any) -> float:
        """A record without one stands for itself."""
        with suppress(ValueError, TypeError, OverflowError):
            if 0 <= (weight := 1.0 if value is None else float(plain_json(value))) < math.inf:
                return weight
        name = self._settings.weight_field
        raise Unusable("weight", f"field {name!r} must be a number from 0 up, not {value!r:.40}")


def _is_usable(record_id: Any, features: Features | None, truth: str | None) -> bool:
    return features is not None or (record_id is not None and truth is not None)


def _class_names(labels: list[Any]) -> list[str | None]:
    """Each class is named once, unless the types are mixed: a dict takes 1 and True for one."""
    if set(map(type, labels)) - {type(None)} not in ({str}, {int}, {bool}, set()):
        return list(map(class_name, labels))
    names = {label: class_name(label) for label in set(labels)}
    return [names[label] for label in labels]
