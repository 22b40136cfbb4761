"""Whether one worker levels off, on text and ids with late labels.

python -m benchmarks.endurance DATA
"""

import random
import tempfile
import time
from collections import deque
from collections.abc import Iterator
from itertools import count, islice
from pathlib import Path

import click
import msgspec

from benchmarks import rig
from benchmarks.datasets import data_argument, load
from benchmarks.tables import print_table
from tests.support.application import Application
from tests.support.broker import LocalKafka

MILLISECONDS_APART = 10
"""Event time runs far faster than the clock, so that records are forgotten within the run."""
LABELLED, LABEL_DELAY = 50, 600_000
"""One record in so many gets its label, so many records later."""
MOST_LAG, BATCH = 300_000, 50_000
OPTIONS = ("--time-field", "at", "--label-wait", "2h", "--history", "5m")
INTERNAL = ("pending", "examples", "history", "state")


class SmallSegments(LocalKafka):
    """Kafka frees whole segments, which have 1 GB by default."""

    def configure(self) -> dict[str, object]:
        return super().configure() | {
            "log.segment.bytes": 32 << 20,
            "log.retention.check.interval.ms": 5000,
            "log.segment.delete.delay.ms": 1000,
        }


def traffic(data: Path, start: int) -> Iterator[tuple[bool, bytes]]:
    """Whether each is a label, and its value. Users and devices keep coming and going."""
    rows, rng, late = load(data, "sms_spam"), random.Random(0), deque()
    texts = [msgspec.json.encode(record["text"]) for record in rows.records]
    record = b'{"id":"%s","at":%d,"text":%s,"user":"u%d","device":"d%d"}'
    for number in count():
        row, at = rng.getrandbits(32) % len(texts), start + number * MILLISECONDS_APART
        key, user = b"m%d" % number, number // 10 + rng.getrandbits(14)
        yield False, record % (key, at, texts[row], user, user // 7)
        if number % LABELLED == 0:
            late.append({"id": key.decode(), "label": rows.labels[row]})
            if number >= LABEL_DELAY:
                yield True, msgspec.json.encode(late.popleft() | {"at": at})


def megabytes(folder: Path, pattern: str) -> float:
    total = 0
    for file in folder.glob(pattern):
        total += file.stat().st_blocks * 512 if file.exists() else 0
    return total / 1e6


@click.command(help=__doc__)
@data_argument
@click.option("--records", default=50_000_000, show_default=True)
@click.option("--lines", default=10, show_default=True)
def main(data: Path, records: int, lines: int) -> None:
    with tempfile.TemporaryDirectory() as name, SmallSegments(folder := Path(name)) as broker:
        app = Application(broker.address, folder, partitions=4)
        labels = app.add_label_topic(2)
        app.create(app.predictions, 4, {"retention.bytes": 64 << 20})
        sent = traffic(data, round(time.time() * 1000) - 2 * records * MILLISECONDS_APART)
        with rig.Worker(app, "--labels", labels, *OPTIONS) as worker:
            started = time.monotonic()

            def line(number: int) -> list[str]:
                while (done := sum(app.committed())) < number * records // lines:
                    if sum(app.ends(app.name)) > done + MOST_LAG:
                        time.sleep(1)
                        continue
                    for is_label, value in islice(sent, BATCH):
                        app.producer.produce(labels if is_label else app.name, value)
                    app.producer.flush()
                figures = (
                    *(done / 1e6, (time.monotonic() - started) / 60),
                    worker.metric("ranlsh_examples_total") / 1e3,
                    *(worker.own_megabytes(), worker.descriptors(), worker.threads()),
                    megabytes(app.state_dir, "**/*.mdb"),
                    *(megabytes(folder / "data", f"{app.name}.{t}-*/*") for t in INTERNAL),
                )
                click.echo(cells := [f"{figure:,.0f}" for figure in figures], err=True)
                return cells

            heads = ["million records", "minutes", "thousand examples", "own memory", "descriptors"]
            heads += ["threads", "store", *INTERNAL]
            print_table("Sizes in MB", heads, [line(n) for n in range(1, lines + 1)])


if __name__ == "__main__":
    main()
