"""The records of a .json file, streamed: the elements of an array, or objects one after another."""

import json
import re
from collections.abc import Iterator
from itertools import chain, islice
from typing import Any, TextIO

from ranlsh_worker.errors import UserError

_PIECE = 1 << 20
_LONGEST_VALUE = 256 << 20
_BETWEEN = re.compile(r"[\s,\[\]\ufeff]*")
_parse = json.JSONDecoder(strict=False).raw_decode


def json_records(file: TextIO, label_field: str) -> Iterator[Any]:
    """A file of one object without a label, such as `{"data": [...]}`, gives those in its list."""
    values = _values(file)
    first = list(islice(values, 2))
    if len(first) == 1 and isinstance(first[0], dict) and label_field not in first[0]:
        lists = [each for each in first[0].values() if isinstance(each, list) and each]
        if len(lists) == 1 and isinstance(lists[0][0], dict):
            return iter(lists[0])
    return chain(first, values)


def _values(file: TextIO) -> Iterator[Any]:
    text, at, lines, depth = "", 0, 1, 0
    while True:
        start = _BETWEEN.match(text, at).end()  # type: ignore[union-attr]
        try:
            value, end = _parse(text, start)
        except (ValueError, RecursionError) as error:
            rest = text[at:]
            if len(rest) < _LONGEST_VALUE and (more := file.read(max(_PIECE, len(rest)))):
                text, at, lines = rest + more, 0, lines + text.count("\n", 0, at)
                continue
            if start < len(text):
                line = lines + getattr(error, "lineno", 1) - 1
                raise UserError(
                    f"line {line} is no JSON ({getattr(error, 'msg', error)})."
                ) from None
            if depth + rest.count("[") != rest.count("]"):
                raise UserError("its array is cut short.") from None
            return
        depth += text.count("[", at, start) - text.count("]", at, start)
        at = end
        if value is not None:
            yield value
