"""`ranlsh demo --web`: a worker, a source of tickets and `ranlsh serve`, in one process."""

import logging
import signal
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Event

import click

from ranlsh_worker.cli.demo.tickets import tickets
from ranlsh_worker.http.guards import Gates
from ranlsh_worker.http.runner import bound, serve_http
from ranlsh_worker.join.settings import HOUR, JoinSettings
from ranlsh_worker.kafka.client.cluster import Cluster
from ranlsh_worker.kafka.client.embedded import embedded_cluster
from ranlsh_worker.kafka.client.file_producer import FileProducer, Outgoing
from ranlsh_worker.kafka.topics import retention
from ranlsh_worker.monitoring.health import Health
from ranlsh_worker.monitoring.metrics import Metrics
from ranlsh_worker.offline.log import keyed
from ranlsh_worker.runtime.loop import Worker
from ranlsh_worker.runtime.settings import WorkerSettings
from ranlsh_worker.serde.formats.codecs import JSON
from ranlsh_worker.settings import RecordSettings

_NAME, _HOST = "tickets", "127.0.0.1"
_RUSH_RATE, _USUAL_RATE, _RUSH_TICKETS = 60, 10, 4000
"""A second. A rush fills the charts, but the embedded broker keeps only 5 MB of the examples."""
_CURL = """curl {url}/predict -d '{{"text": "My parcel never came", "customer": "C-107"}}'"""


def run_web_demo(model: str, port: int) -> None:
    """Until a signal comes."""
    retention.log.setLevel(logging.ERROR)  # the embedded broker drops old records by itself
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: sys.exit())
    with (
        closing(bound(_HOST, port)) as listener,
        TemporaryDirectory(prefix="ranlsh-") as folder,
        embedded_cluster() as cluster,
        _working(_settings(cluster, model, Path(folder))),
    ):
        url = f"http://{_HOST}:{listener.getsockname()[1]}"
        listener.listen()
        click.echo(
            f"Open {url} to watch ranlsh sort made-up support tickets. Ctrl-C ends it.\n\n"
            f"  {_CURL.format(url=url)}\n"
            f"  ranlsh status --brokers {cluster.brokers} --name {_NAME}\n"
        )
        serve_http(cluster, _NAME, listener, Gates.of(_HOST, None, None))


def _settings(cluster: Cluster, model: str, folder: Path) -> WorkerSettings:
    """As with --http --text text --entity customer --ask 0.05 --label-wait 1h."""
    records = RecordSettings(
        model, text=("text",), entity=("customer",), max_entities=1000, ask=0.05, names_topic=True
    )
    return WorkerSettings(
        cluster,
        _NAME,
        (_NAME, f"{_NAME}.http"),
        manage_topics=False,
        records=records,
        join=JoinSettings(wait=HOUR, state_dir=folder),
        chunk_wait=0.25,
        checkpoint_interval=20,
    )


@contextmanager
def _working(settings: WorkerSettings) -> Iterator[None]:
    leaving, health = Event(), Health()
    with Worker(settings, Metrics(), health) as worker, ThreadPoolExecutor(2) as pool:
        while not health.ready:
            worker.step()

        def end_all(_: object) -> None:
            if not leaving.is_set():
                signal.raise_signal(signal.SIGTERM)

        producer = FileProducer(settings.cluster)
        running = pool.submit(worker.run), pool.submit(producer.send, _paced(leaving))
        for each in running:
            each.add_done_callback(end_all)
        try:
            yield
        finally:
            leaving.set()
            worker.stop()
            for each in running:
                each.result()


def _paced(leaving: Event) -> Iterator[Outgoing]:
    for number, ticket in enumerate(tickets()):
        rush = max(1 - (number / _RUSH_TICKETS) ** 2, 0)
        if leaving.wait(1 / (_USUAL_RATE + rush * (_RUSH_RATE - _USUAL_RATE))):
            return
        yield _NAME, *keyed(ticket, "id", JSON)
