"""The benchmark sets, read from a folder of NAME.csv.gz files with a `label` column."""

from pathlib import Path
from typing import Any, NamedTuple

import click
import numpy as np
import pandas as pd

HOLDOUT = ("adult", "bank", "letter", "magic", "optdigits", "pendigits", "semeion", "shuttle")
STREAMS = (
    "elec2",
    "weather",
    "outdoor",
    "covtype",
    "sea",
    "interchanging_rbf",
    "moving_squares",
    "transient_chessboard",
)

data_argument = click.argument(
    "data", type=click.Path(exists=True, file_okay=False, path_type=Path)
)


class Rows(NamedTuple):
    records: list[dict[str, Any]]
    labels: list[Any]


def load(folder: Path, name: str) -> Rows:
    """The rows in file order, without those that have a missing value."""
    frame = pd.read_csv(folder / f"{name}.csv.gz", na_values="?").dropna()
    labels = frame.pop("label").tolist()
    return Rows(frame.to_dict("records"), labels)


def split(rows: Rows, seed: int) -> tuple[Rows, Rows]:
    """Shuffle, and return the half to learn and the half to score."""
    order = np.random.default_rng(seed).permutation(len(rows.labels))
    # Copied, so that records lie in memory in their new order, as they would coming off a topic.
    learn, score = (
        Rows([dict(rows.records[i]) for i in half], [rows.labels[i] for i in half])
        for half in np.array_split(order, 2)
    )
    return learn, score
