"""Accuracy, selection ratio and units over a stream, as a picture."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from ranlsh_worker.offline.score import Score


def plot(score: Score, title: str, path: Path) -> None:
    points = np.array([*score.history, score.total], dtype=float)
    scored, correct, considered, selected, units = points.T
    figure = Figure(figsize=(8, 7), layout="constrained")
    accuracy, selection, size = figure.subplots(3, sharex=True)
    rates = (
        (accuracy, "accuracy", correct, scored),
        (selection, "selection ratio", selected, considered),
    )
    for axes, name, part, whole in rates:
        moved = np.flatnonzero(np.diff(whole)) + 1
        recent = np.diff(part)[moved - 1] / np.diff(whole)[moved - 1]
        axes.plot(scored[moved], recent, linewidth=0.8, alpha=0.5, label="recent")
        axes.plot(scored[moved], part[moved] / whole[moved], color="C0", label="so far")
        axes.set_ylabel(name)
        axes.yaxis.set_major_formatter(PercentFormatter(1))
    accuracy.legend()
    size.plot(scored, units)
    size.set(ylabel="units", xlabel="labelled records")
    for axes in figure.axes:
        axes.grid(alpha=0.3)
    figure.suptitle(title, parse_math=False)
    figure.savefig(path, dpi=120)
