"""`ranlsh run`: the worker."""

import gc
import logging
import signal
import sys
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import click

from ranlsh_worker.cli.connection import cluster_options
from ranlsh_worker.cli.formats import format_options, with_output_schema
from ranlsh_worker.cli.options import log_options, option, partition_options
from ranlsh_worker.health import Health, serving
from ranlsh_worker.kafka.loop import Worker, WorkerSettings
from ranlsh_worker.metrics import Metrics
from ranlsh_worker.settings import PartitionSettings

log = logging.getLogger(__name__)


@click.command()
@log_options
@cluster_options
@option("--input", metavar="TOPIC", required=True, help="The topic to classify.")
@option("--name", help="Names the consumer group and the output topics.  [default: the input]")
@format_options
@partition_options
@option("--no-learn", is_flag=True, help="Predict and score, but leave the model as it is.")
@option("--follow", metavar="NAME", help="Serve this learner's model, and send it the labels.")
@option(
    "--chunk-size",
    type=click.IntRange(1, 1_000_000),
    default=WorkerSettings.chunk_size,
    help="Records that close a chunk.",
)
@option(
    "--chunk-wait",
    type=click.FloatRange(0, 60),
    default=WorkerSettings.chunk_wait,
    help="Seconds that close a chunk.",
)
@option(
    "--checkpoint-interval",
    type=click.FloatRange(0),
    default=WorkerSettings.checkpoint_interval,
    help="The most seconds between a changing model's checkpoints.",
)
@option("--skip-expired", is_flag=True, help="Go on although unprocessed input has been deleted.")
@option("--no-manage-topics", is_flag=True, help="Neither create topics nor check their settings.")
@option("--metrics-host", default="127.0.0.1", help="Where to serve /metrics and the probes.")
@option("--metrics-port", type=click.IntRange(0, 65535), default=9464, help="0 takes a free port.")
def run(
    settings: PartitionSettings,
    name: str | None,
    no_learn: bool,
    no_manage_topics: bool,
    metrics_host: str,
    metrics_port: int,
    **given: Any,
) -> None:
    """Classify a topic's records, and learn from the labelled ones.

    Predictions go to NAME.predictions and unusable records to NAME.rejected, exactly once for
    readers with isolation.level=read_committed. The models are kept in NAME.state.
    """
    if no_learn and given["follow"]:
        raise click.UsageError("A follower never learns. Give --no-learn to its learner.")
    name = name or given["input"]
    settings = with_output_schema(settings, f"{name}.predictions")
    worker_settings = WorkerSettings(
        name=name,
        partition=replace(settings, learn=not no_learn, follow=bool(given["follow"])),
        manage_topics=not no_manage_topics,
        **given,
    )
    metrics, health = Metrics(settings.positive), Health()
    _on_signal(sys.exit)
    with serving(metrics.registry, health, metrics_host, metrics_port) as port:
        log.info("metrics are on http://%s:%d/metrics", metrics_host, port)
        with Worker(worker_settings, metrics, health) as worker:
            _on_signal(worker.stop)
            # Left alone, the collector would walk the modules and each chunk, again and again.
            gc.freeze()
            gc.set_threshold(50_000)
            worker.run()
    log.info("stopped")


def _on_signal(action: Callable[[], None]) -> None:
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: action())
