"""What one worker spends on 100 partitions, beside one partition.

python -m benchmarks.partitions DATA
"""

import time
from itertools import islice
from pathlib import Path

import click

from benchmarks import rig
from benchmarks.datasets import Rows, data_argument, load
from benchmarks.tables import print_table
from tests.support.application import Application

IDLE_SECONDS = 20


def costs(app: Application, rows: Rows, rate: int, seconds: int) -> list[str]:
    """After 60,000 records, so that the model has left its warm-up."""
    messages = rig.messages(rows)
    with rig.Worker(app) as worker:
        app.send(islice(messages, 60_000))
        app.drain()
        before = worker.cpu_seconds()
        for batch in rig.paced(islice(messages, rate * seconds), rate):
            app.send(batch)
        app.drain()
        busy = worker.cpu_seconds() - before
        threads, descriptors = worker.threads(), worker.descriptors()
        time.sleep(35)  # past the last checkpoint
        before = worker.cpu_seconds()
        time.sleep(IDLE_SECONDS)
        idle = (worker.cpu_seconds() - before) / IDLE_SECONDS
        memory = worker.peak_megabytes()
    figures = (threads, descriptors, round(memory), round(1e6 * busy / (rate * seconds)))
    return [f"{worker.seconds_to_ready:.1f}", *map(str, figures), f"{idle:.1%}"]


@click.command(help=__doc__)
@data_argument
@click.option("--rate", default=1000, show_default=True, help="Records a second.")
@click.option("--seconds", default=30, show_default=True, help="One checkpoint's interval.")
def main(data: Path, rate: int, seconds: int) -> None:
    rows, table = load(data, "letter"), []
    with rig.kafka() as new_app:
        for partitions in (1, 100):
            table.append([partitions, *costs(new_app(partitions), rows, rate, seconds)])
    heads = ["partitions", "ready, s", "threads", "descriptors", "MB", "µs a record", "idle"]
    print_table(f"One worker at {rate:,} records a second", heads, table)


if __name__ == "__main__":
    main()
