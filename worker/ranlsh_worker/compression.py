"""Zstandard, for what the worker stores in topics of its own."""

import sys

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

_MAGIC = b"\x28\xb5\x2f\xfd"


def compress(data: bytes) -> bytes:
    return zstd.compress(data, 1)


def is_compressed(data: bytes) -> bool:
    return data.startswith(_MAGIC)


def decompress(data: bytes) -> bytes:
    """Raises ValueError if it is damaged."""
    try:
        return zstd.decompress(data)
    except zstd.ZstdError as error:
        raise ValueError(str(error)) from None
