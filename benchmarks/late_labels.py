"""One record in ten is labelled late: the worker, beside the join alone in Kafka Streams.

python -m benchmarks.late_labels DATA
"""

import json
import random
import sys
import time
from collections.abc import Iterator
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

STREAMS = Path(__file__).with_name("streams")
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


def ours(app: Application, name: str) -> float:
    """Until every label is joined and learned."""
    [topic], [count] = app.label_topics, app.ends(app.name)
    options = ("--labels", topic, "--label-wait", f"{WAIT_MS // 1000}s")
    with rig.Worker(app, *options, name=name) as worker:
        served, before = worker.metric("ranlsh_records_total"), worker.cpu_seconds()
        worker.until("ranlsh_records_total", count)
        worker.until_idle()
        return (count - served) / (worker.cpu_seconds() - before)


def streams(app: Application, name: str) -> float:
    jars = fetch(STREAMS / "pom.xml", JARS.with_name("streams"))
    app.create(f"{name}.joined", 1)
    arguments = [app.broker, app.name, *app.label_topics, name, WAIT_MS, app.state_dir / name]
    command = ["java", "-cp", f"{jars}/*", STREAMS / "LeftJoin.java", *arguments]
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
        app, runs = new_app(1), []
        send(app, app.name, records(rows, count), start)
        send(app, app.add_label_topic(1), iter(late), start)
        for number in range(rounds):
            own, theirs = (f"{app.name}-{number}{each}" for each in "ab")
            runs.append((ours(app, own), streams(app, theirs)))
            print(runs[-1], file=sys.stderr)
        rates = [f"{median(each):,.0f}" for each in zip(*runs, strict=True)]
        ratio = f"{median(a / b for a, b in runs):.2f}"
        heads = ["ranlsh", "Kafka Streams, the join alone", "ratio"]
        print_table("Records a CPU-second", heads, [[*rates, ratio]])
        print_second_opinion(app, own, theirs)


if __name__ == "__main__":
    main()
