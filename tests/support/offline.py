"""Driving a worker, and the command line, without a broker."""

import csv
import gzip
import json
import subprocess
import sys
from dataclasses import replace
from functools import cache
from importlib.resources import files

import numpy as np

from ranlsh_worker.join.settings import JoinSettings
from ranlsh_worker.offline.simulation import Simulation
from ranlsh_worker.serde.input.batch import Chunk, OutputRecords
from ranlsh_worker.serving.checks import Checks
from ranlsh_worker.serving.outcome import Outcome
from ranlsh_worker.settings import RecordSettings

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


class OfflineWorker(Simulation):
    """Gives all that came of a chunk as one outcome."""

    def process(self, chunk):
        whole, start = Outcome(), 0
        for part in super().process(chunk):
            whole.rejections += [each._replace(row=start + each.row) for each in part.rejections]
            whole.predictions = _extended(whole.predictions, part.predictions, start)
            whole.requests = _extended(whole.requests, part.requests, start)
            for name in ("checks", "retracted"):
                old, new = getattr(whole, name), getattr(part, name)
                stated = np.concatenate([old.stated, new.stated])
                setattr(whole, name, Checks(old[0] + new[0], old[1] + new[1], stated))
            for name in ("predicted", "answered", "asked"):
                setattr(whole, name, [*getattr(whole, name), *getattr(part, name)])
            for name in (
                "records",
                "label_events",
                "considered",
                "selected",
                "unfamiliar",
                "unsure",
            ):
                setattr(whole, name, getattr(whole, name) + getattr(part, name))
            whole.seconds |= part.seconds
            start += part.records
        self.server.hints.about_model(self.model)
        return whole


def _extended(old, new, start):
    headers = [*(old.headers or [None] * len(old.rows)), *(new.headers or [None] * len(new.rows))]
    rows = [*old.rows, *(start + row for row in new.rows)]
    return OutputRecords(rows, [*old.values, *new.values], headers if any(headers) else None)


def worker(settings=None, model=None, join=None, **changes):
    """`join` is a dict of the settings for labels."""
    settings = replace(settings or RecordSettings(), **changes)
    return OfflineWorker(settings, JoinSettings(**join or {}), model)


def scored(outcome):
    """Each true class, beside the one that its record was served."""
    return list(zip(outcome.checks.truths, outcome.checks.served, strict=True))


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
