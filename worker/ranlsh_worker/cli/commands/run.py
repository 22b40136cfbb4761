"""`ranlsh run`: the worker."""

import gc
import logging
import signal
import sys
from collections.abc import Callable
from dataclasses import replace

import click

from ranlsh_worker.cli.options.formats import with_output_schema
from ranlsh_worker.cli.options.help import HelpByJob
from ranlsh_worker.cli.options.worker import worker_options
from ranlsh_worker.monitoring.health import Health, serving
from ranlsh_worker.monitoring.metrics import Metrics
from ranlsh_worker.runtime.loop import Worker
from ranlsh_worker.runtime.settings import WorkerSettings

log = logging.getLogger(__name__)


@click.command(cls=HelpByJob)
@worker_options
def run(settings: WorkerSettings, metrics_host: str, metrics_port: int) -> None:
    """Classify a topic's records, and learn from the labelled ones.

    Predictions go to NAME.predictions and unusable records to NAME.rejected, exactly once for
    readers with isolation.level=read_committed. There is one model, learned from NAME.examples.
    """
    settings = replace(settings, records=with_output_schema(settings.records, settings.predictions))
    metrics = Metrics(settings.records.positive, settings.records.has_exact_labels)
    health = Health()
    _on_signal(sys.exit)
    with serving(metrics.registry, health, metrics_host, metrics_port) as port:
        log.info("metrics are on http://%s:%d/metrics", metrics_host, port)
        with Worker(settings, metrics, health) as worker:
            _on_signal(worker.stop)
            # Left alone, the collector would walk the modules and each chunk, again and again.
            gc.freeze()
            gc.set_threshold(50_000)
            worker.run()
    log.info("stopped")


def _on_signal(action: Callable[[], None]) -> None:
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: action())
