"""Accuracy on 12 partitions: live and as a backlog, beside one partition.

python -m benchmarks.wide_topic DATA
"""

import json
from contextlib import ExitStack, closing
from pathlib import Path
from statistics import fmean

import click

from benchmarks import datasets, rig
from benchmarks.tables import print_table
from tests.support.application import Application

SETS = ("letter", "pendigits", "optdigits", "magic")
PARTITIONS = 12


def accuracy(app: Application, rows: datasets.Rows, rate: int | None) -> float:
    """Of what is published for the second half. Without a rate, all is sent before the start."""
    records = [
        (str(row), json.dumps({**record, "label": label}))
        for row, (record, label) in enumerate(zip(*rows, strict=True))
    ]
    with closing(app), ExitStack() as stack:
        if not rate:
            app.send(records)
            stack.enter_context(rig.Worker(app))
        else:
            stack.enter_context(rig.workers(app, 2))
            for batch in rig.paced(records, rate):
                app.send(batch)
        app.drain()
        answers = {int(m.key()): json.loads(m.value()) for m in app.read(app.predictions)}
    second_half = range(len(records) // 2, len(records))
    return fmean(rows.labels[row] == answers[row]["prediction"] for row in second_half)


@click.command(help=__doc__)
@datasets.data_argument
@click.option("--rate", default=1000, show_default=True, help="Records a second.")
@click.option("--set", "names", multiple=True, default=SETS, show_default=True)
def main(data: Path, rate: int, names: tuple[str, ...]) -> None:
    table = []
    with rig.kafka() as new_app:
        for name in names:
            first, second = datasets.split(datasets.load(data, name), seed=0)  # some are sorted
            rows = datasets.Rows(first.records + second.records, first.labels + second.labels)
            shares = (
                accuracy(new_app(1), rows, None),
                accuracy(new_app(PARTITIONS), rows, rate),
                accuracy(new_app(PARTITIONS), rows, None),
            )
            table.append([name, *(f"{100 * share:.1f}" for share in shares)])
    heads = ["", "one partition", "12, live on two workers", "12, as a backlog"]
    print_table("Accuracy on the second half", heads, table)


if __name__ == "__main__":
    main()
