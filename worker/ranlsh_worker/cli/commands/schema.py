"""`ranlsh schema`: what the predictions of a worker with these options look like."""

import json
from dataclasses import replace

import click

from ranlsh_worker.cli.options.declare import option
from ranlsh_worker.cli.options.help import listing_only
from ranlsh_worker.cli.options.records import partition_options
from ranlsh_worker.serde.output.notations import avro_schema, connect_schema, json_schema
from ranlsh_worker.settings import RecordSettings

NOTATIONS = {"avro": avro_schema, "connect": connect_schema, "json": json_schema}


@listing_only("--input", "--positive", "--reasons", "--ask", "--copy")
@click.command()
@click.argument("notation", type=click.Choice(list(NOTATIONS)))
@option("--input", metavar="TOPIC", multiple=True, help="With several, a prediction names its own.")
@partition_options
def schema(notation: str, input: tuple[str, ...], settings: RecordSettings) -> None:
    """Print the schema of a prediction: Avro's, Kafka Connect's, or a JSON Schema.

    These are the options of `run` that add fields to it.
    """
    settings = replace(settings, names_topic=len(set(input)) > 1, output_format=notation)
    click.echo(json.dumps(NOTATIONS[notation](settings), indent=2))
