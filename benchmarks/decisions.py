"""What the options for decisions gain and cost, in the worker's own steps.

python -m benchmarks.decisions DATA [ask] [embed] [reasons] [fields]
"""

import json
import random
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import pairwise
from pathlib import Path
from statistics import fmean
from typing import Any

import click
import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import normalize

from benchmarks.datasets import data_argument, load
from benchmarks.tables import print_table
from ranlsh import warm_up
from ranlsh_worker.monitoring.fields import FieldGauges
from ranlsh_worker.offline.log import chunks, with_late_labels
from ranlsh_worker.offline.simulation import Simulation
from ranlsh_worker.serving import embedder
from ranlsh_worker.settings import RecordSettings

SHARE = 0.05
SHUFFLES = 3
MOST_ROWS = 20_000
REFITS = 5
ALERT_ABOVE = 0.3
"""As in RanlshFieldShifted."""
FACTORS = (2.2, 100)
"""Kilograms to pounds, and dollars to cents."""

Rows = list[dict[str, Any]]


def rows_of(data: Path, name: str) -> Rows:
    return [record | {"label": label} for record, label in zip(*load(data, name), strict=True)]


def serve(rows: Rows, delay: int = 0, **options: Any) -> tuple[Rows, float]:
    """Each row's output, and the CPU seconds for a row."""
    settings = RecordSettings(**options)
    log = with_late_labels(map(dict, rows), delay, "id", "label", settings.only_asked)
    with Simulation(settings) as worker:
        worker.server.hints.expect_labels()
        ready = list(chunks(log, worker.chunk_size(1000)))
        started = time.process_time()
        outcomes = [outcome for chunk in ready for outcome in worker.process(chunk)]
        seconds = (time.process_time() - started) / len(rows)
    outputs = (value for outcome in outcomes for value in outcome.predictions.values)
    return list(map(json.loads, outputs)), seconds


def second_half(rows: Rows) -> slice:
    return slice(len(rows) // 2, len(rows))


def accuracy(outputs: Rows, rows: Rows, part: slice) -> float:
    pairs = zip(outputs[part], rows[part], strict=True)
    return 100 * fmean(each["prediction"] == row["label"] for each, row in pairs)


def ask(data: Path) -> None:
    def one_shuffle(rows: Rows, seed: int) -> list[float]:
        rng, half = random.Random(seed), second_half(rows)
        rng.shuffle(rows)
        kept = set(rng.sample(range(len(rows)), round(SHARE * len(rows))))
        few, _ = serve([row if n in kept else row | {"label": None} for n, row in enumerate(rows)])
        asked, _ = serve(rows, ask=SHARE, only_asked=True)
        by_chance, by_asking = accuracy(few, rows, half), accuracy(asked, rows, half)
        stated = 100 * fmean(each["confidence"] for each in asked[half])
        return [by_chance, by_asking, by_asking - by_chance, stated]

    results = {}
    for name in ("letter", "pendigits", "optdigits", "magic", "banking77"):
        rows = rows_of(data, name)
        results[name] = np.mean([one_shuffle(rows, seed) for seed in range(SHUFFLES)], axis=0)
    results["mean"] = np.mean(list(results.values()), axis=0)
    header = ("", "5% at random", "`--ask 0.05`", "Gain", "Mean confidence with `--ask`")
    lines = ([name, *(f"{each:.1f}" for each in figures)] for name, figures in results.items())
    print_table("Accuracy on the second half, %", header, lines)


def embed(data: Path) -> None:
    rows, source = rows_of(data, "banking77"), embedder.load(None)
    parts = slice(500, 1000), second_half(rows)
    options: dict[str, Any] = {"embed": ("text",), "embedder_fingerprint": source.fingerprint}
    started = time.process_time()
    vectors = [source.embed(row["text"]) for row in rows]
    embedding = (time.process_time() - started) / len(rows)

    def ours(given: Rows, before: float, **options: Any) -> list[str]:
        outputs, seconds = serve(given, **options)
        cost = f"{1e3 * (before + seconds):.2f}"
        return [*(f"{accuracy(outputs, rows, part):.1f}" for part in parts), cost]

    def lines() -> Iterator[Iterable[str]]:
        yield "words alone", *ours(rows, 0)
        field = RecordSettings(**options).embeddings["text"]
        embedded = [row | {field: vector} for row, vector in zip(rows, vectors, strict=True)]
        yield "`--embed text`", *ours(embedded, embedding, **options)
        x, y = normalize(vectors), np.array([row["label"] for row in rows])
        yield "logistic regression", *(f"{refitted(x, y, part):.1f}" for part in parts), ""

    header = ("", "Rows 500 to 1,000", "Second half", "CPU ms a record")
    print_table(
        f"Accuracy on banking77, %. Embedding takes {1e3 * embedding:.2f} ms", header, lines()
    )


def refitted(x: Any, y: Any, part: slice) -> float:
    """The accuracy of a batch model that is fitted anew to all rows so far, several times."""
    edges = np.linspace(part.start, part.stop, REFITS + 1).astype(int)
    peer = LogisticRegression(C=30, max_iter=300)
    hits = [peer.fit(x[:a], y[:a]).predict(x[a:b]) == y[a:b] for a, b in pairwise(edges)]
    return 100 * float(np.concatenate(hits).mean())


def reasons(data: Path) -> None:
    def line(name: str, positive: str) -> list[str]:
        rows = rows_of(data, name)[:MOST_ROWS]
        ways = ({}, {"reasons": 3}, {"reasons": 3, "threshold": 0.5})
        serve(rows[:900], reasons=3)  # loads the kernels
        runs = [serve(rows, 1000, positive=positive, **options) for options in ways]
        flagged = fmean(bool(each["reasons"]) for each in runs[-1][0])
        return [name, *(f"{1e6 * seconds:.0f}" for _, seconds in runs), f"{flagged:.1%}"]

    names, positives = (
        ("amazon_access", "ai4i", "telco_churn", "sms_spam"),
        ("0", "1", "Yes", "spam"),
    )
    header = ("", "No reasons", "`--reasons 3`", "And `--threshold 0.5`", "Flagged")
    print_table("CPU µs a record, with labels 1,000 rows late", header, map(line, names, positives))


def shifts(worker: Simulation, rows: Rows) -> dict[str, float]:
    """`ranlsh_field_shift` after these rows, by field, the most relevant first."""
    for chunk in chunks(rows, len(rows)):
        list(worker.process(chunk))
    gauges = FieldGauges()
    gauges.look(0, worker.server.watch, worker.model)
    [shift] = [family for family in gauges.collect() if family.name == "ranlsh_field_shift"]
    return {sample.labels["field"]: sample.value for sample in shift.samples}


def fields(data: Path) -> None:
    def line(name: str) -> list[str]:
        rows, worker = rows_of(data, name)[:MOST_ROWS], Simulation(RecordSettings())
        steps = [rows[start : start + 500] for start in range(0, len(rows) - 499, 500)]
        looks = [shifts(worker, step) for step in steps[:-1]][1:]
        high = Counter(field for look in looks for field in look if look[field] > ALERT_ABOVE)
        number = next(field for field in looks[-1] if not isinstance(rows[0][field], str))
        changed = (
            [row | {number: row[number] * factor, "label": None} for row in steps[-1]]
            for factor in FACTORS
        )
        return [
            name,
            f"{max(max(look.values()) for look in looks):.2f}",
            ", ".join(high) or "none",
            number,
            *(f"{shifts(worker, each)[number]:.2f}" for each in changed),
        ]

    names = ("adult", "ai4i", "amazon_access", "telco_churn", "clicks", "flights")
    header = ("", "Highest, as sent", "Ever above 0.3", "Changed", *(f"Times {f}" for f in FACTORS))
    print_table("`ranlsh_field_shift`, looked at every 500 rows", header, map(line, names))


PARTS = {part.__name__: part for part in (ask, embed, reasons, fields)}


@click.command(help=__doc__)
@data_argument
@click.argument("parts", nargs=-1, type=click.Choice(list(PARTS)))
def main(data: Path, parts: tuple[str, ...]) -> None:
    warm_up()
    for name in parts or PARTS:
        PARTS[name](data)


if __name__ == "__main__":
    main()
