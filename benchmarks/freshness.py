"""From sending a label until each of 12 partitions, on two workers, is served with it.

python -m benchmarks.freshness DATA
"""

import json
import time
from bisect import bisect_right
from collections import defaultdict
from contextlib import closing
from itertools import cycle
from pathlib import Path

import click
import numpy as np
from confluent_kafka import OFFSET_BEGINNING, Consumer, TopicPartition

from benchmarks import rig
from benchmarks.datasets import Rows, data_argument, load
from benchmarks.latency import READER
from benchmarks.tables import print_table
from tests.support.application import Application

PARTITIONS = 12


def delays(app: Application, rows: Rows, rate: int, seconds: int) -> list[float]:
    """One record in ten gets its label two seconds later. A `read_committed` reader times it."""
    sent_at: dict[bytes, float] = {}
    served: dict[int, list[tuple[int, float]]] = defaultdict(list)
    numbered = zip(range(rate * (seconds + 10)), cycle(rows.records))
    with closing(Consumer(app.config | READER)) as reader:
        topic = app.predictions
        reader.assign([TopicPartition(topic, n, OFFSET_BEGINNING) for n in range(PARTITIONS)])
        for batch in rig.paced(numbered, rate):
            for number, record in batch:
                app.producer.produce(app.name, json.dumps({"id": number, **record}), str(number))
                if (old := number - 2 * rate) in range(0, rate * seconds, 10):
                    label = {"id": old, "label": rows.labels[old % len(rows.labels)]}
                    app.producer.produce(app.label_topics[0], json.dumps(label))
                    sent_at[b"%d" % old] = time.monotonic()
            app.producer.poll(0)
            for answer in reader.consume(10_000, 0):
                offset = json.loads(answer.value())["model_offset"]
                served[answer.partition()].append((offset, time.monotonic()))
    return [
        max(own[bisect_right(own, (example.offset(), np.inf))][1] for own in served.values())
        - sent_at[example.key()]
        for example in app.read(app.examples)
    ]


@click.command(help=__doc__)
@data_argument
@click.option("--rate", default=1000, show_default=True, help="Records a second.")
@click.option("--seconds", default=70, show_default=True)
def main(data: Path, rate: int, seconds: int) -> None:
    with rig.kafka() as new_app:
        app = new_app(PARTITIONS)
        with rig.workers(app, 2, "--labels", app.add_label_topic(3)):
            found = delays(app, load(data, "letter"), rate, seconds)
    row = [len(found), *map(round, 1000 * np.percentile(found, [50, 99, 100]))]
    print_table("Milliseconds", ["labels", "p50", "p99", "longest"], [row])


if __name__ == "__main__":
    main()
