"""Accuracy on 12 partitions: one shared model, beside a model for each and one partition.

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


def accuracy(app: Application, rows: datasets.Rows, rate: int | None, *options: str) -> float:
    """Of what is published for the second half. Without a rate, all is sent before the start."""
    records = [
        (str(row), json.dumps({**record, "label": label}))
        for row, (record, label) in enumerate(zip(*rows, strict=True))
    ]
    with closing(app), ExitStack() as stack:
        if not rate:
            app.send(records)
            stack.enter_context(rig.Worker(app, *options))
        else:
            stack.enter_context(rig.two_workers(app, *options))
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
                accuracy(new_app(PARTITIONS), rows, None),
                accuracy(new_app(PARTITIONS), rows, rate, "--shared"),
                accuracy(new_app(PARTITIONS), rows, None, "--shared"),
            )
            table.append([name, *(f"{100 * share:.1f}" for share in shares)])
    heads = ["", "one partition", "12 models", "shared, two workers", "shared, as a backlog"]
    print_table("Accuracy on the second half", heads, table)


if __name__ == "__main__":
    main()
