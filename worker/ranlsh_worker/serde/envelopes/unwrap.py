"""From a record as its producer wrapped it to a plain one, which can be read without help."""

import re
from collections.abc import Sequence
from enum import Enum
from itertools import islice
from typing import Any

from ranlsh import RecordError
from ranlsh_worker.errors import Unusable
from ranlsh_worker.serde.envelopes import cloudevents, connect, debezium
from ranlsh_worker.serde.envelopes.guesses import explain
from ranlsh_worker.serde.envelopes.unchanged import LongValues
from ranlsh_worker.serde.formats.codecs import Fields, codec_for
from ranlsh_worker.serde.formats.frames import KEY_HEADER, VALUE_HEADER, unframed_json
from ranlsh_worker.serde.formats.schema_readers import key_reader, schema_reader
from ranlsh_worker.serde.input.batch import Chunk, Headers
from ranlsh_worker.serde.input.ids import peek_id, take_id
from ranlsh_worker.serde.input.keys import KeyReader
from ranlsh_worker.serde.input.paths import peek, take
from ranlsh_worker.settings import RecordSettings


class Skip(Enum):
    """A record that is in order, and calls for nothing."""

    SKIP = 0


Value = bytes | Unusable | Skip | None
"""A record's plain bytes, the reason why it has none, or None for a tombstone."""
NamedHeaders = dict[str, bytes]
Changes = list[str | None] | None
"""The kind of change that each record is, if they are a database's."""

_NEVER_ESCAPED = re.compile(r"[\w -]+", re.ASCII)


def is_plain(settings: RecordSettings) -> bool:
    return settings.format in ("json", "msgpack") and not (settings.envelope or settings.id_from)


def may_hold_unused(value: bytes, settings: RecordSettings) -> bool:
    """Whether bytes, readable or not, may have a field that --ignore or --features leaves out."""
    names = [name.rpartition(".")[2] for name in settings.ignore]
    spelled_out = is_plain(settings) and all(_NEVER_ESCAPED.fullmatch(name) for name in names)
    found = (not spelled_out or name.lower().encode() in value.lower() for name in names)
    return bool(settings.features) or any(found)


def by_name(headers: Headers | None) -> NamedHeaders:
    """Of several with one name, the last counts."""
    return {name: value for name, value in headers or () if isinstance(value, bytes)}


class Unwrapper:
    def __init__(self, settings: RecordSettings) -> None:
        self._settings = settings
        self._codec = codec_for(settings.format)
        self._by_schema = schema_reader(settings)
        by_schema = key_reader(settings) if settings.id_from == "key" else None
        self._keys = KeyReader(by_schema, settings.exact_ids)
        self._has_had_id = False
        self._long_values = LongValues(settings.id_field)
        self._changes: list[str | None] = []
        named = (*settings.id_parts, settings.label_field, settings.time_field or "")
        self._attributes = [
            name
            for name in (*named, settings.weight_field or "", *settings.features, *settings.copy)
            if name.startswith(cloudevents.PREFIX)
        ]

    def unwrap(self, chunk: Chunk) -> tuple[list[Value], Changes]:
        """Raises `Pause`."""
        headers = list(map(by_name, islice(chunk.headers, len(chunk.values))))
        self._changes = []
        values = list(map(self._value, chunk.values, self._ids(chunk, headers), headers))
        return values, self._changes if self._settings.envelope == "debezium" else None

    def _ids(self, chunk: Chunk, headers: list[NamedHeaders]) -> list[Any]:
        """Those in the keys, or in a header."""
        if not (source := self._settings.id_from):
            return [None] * len(headers)
        if source == "key":
            pairs = zip(chunk.keys, headers, strict=False)
            ids = self._keys.ids([key and each.get(KEY_HEADER, b"") + key for key, each in pairs])
        else:
            ids = self._keys.ids([each.get(source.removeprefix("header:")) for each in headers])
        self._has_had_id |= ids.count(None) < len(ids)
        return ids

    def _value(self, value: bytes | None, outer_id: Any, headers: NamedHeaders) -> Value:
        self._changes.append(None)
        try:
            fields = self._record(value, outer_id, headers)
        except RecordError as error:
            return Unusable(error.reason, str(error))
        except Unusable as error:
            return Unusable(error.reason, explain(error, value, self._settings))
        if fields is None:
            return Skip.SKIP if self._settings.envelope == "debezium" else None
        return self._codec.encode(fields)

    def _record(self, value: bytes | None, outer_id: Any, headers: NamedHeaders) -> Fields | None:
        envelope = self._settings.envelope
        if envelope == "cloudevents" and (value is not None or cloudevents.is_binary(headers)):
            return self._event(value, outer_id, headers)
        if value is None or (fields := self._decode(value, headers)) is None:
            return None
        if envelope != "debezium":
            return self._completed(fields, outer_id)
        if (row := debezium.row_of(fields)) is None:
            return None
        self._long_values.restore(self._completed(row, outer_id))
        self._changes[-1] = debezium.change_of(fields["op"])
        return debezium.record_of(fields, row, self._settings)

    def _event(self, value: bytes | None, outer_id: Any, headers: NamedHeaders) -> Fields:
        attributes, data = cloudevents.read(value, headers)
        fields = (self._decode(data, headers) if isinstance(data, bytes) else data) or {}
        for name in self._attributes:
            fields.setdefault(name, attributes.get(name))
        if peek_id(fields, self._settings.id_field) is None:
            self._set_id(fields, attributes.get("ce_id"))
        if (name := (self._settings.id_from or "").removeprefix("header:")) in attributes:
            outer_id = attributes[name]
        return self._completed(fields, outer_id)

    def _decode(self, value: bytes, headers: NamedHeaders) -> Fields | None:
        """None for Connect's null payload."""
        format, envelope = self._settings.format, self._settings.envelope
        if self._by_schema:
            found = self._by_schema(headers.get(VALUE_HEADER, b"") + value)
        elif format == "json" and envelope in ("connect", "debezium"):
            found = connect.read(unframed_json(value), required=envelope == "connect")
        else:
            found = self._codec.decode(unframed_json(value) if format == "json" else value)
        if not isinstance(found, dict | None):
            raise Unusable("format", "the record is a single value or a list, not a map")
        return found

    def _completed(self, fields: Fields, outer_id: Any) -> Fields:
        settings = self._settings
        label = peek(fields, settings.label_field) if settings.format == "protobuf" else None
        if isinstance(label, str) and label.endswith("UNSPECIFIED"):  # an enum's way to be unset
            take(fields, settings.label_field)
        if settings.id_from:
            self._set_id(fields, outer_id)
        return fields

    def _set_id(self, fields: Fields, record_id: Any) -> None:
        """Until some record has had an id, the lack of one may be a wrong option, and no null."""
        take_id(fields, self._settings.id_field)
        if record_id is not None or self._has_had_id:
            fields[self._settings.id_field] = record_id


class FlattenedEvents:
    """Debezium's rows without their envelope. They give themselves away, and need no option."""

    def __init__(self, settings: RecordSettings) -> None:
        self._codec = codec_for(settings.format)
        self._long_values = LongValues(settings.id_field)
        self._are_met = False

    def may_be_in(self, values: Sequence[Value], marks: Sequence[bytes]) -> bool:
        try:
            joined = b"".join(values)  # type: ignore[arg-type]
        except TypeError:
            joined = b"".join(value for value in values if isinstance(value, bytes))
        return self._are_met or any(mark in joined for mark in marks)

    def clean(self, values: Sequence[Value]) -> tuple[Sequence[Value], Changes]:
        """Without deleted rows and placeholders. Other records stay as they are."""
        cleaned = list(map(self._row, values))
        return [value for value, _ in cleaned], [change for _, change in cleaned]

    def _row(self, value: Value) -> tuple[Value, str | None]:
        if not isinstance(value, bytes):
            return Skip.SKIP if value is None and self._are_met else value, None
        try:
            row = self._codec.decode(unframed_json(value))
        except Unusable:
            return value, None
        count, operation = len(row), debezium.strip_flattened(row)
        is_changed = self._long_values.restore(row) or len(row) < count
        self._are_met |= is_changed
        if operation == "d":
            return Skip.SKIP, None
        return self._codec.encode(row) if is_changed else value, debezium.change_of(operation)
