"""Reproduce Tables 2, 3 and 4 and Figures 2 and 3 of the RAN-LSH paper.

python -m benchmarks.paper DATA_FOLDER
"""

import math
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import click
import numpy as np
import pandas as pd
from scipy.stats import ttest_ind
from threadpoolctl import threadpool_limits

from benchmarks import paper_figures
from benchmarks.datasets import HOLDOUT, Rows, data_argument, load, split
from benchmarks.paper_protocol import PARTITIONS, THREE_SETS, UNCAPPED, initialised
from benchmarks.tables import print_table

RAN = {"kind": "ran"}
MARGIN = {"kind": "ran-mrg", **UNCAPPED}
TOLERANT = {
    f"θp = {distance}": {"kind": "paper", "tolerant_distance": distance, **UNCAPPED}
    for distance in (math.inf, 10, 3)
}
Columns = dict[str, dict[str, Any]]


class Run(NamedTuple):
    accuracy: float
    seconds: float
    selected: int
    units: int


def run_sequence(name: str, rows: Rows, seed: int, settings: dict[str, Any]) -> Run:
    """Time and selection count from the end of the initial records, as in the paper."""
    learn, score = split(rows, seed)
    model, rest = initialised(name, learn, **settings)
    selected, started = model.selected, time.process_time()
    model.learn(*rest)
    model.flush()
    seconds = time.process_time() - started
    right = np.equal(model.predict(score.records).labels, score.labels)
    return Run(100 * right.mean(), seconds, model.selected - selected, model.units)


@dataclass
class Experiment:
    """Runs each pairing of a set and a model once, however many tables show it."""

    sets: dict[str, Rows]
    sequences: int
    seconds: float
    done: dict[str, pd.DataFrame] = field(default_factory=dict)

    def runs(self, name: str, settings: dict[str, Any]) -> pd.DataFrame:
        key = f"{name} {settings}"
        if key not in self.done:
            deadline, runs = time.process_time() + self.seconds, []
            while not runs or (len(runs) < self.sequences and time.process_time() < deadline):
                runs.append(run_sequence(name, self.sets[name], len(runs), settings))
            self.done[key] = pd.DataFrame(runs)
        return self.done[key]

    def table(
        self, title: str, names: tuple[str, ...], columns: Columns, measure: str, test: bool = False
    ) -> None:
        """With `test`, stars mark a difference from the first column at the 5% and 1% levels."""
        rows = []
        for name in names:
            samples = [self.runs(name, settings)[measure] for settings in columns.values()]
            cells = [summary(s) + (stars(s, samples[0]) if test else "") for s in samples]
            rows.append([name, *cells])
        print_table(title, ["", *columns], rows)


def summary(sample: pd.Series) -> str:
    """Mean ± deviation (sequences)."""
    digits = {"accuracy": 1, "seconds": 2}.get(str(sample.name), 0)
    deviation = f" ± {sample.std():.{digits}f}" if len(sample) > 1 else ""
    return f"{sample.mean():.{digits}f}{deviation} ({len(sample)})"


def stars(sample: pd.Series, baseline: pd.Series) -> str:
    if min(len(sample), len(baseline)) < 2 or baseline.nunique() == 1:
        return ""
    p = ttest_ind(sample, baseline, equal_var=False).pvalue
    return " " + "\\*" * sum(p < level for level in (0.05, 0.01)) if p < 0.05 else ""


@click.command(help=__doc__)
@data_argument
@click.option("--sequences", default=30, show_default=True, help="The most for a cell.")
@click.option(
    "--seconds", default=10.0, show_default=True, help="CPU time after which a cell starts no more."
)
@click.option(
    "--figures",
    default="docs",
    show_default=True,
    type=click.Path(exists=True, file_okay=False, path_type=Path),
)
def main(data: Path, sequences: int, seconds: float, figures: Path) -> None:
    threadpool_limits(1)
    sets = {name: load(data, name) for name in HOLDOUT}
    paper_figures.granularity(sets, figures / "paper-granularity.png")
    paper_figures.unit_selection(sets, figures / "paper-unit-selection.png")
    experiment = Experiment(sets, sequences, seconds)
    unbounded = TOLERANT["θp = inf"]

    by_partitions = {f"P = {p}": unbounded | {"partitions": p} for p in PARTITIONS}
    for measure in "seconds", "accuracy":
        experiment.table(
            f"Table 2: {measure}", THREE_SETS, {"RAN-MRG": MARGIN} | by_partitions, measure
        )
    by_selection = {"RAN": RAN, "RAN-MRG": MARGIN, "RAN-LSH": unbounded}
    for measure in "accuracy", "seconds", "selected":
        experiment.table(f"Table 3: {measure}", THREE_SETS, by_selection, measure, test=True)
    by_distance = {"RAN-MRG": MARGIN} | TOLERANT | {"default": {"kind": "paper"}}
    for measure in "accuracy", "seconds", "units":
        experiment.table(f"Table 4: {measure}", HOLDOUT, by_distance, measure)


if __name__ == "__main__":
    main()
