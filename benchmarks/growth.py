"""How a worker's cost grows with the job, and its memory under a backlog.

python -m benchmarks.growth DATA
"""

import math
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path

import click
import numpy as np

from benchmarks import rig
from benchmarks.datasets import Rows, data_argument, load
from benchmarks.tables import print_table
from tests.support.application import Application

NewApp = Callable[[int], Application]
BASE = {"features": 16, "classes": 10, "units": 4096, "partitions": 1}
CHANGES = (
    {},
    {"features": 160},
    {"classes": 100},
    {"units": 40_960},
    {"partitions": 10},
    {"partitions": 64},
)
HEADER = ["", "CPU µs a record", "records a second", "peak memory, MB"]


def cells(pace: rig.Pace) -> list[str]:
    micros, rate = 1e6 / pace.per_cpu_second, round(pace.per_second, -3)
    return [f"{micros:.1f}", f"{rate:,.0f}", f"{pace.peak_megabytes:.0f}"]


def blobs(features: int, classes: int) -> Rows:
    """Five clusters a class, which overlap enough to fill any budget of units."""
    rng = np.random.default_rng(0)
    centres = rng.normal(0, 3 / math.sqrt(features), (5 * classes, features))
    clusters = rng.integers(len(centres), size=100_000)
    x = (centres[clusters] + rng.normal(size=(len(clusters), features))).round(3)
    names = [f"x{i}" for i in range(features)]
    return Rows(
        [dict(zip(names, row, strict=True)) for row in x.tolist()], (clusters // 5).tolist()
    )


def sizes(new_app: NewApp) -> Iterator[list[str]]:
    for change in CHANGES:
        job = BASE | change
        app = new_app(job["partitions"])
        app.send(islice(rig.messages(blobs(job["features"], job["classes"])), 600_000))
        pace = rig.drain(app, app.name, rig.worker(app, app.name, "--max-units", job["units"]), 60)
        yield [", ".join(f"{n:,} {name}" for name, n in (change or BASE).items()), *cells(pace)]


def backlogs(new_app: NewApp, rows: Rows, backlog: int) -> Iterator[list[str]]:
    for labels in rig.LABELLING:
        app = new_app(1)
        app.send(islice(rig.messages(rows, labels=labels), backlog))
        pace = rig.drain(app, app.name, rig.worker(app, app.name), math.inf)
        yield [f"labels {labels}", *cells(pace)]


@click.command(help=__doc__)
@data_argument
@click.option("--backlog", default=1_000_000, show_default=True)
def main(data: Path, backlog: int) -> None:
    with rig.kafka() as new_app:
        print_table("Synthetic records", HEADER, sizes(new_app))
        print_table("Letter", HEADER, backlogs(new_app, load(data, "letter"), backlog))


if __name__ == "__main__":
    main()
