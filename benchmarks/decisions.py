"""What asking for labels, embedding texts and giving reasons gain and cost, in the worker's steps.

python -m benchmarks.decisions DATA [ask] [embed] [reasons]
"""

import json
import random
import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from statistics import fmean
from typing import Any

import click

from benchmarks.datasets import load
from benchmarks.tables import print_table
from ranlsh_worker import embedder
from ranlsh_worker.offline.log import chunks, with_late_labels
from ranlsh_worker.processing.models import warm_up
from ranlsh_worker.processing.partition import Partition
from ranlsh_worker.settings import PartitionSettings

SHARE = 0.05
SHUFFLES = 3
Rows = list[dict[str, Any]]


def rows_of(data: Path, name: str) -> Rows:
    return [record | {"label": label} for record, label in zip(*load(data, name), strict=True)]


def serve(rows: Rows, **options: Any) -> tuple[list[Any], float]:
    """Each row's prediction, and the CPU seconds for a row."""
    partition = Partition(0, PartitionSettings(**options))
    log = with_late_labels(map(dict, rows), 0, "id", "label", partition.settings.only_asked)
    ready = list(chunks(log, 1000))
    started = time.process_time()
    outputs = [value for chunk in ready for value in partition.process(chunk).predictions.values]
    seconds = (time.process_time() - started) / len(rows)
    return [json.loads(value)["prediction"] for value in outputs], seconds


def accuracy(predictions: list[Any], rows: Rows, part: slice | None = None) -> float:
    hits = [each == row["label"] for each, row in zip(predictions, rows, strict=True)]
    return 100 * fmean(hits[part or slice(len(rows) // 2, None)])


def ask(data: Path) -> None:
    def line(name: str) -> list[str]:
        rows, results = rows_of(data, name), []
        for seed in range(SHUFFLES):
            rng = random.Random(seed)
            rng.shuffle(rows)
            kept = set(rng.sample(range(len(rows)), round(SHARE * len(rows))))
            few = [row if n in kept else row | {"label": None} for n, row in enumerate(rows)]
            runs = serve(few), serve(rows, ask=SHARE, only_asked=True)
            results.append([accuracy(predictions, rows) for predictions, _ in runs])
        chance, asked = map(fmean, zip(*results, strict=True))
        return [name, f"{chance:.1f}", f"{asked:.1f}", f"{asked - chance:+.1f}"]

    names = ("letter", "pendigits", "optdigits", "magic", "banking77")
    header = ("Accuracy %", "5% at random", "`--ask 0.05`", "Gain")
    print_table("On the second half", header, map(line, names))


def embed(data: Path) -> None:
    rows, fingerprint = rows_of(data, "banking77"), embedder.load(None).fingerprint
    ways = {"no option": {}, "`--embed text`": {"embed": ("text",)}}

    def lines() -> Iterator[Iterable[str]]:
        for name, options in ways.items():
            predictions, seconds = serve(rows, embedder_fingerprint=fingerprint, **options)
            early, late = accuracy(predictions, rows, slice(500, 1000)), accuracy(predictions, rows)
            yield name, f"{early:.1f}", f"{late:.1f}", f"{1e3 * seconds:.2f}"

    print_table("banking77", ("", "Rows 500 to 1,000", "Second half", "CPU ms a record"), lines())


def reasons(data: Path) -> None:
    def line(name: str, positive: str) -> list[str]:
        rows = rows_of(data, name)[:20_000]
        ways = ({}, {"reasons": 3}, {"reasons": 3, "threshold": 0.5})
        seconds = [serve(rows, positive=positive, **options)[1] for options in ways]
        return [name, f"{1e6 * seconds[0]:.0f}", *(f"{s / seconds[0]:.1f}" for s in seconds[1:])]

    names, positives = ("telco_churn", "ai4i", "clicks", "sms_spam"), ("Yes", "1", "1", "spam")
    header = ("", "µs a record", "Times that, with `--reasons 3`", "And `--threshold 0.5`")
    print_table("The cost of reasons", header, map(line, names, positives))


PARTS = {part.__name__: part for part in (ask, embed, reasons)}


@click.command()
@click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("parts", nargs=-1, type=click.Choice(list(PARTS)))
def main(data: Path, parts: tuple[str, ...]) -> None:
    warm_up(None)
    for name in parts or PARTS:
        PARTS[name](data)


if __name__ == "__main__":
    main()
