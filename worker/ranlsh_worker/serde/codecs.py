"""Bytes to maps and back: one small codec for each format."""

import json
from collections.abc import Callable
from typing import Any, NamedTuple

import msgspec

from ranlsh_worker.errors import Unusable
from ranlsh_worker.settings import PartitionSettings

Fields = dict[str, Any]


class Codec(NamedTuple):
    decode: Callable[[bytes], Fields]
    """Raises `Unusable`."""
    encode: Callable[[Any], bytes]
    decoder: Callable[[Any], Callable[[bytes], Any]]
    """Makes a decoder into the given type, which raises msgspec's errors."""


def _json_decoder(kind: Any) -> Callable[[bytes], Any]:
    return msgspec.json.Decoder(kind).decode


def _msgpack_decoder(kind: Any) -> Callable[[bytes], Any]:
    return msgspec.msgpack.Decoder(kind, ext_hook=lambda code, data: f"{code}:{data.hex()}").decode


_from_json: Callable[[bytes], Fields] = _json_decoder(Fields)
_from_msgpack: Callable[[bytes], Fields] = _msgpack_decoder(Fields)
_to_json = msgspec.json.Encoder().encode


def _decode_json(value: bytes) -> Fields:
    try:
        return _from_json(value)
    except (ValueError, RecursionError) as strict_error:
        try:
            # Python's own encoder writes NaN and Infinity, which strict JSON lacks.
            # The detour turns them into null.
            return _from_json(_to_json(json.loads(value)))
        except (ValueError, RecursionError):
            raise Unusable("format", f"not a JSON object: {strict_error}") from None


def _decode_msgpack(value: bytes) -> Fields:
    try:
        return _from_msgpack(value)
    except (ValueError, TypeError, OverflowError, RecursionError) as error:
        raise Unusable("format", f"not a MessagePack map: {error}") from None


JSON = Codec(_decode_json, _to_json, _json_decoder)
MSGPACK = Codec(_decode_msgpack, msgspec.msgpack.Encoder().encode, _msgpack_decoder)


def codec_for(format: str) -> Codec:
    """Avro records are turned into JSON on arrival, and are answered in JSON."""
    return MSGPACK if format == "msgpack" else JSON


def output_codec(settings: PartitionSettings) -> Codec:
    """The codec without a schema that goes with the output's format."""
    return codec_for(settings.output_format or settings.format)
