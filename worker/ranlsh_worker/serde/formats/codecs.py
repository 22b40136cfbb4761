"""Bytes to maps and back: one small codec for each format that needs no schema."""

import json
from collections.abc import Callable, Iterable
from typing import Any

import msgspec
from msgspec.structs import asdict

from ranlsh_worker.errors import Unusable
from ranlsh_worker.settings import RecordSettings

Fields = dict[str, Any]

_DEEPEST = 32
"""Well past the depth that a model takes, so that a record which is cut here stays unusable."""
_UNFIT = (TypeError, OverflowError, RecursionError)


class Codec:
    def __init__(
        self,
        decode: Callable[[bytes], Fields],
        encode: Callable[[Any], bytes],
        decoder: Callable[[Any], Callable[[bytes], Any]],
    ) -> None:
        self.decode = decode
        """Raises `Unusable`."""
        self.decoder = decoder
        """Makes a decoder into the given type, which raises msgspec's errors."""
        self.encode_exactly = encode
        """Raises where the format has no way to write a value."""

    def encode(self, value: Any) -> bytes:
        """Takes whatever any codec has decoded."""
        try:
            return self.encode_exactly(value)
        except _UNFIT:
            return self.encode_exactly(portable(value))

    def encode_all(self, values: Iterable[Any]) -> list[bytes]:
        values = list(values)
        try:
            return list(map(self.encode_exactly, values))
        except _UNFIT:
            return list(map(self.encode, values))


def portable(value: Any, depth: int = _DEEPEST) -> Any:
    """A value that every format can hold. Keys and numbers beyond 64 bits become text."""
    if isinstance(value, int) and not -(2**63) <= value < 2**64:
        return str(value)
    if not isinstance(value, dict | list | tuple | msgspec.Struct):
        return value
    if depth == 0:
        return "…"
    if isinstance(value, msgspec.Struct):
        return type(value)(**portable(asdict(value), depth))
    if isinstance(value, dict):
        return {str(portable(k, depth - 1)): portable(v, depth - 1) for k, v in value.items()}
    return [portable(item, depth - 1) for item in value]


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
    except (ValueError, *_UNFIT) as error:
        raise Unusable("format", f"not a MessagePack map: {error}") from None


JSON = Codec(_decode_json, _to_json, _json_decoder)
MSGPACK = Codec(_decode_msgpack, msgspec.msgpack.Encoder().encode, _msgpack_decoder)


def codec_for(format: str) -> Codec:
    """Avro and Protobuf records are turned into JSON on arrival, and are answered in JSON."""
    return MSGPACK if format == "msgpack" else JSON


def output_codec(settings: RecordSettings) -> Codec:
    """The codec without a schema that goes with the output's format."""
    return codec_for(settings.output_format or settings.format)
