"""Maps and lists that were written into a text. Each parser gives None for any other text."""

import ast
import json
import re
from collections import defaultdict
from typing import Any
from urllib.parse import parse_qsl
from xml.etree import ElementTree

from ranlsh._features.values import MAX_DEPTH, MAX_KEPT

Structure = dict[str, Any] | list[Any]

_PREFIXED_JSON = re.compile(r'([^{]{1,256})(\{\s*".*\})', re.DOTALL)
_WRAPPED = re.compile(r"[\w.$]*[{(\[](.*)[})\]]", re.DOTALL)
_NAME = r"[A-Za-z_][\w.-]{0,63}"
_BEFORE_PAIR = re.compile(rf'("(?:[^"\\]|\\.)*")|(?:^|[,;|]\s*|(?<!\s)\s+)({_NAME})=(?!=)')
_COLON_PAIR = re.compile(rf"\s*({_NAME})(?:: ?| = )(?!//)(.{{0,64}}?)\s*")
_QUERY = re.compile(r"(?:([^\s?]*)\?)?([^\s&=?]+=[^\s&]*(?:&[^\s&]*)*)")
_HTML_TAGS = re.compile(r"(?i)html|body|div|p|span|table|ul|ol|a|b|i|br|h\d|font|section|article")
_BRACKETED = re.compile(
    r"(?:SRID=\d+;)?[A-Za-z ]{0,16}[(\[{<]+([^(\[{<)\]}>]*)[)\]}>]+(?:, ?\w+=.*)?"
)
_BETWEEN_NUMBERS = str.maketrans(",;|", "   ")


def parse_structure(text: str) -> Structure | None:
    """The map or list that a text holds as JSON, XML, a query, or pairs of names and values.

    >>> parse_structure("kg=4 says=miaow")
    {'kg': '4', 'says': 'miaow'}
    """
    parsers = from_json, from_xml, from_query, from_pairs
    return next(filter(None, (parse(text) for parse in parsers)), None)


def from_json(text: str) -> Structure | None:
    """Also as Python prints it, and behind the start of a line in a log."""
    text = text.strip()
    if text[-1:] not in ("}", "]"):
        return None
    if (found := _literal(text)) is None and (line := _PREFIXED_JSON.fullmatch(text)):
        inner = _literal(line[2])
        return {"prefix": line[1]} | inner if isinstance(inner, dict) else None
    return found


def _literal(text: str) -> Structure | None:
    if text[0] not in "{[":
        return None
    try:
        found = json.loads(text)
    except (ValueError, RecursionError):
        try:
            found = ast.literal_eval(text) if "'" in text and len(text) <= MAX_KEPT else None
        except (ValueError, TypeError, SyntaxError, MemoryError, RecursionError):
            return None
    return found if isinstance(found, dict | list) else None


def from_xml(text: str) -> Structure | None:
    """Of data, and not of a page. One that declares entities could grow without bound."""
    text = text.strip()
    if not text.startswith("<") or "<!DOCTYPE" in text:
        return None
    try:
        root = ElementTree.fromstring(text)
    except (ElementTree.ParseError, ValueError):
        return None
    members = None if _HTML_TAGS.fullmatch(_local(root.tag)) else _members(root, MAX_DEPTH)
    return members if isinstance(members, dict) else None


def _members(element: ElementTree.Element, depth: int) -> Any:
    text = "".join([element.text or "", *(child.tail or "" for child in element)]).strip()
    if not depth or not (len(element) or element.attrib):
        return text
    children = defaultdict(list)
    for child in element:
        children[_local(child.tag)].append(_members(child, depth - 1))
    members: dict[str, Any] = {_local(name): value for name, value in element.attrib.items()}
    members |= {name: each if len(each) > 1 else each[0] for name, each in children.items()}
    return members | {"text": text} if text else members


def _local(name: str) -> str:
    return name.rpartition("}")[2]


def from_query(text: str) -> Structure | None:
    """`a=1&b=2`, by itself or at the end of a URL."""
    if not (found := _QUERY.fullmatch(text.strip())) or (found[1] is None and "&" not in text):
        return None
    return {"path": found[1]} | dict(parse_qsl(found[2]))


def from_pairs(text: str) -> Structure | None:
    """`a=1 b="x y"`, `a=1; b=2`, `a: 1, b: 2`, or `Order{a=1, b=2}` as Java prints it."""
    text = text.strip()
    if wrapped := _WRAPPED.fullmatch(text):
        text = wrapped[1]
    if len(marks := [mark for mark in _BEFORE_PAIR.finditer(text) if mark[2]]) < 2:
        found = [_COLON_PAIR.fullmatch(part) for part in re.split(r"[,;|\n]", text) if part]
        return {pair[1]: pair[2] for pair in found if pair} if found[1:] and all(found) else None
    ends = [mark.start() for mark in marks[1:]] + [len(text)]
    values = (text[mark.end() : end].strip("\"'; ") for mark, end in zip(marks, ends, strict=True))
    pairs = dict(zip((mark[2] for mark in marks), values, strict=True))
    return {"prefix": prefix} | pairs if (prefix := text[: marks[0].start()]) else pairs


def from_numbers(text: str) -> list[float] | None:
    """`[1. 2.]`, `{1,2}`, `POINT (1 2)` or `1.5,2.5`: two or more."""
    bracketed = _BRACKETED.fullmatch(text := text.strip())
    parts = (
        (bracketed[1] if bracketed else text.removeprefix("geo:"))
        .translate(_BETWEEN_NUMBERS)
        .split()
    )
    # Bare whole numbers are more often a telephone number, or one with separators, as 1,234.5 is.
    if len(parts) < 2 or not (bracketed or text.count(".") > 1 or len(parts) > 5):
        return None
    try:
        return list(map(float, parts))
    except ValueError:
        return None
