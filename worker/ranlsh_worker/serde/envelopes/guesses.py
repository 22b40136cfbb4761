"""What records look like when they are not what the options say."""

import re
from contextlib import suppress

from ranlsh_worker.errors import Unusable
from ranlsh_worker.serde.envelopes import cloudevents, connect, debezium
from ranlsh_worker.serde.formats.codecs import JSON, MSGPACK, Fields
from ranlsh_worker.serde.formats.frames import is_framed, unframed_json, varint
from ranlsh_worker.serde.input.paths import spelling_in
from ranlsh_worker.settings import RecordSettings

_FIXED_SIZES = {1: 8, 5: 4}
_MOST_FIELDS_TRIED = 100
_ONE_IN_EACH = "send one record in each"
_UNCOMPRESSED = "send it uncompressed, and leave that to the producer's compression.type"
_COMPRESSED = {
    b"\x1f\x8b": "gzip",
    b"\x28\xb5\x2f\xfd": "zstd",
    b"\x04\x22\x4d\x18": "LZ4",
    b"\x82SNAPPY": "Snappy",
    b"\xff\x06\0\0sNaPpY": "Snappy",
    b"BZh": "bzip2",
    b"\xfd7zXZ": "xz",
    b"PK\3\4": "ZIP",
    **dict.fromkeys((b"\x78\x01", b"\x78\x5e", b"\x78\x9c", b"\x78\xda"), "zlib"),
}
_PACKED = {
    "batch": re.compile(rb'\s*(\[\s*\{|\{[^\n]*\}\s*\n\s*\{")|[\x91-\x9f][\x81-\x8f]'),
    "twice": re.compile(rb'\s*"\{\s*(\\n\s*)?\\"'),
    "base64": re.compile(rb'"?eyJ[\w+/-]+=*"?\s*$'),
}
_FEWEST_FIELDS = 3
_ENVELOPES = {
    "debezium": debezium.is_event,
    "cloudevents": cloudevents.is_event,
    "connect": connect.is_wrapped,
}


def explain(error: Unusable, value: bytes | None, settings: RecordSettings) -> str:
    """The error's message, and the option to use if the bytes look like another format."""
    if error.reason != "format" or not value:
        return str(error)
    found, option = error.looks_like or _format_of(value), settings.option("format")
    advice = {
        "json": f"JSON: use {option} json",
        "msgpack": f"MessagePack: use {option} msgpack",
        "avro": f"Avro: use {option} avro",
        "protobuf": f"Protobuf: use {option} protobuf",
        "framed": f"a registry's record: use {option} avro or protobuf, and --schema-registry",
        "bare": f"Protobuf with no schema id: use {option} protobuf and --proto-descriptor",
        "container": "an Avro file, which no option reads: send each record by itself",
        "batch": f"several records in one message: {_ONE_IN_EACH}",
        "twice": "JSON that was encoded twice: give the serializer the record, and not its JSON",
        "base64": "JSON in Base64: send the JSON itself",
        **{name: f"{name} data: {_UNCOMPRESSED}" for name in _COMPRESSED.values()},
    }.get(found or "")
    is_declared = {
        "framed": settings.format in ("avro", "protobuf"),
        "bare": settings.format == "protobuf" and bool(settings.proto_descriptor),
    }.get(found or "", found == settings.format)
    return f"{error}. It looks like {advice}" if advice and not is_declared else str(error)


def envelope_of(fields: Fields) -> str | None:
    """Debezium's events may lie in Connect's envelope, and one option opens both."""
    payload = fields.get("payload")
    if connect.is_wrapped(fields) and isinstance(payload, dict) and debezium.is_event(payload):
        return "debezium"
    return next((name for name, fits in _ENVELOPES.items() if fits(fields)), None)


def refuse_batch(fields: Fields, settings: RecordSettings) -> None:
    """For a record with no id and no label: raises if those are in the elements of a list."""
    for name, value in fields.items():
        if not (isinstance(value, list) and value and isinstance(value[0], dict)):
            continue
        first = value[0]
        has = [spelling_in(first, each) for each in (settings.id_field, settings.label_field)]
        is_all = len(fields) == 1 and len(first) >= _FEWEST_FIELDS
        if (all(has) or (any(has) and is_all)) and not settings.features:
            raise Unusable(
                "format",
                f"the field {name!r:.100} looks like several records in one message: "
                f"{_ONE_IN_EACH}. If it is one record's list, name it in --features",
            )


def _format_of(value: bytes) -> str | None:
    for name, codec, body in (("json", JSON, unframed_json(value)), ("msgpack", MSGPACK, value)):
        with suppress(Unusable):
            codec.decode(body)
            return name
    packed = [name for start, name in _COMPRESSED.items() if value.startswith(start)]
    if packed := packed or [name for name, form in _PACKED.items() if form.match(value)]:
        return packed[0]
    if value.startswith(b"Obj\1"):
        return "container"
    if is_framed(value):
        return "framed"
    with suppress(Unusable):
        return "bare" if _is_protobuf(value) else None
    return None


def _is_protobuf(value: bytes) -> bool:
    """Whether tags and lengths lead exactly to the end."""
    at = 0
    for _ in range(_MOST_FIELDS_TRIED):
        tag, at = varint(value, at)
        if (wire_type := tag & 7) in _FIXED_SIZES:
            at += _FIXED_SIZES[wire_type]
        elif wire_type in (0, 2):
            number, at = varint(value, at)
            at += number if wire_type else 0
        else:
            return False
        if tag < 8 or at >= len(value):
            return tag >= 8 and at == len(value)
    return True
