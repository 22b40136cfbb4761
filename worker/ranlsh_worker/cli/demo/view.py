"""The demo's views of the worker. Their figures are the worker's own metrics."""

from collections import defaultdict
from collections.abc import Callable
from itertools import pairwise

from rich.console import Group, RenderableType
from rich.panel import Panel
from rich.progress_bar import ProgressBar
from rich.table import Column, Table
from rich.text import Text

from ranlsh_worker.monitoring.metrics import Metrics

_LONGEST_LEAD = 3500
_BARS = "▁▂▃▄▅▆▇█"
_TREND_LENGTH = 32
_FOUND, _MISTAKEN, _MISSED = (
    f"positive_checks_total {result}"
    for result in ("true_positive", "false_positive", "false_negative")
)

Reading = dict[str, float]
"""By a metric's name, summed over its labels, and by its name and the value of one of them."""
Row = tuple[str, str, Text]


class DemoView:
    title = "ranlsh learns Pendigits"

    def __init__(self, metrics: Metrics, total: int) -> None:
        self._metrics = metrics
        self._total = total
        self._predictions = 0
        self._now: Reading = defaultdict(float)
        self._history: list[Reading] = [self._now]

    @property
    def is_complete(self) -> bool:
        return min(self._predictions, self._now["labelled_records_total"]) >= self._total

    def update(self, new_predictions: int) -> None:
        self._predictions += new_predictions
        now: Reading = defaultdict(float)
        for metric in self._metrics.registry.collect():
            for sample in metric.samples:
                name = sample.name.removeprefix("ranlsh_")
                for key in (name, *(f"{name} {each}" for each in sample.labels.values())):
                    now[key] += sample.value
        now["units 0"] = now["units 0"] or self._now["units 0"]  # a stopped worker has none
        self._now = now
        if now["labelled_records_total"] >= len(self._history) * self._total / _TREND_LENGTH:
            self._history.append(now)

    def may_send(self, count: int) -> bool:
        """On a slow machine, the records would otherwise run out before any label is joined."""
        return count < self._now["labelled_records_total"] + _LONGEST_LEAD

    def totals(self) -> dict[str, float]:
        return {
            "records": int(self._now["records_total"]),
            "predictions": self._predictions,
            "accuracy": _share(self._now, "scored_predictions_total correct", "records_total"),
            "checkpoints": int(self._now["checkpoints_total"]),
        }

    def __rich__(self) -> RenderableType:
        table = Table("", Column("so far", justify="right"), "over the stream", box=None)
        for row in self._rows():
            table.add_row(*row)
        counts = (
            f"{self._now['records_total']:,.0f} records in, {self._predictions:,} predictions out, "
            f"{self._now['checkpoints_total']:,.0f} checkpoints"
        )
        bar = ProgressBar(self._total, self._predictions)
        return Panel(Group(table, "", counts, bar), title=self.title, width=68)

    def _rows(self) -> list[Row]:
        seconds = "chunk_duration_seconds"
        return [
            self._ratio("accuracy", "scored_predictions_total correct", "records_total"),
            self._ratio("selection ratio", "selected_records_total", "records_total"),
            self._level("units", "units 0"),
            self._ratio(
                "chunk latency",
                f"{seconds}_sum",
                f"{seconds}_count",
                show=lambda mean: f"{1000 * mean:.1f} ms",
            ),
        ]

    def _ratio(
        self, title: str, part: str, *whole: str, show: Callable[[float], str] = "{:.1%}".format
    ) -> Row:
        steps = (
            {key: after[key] - before[key] for key in (part, *whole)}
            for before, after in pairwise(self._history)
        )
        trend = _trend([_share(step, part, *whole) for step in steps if any(step.values())])
        return title, show(_share(self._now, part, *whole)), trend

    def _level(self, title: str, key: str) -> Row:
        return title, f"{self._now[key]:,.0f}", _trend([past[key] for past in self._history[1:]])


class JoinView(DemoView):
    title = "ranlsh finds the sevens, from late labels alone"

    def totals(self) -> dict[str, float]:
        return super().totals() | {
            "precision": _share(self._now, _FOUND, _FOUND, _MISTAKEN),
            "recall": _share(self._now, _FOUND, _FOUND, _MISSED),
            "late_labels": int(self._now["examples_total late"]),
            "default_labels": int(self._now["examples_total default"]),
        }

    def _rows(self) -> list[Row]:
        return [
            self._ratio("precision", _FOUND, _FOUND, _MISTAKEN),
            self._ratio("recall", _FOUND, _FOUND, _MISSED),
            self._level("waiting", "join_waiting_records"),
            self._level("labelled 7", "examples_total late"),
            self._level("never labelled", "examples_total default"),
            self._level("units", "units 0"),
        ]


def _share(reading: Reading, part: str, *whole: str) -> float:
    total = sum(reading[key] for key in whole)
    return reading[part] / total if total else 0.0


def _trend(values: list[float]) -> Text:
    low, high = min(values, default=0), max(values, default=0)
    levels = (round((value - low) / (high - low or 1) * (len(_BARS) - 1)) for value in values)
    return Text("".join(_BARS[level] for level in levels), style="cyan")
