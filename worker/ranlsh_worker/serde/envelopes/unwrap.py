"""From a record as its producer wrapped it to a plain one, which can be read without help."""

import re
from enum import Enum
from typing import Any

from ranlsh import RecordError
from ranlsh_worker.errors import Unusable
from ranlsh_worker.serde.envelopes import cloudevents, connect, debezium
from ranlsh_worker.serde.envelopes.guesses import explain
from ranlsh_worker.serde.formats.codecs import JSON, Fields, codec_for
from ranlsh_worker.serde.formats.frames import KEY_HEADER, VALUE_HEADER, unframed_json
from ranlsh_worker.serde.formats.schema_readers import key_reader, schema_reader
from ranlsh_worker.serde.input.batch import Chunk, Headers
from ranlsh_worker.serde.input.ids import id_in
from ranlsh_worker.serde.input.selection import peek, take
from ranlsh_worker.settings import RecordSettings


class Skip(Enum):
    """A record that is in order, and calls for nothing."""

    SKIP = 0


Value = bytes | Unusable | Skip | None
"""A record's plain bytes, the reason why it has none, or None for a tombstone."""
NamedHeaders = dict[str, bytes]

_NEVER_ESCAPED = re.compile(r"[\w -]+", re.ASCII)


def is_plain(settings: RecordSettings) -> bool:
    return settings.format in ("json", "msgpack") and not (settings.envelope or settings.id_from)


def may_hold_unused(value: bytes, settings: RecordSettings) -> bool:
    """Whether bytes, readable or not, may have a field that --ignore or --features leaves out."""
    names = [name.rpartition(".")[2] for name in settings.ignore]
    spelled_out = is_plain(settings) and all(_NEVER_ESCAPED.fullmatch(name) for name in names)
    return bool(settings.features) or any(not spelled_out or n.encode() in value for n in names)


def by_name(headers: Headers | None) -> NamedHeaders:
    """Of several with one name, the last counts."""
    return {name: value for name, value in headers or () if isinstance(value, bytes)}


class Unwrapper:
    def __init__(self, settings: RecordSettings) -> None:
        self._settings = settings
        self._codec = codec_for(settings.format)
        self._by_schema = schema_reader(settings)
        self._key_by_schema = key_reader(settings)
        named = (settings.id_field, settings.label_field, settings.time_field or "")
        self._attributes = [
            name
            for name in (*named, *settings.features, *settings.copy)
            if name.startswith(cloudevents.PREFIX)
        ]

    def unwrap(self, chunk: Chunk) -> list[Value]:
        """Raises `Pause`."""
        return list(map(self._value, chunk.values, chunk.keys, map(by_name, chunk.headers)))

    def _value(self, value: bytes | None, key: bytes | None, headers: NamedHeaders) -> Value:
        try:
            fields = None if value is None else self._record(value, key, headers)
        except RecordError as error:
            return Unusable(error.reason, str(error))
        except Unusable as error:
            return Unusable(error.reason, explain(error, value, self._settings))
        if fields is None:
            return Skip.SKIP if self._settings.envelope == "debezium" else None
        return self._codec.encode(fields)

    def _record(self, value: bytes, key: bytes | None, headers: NamedHeaders) -> Fields | None:
        envelope = self._settings.envelope
        if envelope == "cloudevents":
            return self._event(value, key, headers)
        if (fields := self._decode(value, headers)) is None:
            return None
        if envelope != "debezium":
            return self._completed(fields, key, headers)
        if (row := debezium.row_of(fields)) is None:
            return None
        return debezium.record_of(fields, self._completed(row, key, headers), self._settings)

    def _event(self, value: bytes, key: bytes | None, headers: NamedHeaders) -> Fields:
        attributes, data = cloudevents.read(value, headers)
        fields = (self._decode(data, headers) if isinstance(data, bytes) else data) or {}
        for name in self._attributes:
            fields.setdefault(name, attributes.get(name))
        if peek(fields, self._settings.id_field) is None:
            self._set_id(fields, attributes.get("ce_id"))
        if (name := (self._settings.id_from or "").removeprefix("header:")) in attributes:
            headers = headers | {name: JSON.encode(attributes[name])}
        return self._completed(fields, key, headers)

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

    def _completed(self, fields: Fields, key: bytes | None, headers: NamedHeaders) -> Fields:
        settings = self._settings
        if settings.format == "protobuf":
            label = peek(fields, settings.label_field)
            if isinstance(label, str) and label.endswith(
                "UNSPECIFIED"
            ):  # an enum's way to be unset
                take(fields, settings.label_field)
        if settings.id_from == "key":
            whole = None if key is None else headers.get(KEY_HEADER, b"") + key
            self._set_id(fields, id_in(whole, self._key_by_schema) if whole else None)
        elif settings.id_from:
            header = headers.get(settings.id_from.removeprefix("header:"))
            self._set_id(fields, id_in(header) if header else None)
        return fields

    def _set_id(self, fields: Fields, record_id: Any) -> None:
        take(fields, self._settings.id_field)
        fields[self._settings.id_field] = record_id
