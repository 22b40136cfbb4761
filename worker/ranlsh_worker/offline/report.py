"""The result of `evaluate`, for people to read."""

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
        parts.append(_table(("threshold", "flagged", "precision", "recall"), rows))
    return "\n\n".join("\n".join(lines) for lines in parts)


def _by_class(score: Score) -> list[str]:
    """Of many classes, those with the most mistakes."""
    rows = score.by_class()
    shown = sorted(rows, key=lambda row: -row.rows * (1 - row.recall))[:_MOST_CLASSES]
    shown.sort(key=lambda row: (-row.rows, row.name))
    lines = _table(("class", "rows", "precision", "recall"), shown)
    if len(rows) > len(shown):
        lines.append(f"and {len(rows) - len(shown):,} classes with fewer mistakes")
    return lines


def _table(header: Sequence[str], rows: Sequence[Sequence[Any]]) -> list[str]:
    cells = [header, *([_printable(row[0]), *map(_shown, row[1:])] for row in rows)]
    width = max(20, *(len(row[0]) for row in cells))
    return [f"{name:<{width}}" + "".join(f"{cell:>12}" for cell in rest) for name, *rest in cells]


def _printable(name: str) -> str:
    return (name if name.isprintable() else repr(name))[:_LONGEST_NAME]


def _shown(value: float | None, style: str | None = None) -> str:
    if value is None:
        return "-"
    return format(value, style or ("," if isinstance(value, int) else ".2%"))
