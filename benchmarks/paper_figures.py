"""Figures 2 and 3 of the RAN-LSH paper, each from one sequence. They look inside the model."""

import math
from dataclasses import astuple
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from benchmarks.datasets import Rows, split
from benchmarks.paper_protocol import PARTITIONS, THREE_SETS, initialised
from ranlsh._learners.paper.hashing import hash_distances
from ranlsh._learners.paper.learner import Fitted


def fit(name: str, rows: Rows, **settings: Any) -> tuple[Fitted, np.ndarray]:
    """The parts of a trained model, and its training records as those parts saw them."""
    learn, _ = split(rows, seed=0)
    model, rest = initialised(name, learn, kind="paper", **settings)
    model.learn(*rest)
    model.flush()
    fitted = model._pipeline.learner._fitted
    x = model._pipeline.encoder.encode(learn.records).x
    return fitted, x * fitted.scale


def davies_bouldin(projections: np.ndarray, cells: np.ndarray) -> float:
    """Eq. 11 along one hash direction, over the cells that hold a record."""
    groups = [projections[cells == cell] for cell in np.unique(cells)]
    means, variances = np.array([(group.mean(), group.var()) for group in groups]).T
    separations = np.abs(means - means[:, None])
    np.fill_diagonal(separations, np.inf)
    return float(((variances + variances[:, None]) / separations).max(axis=1).mean())


def granularity(sets: dict[str, Rows], path: Path) -> None:
    """Figure 2."""
    figure = Figure(figsize=(9, 3.2), layout="constrained")
    left, right = figure.subplots(1, 2)
    for name in THREE_SETS:
        indices, kilobytes = [], []
        for partitions in PARTITIONS:
            fitted, x = fit(name, sets[name], partitions=partitions)
            # In units of the data's spread, so that the scaling that was chosen does not show.
            projections = x @ fitted.hash.axes / np.sqrt(x.var(axis=0).sum())
            indices.append(np.mean([*map(davies_bouldin, projections.T, fitted.hash.codes(x).T)]))
            kilobytes.append(sum(array.nbytes for array in astuple(fitted.table)) / 1000)
        left.plot(PARTITIONS, indices, marker="o", label=name)
        right.plot(PARTITIONS, kilobytes, marker="o")
    for axes, label in (left, "Davies-Bouldin index"), (right, "hash table, kB"):
        axes.set_xscale("log", base=2)
        axes.set_xticks(PARTITIONS, PARTITIONS)
        axes.set(xlabel="partitions P", ylabel=label)
    left.legend()
    figure.savefig(path, dpi=100)


def unit_selection(sets: dict[str, Rows], path: Path) -> None:
    """Figure 3: as the network grows, how many units Algorithm 6 finds around the newest."""
    figure = Figure(figsize=(9, 3.2), layout="constrained")
    for axes, name in zip(figure.subplots(1, 2), ("optdigits", "semeion"), strict=True):
        for distance in math.inf, 10, 3:
            codes = fit(name, sets[name], tolerant_distance=distance)[0].network.codes
            near = [
                np.sum(hash_distances(codes[:unit], code) <= distance)
                for unit, code in enumerate(codes)
            ]
            axes.plot(near, linewidth=1, label=f"θp = {distance}")
        axes.set(title=name, xlabel="units in the network", ylabel="units selected")
        axes.legend()
    figure.savefig(path, dpi=100)
