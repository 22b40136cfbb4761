"""The hashes by which entities, categories and records are known. Stored tables depend on them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ranlsh._entities.lru import Keys
from ranlsh._features.values import CONTAINERS, MISSING, as_text, plain
from ranlsh._native.compiler import kernel

_ODD = np.uint64(0x9E3779B97F4A7C15)
_HALF = np.uint64(32)


def keys_of(values: Sequence[Any]) -> Keys:
    """A value has one key however it is sent: 7, 7.0 and "7" alike. A missing one has the key 0."""
    kinds = set(map(type, values))
    texts = list(map(str.strip if kinds == {str} else str if kinds == {int} else _text, values))
    if kinds == {str} and not MISSING.isdisjoint(map(str.lower, texts)):
        texts = list(map(_text, texts))
    letters = np.frombuffer("".join(texts).encode("utf-32-le", "surrogatepass"), "<u4")
    return _hash_texts(letters, np.fromiter(map(len, texts), np.int64, len(texts)))


def together(first: Keys, *others: Keys) -> Keys:
    """The key of several values in this order, which is 0 if any of theirs is."""
    for other in others:
        first = np.where((first != 0) & (other != 0), mixed(first, other), np.uint64(0))
    return first


def mixed(keys: Keys, more: NDArray[Any]) -> Keys:
    """Each key with a number, or a row of numbers, stirred into it."""
    words = np.ascontiguousarray(more).view(np.uint32)
    return _stir(keys, words.reshape(len(keys), words.size // max(len(keys), 1)))


def _text(value: Any) -> str:
    if isinstance(value, bytes):
        value = value.decode(errors="surrogateescape")
    if isinstance(value, bool | np.bool_):
        return str(value).lower()
    if isinstance(value, int):
        return str(value)
    if isinstance(value, CONTAINERS) or (kept := plain(value)) is None:
        return ""
    return as_text(kept).strip()


@kernel
def _hash_texts(letters: NDArray[np.uint32], lengths: NDArray[np.int64]) -> Keys:
    keys, at = np.zeros(len(lengths), np.uint64), 0
    for i in range(len(lengths)):
        key = np.uint64(lengths[i]) * _ODD
        for _ in range(lengths[i]):
            key = (key ^ np.uint64(letters[at])) * _ODD
            key ^= key >> _HALF
            at += 1
        keys[i] = key
    return keys


@kernel
def _stir(keys: Keys, words: NDArray[np.uint32]) -> Keys:
    stirred = np.empty(len(keys), np.uint64)
    for i in range(len(keys)):
        key = keys[i] * _ODD
        for j in range(words.shape[1]):
            key = (key ^ np.uint64(words[i, j])) * _ODD
            key ^= key >> _HALF
        stirred[i] = key
    return stirred
