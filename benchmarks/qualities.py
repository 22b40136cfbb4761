"""The default model beyond accuracy: calibration, rare and unknown classes, bounds and start-up.

python -m benchmarks.qualities DATA
"""

import subprocess
import sys
import time
from pathlib import Path

import click
import numpy as np
from sklearn.metrics import roc_auc_score

from benchmarks.datasets import HOLDOUT, Rows, data_argument, load, split
from benchmarks.tables import print_table
from ranlsh import Model

BINS = 15
RARE_CENTRE = np.array([0, 0, 2, -2, 2, 0])


def calibration_error(rows: Rows, seed: int) -> float:
    learn, score = split(rows, seed)
    model = Model()
    model.learn(*learn)
    predictions = model.predict(score.records)
    confidence = predictions.probabilities.max(axis=1)
    surplus = np.equal(predictions.labels, score.labels) - confidence
    return np.abs(np.bincount((confidence * BINS).astype(int), surplus)).sum() / len(surplus)


def unknown_class_area(rows: Rows, unseen: object) -> float:
    learn, score = split(rows, 0)
    model = Model()
    model.learn(learn.records, [None if label == unseen else label for label in learn.labels])
    return roc_auc_score(
        np.not_equal(score.labels, unseen), model.predict(score.records).similarity
    )


def noisy_stream(rng: np.random.Generator, rows: int) -> tuple[np.ndarray, np.ndarray]:
    """Two classes that overlap, and a third of one row in 1,000 in a region of its own."""
    x = rng.normal(size=(rows, 6))
    y = (x[:, 0] * x[:, 1] + rng.normal(0, 0.3, rows) > 0).astype(int)
    rare = rng.random(rows) < 0.001
    x[rare], y[rare] = 0.5 * x[rare] + RARE_CENTRE, 2
    return x, y


def best_possible() -> str:
    """Recall and precision of the rule that knows the stream's true densities."""
    x, y = noisy_stream(np.random.default_rng(0), 2_000_000)
    odds = (np.square(x) / 2 - 2 * np.square(x - RARE_CENTRE)).sum(axis=1) + np.log(2**6 / 999)
    return f"recall {np.mean(odds[y == 2] > 0):.2f}, precision {np.mean(y[odds > 0] == 2):.2f}"


def resident_megabytes() -> float:
    return int(Path("/proc/self/statm").read_text().split()[1]) * 4096 / 1e6


def long_run(millions: int) -> list[list[object]]:
    rng, model, table = np.random.default_rng(0), Model(), []
    for million in range(1, millions + 1):
        seconds, counts = 0.0, np.zeros(3)
        for _ in range(1000):
            x, y = noisy_stream(rng, 1000)
            started = time.process_time()
            alarms = np.equal(model.predict_learn(x, y).labels, 2)
            seconds += time.process_time() - started
            counts += np.sum([alarms & (y == 2), y == 2, alarms], axis=1)
        sizes = [model.units, model.buckets, len(model.to_bytes()) // 1000]
        shares = [f"{counts[0] / total:.2f}" for total in counts[1:]]
        table.append([million, f"{seconds:.1f}", f"{resident_megabytes():.0f}", *sizes, *shares])
    return table


def seconds_to_start() -> float:
    started = time.monotonic()
    code = (
        "import ranlsh_worker.cli.commands.run, ranlsh_worker.learning.models as p; p.warm_up(None)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
    return time.monotonic() - started


@click.command(help=__doc__)
@data_argument
def main(data: Path) -> None:
    seconds_to_start()
    print(f"With its kernels cached, a worker's model is ready in {seconds_to_start():.1f} s")
    header = ["million rows", "µs a record", "process, MB", "units", "buckets", "file, kB"]
    print_table("A noisy stream", [*header, "rare recall", "rare precision"], long_run(5))
    print(f"\nThe Bayes rule has {best_possible()}")

    sets = {name: load(data, name) for name in HOLDOUT}
    errors = [np.mean([calibration_error(rows, n) for n in range(5)]) for rows in sets.values()]
    print_table("Expected calibration error", HOLDOUT, [[f"{error:.3f}" for error in errors]])
    areas = [unknown_class_area(sets["pendigits"], digit) for digit in range(10)]
    print(f"\nAUROC for a digit never learned: mean {np.mean(areas):.3f}, lowest {min(areas):.3f}")


if __name__ == "__main__":
    main()
