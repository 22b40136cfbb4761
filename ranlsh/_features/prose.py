"""Free text, less what would drown its words: markup, and boilerplate such as a legal notice.

A word is boilerplate if the three before it foretell it. So a passage that comes again and again
shrinks to its first words, which still show that it was there, and where passages part, the words
that tell them apart stay.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from html import unescape
from html.parser import HTMLParser
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ranlsh._features.text import Characters, Keys, character_kinds, combine, next_word
from ranlsh._features.values import MAX_KEPT, MAX_TEXT
from ranlsh._native.compiler import kernel

WATCHED = 17
"""One labelled text in so many is searched for new boilerplate."""
_FEWEST_TEXTS, _RAREST = 4, 0.02
_FORETOLD = 0.9
_WORTH_CUTTING = 0.1
"""Of all words. Ordinary language has its set phrases, but fewer."""
_MOST_PHRASES = 1 << 15
_FIRST_LOOK = 128
_SAMPLED_WORDS = 4096
_UNSEEN_TAGS = ("style", "script")


def _no_keys() -> Keys:
    return np.zeros(0, np.uint64)


@dataclass
class Prose:
    """A phrase is the hash of a word with the three before it, and a context that of the three."""

    boilerplate: Keys = field(default_factory=_no_keys)
    """The phrases whose last word goes, in order of size."""
    sample: list[NDArray[np.uint64]] = field(default_factory=list)
    """The phrase and context of each word, for some of the texts since the last review."""
    seen: int = 0
    """Labelled records since then."""

    def cleaned(self, text: str) -> str:
        text = visible(text)
        if len(self.boilerplate):
            chars = _code_points(text)
            phrases, ends = _phrases(chars, character_kinds())
            kept = np.repeat(~self._knows(phrases[:, 0]), np.diff(ends))
            text = chars[: len(kept)][kept].tobytes().decode("utf-32-le", "surrogatepass")
        return condensed(text) if len(text) > MAX_TEXT else text

    def is_clean(self, texts: Sequence[str]) -> bool:
        """Whether `cleaned` would leave all as they are. This is all that ordinary text costs."""
        is_short = max(map(len, texts), default=0) <= MAX_TEXT
        return is_short and not len(self.boilerplate) and not _has_tags("".join(texts))

    def watch(self, text: str) -> None:
        phrases, _ = _phrases(_code_points(visible(text)), character_kinds())
        self.sample.append(phrases[:_SAMPLED_WORDS].copy())

    def review(self) -> bool:
        """Take up the boilerplate of the sample, if it has much that is new. True if so."""
        sample, self.sample, self.seen = self.sample, [], 0
        fewest = max(_FEWEST_TEXTS, _RAREST * len(sample))
        if len(sample) < fewest:
            return False
        phrases, contexts = np.concatenate(sample).T
        texts = np.repeat(np.arange(len(sample)), list(map(len, sample)))
        order = np.argsort(phrases, kind="stable")
        phrases, contexts, texts = phrases[order], contexts[order], texts[order]
        is_first = np.append(True, (phrases[1:] != phrases[:-1]) | (texts[1:] != texts[:-1]))
        is_common = _counts(phrases, phrases[is_first]) >= fewest
        is_foretold = _counts(phrases, phrases) >= _FORETOLD * _counts(contexts, np.sort(contexts))
        is_kept = ~self._knows(phrases)
        new = phrases[is_common & is_foretold & is_kept & (contexts != 0)]
        if len(new) <= _WORTH_CUTTING * is_kept.sum():
            return False
        has_room = len(self.boilerplate) < _MOST_PHRASES
        self.boilerplate = np.union1d(new, self.boilerplate if has_room else new)
        return True

    def _knows(self, phrases: Keys) -> NDArray[np.bool_]:
        return _counts(phrases, self.boilerplate) > 0


def prose_of(texts: Sequence[str]) -> Prose:
    """With the boilerplate of a field's first texts. A few show whether to search them all."""
    for searched in (texts[:: 1 + len(texts) // _FIRST_LOOK], texts):
        prose = Prose()
        for text in searched:
            prose.watch(text)
        if not prose.review():
            break
    return prose


def _counts(keys: Keys, ordered: Keys) -> NDArray[np.intp]:
    return ordered.searchsorted(keys, "right") - ordered.searchsorted(keys)


def _code_points(text: str) -> Characters:
    return np.frombuffer(text.encode("utf-32-le", "surrogatepass"), "<u4")


@kernel
def _phrases(chars: Characters, kinds: Any) -> tuple[NDArray[np.uint64], NDArray[np.int64]]:
    """Each word's phrase and context, which is 0 for the first three, and where the words part."""
    phrases, ends = np.empty((len(chars), 2), np.uint64), np.zeros(len(chars) + 1, np.int64)
    first = second = third = np.uint64(0)
    count = 0
    while ends[count] < len(chars):
        _, ends[count + 1], word = next_word(chars, kinds, ends[count], len(chars))
        context = combine(combine(first, second), third) if count >= 3 else np.uint64(0)
        phrases[count, 0], phrases[count, 1] = combine(context, word), context
        first, second, third = second, third, word
        count += 1
    return phrases[:count], ends[: count + 1]


def condensed(text: str) -> str:
    """A text that is too long to read: each word once, and of those the first and the last."""
    text = " ".join(dict.fromkeys(text.split()))
    half = MAX_TEXT // 2
    return text if len(text) <= MAX_TEXT else f"{text[: half - 1]} {text[-half:]}"


def visible(text: str) -> str:
    """What a reader would see of HTML, and where its links lead. Other text stays as it is."""
    text = text[:MAX_KEPT]
    if not _has_tags(text):
        return text
    page, text = _Page(), text if "<" in text else unescape(text)
    with suppress(AssertionError):  # That is how it refuses a declaration that it does not know.
        page.feed(f"{text}<br>")
    return " ".join("".join(page.parts).split()) or text


def _has_tags(text: str) -> bool:
    return "&lt;/" in text or ("<" in text and ("</" in text or "/>" in text or "<br>" in text))


class _Page(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.parts: list[str] = []
        self._is_seen = True

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self._is_seen = tag not in _UNSEEN_TAGS
        link = dict(attrs).get("href") if tag == "a" else None
        self.parts.append(f" {link.partition('?')[0]} " if link else " ")

    def handle_endtag(self, tag: str) -> None:
        self._is_seen = True
        self.parts.append(" ")

    def handle_data(self, data: str) -> None:
        if self._is_seen:
            self.parts.append(data)
