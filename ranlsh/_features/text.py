"""Text as code points, cut into cells, words and runs of letters.

Stored models know their terms by these hashes, so they can never change.
"""

import unicodedata
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ranlsh._features.values import MAX_TEXT, fold
from ranlsh._learners.contract import Ints
from ranlsh._native.compiler import kernel, step

Characters = NDArray[np.uint32]
Keys = NDArray[np.uint64]

SPACE, LETTER, SIGN = range(3)
"""A sign is a word by itself: punctuation, an emoji, or a character of a script without spaces."""
GRAM = 4
_END = "\0"
_UNSPACED = (range(0x0E00, 0x0F00), range(0x1000, 0x10A0), range(0x1780, 0x1800))
_IDEOGRAPHS = (range(0x2E80, 0xA000), range(0xF900, 0xFB00))
_TABLED = 0x10000
_USUAL_TEXT = 512
_START = np.uint64(0xCBF29CE484222325)
_PRIME = np.uint64(0x9E3779B97F4A7C15)
_BLANK = np.uint32(ord(" "))
_ZERO = ord("0")
_NO_CHARACTERS = np.frombuffer(b"", np.uint32)


def characters(texts: Sequence[str], folded: bool) -> Characters:
    """The texts end to end, with a 0 after each. What is past `MAX_TEXT` may be left out."""
    if not texts:
        return _NO_CHARACTERS
    joined = _END.join(texts)
    if len(joined) > _USUAL_TEXT * len(texts) or joined.count(_END) >= len(texts):
        texts = [text[:MAX_TEXT].replace(_END, " ") for text in texts]
        joined = _END.join(texts)
    if folded and not joined.isascii():  # Only the texts that need it take the slow way.
        joined = _END.join([t.lower() if t.isascii() else fold(t[:MAX_TEXT]) for t in texts])
    elif folded:
        joined = joined.lower()
    return np.frombuffer((joined + _END).encode("utf-32-le", "surrogatepass"), "<u4")


@cache
def character_kinds() -> NDArray[np.uint8]:
    categories = map(unicodedata.category, map(chr, range(_TABLED)))
    kinds = np.array([LETTER if name[0] in "LMN" else SIGN for name in categories], np.uint8)
    for block in (*_UNSPACED, *_IDEOGRAPHS):
        kinds[block.start : block.stop] = SIGN
    kinds[: _BLANK + 1] = SPACE
    return kinds


def cell_keys(texts: Sequence[str], folded: bool) -> Keys:
    bounds, keys = np.empty((len(texts), 2), np.int32), np.empty(len(texts), np.uint64)
    _split_cells(characters(texts, folded), bounds, keys)
    return keys


@kernel
def _split_cells(chars: Characters, bounds: Ints, keys: Keys) -> None:
    split_cells(chars, bounds, keys)


@step
def split_cells(chars: Characters, bounds: Ints, keys: Keys) -> None:
    """Each text's start and end without its padding, and its hash."""
    at = 0
    for cell in range(len(keys)):
        limit = at + MAX_TEXT
        while 0 < chars[at] <= _BLANK:
            at += 1
        start = end = at
        key = running = _START
        while chars[np.uint64(at)]:
            character = chars[np.uint64(at)]
            running = _absorb(running, character)
            at += 1
            if character > _BLANK and at <= limit:
                end, key = at, running
        bounds[cell, 0], bounds[cell, 1], keys[cell] = start, end, key ^ key >> np.uint64(32)
        at += 1


@step
def _absorb(key: Any, character: Any) -> Any:
    return (key ^ np.uint64(character)) * _PRIME


@step
def combine(first: Any, second: Any) -> Any:
    """A well mixed hash of two, in order."""
    key = (first * _PRIME ^ second) * _PRIME
    key = (key ^ key >> np.uint64(32)) * _PRIME
    return key ^ key >> np.uint64(32)


@kernel
def mix(first: Keys, second: Keys) -> Keys:
    return np.array([combine(first[i], second[i]) for i in range(len(first))], np.uint64)


@step
def next_word(chars: Characters, kinds: Any, at: int, end: int) -> tuple[int, int, Any]:
    """The start, end and hash of the first word from `at`. It is empty if there is none."""
    while at < end and chars[at] <= _BLANK:
        at += 1
    start, key = at, _START
    while at < end and chars[at] < _TABLED and kinds[chars[at]] == LETTER:
        key = _absorb(key, chars[at])
        at += 1
    if at == start and at < end:
        return start, at + 1, _absorb(key, chars[at])
    return start, at, key


@step
def count_digits(chars: Characters, start: int, end: int) -> int:
    count = 0
    for at in range(start, end):
        if _ZERO <= chars[at] <= _ZERO + 9:
            count += 1
    return count


@step
def gram_at(chars: Characters, at: int, start: int, end: int) -> Any:
    """The hash of a few characters of a text, which has blanks around it."""
    key = _START
    for i in range(at, at + GRAM):
        key = _absorb(key, max(chars[np.uint64(i)], _BLANK) if start <= i < end else _BLANK)
    return key
