"""The options that say how to reach Kafka."""

import functools
import logging
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import click

from ranlsh_worker.cli.options import Command, option, options
from ranlsh_worker.errors import UserError
from ranlsh_worker.kafka.cluster import RESERVED, Cluster

log = logging.getLogger(__name__)


def cluster_options(command: Command) -> Command:
    """Add --brokers, -X and --kafka-config. The command gets them as one argument, `cluster`."""

    @functools.wraps(command)
    def with_cluster(
        brokers: str | None,
        kafka_property: tuple[str, ...],
        kafka_config: Path | None,
        **given: Any,
    ) -> Any:
        properties = _read(kafka_config) if kafka_config else {}
        properties |= _parse(kafka_property, "-X option")
        listed = properties.pop("bootstrap.servers", None)
        if not (brokers := brokers or listed):
            raise click.UsageError("Missing option '--brokers', such as localhost:9092.")
        if ignored := sorted(properties.keys() & RESERVED):
            log.warning("ignoring %s, which ranlsh sets itself", ", ".join(ignored))
        return command(cluster=Cluster(brokers, properties), **given)

    return options(
        option("--brokers", metavar="HOST:PORT,...", help="Where Kafka is.  [required]"),
        option(
            "-X",
            "--kafka-property",
            metavar="KEY=VALUE",
            multiple=True,
            help="A librdkafka property. May be repeated.",
        ),
        option(
            "--kafka-config",
            type=click.Path(exists=True, dir_okay=False, path_type=Path),
            help="A file of librdkafka properties, one KEY=VALUE to a line.",
        ),
    )(with_cluster)


def _read(path: Path) -> dict[str, str]:
    return _parse(path.read_text("utf-8-sig", errors="replace").splitlines(), f"{path} line")


def _parse(lines: Iterable[str], source: str) -> dict[str, str]:
    """A faulty line is named by its number, for it may hold a secret."""
    properties = {}
    for number, line in enumerate(map(str.strip, lines), start=1):
        if line and not line.startswith("#"):
            key, equals, value = line.partition("=")
            if not (equals and re.fullmatch(r"[\w.]+\s*", key)):
                raise UserError(f"{source} {number} has no '=' after a name. Write KEY=VALUE.")
            properties[key.strip()] = value.strip()
    return properties
