"""`ranlsh explain`: make a prediction again, and say why it came out so."""

import json
from pathlib import Path
from typing import Any

import click

from ranlsh_worker.audit.explanation import explain_id, explain_place
from ranlsh_worker.audit.lookup import InputPlace
from ranlsh_worker.audit.past import past_of
from ranlsh_worker.cli.options.application import application_options, json_option, show
from ranlsh_worker.cli.options.formats import registry_access, registry_options
from ranlsh_worker.kafka.client.cluster import Cluster
from ranlsh_worker.logs import one_line
from ranlsh_worker.offline.report import table
from ranlsh_worker.serde.formats.codecs import JSON

_PLACE = click.IntRange(0, 2**62)


@click.command()
@application_options
@click.option("--id", "of_id", help="Of the record. Its latest prediction is explained.")
@click.option("--partition", type=_PLACE, help="Of the record, in the input.")
@click.option("--offset", type=_PLACE, help="Of the record, in that partition.")
@click.option("--topic", help="Which input that is, if there are several.")
@click.option(
    "--reasons", type=click.IntRange(1, 100), default=5, show_default=True, help="How many to give."
)
@registry_options
@json_option
def explain(
    cluster: Cluster,
    name: str,
    of_id: str | None,
    partition: int | None,
    offset: int | None,
    topic: str | None,
    reasons: int,
    schema_registry: str | None,
    registry_config: Path | None,
    as_json: bool,
    **_: Any,
) -> None:
    """Recompute the prediction that a record got, with the model as it then was.

    Says whether the result matches what was served, and gives its reasons and its label.
    """
    registry = registry_access(schema_registry, registry_config)
    if of_id is not None and (partition, offset, topic) == (None, None, None):
        found = explain_id(past_of(cluster, name), of_id, reasons, registry)
    elif of_id is None and partition is not None and offset is not None:
        past = past_of(cluster, name)
        if topic is None and past.settings.names_topic:
            raise click.UsageError(f"{name} has several inputs. Give the prediction's --topic.")
        place = InputPlace(topic or past.worker.input, partition, offset)
        found = explain_place(past, place, reasons, registry)
    else:
        raise click.UsageError("Give either --id, or --partition and --offset.")
    facts = json.loads(JSON.encode(found._asdict()))
    lines = [_line(name, facts) for name in ("record", "served", "label") if facts[name]]
    if found.matches:
        lines.append("Recomputed from the record and the examples, it matches.")
    else:
        lines += [_line("recomputed", facts), "It differs from what was served."]
    lines += found.notes
    rows = [[each["field"], str(each["value"]), f"{each['effect']:+.4f}"] for each in found.reasons]
    lines += ["", *table(["field", "value", "effect"], rows)] if rows else []
    sentences = [each["text"] for each in found.reasons if each.get("text")]
    lines += ["", *map(one_line, sentences)] if sentences else []
    show(facts if as_json else None, lines)


def _line(name: str, facts: dict[str, Any]) -> str:
    return f"{name:<12}{json.dumps(facts[name], ensure_ascii=False)}"
