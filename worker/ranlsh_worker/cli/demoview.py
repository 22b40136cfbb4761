"""The demo's view of the worker. Its figures are the worker's own metrics."""

from itertools import pairwise
from operator import sub
from typing import NamedTuple

from rich.console import Group, RenderableType
from rich.panel import Panel
from rich.progress_bar import ProgressBar
from rich.table import Column, Table
from rich.text import Text

from ranlsh_worker.metrics import Metrics

_BARS = "▁▂▃▄▅▆▇█"
_TREND_LENGTH = 32


class _Reading(NamedTuple):
    records: float = 0
    correct: float = 0
    selected: float = 0
    chunks: float = 0
    chunk_seconds: float = 0
    units: float = 0
    checkpoints: float = 0


class DemoView:
    def __init__(self, metrics: Metrics, total: int) -> None:
        self._metrics = metrics
        self._total = total
        self._predictions = 0
        self._now = _Reading()
        self._history = [self._now]

    def update(self, new_predictions: int) -> None:
        self._predictions += new_predictions
        self._now = _Reading(
            self._sample("records_total"),
            self._sample("scored_predictions_total", result="correct"),
            self._sample("selected_records_total"),
            self._sample("chunk_duration_seconds_count"),
            self._sample("chunk_duration_seconds_sum"),
            self._sample("units", partition="0") or self._now.units,  # a stopped worker has none
            self._sample("checkpoints_total"),
        )
        if self._now.records >= len(self._history) * self._total / _TREND_LENGTH:
            self._history.append(self._now)

    def totals(self) -> dict[str, float]:
        return {
            "records": int(self._now.records),
            "predictions": self._predictions,
            "accuracy": _ratio(self._now.correct, self._now.records),
            "checkpoints": int(self._now.checkpoints),
        }

    def __rich__(self) -> RenderableType:
        now, history = self._now, self._history
        steps = [_Reading(*map(sub, after, before)) for before, after in pairwise(history)]
        table = Table("", Column("so far", justify="right"), "over the stream", box=None)
        table.add_row(
            "accuracy",
            f"{_ratio(now.correct, now.records):.1%}",
            _trend([_ratio(step.correct, step.records) for step in steps]),
        )
        table.add_row(
            "selection ratio",
            f"{_ratio(now.selected, now.records):.1%}",
            _trend([_ratio(step.selected, step.records) for step in steps]),
        )
        table.add_row("units", f"{now.units:,.0f}", _trend([past.units for past in history[1:]]))
        table.add_row(
            "chunk latency",
            f"{1000 * _ratio(now.chunk_seconds, now.chunks):.1f} ms",
            _trend([_ratio(step.chunk_seconds, step.chunks) for step in steps]),
        )
        counts = (
            f"{now.records:,.0f} records in, {self._predictions:,} predictions out, "
            f"{now.checkpoints:,.0f} checkpoints"
        )
        bar = ProgressBar(self._total, self._predictions)
        return Panel(Group(table, "", counts, bar), title="ranlsh learns Pendigits", width=68)

    def _sample(self, name: str, **labels: str) -> float:
        return self._metrics.registry.get_sample_value(f"ranlsh_{name}", labels) or 0


def _ratio(part: float, whole: float) -> float:
    return part / whole if whole else 0.0


def _trend(values: list[float]) -> Text:
    low, high = min(values, default=0), max(values, default=0)
    levels = (round(_ratio(value - low, high - low) * (len(_BARS) - 1)) for value in values)
    return Text("".join(_BARS[level] for level in levels), style="cyan")
