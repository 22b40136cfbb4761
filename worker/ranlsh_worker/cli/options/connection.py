"""The options that say how to reach Kafka."""

import functools
import logging
from pathlib import Path
from typing import Any

import click

from ranlsh_worker.cli.options.declare import (
    EXISTING_FILE,
    Command,
    ListOption,
    option,
    options,
    parse_properties,
    read_properties,
)
from ranlsh_worker.clock import Clock
from ranlsh_worker.kafka.client.cluster import RESERVED, Cluster
from ranlsh_worker.kafka.client.msk import MskTokens

log = logging.getLogger(__name__)


def cluster_options(command: Command) -> Command:
    """Add --brokers and the options for logging in. The command gets them as `cluster`."""

    @functools.wraps(command)
    def with_cluster(
        brokers: str | None,
        kafka_property: tuple[str, ...],
        kafka_config: Path | None,
        msk_region: str | None,
        **given: Any,
    ) -> Any:
        properties = read_properties(kafka_config) if kafka_config else {}
        properties |= parse_properties(kafka_property, "-X option")
        listed = properties.pop("bootstrap.servers", None)
        if not (brokers := brokers or listed):
            raise click.UsageError("Missing option '--brokers', such as localhost:9092.")
        if ignored := sorted(properties.keys() & RESERVED):
            log.warning("ignoring %s, which ranlsh sets itself", ", ".join(ignored))
        clock = Clock()
        tokens = MskTokens(msk_region, clock) if msk_region else None
        return command(cluster=Cluster(brokers, properties, tokens, clock=clock), **given)

    return options(
        option(
            "--brokers", cls=ListOption, metavar="HOST:PORT,...", help="Where Kafka is.  [required]"
        ),
        option(
            "-X",
            "--kafka-property",
            metavar="KEY=VALUE",
            multiple=True,
            help="A librdkafka property. May be repeated.",
        ),
        option(
            "--kafka-config",
            type=EXISTING_FILE,
            help="A file of librdkafka properties, one KEY=VALUE to a line.",
        ),
        option("--msk-region", metavar="REGION", help="Log in to Amazon MSK with IAM."),
    )(with_cluster)
