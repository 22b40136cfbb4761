"""Kafka Connect's JSON, in which each record's `payload` comes with its `schema`."""

from base64 import b64decode
from functools import lru_cache, partial
from typing import Any

import msgspec

from ranlsh_worker.errors import Unusable
from ranlsh_worker.serde.formats import logical
from ranlsh_worker.serde.formats.codecs import JSON, Fields
from ranlsh_worker.serde.formats.logical import Convert


class _Wrapped(msgspec.Struct, forbid_unknown_fields=True):
    schema: msgspec.Raw
    """Most of a record's bytes, and the same from one to the next: not worth decoding."""
    payload: Any


_decode = msgspec.json.Decoder(_Wrapped).decode
_MISFITS = (ValueError, TypeError, KeyError, AttributeError, OverflowError, RecursionError)


def is_wrapped(fields: Fields) -> bool:
    return fields.keys() == {"schema", "payload"}


def read(value: bytes, *, required: bool) -> Any:
    """The payload, with its decimals and times made plain."""
    try:
        wrapped = _decode(value)
        schema, payload = bytes(wrapped.schema), wrapped.payload
    except (ValueError, RecursionError):
        if not is_wrapped(fields := JSON.decode(value)):
            if required:
                raise Unusable(
                    "format",
                    "the record is not a schema and a payload. With schemas.enable=false, "
                    "Connect's JSON needs no envelope",
                ) from None
            return fields
        schema, payload = JSON.encode(fields["schema"]), fields["payload"]
    try:
        return _apply(_converter_for(schema), payload)
    except _MISFITS as error:
        raise Unusable("format", f"the payload does not fit its schema: {error!r:.200}") from None


def _apply(convert: Convert | None, value: Any) -> Any:
    return value if convert is None or value is None else convert(value)


@lru_cache(maxsize=64)
def _converter_for(schema: bytes) -> Convert | None:
    return _apply(_converter, msgspec.json.decode(schema))  # type: ignore[no-any-return]


def _converter(schema: Fields) -> Convert | None:
    """None where the values are plain already."""
    name, kind = schema.get("name"), schema.get("type")
    if name == logical.CONNECT_DECIMAL:
        return partial(_decimal, int(schema["parameters"]["scale"]))
    if name == logical.VARIABLE_DECIMAL:
        return lambda value: _decimal(int(value["scale"]), value["value"])
    if name in logical.TIMES:
        return lambda count: logical.TIMES[name](count) if isinstance(count, int) else count
    if kind == "struct":
        members = {field["field"]: _converter(field) for field in schema["fields"]}
        return partial(_struct, {member: each for member, each in members.items() if each})
    if kind == "array" and (item := _converter(schema["items"])):
        return lambda items: [_apply(item, each) for each in items]
    if kind == "map":
        return partial(_map, _converter(schema["keys"]), _converter(schema["values"]))
    return None


def _decimal(scale: int, value: Any) -> Any:
    """With decimal.format=NUMERIC it is a number already."""
    return logical.decimal(b64decode(value), scale) if isinstance(value, str) else value


def _struct(members: dict[str, Convert], fields: Fields) -> Fields:
    for name, convert in members.items():
        if (value := fields.get(name)) is not None:
            fields[name] = convert(value)
    return fields


def _map(key: Convert | None, value: Convert | None, pairs: Any) -> Fields:
    """Unless its keys are text, a map is written as a list of pairs."""
    pairs = pairs.items() if isinstance(pairs, dict) else pairs
    return {str(_apply(key, k)): _apply(value, v) for k, v in pairs}
