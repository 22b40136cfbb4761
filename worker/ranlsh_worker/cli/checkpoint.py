"""`ranlsh checkpoint`: show, export and import an application's models."""

import functools
import json
import time
from datetime import timedelta
from itertools import islice
from pathlib import Path
from typing import Any

import click

from ranlsh import Model, ModelFileError
from ranlsh_worker.cli.connection import cluster_options
from ranlsh_worker.cli.options import Command, log_options, option, options
from ranlsh_worker.errors import UserError
from ranlsh_worker.kafka import models
from ranlsh_worker.kafka.cluster import Cluster, explained
from ranlsh_worker.kafka.settings import WorkerSettings
from ranlsh_worker.kafka.state import Checkpoint
from ranlsh_worker.kafka.statereader import first_progress
from ranlsh_worker.logs import one_line
from ranlsh_worker.state.snapshot import has_model, saved_model

_FEATURES_SHOWN = 5
_CLASSES_SHOWN = 20


def _application_options(command: Command) -> Command:
    @functools.wraps(command)
    def named(name: str | None, **given: Any) -> None:
        if not (name := name or given["input"]):
            raise click.UsageError("Missing option '--name' or '--input', as given to the worker.")
        try:
            with explained():
                command(name=name, **given)
        except ModelFileError as error:
            raise UserError(str(error)) from None

    return options(
        log_options,
        cluster_options,
        option("--name", help="The application.  [default: the input]"),
        option("--input", metavar="TOPIC", help="The topic that it classifies."),
        option("--partition", type=click.IntRange(0), help="Only this partition."),
    )(named)


@click.group()
def checkpoint() -> None:
    """Show, export or import an application's models."""


@checkpoint.command()
@_application_options
@option("--json", "as_json", is_flag=True, help="Print one JSON object for each partition.")
def show(cluster: Cluster, name: str, partition: int | None, as_json: bool, **_: Any) -> None:
    """Describe each partition's newest checkpoint."""
    for number, saved in models.checkpoints(cluster, name, partition):
        facts = {"partition": number, **(_facts(saved) if saved else {})}
        for line in [json.dumps(facts)] if as_json else _lines(facts):
            click.echo(one_line(line))


@checkpoint.command()
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@_application_options
def export(file: Path, cluster: Cluster, name: str, partition: int | None, **_: Any) -> None:
    """Save a partition's model, by default that of partition 0, as FILE."""
    [(number, saved)] = models.checkpoints(cluster, name, partition or 0)
    if saved is None:
        raise UserError(f"Partition {number} of {name} has no checkpoint. Try another --partition.")
    saved_model(saved.data).save(file)
    click.echo(f"Wrote the model of partition {number}, as of offset {saved.offset}, to {file}")


@checkpoint.command("import")
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@_application_options
def import_(
    file: Path, cluster: Cluster, name: str, input: str | None, partition: int | None
) -> None:
    """Install the model in FILE, by default in every partition. Stop the workers first.

    They go on where they stopped, so no prediction is lost or repeated.
    """
    model = Model.load(file)
    known = first_progress(cluster, cluster.connect(), name)
    source = input or (known.input if known else name)
    for number, offset in models.install(model, WorkerSettings(cluster, source, name), partition):
        click.echo(f"Partition {number} goes on with {file} from offset {offset}")


def _facts(saved: Checkpoint) -> dict[str, Any]:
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
    return [f"partition {facts['partition']}", *(f"  {k:<9}{v}" for k, v in rows.items())]
