"""Compare the three similarity measures: accuracy in both hosts, and cost as features grow.

python -m benchmarks.similarity DATA_FOLDER
"""

import itertools
import time
from pathlib import Path

import click
import numpy as np

from benchmarks.datasets import HOLDOUT, Rows, data_argument, load, split
from benchmarks.tables import print_table
from ranlsh import Model
from ranlsh._learners.similarity.measures import MEASURES

PAIRINGS = list(itertools.product(("takagi-sugeno", "kmeans"), MEASURES))
FEATURES = (8, 32, 128, 512, 2048)
SETS = 64


def accuracy(orders: list[Rows], rows: int, kind: str, similarity: str) -> str:
    """Predict, then learn, over the first `rows` of each order."""
    right = []
    for records, labels in orders:
        predictions = Model(kind, similarity=similarity).predict_learn(
            records[:rows], labels[:rows]
        )
        right += [found == label for found, label in zip(predictions.labels, labels, strict=False)]
    return f"{100 * np.mean(right):.1f}"


def microseconds(similarity: str, features: int) -> str:
    """CPU time to compare a record with every set and add it to the most similar."""
    x = np.random.default_rng(0).normal(size=(SETS + 1000, features))
    measure = MEASURES[similarity]()
    for index in range(SETS):
        measure.start(index, x[index])
    started = time.process_time()
    for record in x[SETS:]:
        measure.add(measure.similarities(record).argmax(), record)
    return f"{(time.process_time() - started) / len(x[SETS:]) * 1e6:.0f}"


@click.command(help=__doc__)
@data_argument
def main(data: Path) -> None:
    overall, early = [], []
    for name in HOLDOUT:
        rows = load(data, name)
        orders = [split(rows, seed)[0] for seed in range(10)]
        overall.append([name, *(accuracy(orders[:3], 3000, *pairing) for pairing in PAIRINGS)])
        early.append([name, *(accuracy(orders, 100, *pairing) for pairing in PAIRINGS)])
    header = ["", *map(", ".join, PAIRINGS)]
    print_table("Accuracy over the first 3,000 records, 3 orders", header, overall)
    print_table("Accuracy over the first 100 records, 10 orders", header, early)
    costs = [[name, *(microseconds(name, features) for features in FEATURES)] for name in MEASURES]
    print_table(f"µs a record against {SETS} sets", ["features", *map(str, FEATURES)], costs)


if __name__ == "__main__":
    main()
