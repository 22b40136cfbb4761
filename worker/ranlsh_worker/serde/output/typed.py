"""Predictions with a schema, as Connect's JSON or as Avro, for a sink to put in a table."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from io import BytesIO
from typing import Any

import msgspec

from ranlsh import RecordError, class_name
from ranlsh_worker.serde.formats.codecs import JSON, MSGPACK, Fields, output_codec
from ranlsh_worker.serde.formats.frames import frame, is_framed, unframe
from ranlsh_worker.serde.formats.logical import Convert
from ranlsh_worker.serde.formats.schema_readers import needing
from ranlsh_worker.serde.output.notations import avro_schema, connect_schema, without_null
from ranlsh_worker.settings import RecordSettings

EncodeAll = Callable[[Iterable[Any]], list[bytes]]


def output_encoder(settings: RecordSettings) -> EncodeAll:
    if settings.output_format not in ("connect", "avro"):
        return output_codec(settings).encode_all
    fit = _fitter(avro_schema(settings))
    encode = _avro(settings) if settings.output_format == "avro" else _connect(settings)
    return lambda outputs: [encode(fit(output)) for output in outputs]


def read_output(value: bytes, settings: RecordSettings) -> Fields:
    """A prediction in any output format. Of one in Avro, only the fields up to its score."""
    if not is_framed(value):
        fields = (JSON if value.startswith(b"{") else MSGPACK).decode(value)
        return fields["payload"] if "schema" in fields else fields
    with needing("avro"):
        import fastavro
    schema = avro_schema(replace(settings, reasons=0, ask=None, envelope=None, copy=()))
    body, record = BytesIO(unframe(value)[1]), {}
    with suppress(EOFError, IndexError):  # it was written under options that gave it fewer fields
        for field in schema["fields"]:
            record[field["name"]] = fastavro.schemaless_reader(body, field["type"], None)
    return record


def _connect(settings: RecordSettings) -> Callable[[Any], bytes]:
    start = b'{"schema":%b,"payload":' % JSON.encode(connect_schema(settings))
    return lambda payload: b"%b%b}" % (start, JSON.encode(payload))


def _avro(settings: RecordSettings) -> Callable[[Any], bytes]:
    with needing("avro"):
        import fastavro
    schema, start = fastavro.parse_schema(avro_schema(settings)), frame(settings.output_schema_id)

    def encode(record: Any) -> bytes:
        body = BytesIO()
        fastavro.schemaless_writer(body, schema, record)
        return start + body.getvalue()

    return encode


def _fitter(kind: Any) -> Convert:
    """Makes values fit a type in Avro's notation. Whatever has no fixed type there is text."""
    kind = without_null(kind)
    if kind == "string":
        return _text
    if isinstance(kind, dict) and kind["type"] == "array":
        item = _fitter(kind["items"])
        return lambda items: list(map(item, items or ()))
    if not (isinstance(kind, dict) and kind["type"] == "record"):
        return lambda value: value
    members = [(field["name"], _fitter(field["type"])) for field in kind["fields"]]

    def fit(record: Any) -> Any:
        is_struct = isinstance(record, msgspec.Struct)
        values = msgspec.structs.astuple(record) if is_struct else record.values()
        return {name: each(value) for (name, each), value in zip(members, values, strict=True)}

    return fit


def _text(value: Any) -> str | None:
    """Numbers are spelled as the keys of `probabilities` spell them: 1.0 is "1"."""
    if value is None or isinstance(value, str):
        return value
    try:
        return class_name(value)
    except RecordError:
        plain = msgspec.to_builtins(value)
        return plain if isinstance(plain, str) else JSON.encode(plain).decode()
