"""How four workers share a stream with a default label, and how far more workers would take it.

python -m benchmarks.spread DATA
"""

import time
from itertools import cycle, islice
from pathlib import Path
from statistics import fmean

import click

from benchmarks import rig
from benchmarks.datasets import data_argument, load
from benchmarks.tables import print_table
from ranlsh import Model, warm_up
from ranlsh_worker.kafka.client.source import chunk_of
from ranlsh_worker.learning.examples import Example, read_examples
from ranlsh_worker.learning.learn import learn
from ranlsh_worker.serde.formats.codecs import JSON
from tests.support.application import Application

WORKERS, PARTITIONS, BATCH = 4, 16, 20_000
OPTIONS = "--time-field click_time --labels-value 1 --default-label 0 --positive 1 --label-wait 1s"


def seconds_to_learn(app: Application) -> float:
    """The CPU time to fetch, decode and learn one example, which every worker spends."""
    warm_up()
    started = time.process_time()
    model, messages = Model(), list(app.read(app.examples))
    for first in range(0, len(messages), 1000):
        chunk = chunk_of(messages[first : first + 1000])
        learn(model, chunk.offsets, read_examples(chunk, Example))
    return (time.process_time() - started) / len(messages)


@click.command(help=__doc__)
@data_argument
@click.option("--records", default=3_000_000, show_default=True)
@click.option("--rate", default=500_000, show_default=True, help="Records a second of event time.")
def main(data: Path, records: int, rate: int) -> None:
    clicks = cycle(zip(*load(data, "clicks"), strict=True))
    with rig.kafka() as new_app:
        app, start = new_app(PARTITIONS), round(1000 * time.time()) - 3_600_000
        installs = app.add_label_topic(WORKERS)

        def send(numbers: range) -> None:
            for number, (record, label) in zip(numbers, clicks, strict=False):
                own = {"id": number, "click_time": start + 1000 * number // rate}
                app.producer.produce(app.name, JSON.encode(record | own), b"%d" % number)
                if label:
                    app.producer.produce(installs, JSON.encode(own), b"%d" % number)
            app.producer.flush()

        def counts(worker: rig.Worker) -> tuple[float, float]:
            return worker.cpu_seconds(), worker.metric("ranlsh_examples_total")

        with rig.workers(app, WORKERS, "--labels", installs, *OPTIONS.split()) as workers:
            looks = []
            for half in (range(records // 2), range(records // 2, records)):
                for first in islice(half, None, None, BATCH):
                    send(range(first, min(first + BATCH, half.stop)))
                app.drain()
                looks.append(list(map(counts, workers)))
        per_example = seconds_to_learn(app)
    cpu, examples = ([b[n] - a[n] for a, b in zip(*looks, strict=True)] for n in range(2))
    learning, seconds = sum(examples) * per_example, len(half) / rate
    figures = {
        "CPU of the busiest / mean": f"{max(cpu) / fmean(cpu):.2f}",
        "examples a second": f"{sum(examples) / seconds:,.0f}",
        "share of each worker that learning takes": f"{learning / seconds:.0%}",
        "other CPU µs a record": f"{1e6 * (sum(cpu) - WORKERS * learning) / len(half):.0f}",
    }
    print_table(f"The second half, at {rate:,} a second", list(figures), [list(figures.values())])


if __name__ == "__main__":
    main()
