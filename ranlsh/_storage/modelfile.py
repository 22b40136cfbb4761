"""A model's bytes: a MessagePack array of a name, a format version, a checksum and the body."""

import math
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
_ARRAY, _SPARSE_ARRAY = 1, 2
_LARGE = 1 << 17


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
    head = [array.dtype.str, array.shape]
    if array.size >= _LARGE and array.dtype == "<f4":
        is_filled = array.view(np.uint32) != 0
        if 2 * np.count_nonzero(is_filled) < array.size:
            parts = [array[is_filled].tobytes(), np.packbits(is_filled).tobytes()]
            return msgpack.ExtType(_SPARSE_ARRAY, msgpack.packb(head + parts))
    return msgpack.ExtType(_ARRAY, msgpack.packb([*head, array.tobytes()]))


def _unpack_array(code: int, data: bytes) -> Any:
    """A sparse one has only the values that are not 0, and a bit for each place."""
    dtype, shape, raw, *bits = msgpack.unpackb(data)
    if code != _SPARSE_ARRAY:
        return np.frombuffer(raw, dtype).reshape(shape).copy()
    is_filled = np.unpackbits(np.frombuffer(bits[0], np.uint8))[: math.prod(shape)].view(np.bool_)
    array = np.zeros(len(is_filled), dtype)
    array[is_filled] = np.frombuffer(raw, dtype)
    return array.reshape(shape)
