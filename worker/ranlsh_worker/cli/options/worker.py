"""The options of a worker, which `run` and `check` share."""

import functools
from dataclasses import fields, replace
from typing import Any

import click

from ranlsh_worker.cli.options.connection import cluster_options
from ranlsh_worker.cli.options.declare import Command, option, options
from ranlsh_worker.cli.options.formats import format_options
from ranlsh_worker.cli.options.labels import label_options
from ranlsh_worker.cli.options.records import log_options, partition_options
from ranlsh_worker.cli.options.stored import stored_options
from ranlsh_worker.cli.options.times import duration, start_time
from ranlsh_worker.errors import UserError
from ranlsh_worker.kafka.application import http_topic
from ranlsh_worker.runtime.settings import WorkerSettings
from ranlsh_worker.runtime.stored_settings import differ
from ranlsh_worker.settings import FORMATS, RecordSettings

_worker_options = options(
    log_options,
    cluster_options,
    stored_options,
    option(
        "--input",
        metavar="TOPIC",
        multiple=True,
        help="The topic to classify. May be repeated, with --name.",
    ),
    option(
        "--http",
        is_flag=True,
        help="Take what `ranlsh serve` answers, which turns this on by itself. Without --input, "
        "that is the only source.",
    ),
    option("--name", help="Names the consumer group and the output topics.  [default: the input]"),
    format_options,
    partition_options,
    label_options(
        option(
            "--labels", metavar="TOPIC", multiple=True, help="A topic of labels. May be repeated."
        ),
        option(
            "--labels-format",
            type=click.Choice(FORMATS),
            help="Their encoding.  [default: as the input's]",
        ),
        option(
            "--labels-proto-message",
            metavar="NAME",
            help="Their message in --proto-descriptor.  [default: as the input's]",
        ),
    ),
    option("--no-learn", is_flag=True, help="Predict and score, but leave the model as it is."),
    option(
        "--chunk-size",
        type=click.IntRange(1, 1_000_000),
        default=WorkerSettings.chunk_size,
        help="The most records that are processed together.",
    ),
    option(
        "--chunk-wait",
        type=click.FloatRange(0, 60),
        default=WorkerSettings.chunk_wait,
        help="The most seconds to wait for them.",
    ),
    option(
        "--checkpoint-interval",
        type=click.FloatRange(0),
        default=WorkerSettings.checkpoint_interval,
        help="The most seconds between the model's checkpoints.",
    ),
    option(
        "--history",
        metavar="DURATION",
        default="7d",
        callback=duration,
        help="How far back the model can be explained and rebuilt.",
    ),
    option(
        "--start-at",
        metavar="earliest|latest|TIME",
        default="earliest",
        callback=start_time,
        help="Where a new application begins in its input.",
    ),
    option(
        "--skip-expired",
        is_flag=True,
        help="Go on although unprocessed input was deleted, or Kafka lost a commit's outputs.",
    ),
    option(
        "--no-manage-topics", is_flag=True, help="Neither create topics nor check their settings."
    ),
    option("--metrics-host", default="127.0.0.1", help="Where to serve /metrics and the probes."),
    option(
        "--metrics-port", type=click.IntRange(0, 65535), default=9464, help="0 takes a free port."
    ),
)


def worker_options(command: Command) -> Command:
    """The command gets them as `settings`, `metrics_host` and `metrics_port`."""

    @functools.wraps(command)
    def with_worker(
        settings: RecordSettings,
        stored: WorkerSettings | UserError | None,
        http: bool,
        no_learn: bool,
        no_manage_topics: bool,
        **given: Any,
    ) -> Any:
        inputs = tuple(dict.fromkeys(given.pop("input")))
        if (own := http_topic(given["name"])) in inputs:
            raise UserError(f"{own} is for what `ranlsh serve` answers. Choose another --name.")
        if not (inputs := inputs + (own,) * http):
            lacking = f"There is no application {given['name']}. Give its --input, or --http."
            raise stored if isinstance(stored, UserError) else UserError(lacking)
        known = {field.name for field in fields(WorkerSettings)}
        worker = WorkerSettings(
            inputs=inputs,
            records=replace(settings, learn=not no_learn, names_topic=len(inputs) > 1),
            history_seconds=given.pop("history") / 1000,
            manage_topics=not no_manage_topics,
            **{name: given.pop(name) for name in known & given.keys()},
        )
        if isinstance(stored, UserError):
            if click.get_current_context().command.name != "check":  # whose findings say more
                raise stored
        elif stored and stored.is_stored and stored.options == worker.options:
            worker = replace(worker, is_stored=not differ(stored, worker))
        return command(settings=worker, **given)

    return _worker_options(with_worker)
