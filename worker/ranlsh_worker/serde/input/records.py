"""Records in: from a chunk's bytes to a batch."""

import logging
from collections.abc import Sequence
from typing import Any

from msgspec.structs import astuple

from ranlsh import RecordError, class_name
from ranlsh_worker.errors import Unusable
from ranlsh_worker.serde.envelopes import cloudevents
from ranlsh_worker.serde.envelopes.guesses import envelope_of, explain
from ranlsh_worker.serde.envelopes.unwrap import Skip, Unwrapper, Value, by_name, is_plain
from ranlsh_worker.serde.formats.codecs import Fields, codec_for, output_codec
from ranlsh_worker.serde.formats.frames import unframed_json
from ranlsh_worker.serde.input.batch import Batch, Chunk, Rejection
from ranlsh_worker.serde.input.features import Features, Flat, plain
from ranlsh_worker.serde.input.ids import id_text as id_text
from ranlsh_worker.serde.input.layout import RecordLayout, can_lay_out
from ranlsh_worker.serde.input.selection import MEMBER, Selection, take
from ranlsh_worker.settings import RecordSettings

log = logging.getLogger(__name__)

MAX_RECORD_BYTES = 512 << 10
MAX_ID_LENGTH = 32 << 10
_SMALL = MAX_ID_LENGTH // 2
"""No record of this many bytes passes either limit, in whichever format it is written again."""
_ID_TYPES = frozenset({str, int, float, bytes, type(None)})


class RecordReader:
    """Reads the records of a topic by the user's format and field names."""

    def __init__(self, settings: RecordSettings) -> None:
        self._settings = settings
        self._codec = codec_for(settings.format)
        self._written_with = {self._codec, output_codec(settings)}
        self._unwrapper = None if is_plain(settings) else Unwrapper(settings)
        self.selection = selection = Selection(settings)
        self._layout = RecordLayout(self._codec, selection) if can_lay_out(selection) else None
        self._is_new = True
        self._has_hinted = settings.envelope in ("debezium", "cloudevents")

    def read(self, chunk: Chunk) -> tuple[Batch, list[Rejection]]:
        """Raises `Pause`. A row that calls for nothing is neither in the batch nor rejected."""
        if self._is_new:
            self._is_new = False
            if cloudevents.is_binary(by_name(next(iter(chunk.headers), None))):
                self._hint("cloudevents", "their ids and other attributes go unread")
        if self._unwrapper:
            return self.read_values(self._unwrapper.unwrap(chunk))
        if batch := self._read_together(chunk.values):
            return batch, []
        if self._settings.format == "json":
            bodies = [value and unframed_json(value) for value in chunk.values]
            if bodies != list(chunk.values):
                return self.read_values(bodies)
        return self._read_each(chunk.values)

    def read_values(self, values: Sequence[Value]) -> tuple[Batch, list[Rejection]]:
        """For values that need no unwrapping, such as those of a `Batch`."""
        if batch := self._read_together(values):
            return batch, []
        return self._read_each(values)

    def only_features(self, value: bytes, features: Features) -> bytes:
        """What may be stored of a record: `read_values` finds its features there, and no more.

        The bytes are the same whichever way the record was read, since a store counts them.
        """
        if isinstance(features, Flat):
            start, special = features.start, len(self.selection.special)
            if start == special or astuple(features)[special:start].count(None) == start - special:
                return value
        elif isinstance(features, dict) and self._is_all_of(value):
            return value
        kept = plain(features)
        if isinstance(kept, dict):
            kept = {name: each for name, each in kept.items() if each is not None}
        is_nested = isinstance(kept, list) or MEMBER in kept
        is_chosen = isinstance(kept, dict) and MEMBER in self._settings.features
        return self._codec.encode({MEMBER: kept} if is_nested and not is_chosen else kept)

    def only_label(self, label: Any) -> bytes:
        """What may be stored of a late label."""
        return self._codec.encode({self._settings.id_field: 0, self._settings.label_field: label})

    def _is_all_of(self, value: bytes) -> bool:
        """Whether a record's features are all its fields, with none left out and none added."""
        if self._settings.embed:
            return False
        selection = self.selection
        try:
            names = [name for name, each in self._codec.decode(value).items() if each is not None]
        except Unusable:  # nested to within a call or two of the recursion limit
            return False
        return all(
            n in selection.special or (selection.is_flat(n) and selection.uses(n)) for n in names
        )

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
        except RecordError:
            return None
        features = layout.with_features(records)
        if not all(features) and not all(map(_is_usable, ids, features, truths)):
            return None
        times = [record.time for record in records]
        return Batch(range(len(values)), values, ids, times, features, labels, truths)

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
                names |= fields
                widest = max(widest, len(fields))
                records.append((row, value, *self._take_apart(fields)))
            except (Unusable, RecordError) as error:
                rejections.append(Rejection(row, error.reason, str(error)))
        if self._layout:
            self._layout.extend(list(names), widest)
        columns = map(list, zip(*records, strict=True)) if records else ([] for _ in range(7))
        return Batch(*columns), rejections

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
        """A record's id, time, features, label and class name."""
        id_field, label_field, time_field = self.selection.special
        record_id, label = take(fields, id_field), take(fields, label_field)
        if self._settings.label_value is not None:
            label = self._settings.label_value
        if type(record_id) not in _ID_TYPES:
            raise Unusable("id", f"field {id_field!r} must be text or a number")
        if isinstance(record_id, str | bytes) and len(record_id) > MAX_ID_LENGTH:
            raise Unusable("id", f"field {id_field!r} is over {MAX_ID_LENGTH:,} characters")
        time, truth = take(fields, time_field), class_name(label)
        features = self.selection.features(fields)
        if not _is_usable(record_id, features, truth):
            if self._settings.labels_only:
                lacking = id_field if record_id is None else label_field
                raise Unusable("empty", f"a label needs a value in the field {lacking!r}")
            raise Unusable("empty", "no features, and not both an id and a label")
        return record_id, time, features, label, truth


def _is_usable(record_id: Any, features: Features | None, truth: str | None) -> bool:
    return features is not None or (record_id is not None and truth is not None)


def _class_names(labels: list[Any]) -> list[str | None]:
    """Each class is named once, unless the types are mixed: a dict takes 1 and True for one."""
    if set(map(type, labels)) - {type(None)} not in ({str}, {int}, {bool}, set()):
        return list(map(class_name, labels))
    names = {label: class_name(label) for label in set(labels)}
    return [names[label] for label in labels]
