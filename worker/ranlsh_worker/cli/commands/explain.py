"""`ranlsh explain`: make a prediction again, and say why it came out so."""

import json
from pathlib import Path
from typing import Any

import click

from ranlsh_worker.audit import explanation
from ranlsh_worker.audit.past import past_of
from ranlsh_worker.cli.options.application import application_options, json_option, show
from ranlsh_worker.cli.options.formats import registry_access, registry_options
from ranlsh_worker.kafka.client.cluster import Cluster
from ranlsh_worker.offline.report import table
from ranlsh_worker.serde.formats.codecs import JSON

_PLACE = click.IntRange(0, 2**62)


@click.command()
@application_options
@click.option("--partition", type=_PLACE, required=True, help="Of the record, in the input.")
@click.option("--offset", type=_PLACE, required=True, help="Of the record, in that partition.")
@click.option(
    "--reasons", type=click.IntRange(1, 100), default=5, show_default=True, help="How many to give."
)
@registry_options
@json_option
def explain(
    cluster: Cluster,
    name: str,
    partition: int,
    offset: int,
    reasons: int,
    schema_registry: str | None,
    registry_config: Path | None,
    as_json: bool,
    **_: Any,
) -> None:
    """Recompute the prediction that a record got, with the model as it then was.

    Says whether the result matches what was served, and gives its reasons.
    """
    registry = registry_access(schema_registry, registry_config)
    found = explanation.explain(past_of(cluster, name), partition, offset, reasons, registry)
    facts = json.loads(JSON.encode(found._asdict()))
    lines = [f"served      {json.dumps(facts['served'], ensure_ascii=False)}"]
    if found.matches:
        lines.append("Recomputed from the record and the examples, it matches.")
    else:
        lines.append(f"recomputed  {json.dumps(facts['recomputed'], ensure_ascii=False)}")
        lines.append("They differ.")
    lines += found.notes
    rows = [[each["field"], str(each["value"]), f"{each['effect']:+.4f}"] for each in found.reasons]
    lines += ["", *table(["field", "value", "effect"], rows)] if rows else []
    show(facts if as_json else None, lines)
