"""From the text cells of a CSV file to records.

Each cell is typed by itself, so a value reads the same wherever in the file it stands.
"""

import logging
import re
from collections.abc import Iterator, Sequence
from functools import lru_cache, partial
from itertools import chain, compress, islice
from typing import Any

from ranlsh_worker.errors import UserError
from ranlsh_worker.serde.formats.codecs import Fields
from ranlsh_worker.serde.input.paths import spelling_in

log = logging.getLogger(__name__)

Cells = Sequence[str | None]

ARFF = "it is ARFF. Save it as CSV: a header of the attributes' names, then the rows after @data."
NO_HEADER = "seems to have no header. Add a first row that names the columns."

_ROWS_ABOVE_HEADER = 50
_MOST_SPELLINGS = 4096
_MISSING = frozenset({"", "?", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null"})
_INTEGER = re.compile(r"[-+]?(0|[1-9][0-9]{0,17})")  # 007 is a code, and stays text
_DECIMAL = re.compile(r"[-+]?([0-9]+\.[0-9]*|\.[0-9]+|[0-9]+(?=[eE]))([eE][-+]?[0-9]+)?")
_WRITTEN_WITH = {
    ".": re.compile(r"[-+]?[1-9][0-9]{0,2}(,[0-9]{3})+(\.[0-9]*)?"),
    ",": re.compile(r"[-+]?([0-9]*|[1-9][0-9]{0,2}(\.[0-9]{3})+)(,[0-9]+([eE][-+]?[0-9]+)?)?"),
}
_TO_PLAIN = {".": str.maketrans("", "", ","), ",": str.maketrans(",", ".", ".")}


def records_of_table(
    rows: Iterator[Cells], names: list[str], as_written: list[str], decimal_separator: str | None
) -> Iterator[Fields]:
    """`names` are the fields that the caller expects, the label's first.

    A cell of the columns `as_written` is never a float.
    """
    head = list(islice(rows, _ROWS_ABOVE_HEADER))
    if not head:
        return
    if any((row[0] or "").lower().startswith("@relation") for row in head):
        raise UserError(ARFF)
    start = _find_header(head, names[0])
    header = head[start]
    named = [bool(cell and cell.strip()) for cell in header]
    columns = respelling([cell or "" for cell in compress(header, named)], names)
    width = max((index + 1 for index, has_name in enumerate(named) if has_name), default=0)
    places = dict(zip(columns, compress(range(width), named), strict=True))
    kept = [column for name in as_written if (column := spelling_in(columns, name))]
    label_field, spellings = names[0], dict[Any, str]()
    value_of = lru_cache(4096)(partial(_value, decimal_separator))

    warned = False
    for number, cells in enumerate(chain(head[start + 1 :], rows), 1):
        if cells == header or not (text := "".join(filter(None, cells)).strip()):
            continue
        if "\n" in text and not warned:
            warned = True
            log.warning("row %d has a cell of several lines. Is a quote out of place?", number)
        if any(cells[width:]):
            raise UserError(
                f"row {number} has more cells than the header's {width}. "
                "Put quotes around values that hold the separator."
            )
        try:
            record = dict(zip(columns, map(value_of, compress(cells, named)), strict=True))
        except ValueError as error:
            raise UserError(f"row {number} {error}") from None
        for column in kept:  # 12e34 is an id, not a number
            if isinstance(record[column], float):
                record[column] = str(cells[places[column]]).strip()
        if isinstance(label := record.get(label_field), int | float):
            written = str(cells[places[label_field]]).strip()
            record[label_field] = _label(label, written, spellings)
        yield record


def _label(number: float, written: str, spellings: dict[Any, str]) -> float | str:
    """The class 250.10 is not 250.1. Whether 250.0 is 250 only the user knows."""
    if number != round(number, 0):
        return number if repr(number) == written or "," in written else written
    if len(spellings) < _MOST_SPELLINGS and None not in spellings:
        first = spellings.setdefault(number, written)
        if first.lstrip("+") != written.lstrip("+"):
            spellings[None] = written
            log.warning(
                "the labels %.40r and %.40r are taken for one class. If they are two, name the "
                "label's column in --categorical",
                *(first, written),
            )
    return number


def respelling(columns: list[str], names: list[str]) -> list[str]:
    """The columns without padding, spelled as in `names` where only the case differs."""
    columns = [column.strip() for column in columns]
    missing = {name.casefold(): name for name in names if name not in columns}
    columns = [c if c in names else missing.get(c.casefold(), c) for c in columns]
    if len(set(columns)) < len(columns):
        repeated = next(column for column in columns if columns.count(column) > 1)
        if look_like_values(columns):
            raise UserError(f"it {NO_HEADER}")
        raise UserError(
            f"two columns are named {repeated!r}. Give each its own name, or add a header if "
            "there is none."
        )
    return columns


def look_like_values(names: list[str]) -> bool:
    numbers = sum(
        1
        for name in names
        if name.isdigit() or _DECIMAL.fullmatch(name) or _INTEGER.fullmatch(name)
    )
    return numbers > 0 and 4 * numbers >= len(names)


def _find_header(rows: list[Cells], label_field: str) -> int:
    """The first row that names the label, or else the first that is about as full as any."""
    filled = [[cell.strip().casefold() for cell in row if cell and cell.strip()] for row in rows]
    most = max(map(len, filled))
    wide = [index for index, cells in enumerate(filled) if 2 * len(cells) > most] or [0]
    return next((index for index in wide if label_field.casefold() in filled[index]), wide[0])


def _value(decimal_separator: str | None, cell: str | None) -> Any:
    text = (cell or "").strip()
    if text in _MISSING:
        return None
    if decimal_separator and _WRITTEN_WITH[decimal_separator].fullmatch(text):
        text = text.translate(_TO_PLAIN[decimal_separator])
    elif "," in text and any(form.fullmatch(text) for form in _WRITTEN_WITH.values()):
        raise ValueError(
            f"has {text!r}, which does not fit --decimal-separator {decimal_separator!r}"
            if decimal_separator
            else f"has {text!r}, whose comma may mark decimals or thousands. "
            "Say which with --decimal-separator ',' or --decimal-separator '.'"
        )
    if _DECIMAL.fullmatch(text):
        return float(text)
    return int(text) if _INTEGER.fullmatch(text) else text
