"""Bytes to maps and back: one small codec for each format."""

import json
from collections.abc import Callable
from typing import Any, NamedTuple

import msgpack
import msgspec

from ranlsh_worker.errors import Unusable

Fields = dict[str, Any]


class Codec(NamedTuple):
    decode: Callable[[bytes], Fields]
    """Raises `Unusable`."""
    encode: Callable[[Any], bytes]

    # What it takes to put a map together from encoded keys and values.
    open_map: Callable[[int], bytes]
    """Given its size."""
    colon: bytes = b""
    comma: bytes = b""
    close_map: bytes = b""


_from_json = msgspec.json.Decoder(Fields).decode
_to_json = msgspec.json.Encoder().encode
_from_msgpack = msgspec.msgpack.Decoder(
    Fields, ext_hook=lambda code, data: f"{code}:{data.hex()}"
).decode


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


JSON = Codec(_decode_json, _to_json, lambda _: b"{", b":", b",", b"}")
MSGPACK = Codec(_decode_msgpack, msgspec.msgpack.Encoder().encode, msgpack.Packer().pack_map_header)


def codec_for(format: str) -> Codec:
    """Avro records are turned into JSON on arrival, and are answered in JSON."""
    return MSGPACK if format == "msgpack" else JSON
