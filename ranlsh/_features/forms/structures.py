"""Maps and lists that were written into a text. Each parser gives None for any other text."""

import ast
import base64
import csv
import json
import re
from collections import defaultdict
from contextlib import suppress
from typing import Any
from urllib.parse import parse_qsl, unquote_plus
from xml.etree import ElementTree

import numpy as np

from ranlsh._features.values import MAX_DEPTH, MAX_KEPT

Structure = dict[str, Any] | list[Any]

_JSON_IN_LINE = re.compile(r'([^{]{0,256})(\{\s*".*\})([^{}]{0,256})', re.DOTALL)
_BASE64_JSON = re.compile(r"(?:eyJ|ewo|W3si)[\w+/-]+={0,2}", re.ASCII)
_BASE64 = re.compile(r"[A-Za-z\d+/]{42,}={0,2}")
_WRAPPED = re.compile(r"[\w.$]*[{(\[](.*)[})\]]", re.DOTALL)
_NAME = r"[A-Za-z_][\w.-]{0,63}"
_BEFORE_PAIR = re.compile(rf'("(?:[^"\\]|\\.)*")|(?:^|[,;|]\s*|(?<!\s)\s+)({_NAME})=(?![=>])')
_COLON_PAIR = re.compile(rf'\s*[":]?({_NAME})"?(?: ?=> ?| -> |: ?| = )(?!//)"?(.{{0,64}}?)"?\s*')
_SPARSE_VECTOR = re.compile(r"(?:\d+: ?-?\d[\d.e+-]*(?:[, ]+|$)){3,}")
_TAG_WITH_ATTRIBUTE = re.compile(r"<[A-Za-z][^<>=]{1,64}=")
_NUMPY_SCALAR = re.compile(r"np\.\w+\(([^()]*)\)")
_QUERY = re.compile(r"(?:([^\s?]*)\?)?([^\s&=?]+=[^\s&]*(?:&[^\s&]*)*)")
_HTML_TAGS = re.compile(
    r"(?i)html|body|main|div|p|pre|span|table|tbody|tr|td|ul|ol|a|b|i|em|strong|br|h\d|font"
    r"|center|section|article|blockquote"
)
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
    """Also as Python prints it, within a line of a log, or encoded once more."""
    if not (text := _decoded(text.strip()).strip()):
        return None
    if (found := _literal(text)) is None and (line := _JSON_IN_LINE.fullmatch(text)):
        around = {name: part for name, part in (("prefix", line[1]), ("suffix", line[3])) if part}
        return around | inner if isinstance(inner := _literal(line[2]), dict) else None
    return found


def _decoded(text: str) -> str:
    with suppress(ValueError):
        if text.startswith(('"{', '"[')):
            return str(json.loads(text))
        if text.startswith(("%7B", "%7b")):
            return unquote_plus(text)
        if _BASE64_JSON.fullmatch(text):
            return base64.urlsafe_b64decode(f"{text}==").decode()
    return text


def _literal(text: str) -> Structure | None:
    if text[0] not in "{[" or text[-1] not in "}]":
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
    """`a=1 b="x y"`, `a: 1, b: 2`, `"a"=>"1"`, `3:0.5 9:1.5`, or Java's `Order{a=1, b=2}`."""
    if _TAG_WITH_ATTRIBUTE.search(text := text.strip()):
        return None
    if wrapped := _WRAPPED.fullmatch(text):
        text = wrapped[1]
    if "." in text and _SPARSE_VECTOR.fullmatch(text):
        return dict(re.findall(r"(\d+): ?([^, ]+)", text))
    if len(marks := [mark for mark in _BEFORE_PAIR.finditer(text) if mark[2]]) < 2:
        found = [_COLON_PAIR.fullmatch(part) for part in re.split(r"[,;|\n]", text) if part]
        return {pair[1]: pair[2] for pair in found if pair} if found[1:] and all(found) else None
    ends = [mark.start() for mark in marks[1:]] + [len(text)]
    values = (text[mark.end() : end].strip("\"'; ") for mark, end in zip(marks, ends, strict=True))
    pairs = dict(zip((mark[2] for mark in marks), values, strict=True))
    return {"prefix": prefix} | pairs if (prefix := text[: marks[0].start()]) else pairs


def from_numbers(text: str) -> list[float] | None:
    """`[1. 2.]`, `{1,2}`, `POINT (1 2)` or `1.5,2.5`: two or more."""
    if _BASE64.fullmatch(text := text.strip()):
        return _packed_floats(text)
    if text.endswith((")]", "))")):
        text = _NUMPY_SCALAR.sub(r"\1", text)
    text = text.rpartition("dtype=")[0].rstrip(", \n") + ")" if "dtype=" in text else text
    bracketed = _BRACKETED.fullmatch(text)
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


def _packed_floats(text: str) -> list[float] | None:
    """An embedding as Base64. Other bytes give numbers of every size, which no vector has."""
    with suppress(ValueError):
        numbers = np.frombuffer(base64.b64decode(text), "<f4")
        if all(size == 0 or 1e-9 < size < 1e4 for size in map(abs, numbers.tolist())):
            return list(map(float, numbers)) if numbers.any() else None
    return None


def from_cells(separator: str, text: str) -> dict[str, str] | None:
    """A line of a table, with three cells or more."""
    with suppress(csv.Error):
        cells = next(csv.reader([text.strip()], delimiter=separator))
        return {str(at): cell for at, cell in enumerate(cells)} if len(cells) > 2 else None
    return None
