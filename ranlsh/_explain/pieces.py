"""The pieces of a record that can be reasons, and the record without some of them."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ranlsh._features.forms.unpacking import unpack
from ranlsh._features.schema import Schema
from ranlsh._features.text import Characters, character_kinds, characters, next_word
from ranlsh._features.values import MAX_TEXT, Record, flatten, fold
from ranlsh._native.compiler import kernel


class Piece(NamedTuple):
    """A field, a declared list of numbers, or a word wherever it stands in its text."""

    field: str
    value: Any
    members: Sequence[str]
    """The fields that it is made of. A word has none."""
    spans: Sequence[tuple[int, int]] = ()


def whole_field(schema: Schema, name: str) -> str:
    """A list that was declared counts as one field: no member of an embedding means anything."""
    if not schema.types:
        return name
    parent, _, position = name.rpartition(".")
    return parent if parent in schema.types and position.isdecimal() else name


class Splitter:
    """For one state of a schema."""

    def __init__(self, schema: Schema) -> None:
        self._schema = schema
        self._texts = {group.fields[0] for group in schema.groups if group.kind == "words"}

    def split(self, record: Record) -> tuple[dict[str, Any], list[Piece]]:
        """The record made flat, and its pieces."""
        fields: dict[str, Any] = unpack(self._schema.forms, flatten(record))
        as_sent = record if isinstance(record, Mapping) else {}
        pieces: list[Piece] = []
        lists: dict[str, list[str]] = {}
        for name, value in sorted(fields.items()):
            if name in self._texts and isinstance(value, str):
                prose = self._schema.prose.get(name)
                fields[name] = prose.cleaned(value) if prose else value[:MAX_TEXT]
                pieces += _words(name, fields[name])
            elif (whole := whole_field(self._schema, name)) != name:
                lists.setdefault(whole, []).append(name)
            else:
                sent = as_sent.get(name)
                pieces.append(Piece(name, sent if type(sent) in (int, bool) else value, (name,)))
        return fields, pieces + [Piece(name, None, members) for name, members in lists.items()]


def without(fields: dict[str, Any], pieces: Sequence[Piece]) -> dict[str, Any]:
    rest = fields.copy()
    cuts: dict[str, list[tuple[int, int]]] = {}
    for piece in pieces:
        for name in piece.members:
            rest[name] = None
        if piece.spans:
            cuts.setdefault(piece.field, []).extend(piece.spans)
    for name, spans in cuts.items():
        text, kept, at = rest[name], [], 0
        for start, end in sorted(spans):
            kept.append(text[at:start])
            has_two_blanks = text[end : end + 1] == " " and text[start - 1 : start] in ("", " ")
            at = end + has_two_blanks
        rest[name] = "".join(kept) + text[at:]
    return rest


def _words(name: str, text: str) -> list[Piece]:
    words: dict[str, Piece] = {}
    spans: Any
    for start, end in _word_spans(characters([text], folded=False), character_kinds()).tolist():
        word = text[start:end]
        spans = words.setdefault(fold(word), Piece(name, word, (), [])).spans
        spans.append((start, end))
    return list(words.values())


@kernel
def _word_spans(chars: Characters, kinds: NDArray[np.uint8]) -> NDArray[np.int64]:
    spans, count, end = np.empty((len(chars), 2), np.int64), 0, 0
    while end < len(chars) - 1:
        start, end, _ = next_word(chars, kinds, end, len(chars) - 1)
        spans[count, 0], spans[count, 1] = start, end
        count += start < end
    return spans[:count]
