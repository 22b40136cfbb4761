"""Figures, for people to read."""

from collections.abc import Mapping, Sequence
from typing import Any

from ranlsh_worker.offline.score import Score

Report = Mapping[str, float | None]

_PLAIN = {"model_seconds": ".2f", "log_loss": ".4f", "calibration_error": ".4f"}
_MOST_CLASSES = 20
_LONGEST_NAME = 40


def as_text(report: Report, score: Score) -> str:
    figures = [
        f"{name.replace('_', ' '):<20}{_shown(value, _PLAIN.get(name)):>12}"
        for name, value in report.items()
    ]
    parts = [figures, _by_class(score)]
    if score.positive:
        rows = [(f"{at:g}", *rest) for at, *rest in score.positive.by_threshold()]
        parts.append(table(("threshold", "flagged", "precision", "recall"), rows))
    return "\n\n".join("\n".join(lines) for lines in parts)


def _by_class(score: Score) -> list[str]:
    """Of many classes, those with the most mistakes."""
    rows = score.by_class()
    shown = sorted(rows, key=lambda row: -row.rows * (1 - row.recall))[:_MOST_CLASSES]
    shown.sort(key=lambda row: (-row.rows, row.name))
    lines = table(("class", "rows", "precision", "recall"), shown)
    if len(rows) > len(shown):
        lines.append(f"and {len(rows) - len(shown):,} classes with fewer mistakes")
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


def _printable(name: str) -> str:
    return (name if name.isprintable() else repr(name))[:_LONGEST_NAME]


def _shown(value: float | str | None, style: str | None = None) -> str:
    if value is None:
        return "-"
    if isinstance(value, str):
        return _printable(value)
    return format(value, style or ("," if isinstance(value, int) else ".2%"))
