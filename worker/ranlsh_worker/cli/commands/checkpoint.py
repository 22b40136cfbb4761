"""`ranlsh checkpoint`: show, export and import an application's models."""

import time
from collections.abc import Iterable
from datetime import timedelta
from itertools import islice
from pathlib import Path
from typing import Any

import click

from ranlsh import Model
from ranlsh_worker.audit.past import shared_past
from ranlsh_worker.cli.commands.importing import import_into_partitions, import_shared
from ranlsh_worker.cli.options import application
from ranlsh_worker.cli.options.application import application_options, json_option
from ranlsh_worker.cli.options.declare import EXISTING_FILE, option
from ranlsh_worker.errors import UserError
from ranlsh_worker.kafka.client.cluster import Cluster
from ranlsh_worker.kafka.transactions.state import StateCheckpoint
from ranlsh_worker.learning.snapshot import has_model, saved_model
from ranlsh_worker.offline.report import readings
from ranlsh_worker.runtime import models

_FEATURES_SHOWN = 5
_CLASSES_SHOWN = 20

_partition_option = option("--partition", type=click.IntRange(0), help="Only this partition.")


@click.group()
def checkpoint() -> None:
    """Show, export or import an application's models."""


@checkpoint.command()
@application_options
@_partition_option
@option("--json", "as_json", is_flag=True, help="Print one JSON object for each partition.")
def show(cluster: Cluster, name: str, partition: int | None, as_json: bool, **_: Any) -> None:
    """Describe each partition's newest checkpoint, or that of the shared model."""
    found: Iterable[tuple[int | str, StateCheckpoint | None]]
    if past := shared_past(cluster, name):
        last = past.latest
        found = [("shared", StateCheckpoint(0, last.offset, last.source.timestamp, last.data))]
    else:
        found = models.checkpoints(cluster, name, partition)
    for number, saved in found:
        facts = {"partition": number, **(_facts(saved) if saved else {})}
        application.show(facts if as_json else None, _lines(facts))


@checkpoint.command()
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@application_options
@_partition_option
def export(file: Path, cluster: Cluster, name: str, partition: int | None, **_: Any) -> None:
    """Save the shared model, or a partition's, by default that of partition 0, as FILE."""
    if past := shared_past(cluster, name):
        past.models.model_at(past.held.stop).model.save(file)
        click.echo(f"Wrote the shared model, as of offset {past.held.stop}, to {file}")
        return
    [(number, saved)] = models.checkpoints(cluster, name, partition or 0)
    if saved is None:
        raise UserError(f"Partition {number} of {name} has no checkpoint. Try another --partition.")
    saved_model(saved.data).save(file)
    click.echo(f"Wrote the model of partition {number}, as of offset {saved.offset}, to {file}")


@checkpoint.command("import")
@click.argument("file", type=EXISTING_FILE)
@application_options
@_partition_option
@click.option("--force", is_flag=True, help="Even if its fields or classes are all different.")
@json_option
def import_(
    file: Path,
    cluster: Cluster,
    name: str,
    input: str | None,
    partition: int | None,
    force: bool,
    as_json: bool,
) -> None:
    """Install the model in FILE. No prediction is lost or repeated.

    A shared model is replaced while its workers run, and one from `backtest --save` catches up on
    the examples since. Otherwise stop the workers first; by default every partition gets it.
    """
    model = Model.load(file)
    if past := shared_past(cluster, name):
        if partition is not None:
            raise UserError(f"All partitions of {name} share one model. Leave out --partition.")
        import_shared(past, file, model, force, as_json)
    else:
        import_into_partitions(cluster, name, input, partition, file, model, force, as_json)


def _facts(saved: StateCheckpoint) -> dict[str, Any]:
    facts: dict[str, Any] = {
        "offset": saved.offset,
        "age_seconds": round(max(time.time() - saved.timestamp, 0)),
        "bytes": len(saved.data),
    }
    if has_model(saved.data):
        model = saved_model(saved.data)
        facts |= {
            "model": model.kind,
            "model_version": model.version,
            "units": model.units,
            "classes": list(model.classes),
            "features": dict(islice(model.relevance().items(), _FEATURES_SHOWN)),
            "fields": model.fields,
        }
    return facts


def _lines(facts: dict[str, Any]) -> list[str]:
    if "offset" not in facts:
        return [f"partition {facts['partition']}: no checkpoint"]
    rows = {
        "offset": facts["offset"],
        "age": timedelta(seconds=facts["age_seconds"]),
        "size": f"{facts['bytes'] / 1000:,.0f} kB",
        "model": "the learner's",
    }
    if "model" in facts:
        classes = facts["classes"]
        more = ", ..." if len(classes) > _CLASSES_SHOWN else ""
        rows |= {
            "model": f"{facts['model']}, version {facts['model_version']}",
            "units": facts["units"],
            "classes": f"{len(classes)} ({', '.join(map(str, classes[:_CLASSES_SHOWN]))}{more})",
            "features": ", ".join(
                f"{name} {share:.0%}" for name, share in facts["features"].items()
            ),
        }
    title = "shared" if facts["partition"] == "shared" else f"partition {facts['partition']}"
    lines = [f"{name:<9}{value}" for name, value in rows.items()]
    return [title, *(f"  {line}" for line in lines + readings(facts.get("fields", {})))]
