"""A model's bytes: a MessagePack array of a name, a format version, a checksum and the body."""

import zlib
from typing import Any

import msgpack
import numpy as np

from ranlsh._learners.contract import State
from ranlsh._storage.migrations import STEPS

VERSION = 3
_NAME = "ranlsh-model"
_PREFIX = msgpack.packb([_NAME, 0, 0, 0])[:-3]
_ENTITIES_PREFIX = msgpack.packb(["ranlsh-entities", 0, 0, 0])[:-3]
_ARRAY = 1


class ModelFileError(ValueError):
    """Bytes that are not a whole model in a format that this release reads."""


def pack(state: State) -> bytes:
    body = msgpack.packb(state, default=_pack_array, unicode_errors="surrogatepass")
    data: bytes = msgpack.packb([_NAME, VERSION, zlib.crc32(body), body])
    return data


def unpack(data: bytes) -> State:
    """The body, as today's version would hold it."""
    if data[: len(_PREFIX)] != _PREFIX:
        raise ModelFileError("this is not a ranlsh model file")
    try:
        _, version, checksum, body = _first_array(data)
        if version > VERSION:
            message = f"the model file has format {version}, and this release reads up to {VERSION}"
            raise ModelFileError(f"{message}: upgrade ranlsh")
        if version < 1 or zlib.crc32(body) != checksum:
            raise ModelFileError("the model file is damaged: its checksum does not match")
        state: State = msgpack.unpackb(body, ext_hook=_unpack_array, unicode_errors="surrogatepass")
        for migrate in STEPS[version - 1 :]:
            state = migrate(state)
        return state
    except ModelFileError:
        raise
    except (ValueError, TypeError, LookupError) as error:
        raise ModelFileError("the model file is damaged or cut short") from error


def _first_array(data: bytes) -> Any:
    """Tables of entities may follow it."""
    try:
        return msgpack.unpackb(data)
    except msgpack.ExtraData as found:
        if found.extra.startswith(_ENTITIES_PREFIX):
            return found.unpacked
        raise


def _pack_array(value: Any) -> Any:
    if isinstance(value, np.generic):
        return value.item()
    array = np.asarray(value, value.dtype.newbyteorder("<"))
    return msgpack.ExtType(_ARRAY, msgpack.packb([array.dtype.str, array.shape, array.tobytes()]))


def _unpack_array(_code: int, data: bytes) -> Any:
    dtype, shape, raw = msgpack.unpackb(data)
    return np.frombuffer(raw, dtype).reshape(shape).copy()
