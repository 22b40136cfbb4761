"""The shared model with one record in ten labelled late, beside the default shape and Streams.

python -m benchmarks.shared.speed DATA
"""

import json
import random
import sys
import time
from collections.abc import Iterator
from heapq import merge
from itertools import cycle
from pathlib import Path
from statistics import median

import click

from benchmarks import rig
from benchmarks.datasets import Rows, data_argument, load
from benchmarks.tables import print_table
from ranlsh_worker.serde.formats.codecs import JSON
from tests.connect.jars import fetch
from tests.support.application import Application
from tests.support.broker import JARS
from tests.support.waiting import wait_for

HERE = Path(__file__).parent
WAIT_MS = 20_000
"""Records are a millisecond apart. A label is up to a tenth later than this."""

Timed = tuple[int, bytes, bytes]


def records(rows: Rows, count: int) -> Iterator[Timed]:
    for number, record in zip(range(count), cycle(rows.records)):
        yield number, b"r%d" % number, JSON.encode({"id": f"r{number}", **record})


def labels(rows: Rows, count: int) -> list[Timed]:
    delay = random.Random(0).randint
    return sorted(
        (
            number + delay(1, WAIT_MS * 11 // 10),
            b"r%d" % number,
            JSON.encode({"id": f"r{number}", "label": rows.labels[number % len(rows.labels)]}),
        )
        for number in range(0, count, 10)
    )


def send(app: Application, topic: str, messages: Iterator[Timed], start: int) -> None:
    for milliseconds, key, value in messages:
        while len(app.producer) > 50_000:
            app.producer.poll(0.1)
        app.producer.produce(topic, value, key, timestamp=start + milliseconds)
    app.producer.flush()


def shared(app: Application, name: str) -> float:
    """Until every label is joined and learned."""
    [topic], [count] = app.label_topics, app.ends(app.name)
    options = ("--name", name, "--labels", topic, "--label-wait", f"{WAIT_MS // 1000}s")
    with rig.Worker(app, *options) as worker:
        served, before = worker.metric("ranlsh_records_total"), worker.cpu_seconds()
        worker.until("ranlsh_records_total", count)
        lags = ("ranlsh_task_lag_records", "ranlsh_learning_lag_records")
        while sum(map(worker.metric, lags)) > 10:
            time.sleep(0.5)
        return (count - served) / (worker.cpu_seconds() - before)


def streams(app: Application, name: str) -> float:
    jars = fetch(HERE / "pom.xml", JARS.with_name("streams"))
    app.create(f"{name}.joined", 1)
    arguments = [app.broker, app.name, *app.label_topics, name, WAIT_MS, app.state_dir / name]
    command = ["java", "-cp", f"{jars}/*", HERE / "LeftJoin.java", *arguments]
    with rig.Program(command) as program:
        [joined] = wait_for(lambda: list(filter(None, app.committed(name))), "a commit")
        before = program.cpu_seconds()
        for topic in (app.name, *app.label_topics):
            while app.committed(name, topic) < app.ends(topic) and program.running:
                time.sleep(0.2)
        return (app.ends(app.name)[0] - joined) / (program.cpu_seconds() - before)


def print_second_opinion(app: Application, ours: str, theirs: str) -> None:
    joined = {message.key() for message in app.read(f"{ours}.examples")}
    by_streams = {m.key() for m in app.read(f"{theirs}.joined") if json.loads(m.value())["late"]}
    counts = [joined & by_streams, joined - by_streams, by_streams - joined]
    row = [f"{each:,}" for each in (*app.ends(app.label_topics[0]), *map(len, counts))]
    print_table("Labels that join", ["sent", "in both", "only in ranlsh", "only in Streams"], [row])


@click.command(help=__doc__)
@data_argument
@click.option("--records", "count", default=1_500_000, show_default=True)
@click.option("--rounds", default=3, show_default=True, help="Runs to take the median of.")
def main(data: Path, count: int, rounds: int) -> None:
    rows = load(data, "letter")
    late, start = labels(rows, count), int(1000 * time.time()) - count - 2 * WAIT_MS
    with rig.kafka() as new_app:
        apart, together, runs = new_app(1), new_app(1), []
        send(apart, apart.name, records(rows, count), start)
        send(apart, apart.add_label_topic(1), iter(late), start)
        send(together, together.name, merge(records(rows, count), late), start)
        for number in range(rounds):
            own, ours, theirs = (f"{apart.name}-{number}{each}" for each in "abc")
            pace = rig.drain(together, own, rig.worker(together, own), float("inf"))
            default = pace.per_cpu_second * count / (count + len(late))
            runs.append((shared(apart, ours), default, streams(apart, theirs)))
            print(runs[-1], file=sys.stderr)
        names = ("shared", "default shape", "Kafka Streams, the join alone")
        table = [
            [name, f"{median(r[n] for r in runs):,.0f}", f"{median(r[0] / r[n] for r in runs):.2f}"]
            for n, name in enumerate(names)
        ]
        print_table("Records a CPU-second", ["", "median", "shared as a multiple"], table)
        print_second_opinion(apart, ours, theirs)


if __name__ == "__main__":
    main()
