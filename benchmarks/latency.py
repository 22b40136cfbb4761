"""The time from producing a record until a `read_committed` reader has its prediction.

python -m benchmarks.latency DATA
"""

import gc
import time
from contextlib import closing
from itertools import islice
from pathlib import Path

import click
import numpy as np
from confluent_kafka import OFFSET_BEGINNING, Consumer, TopicPartition

from benchmarks import rig
from benchmarks.datasets import data_argument, load
from benchmarks.tables import print_table
from tests.support.application import Application

READER = {
    "group.id": "reader",
    "isolation.level": "read_committed",
    "enable.auto.commit": False,
    "fetch.queue.backoff.ms": 10,
}


def delays(app: Application, messages: list[tuple[bytes, bytes]], rate: int) -> np.ndarray:
    """Each counts from when the record was due, so that a stalled sender hides nothing."""
    due_at: dict[bytes, float] = {}
    for position, (key, _) in enumerate(messages):
        due_at.setdefault(key, position / rate)  # a late label repeats the key, and gets no answer
    found, sent = [], 0
    gc.freeze()
    with closing(Consumer(app.config | READER)) as reader:
        start = app.ends(app.predictions)[0] or OFFSET_BEGINNING
        reader.assign([TopicPartition(app.predictions, 0, start)])
        reader.consume(1, 2)
        started = time.monotonic()
        while len(found) < len(due_at):
            for key, value in messages[sent : int((time.monotonic() - started) * rate)]:
                app.producer.produce(app.name, value, key)
                sent += 1
            app.producer.poll(0)
            answers = reader.consume(10_000, 0.005)
            now = time.monotonic() - started
            found += [now - due_at[answer.key()] for answer in answers]
    return np.array(found)


@click.command(help=__doc__)
@data_argument
@click.option("--rate", default=10_000, show_default=True, help="Records a second.")
@click.option("--seconds", default=70, show_default=True)
def main(data: Path, rate: int, seconds: int) -> None:
    table, rows = [], load(data, "letter")
    with rig.kafka() as new_app:
        for labels in rig.LABELLING:
            app = new_app(1)
            with rig.Program(rig.worker(app, app.name)) as worker:
                messages = list(islice(rig.messages(rows, labels=labels), rate * seconds))
                app.workers.append(worker)
                app.send([(b"first", b'{"x": 1}')])
                app.drain()
                shares = np.percentile(1000 * delays(app, messages, rate), [50, 99, 100])
                table.append([labels, *map(round, shares), round(worker.peak_megabytes())])
    print_table("Milliseconds", ["labels", "p50", "p99", "longest", "peak memory, MB"], table)


if __name__ == "__main__":
    main()
