"""What waiting records cost in memory, disk and checkpoints, and the time to rebuild their store.

python -m benchmarks.waiting DATA
"""

import json
import shutil
import time
from itertools import cycle, islice
from pathlib import Path

import click

from benchmarks import rig
from benchmarks.datasets import data_argument, load
from benchmarks.tables import print_table
from tests.support.outputs import settle

OPTIONS = ("--checkpoint-interval", 1, "-X", "group.instance.id=one")
FIRST_LABELS = 2000


def await_waiting(worker: rig.Worker, count: int) -> float:
    """Returns the most memory that it had meanwhile."""
    most = worker.own_megabytes()
    while worker.metric("ranlsh_join_waiting_records") < count:
        time.sleep(0.5)
        most = max(most, worker.own_megabytes())
    return most


@click.command(help=__doc__)
@data_argument
@click.option("--records", default=10_000_000, show_default=True)
def main(data: Path, records: int) -> None:
    rows, table = load(data, "letter"), []
    labelled = rig.messages(rows)
    with rig.kafka() as new_app:
        app = new_app(4)

        def describe(worker: rig.Worker, title: str, memory: float) -> None:
            checkpoints = worker.metric("ranlsh_checkpoints_total")
            app.send(islice(labelled, 1))
            worker.until("ranlsh_checkpoints_total", checkpoints + 1)
            disk = worker.metric("ranlsh_join_store_bytes") / 1e6
            saved = worker.metric("ranlsh_checkpoint_size_bytes") / 1e3
            figures = (memory, disk, saved, worker.seconds_to_ready)
            table.append([title, *(f"{figure:,.0f}" for figure in figures)])

        with rig.Worker(app, *OPTIONS) as worker:
            app.send(islice(labelled, FIRST_LABELS))
            worker.until("ranlsh_labelled_records_total", FIRST_LABELS)
            describe(worker, "none waiting", worker.own_megabytes())
            bodies = cycle([json.dumps(record)[1:].encode() for record in rows.records])
            app.send((b"w%d" % n, b'{"id":"w%d",%s' % (n, next(bodies))) for n in range(records))
            describe(worker, f"{records:,} waiting", await_waiting(worker, records))
            settle(app)
        for title in ("restarted", "restarted without its store"):
            with rig.Worker(app, *OPTIONS) as worker:
                describe(worker, title, await_waiting(worker, records))
            shutil.rmtree(app.state_dir)
    heads = ["", "own memory, MB", "disk, MB", "checkpoint, kB", "ready, s"]
    print_table("One worker on four partitions", heads, table)


if __name__ == "__main__":
    main()
