"""Driving a partition, and the command line, without a broker."""

import csv
import gzip
import json
import subprocess
import sys
from functools import cache
from importlib.resources import files

import numpy as np

from ranlsh_worker.serde.input.batch import Chunk

PENDIGITS = files("ranlsh_worker") / "data" / "pendigits.csv.gz"


@cache
def _pendigits():
    with gzip.open(PENDIGITS, "rt") as lines:
        return list(csv.DictReader(lines))


def pendigits(count):
    return [{name: int(cell) for name, cell in row.items()} for row in _pendigits()[:count]]


def payments(count, seed=0):
    """The amount tells fraud, and the hour tells nothing."""
    random = np.random.default_rng(seed)
    amounts, hours = random.normal(size=(2, count)).round(3).tolist()
    risks = np.array(amounts) * 2 + random.logistic(size=count)
    return [
        {"amount": amount, "hour": hour, "label": "fraud" if risk > 3 else "fine"}
        for amount, hour, risk in zip(amounts, hours, risks, strict=True)
    ]


def write_csv(path, rows):
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]), lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)
    return path


def feed(partition, records, *, start=0, timestamps=None):
    """Process records as one chunk. Bytes and None go in as they are, and the rest as JSON."""
    values = [r if isinstance(r, bytes | None) else json.dumps(r).encode() for r in records]
    offsets = range(start, start + len(values))
    return partition.process(Chunk(values, offsets, timestamps or [0] * len(values)))


def answers(outcome):
    return [json.loads(value) for value in outcome.predictions.values]


def reasons(outcome):
    return [rejection.reason for rejection in outcome.rejections]


def ranlsh(*arguments, **options):
    command = [sys.executable, "-m", "ranlsh_worker", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=180, **options)
