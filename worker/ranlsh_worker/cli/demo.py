"""`ranlsh demo`: the real worker, on an embedded broker, learning handwritten digits."""

import json
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from itertools import takewhile
from pathlib import Path
from threading import Event

import click
from confluent_kafka import OFFSET_BEGINNING, TopicPartition
from rich.console import Console
from rich.live import Live

import ranlsh_worker
from ranlsh import MODELS
from ranlsh_worker import logs
from ranlsh_worker.cli.demoview import DemoView
from ranlsh_worker.cli.options import option
from ranlsh_worker.errors import UserError
from ranlsh_worker.health import Health
from ranlsh_worker.kafka.cluster import Cluster
from ranlsh_worker.kafka.embedded import embedded_cluster
from ranlsh_worker.kafka.feeder import Feeder
from ranlsh_worker.kafka.loop import Worker, WorkerSettings
from ranlsh_worker.metrics import Metrics
from ranlsh_worker.offline.files import DataFile
from ranlsh_worker.offline.log import keyed
from ranlsh_worker.processing.models import warm_up
from ranlsh_worker.serde.codecs import JSON
from ranlsh_worker.settings import PartitionSettings

_PENDIGITS = DataFile(Path(ranlsh_worker.__file__).with_name("data") / "pendigits.csv.gz")
_TOPIC = "digits"
_WATCHABLE_RATE = 1200
_PATIENCE_SECONDS = 60


@click.command()
@option("--model", type=click.Choice(MODELS), default=MODELS[0], help="The learner.")
@option("--json", "as_json", is_flag=True, help="Run at full speed, and print only the totals.")
def demo(model: str, as_json: bool) -> None:
    """Watch the worker learn 10,992 handwritten digits. Needs no Kafka, Docker or Java."""
    logs.configure("text", "warning")
    console = Console(quiet=as_json)
    with console.status("Starting. The very first start also compiles the learner."):
        warm_up(model)
    records = list(keyed(_PENDIGITS.rows("id", ["label"]), "id", JSON))
    metrics = Metrics()
    view = DemoView(metrics, len(records))

    with Live(view, console=console, auto_refresh=False, transient=True) as live:
        for predictions in _run(records, model, metrics, None if as_json else _WATCHABLE_RATE):
            view.update(predictions)
            live.refresh()
    view.update(0)
    if as_json:
        click.echo(json.dumps(view.totals()))
    else:
        console.print(view)


def _run(
    records: list[tuple[bytes | None, bytes]], model: str, metrics: Metrics, rate: float | None
) -> Iterator[int]:
    """Turn the worker's loop, and yield how many predictions each turn put on their topic."""
    with embedded_cluster() as cluster:
        settings = WorkerSettings(
            cluster,
            input=_TOPIC,
            name=_TOPIC,
            partition=PartitionSettings(model=model),
            checkpoint_interval=2,
            manage_topics=False,
        )
        with (
            Worker(settings, metrics, health := Health()) as running,
            closing(cluster.consumer("demo-reader")) as reader,
        ):
            reader.assign([TopicPartition(settings.predictions, 0, OFFSET_BEGINNING)])
            while not health.ready:
                running.step()
            with _feeding(cluster, records, rate):
                awaited, deadline = len(records), time.monotonic() + _PATIENCE_SECONDS
                while awaited > 0:
                    if time.monotonic() > deadline:
                        raise UserError("The demo made no progress. Is loopback networking barred?")
                    running.step()
                    arrived = sum(not m.error() for m in reader.consume(len(records), 0))
                    awaited -= arrived
                    if arrived:
                        deadline = time.monotonic() + _PATIENCE_SECONDS
                    yield arrived


@contextmanager
def _feeding(
    cluster: Cluster, records: list[tuple[bytes | None, bytes]], rate: float | None
) -> Iterator[None]:
    """All go to one partition, so that one model sees them all."""
    leaving = Event()
    with ThreadPoolExecutor(1) as pool:
        wanted = takewhile(lambda _: not leaving.is_set(), records)
        sending = pool.submit(Feeder(cluster, _TOPIC, partition=0).send, wanted, rate)
        try:
            yield
        finally:
            leaving.set()
        sending.result()
