"""How long `forget` takes when the wrong labels lie far back, and how serving fares meanwhile.

python -m benchmarks.forgetting DATA
"""

import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from pathlib import Path

import click
import numpy as np

from benchmarks import rig
from benchmarks.datasets import data_argument, load
from benchmarks.latency import delays
from benchmarks.tables import print_table
from tests.support.application import Application


def forget(app: Application, offsets: str) -> float:
    """The command returns once every worker serves the rebuilt model."""
    time.sleep(3)  # until the traffic flows
    started = time.monotonic()
    command = ["forget", *app.connection, "--name", app.name, "--offsets", offsets]
    subprocess.run([sys.executable, "-m", "ranlsh_worker", *command], check=True)
    return time.monotonic() - started


@click.command(help=__doc__)
@data_argument
@click.option("--examples", default=1_000_000, show_default=True, help="After the wrong ones.")
@click.option("--rate", default=1000, show_default=True, help="Records a second meanwhile.")
@click.option("--seconds", default=45, show_default=True, help="How long they flow.")
def main(data: Path, examples: int, rate: int, seconds: int) -> None:
    messages = rig.messages(load(data, "letter"))
    with rig.kafka() as new_app:
        app = new_app(1)
        with rig.Worker(app) as worker, ThreadPoolExecutor(1) as pool:
            app.send(islice(messages, examples + 2000))
            worker.until("ranlsh_labelled_records_total", examples + 2000)
            forgetting = pool.submit(forget, app, "1000:2000")
            served = 1000 * delays(app, list(islice(messages, rate * seconds)), rate)
            row = [f"{forgetting.result():.1f}", *map(round, np.percentile(served, [50, 99, 100]))]
    print_table("Forget", ["seconds", "served p50, ms", "p99", "longest"], [row])


if __name__ == "__main__":
    main()
