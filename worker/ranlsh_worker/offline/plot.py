"""A pass over records as a picture: its course on the left, its probabilities on the right."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure, SubFigure
from matplotlib.ticker import PercentFormatter

from ranlsh_worker.offline.probabilities import Curve, Reliability
from ranlsh_worker.offline.score import Score

_FEWEST_IN_BIN = 5


def plot(learned: Score, scored: Score, title: str, path: Path) -> None:
    """The two scores differ only with a holdout."""
    figure = Figure(figsize=(12, 7.5), layout="constrained")
    left, right = figure.subfigures(1, 2, squeeze=False, width_ratios=(2, 1))[0]
    _course(left, learned)
    curve = scored.positive.ranking.curve() if scored.positive else None
    reliability = right.add_subplot(2 if curve else 1, 1, 1)
    _reliability(reliability, scored.reliability, "confidence")
    if scored.positive and curve:
        _reliability(reliability, scored.positive.reliability, "score")
        _precision_against_recall(right.add_subplot(2, 1, 2), curve)
    reliability.plot((0, 1), (0, 1), color="grey", linestyle=":")
    reliability.legend()
    _save(figure, title, path)


def plot_rivals(scores: Mapping[str, Score], title: str, path: Path) -> None:
    """Several models on the same examples."""
    figure = Figure(figsize=(12, 5), layout="constrained")
    course, square = figure.subplots(1, 2, width_ratios=(2, 1))
    curves = {name: s.positive and s.positive.ranking.curve() for name, s in scores.items()}
    for name, score in scores.items():
        scored, correct, *_ = np.array([*score.history[:-1:4], score.total], dtype=float).T
        course.plot(scored[1:], np.diff(correct) / np.diff(scored), label=name)
        if all(curves.values()) and (curve := curves[name]):
            square.step(curve.recall, curve.precision, label=name)
            _square(square, "recall", "precision")
        else:
            _reliability(square, score.reliability, name)
    course.set(xlabel="examples, in the order of serving", ylabel="recent accuracy")
    course.yaxis.set_major_formatter(PercentFormatter(1))
    course.legend()
    _save(figure, title, path)


def _save(figure: Figure, title: str, path: Path) -> None:
    for axes in figure.axes:
        axes.grid(alpha=0.3)
    figure.suptitle(title, parse_math=False)
    figure.savefig(path, dpi=120)


def _course(figure: SubFigure, score: Score) -> None:
    points = np.array([*score.history, score.total], dtype=float)
    scored, correct, considered, selected, units = points.T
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


def _reliability(axes: Axes, bins: Reliability, name: str) -> None:
    shown = bins.counts >= _FEWEST_IN_BIN
    counts = bins.counts[shown]
    axes.plot(bins.stated[shown] / counts, bins.hits[shown] / counts, "o-", label=name)
    _square(axes, "stated", "came true")


def _precision_against_recall(axes: Axes, curve: Curve) -> None:
    axes.step(curve.recall, curve.precision, color="C1")
    axes.axhline(curve.precision[-1], color="grey", linestyle=":")
    _square(axes, "recall", "precision")


def _square(axes: Axes, across: str, up: str) -> None:
    axes.set(xlabel=across, ylabel=up, xlim=(-0.02, 1.02), ylim=(-0.02, 1.02), aspect=1)
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
