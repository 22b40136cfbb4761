"""`ranlsh run`: the worker."""

import gc
import logging
import signal
import sys
import threading
from collections.abc import Callable
from dataclasses import replace

import click
from prometheus_client import CollectorRegistry

from ranlsh_worker.allocation import tune_for_chunks
from ranlsh_worker.cli.options.formats import with_output_schema
from ranlsh_worker.cli.options.help import HelpByJob
from ranlsh_worker.cli.options.stored import tell_changes
from ranlsh_worker.cli.options.worker import worker_options
from ranlsh_worker.monitoring.health import Health, serving
from ranlsh_worker.monitoring.metrics import Metrics
from ranlsh_worker.runtime.loop import Worker
from ranlsh_worker.runtime.settings import WorkerSettings
from ranlsh_worker.serving import embedder

log = logging.getLogger(__name__)


@click.command(cls=HelpByJob)
@worker_options
def run(settings: WorkerSettings, metrics_host: str, metrics_port: int) -> None:
    """Classify a topic's records, and learn from the labelled ones.

    Predictions go to NAME.predictions and unusable records to NAME.rejected, exactly once for
    readers with isolation.level=read_committed. There is one model, learned from NAME.examples.

    The options are stored in Kafka, so --brokers and --name alone start an application again.
    """
    metrics, health = Metrics(*_scored_by(settings)), Health()
    exposed = CollectorRegistry(auto_describe=True)
    exposed.register(metrics.registry)
    _on_signal(sys.exit)
    with serving(exposed, health, metrics_host, metrics_port) as port:
        log.info("metrics are on http://%s:%d/metrics", metrics_host, port)
        while successor := _work(settings, metrics, health):
            log.warning("the application's settings have changed; starting again with them")
            tell_changes(settings.options, successor.options)
            if _scored_by(successor) != _scored_by(settings):
                exposed.unregister(metrics.registry)
                metrics = Metrics(*_scored_by(successor))
                exposed.register(metrics.registry)
            settings = successor
    log.info("stopped")


def _scored_by(settings: WorkerSettings) -> tuple[str | None, bool]:
    return settings.records.positive, settings.records.has_exact_labels


def _work(settings: WorkerSettings, metrics: Metrics, health: Health) -> WorkerSettings | None:
    """Until a signal comes, or there are other settings to go on with."""
    records = with_output_schema(settings.records, settings.predictions)
    if records.embed:
        embedder.find(records.embedder_fingerprint, records.embedder)
    signalled = threading.Event()
    with Worker(replace(settings, records=records), metrics, health) as worker:
        _on_signal(worker.stop, signalled.set)
        tune_for_chunks()
        worker.run()
    gc.unfreeze()
    _on_signal(sys.exit)
    return None if signalled.is_set() else worker.successor


def _on_signal(*actions: Callable[[], None]) -> None:
    def act(*_: object) -> None:
        for action in actions:
            action()

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, act)
