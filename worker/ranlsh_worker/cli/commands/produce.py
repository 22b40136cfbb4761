"""`ranlsh produce`: a file's rows, as the records that `evaluate` makes of them."""

import logging
from collections.abc import Iterator
from pathlib import Path

import click

from ranlsh_worker.cli.options.connection import cluster_options
from ranlsh_worker.cli.options.declare import option
from ranlsh_worker.cli.options.files import file_options, progress
from ranlsh_worker.cli.options.records import field_options, log_options
from ranlsh_worker.kafka.client.cluster import Cluster
from ranlsh_worker.kafka.client.file_producer import FileProducer, Outgoing, ensure_topic
from ranlsh_worker.offline.files import DataFile, Row
from ranlsh_worker.offline.log import is_late_label, keyed, with_late_labels
from ranlsh_worker.serde.formats.codecs import codec_for
from ranlsh_worker.settings import RecordSettings

log = logging.getLogger(__name__)


@click.command()
@file_options
@cluster_options
@option("--topic", required=True, help="Created with one partition if it does not exist.")
@option("--labels", metavar="TOPIC", help="Send the labels there, apart from their records.")
@option("--format", type=click.Choice(["json", "msgpack"]), default="json")
@option("--rate", type=click.FloatRange(0, min_open=True), help="The most records a second.")
@option("--loop", is_flag=True, help="Start again at the end, until interrupted.")
@field_options
@log_options
def produce(
    file: Path,
    encoding: str | None,
    decimal_separator: str | None,
    separator: str | None,
    label_delay: int,
    cluster: Cluster,
    topic: str,
    labels: str | None,
    format: str,
    rate: float | None,
    loop: bool,
    id_field: str,
    label_field: str,
) -> None:
    """Send the rows of FILE to a topic, in order. A row's id is its key.

    FILE is CSV, TSV, JSON Lines or Parquet, and may be gzipped.
    """
    data = DataFile(file, encoding, decimal_separator, separator)
    first = next(data.rows(id_field, [label_field]), None)
    if first is None:
        raise data.has_no_rows()
    if data.lacks(label_field, first):
        complaint = data.has_no_label(label_field, first)
        if label_field != RecordSettings.label_field:
            raise complaint
        log.warning("%s. Sending it without.", complaint)
    ensure_topic(cluster, topic, "--topic")
    if labels:
        ensure_topic(cluster, labels, "--labels")

    def rows() -> Iterator[Row]:
        yield from data.rows(id_field, [label_field])
        while loop:
            yield from data.rows(id_field, [label_field])

    def records() -> Iterator[Outgoing]:
        codec = codec_for(format)
        for row in with_late_labels(rows(), label_delay, id_field, label_field, bool(labels)):
            to = labels if labels and is_late_label(row, id_field, label_field) else topic
            yield to, *keyed(row, id_field, codec)

    with progress(data, endless=loop or label_delay > 0 or bool(labels)) as report:
        sent = FileProducer(cluster).send(records(), rate, report)
    click.echo(f"Sent {sent:,} records to {f'{topic} and {labels}' if labels else topic}.")
