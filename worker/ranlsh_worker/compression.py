"""Zstandard, for what the worker stores in topics of its own."""

import sys

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

_MAGIC = b"\x28\xb5\x2f\xfd"
_QUICK = zstd.ZstdCompressor(-1)


def compress(data: bytes) -> bytes:
    return zstd.compress(data, 1)


def compress_quickly(data: bytes) -> bytes:
    """For small messages. A quarter larger, and a third quicker to write and to read."""
    return _QUICK.compress(data, _QUICK.FLUSH_FRAME)


def is_compressed(data: bytes) -> bool:
    return data.startswith(_MAGIC)


def decompress(data: bytes) -> bytes:
    """Raises ValueError if it is damaged."""
    try:
        return zstd.decompress(data)
    except zstd.ZstdError as error:
        raise ValueError(str(error)) from None
