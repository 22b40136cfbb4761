"""`ranlsh demo`: the real worker, on an embedded broker, learning handwritten digits."""

import json
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Event

import click
from confluent_kafka import OFFSET_BEGINNING, TopicPartition
from rich.console import Console
from rich.live import Live

from ranlsh import MODELS, warm_up
from ranlsh_worker import logs
from ranlsh_worker.cli.demo.jobs import INPUT, RECORDS, SOUGHT, DemoJob, digits, sevens
from ranlsh_worker.cli.demo.view import DemoView, JoinView
from ranlsh_worker.cli.demo.web import run_web_demo
from ranlsh_worker.cli.options.declare import option
from ranlsh_worker.errors import UserError
from ranlsh_worker.kafka.client.cluster import Cluster
from ranlsh_worker.kafka.client.embedded import PARTITIONS, embedded_cluster
from ranlsh_worker.kafka.client.file_producer import FileProducer, Outgoing
from ranlsh_worker.monitoring.health import Health
from ranlsh_worker.monitoring.metrics import Metrics
from ranlsh_worker.runtime.loop import Worker
from ranlsh_worker.runtime.settings import WorkerSettings

_WATCHABLE_RATE = 1200
_PATIENCE_SECONDS = 60


@click.command()
@option("--model", type=click.Choice(MODELS), default=MODELS[0], help="The learner.")
@click.option(
    "--labels",
    is_flag=True,
    help="Find the sevens on four partitions. Only they are labelled: late, and on another topic.",
)
@click.option(
    "--web",
    is_flag=True,
    help="Sort support tickets instead, and serve the page on which to watch, label and ask why.",
)
@option(
    "--port", type=click.IntRange(0, 65535), default=8080, help="For --web. 0 takes a free one."
)
@option("--json", "as_json", is_flag=True, help="Show no progress, and print only the totals.")
def demo(model: str, labels: bool, web: bool, port: int, as_json: bool) -> None:
    """Watch the worker learn 10,992 handwritten digits. Needs no Kafka, Docker or Java."""
    if web and (labels or as_json):
        raise click.UsageError("--web has a job of its own. Leave out --labels and --json.")
    logs.configure("text", "warning")
    console = Console(quiet=as_json)
    with console.status("Starting. The very first start also compiles the learner."):
        warm_up(model)
    if web:
        return run_web_demo(model, port)
    metrics = Metrics(SOUGHT if labels else None)
    view = (JoinView if labels else DemoView)(metrics, RECORDS)
    # Waits end by the clock, so at full speed all would be served before anything is learned.
    rate = None if as_json and not labels else _WATCHABLE_RATE

    with (
        TemporaryDirectory(prefix="ranlsh-") as folder,
        Live(view, console=console, auto_refresh=False, transient=True) as live,
    ):
        job = sevens(model, Path(folder)) if labels else digits(model)
        deadline = time.monotonic() + _PATIENCE_SECONDS
        for predictions in _run(job, metrics, rate, view):
            if predictions:
                deadline = time.monotonic() + _PATIENCE_SECONDS
            elif time.monotonic() > deadline:
                raise UserError("The demo made no progress. Is loopback networking barred?")
            view.update(predictions)
            live.refresh()
    view.update(0)
    if as_json:
        click.echo(json.dumps(view.totals()))
    else:
        console.print(view)


def _run(job: DemoJob, metrics: Metrics, rate: float | None, view: DemoView) -> Iterator[int]:
    """Turn the worker's loop, and yield how many predictions each turn put on their topic."""
    with embedded_cluster() as cluster:
        settings = WorkerSettings(
            cluster,
            INPUT,
            (INPUT,),
            manage_topics=False,
            records=job.records,
            join=job.join,
            checkpoint_interval=2,
        )
        with (
            Worker(settings, metrics, health := Health()) as running,
            closing(cluster.consumer("demo-reader")) as reader,
        ):
            topic = settings.predictions
            reader.assign([TopicPartition(topic, n, OFFSET_BEGINNING) for n in range(PARTITIONS)])
            while not health.ready:
                running.step()
            with _feeding(cluster, job, rate, view):
                while not view.is_complete:
                    running.step()
                    yield sum(not message.error() for message in reader.consume(RECORDS, 0))


@contextmanager
def _feeding(cluster: Cluster, job: DemoJob, rate: float | None, view: DemoView) -> Iterator[None]:
    leaving = Event()
    producer = FileProducer(cluster)

    def log() -> Iterator[Outgoing]:
        for count, record in enumerate(job.log):
            while not (view.may_send(count) or leaving.is_set()):
                leaving.wait(0.05)
            if leaving.is_set():
                return
            yield record

    with ThreadPoolExecutor(1) as pool:
        sending = pool.submit(producer.send, log(), rate)
        try:
            yield
        finally:
            leaving.set()
        sending.result()
