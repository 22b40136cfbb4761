"""Figures, for people to read."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import islice
from typing import Any

from ranlsh import PAST_MARK
from ranlsh_worker.offline.score import Score
from ranlsh_worker.settings import EMBEDDED_NAME, kinds_among

Report = Mapping[str, float | None]

_PLAIN = {"model_seconds": ".2f", "log_loss": ".4f", "calibration_error": ".4f"}
_MOST_CLASSES = 20
_MOST_FIELDS = 40
_LONGEST_NAME = 40
_POSITION = re.compile(r"\.\d+$")


def as_text(report: Report, score: Score, fields: Mapping[str, str]) -> str:
    figures = [
        f"{name.replace('_', ' '):<20}{_shown(value, _PLAIN.get(name)):>12}"
        for name, value in report.items()
    ]
    parts = [figures, readings(fields), _by_class(score)]
    if score.positive:
        rows = [(f"{at:g}", *rest) for at, *rest in score.positive.by_threshold()]
        parts.append(table(("threshold", "flagged", "precision", "recall"), rows))
    return "\n\n".join("\n".join(lines) for lines in parts if lines)


def _by_class(score: Score) -> list[str]:
    """Of many classes, those with the most mistakes."""
    rows = score.by_class()
    shown = sorted(rows, key=lambda row: -row.rows * (1 - row.recall))[:_MOST_CLASSES]
    shown.sort(key=lambda row: (-row.rows, row.name))
    lines = table(("class", "rows", "precision", "recall"), shown)
    if len(rows) > len(shown):
        lines.append(f"and {len(rows) - len(shown):,} classes with fewer mistakes")
    return lines


def readings(fields: Mapping[str, str]) -> list[str]:
    """`Model.fields`, with those that are read alike together, and a vector's members as one."""
    alike: defaultdict[str, dict[str, None]] = defaultdict(dict)
    kinds = kinds_among(fields)
    for name, reading in fields.items():
        if EMBEDDED_NAME.fullmatch(vector := _POSITION.sub("", name)):
            name, reading = vector, "embedding"
        elif PAST_MARK in name and (kind := name.partition(PAST_MARK)[0]) in kinds:
            name, reading = kind, "an entity's past"
        alike[reading][_printable(_POSITION.sub(".*", name), None)] = None
    lines = []
    for reading, names in alike.items():
        listed = ", ".join(islice(names, _MOST_FIELDS))
        if len(names) > _MOST_FIELDS:
            listed += f" and {len(names) - _MOST_FIELDS:,} more"
        lines.append(f"read as {_printable(reading, None)}: {listed}")
    return lines


def table(header: Sequence[str], rows: Sequence[Sequence[Any]]) -> list[str]:
    cells = [header, *([_shown(cell) for cell in row] for row in rows)]
    first, *widths = (max(map(len, column)) for column in zip(*cells, strict=True))
    return [
        name.ljust(max(first, 20))
        + "".join(cell.rjust(max(width + 2, 12)) for cell, width in zip(rest, widths, strict=True))
        for name, *rest in cells
    ]


def comparison(reports: Mapping[str, Report]) -> list[str]:
    """A column for each report, and a row for each figure of the first."""
    rows = [
        [name.replace("_", " "), *(_shown(r.get(name), _PLAIN.get(name)) for r in reports.values())]
        for name in next(iter(reports.values()))
    ]
    return table(["", *reports], rows)


def _printable(name: str, longest: int | None = _LONGEST_NAME) -> str:
    return (name if name.isprintable() else repr(name))[:longest]


def _shown(value: float | str | None, style: str | None = None) -> str:
    if value is None:
        return "-"
    if isinstance(value, str):
        return _printable(value)
    return format(value, style or ("," if isinstance(value, int) else ".2%"))
