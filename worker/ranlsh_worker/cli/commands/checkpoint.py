"""`ranlsh checkpoint`: show, export and import an application's model."""

from datetime import timedelta
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import click

from ranlsh import Model
from ranlsh_worker.audit.past import has_examples, past_of
from ranlsh_worker.cli.commands.importing import import_model
from ranlsh_worker.cli.options import application
from ranlsh_worker.cli.options.application import application_options, json_option
from ranlsh_worker.cli.options.declare import EXISTING_FILE, option
from ranlsh_worker.entities.transfer import current_tables
from ranlsh_worker.errors import UserError
from ranlsh_worker.kafka.client.cluster import Cluster
from ranlsh_worker.migrate.models import former_checkpoints
from ranlsh_worker.migrate.partitions import partition_snapshot
from ranlsh_worker.offline.report import readings

_FEATURES_SHOWN = 5
_CLASSES_SHOWN = 20

_partition_option = option(
    "--partition",
    type=click.IntRange(0),
    help="The model that this partition had to itself before release 0.3.0.",
)


class _Found(NamedTuple):
    partition: int | str
    offset: int
    timestamp: float
    size: int
    model: Model


@click.group()
def checkpoint() -> None:
    """Show, export or import an application's model."""


@checkpoint.command()
@application_options
@_partition_option
@json_option
def show(cluster: Cluster, name: str, partition: int | None, as_json: bool, **_: Any) -> None:
    """Describe the newest checkpoint."""
    if partition is None and has_examples(cluster, name):
        last = past_of(cluster, name).latest
        found = [_Found("shared", last.offset, last.source.timestamp, len(last.data), last.model)]
    else:
        found = _former(cluster, name, partition)
    for each in found:
        facts = _facts(each, cluster.clock.now() / 1000)
        application.show(facts if as_json else None, _lines(facts))


@checkpoint.command()
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@application_options
@_partition_option
def export(file: Path, cluster: Cluster, name: str, partition: int | None, **_: Any) -> None:
    """Save the model as FILE, with all that it has learned by now, and the entities' past."""
    if partition is None and has_examples(cluster, name):
        past = past_of(cluster, name, may_be_lost=True)
        past.models.model_at(past.held.stop).model.save(file, current_tables(past.worker))
        done = f"Wrote the model, as of offset {past.held.stop}, to {file}"
        application.show(None, [*past.notes, done])
        return
    best = max(_former(cluster, name, partition), key=lambda each: each.model.version)
    best.model.save(file)
    click.echo(
        f"Wrote the model of partition {best.partition}, as of offset {best.offset}, to {file}"
    )


@checkpoint.command("import")
@click.argument("file", type=EXISTING_FILE)
@application_options
@click.option(
    "--force",
    is_flag=True,
    help="Even if its fields or classes are all different, or its entities' past is the shorter.",
)
@json_option
def import_(
    file: Path, cluster: Cluster, name: str, input: str | None, force: bool, as_json: bool
) -> None:
    """Install the model in FILE. No prediction is lost or repeated.

    Workers may be running, or yet to start. A model from `backtest --save` catches up on the
    examples since.
    """
    import_model(cluster, name, input, file, force, as_json)


def _former(cluster: Cluster, name: str, only: int | None) -> list[_Found]:
    found = [
        _Found(number, saved.offset, saved.timestamp, len(saved.data), Model.from_bytes(file))
        for number, saved in former_checkpoints(cluster, name).items()
        if only in (None, number)
        and (snapshot := partition_snapshot(saved))
        and (file := snapshot.model)
    ]
    if not found and only is None:
        raise UserError(f"{name} has no model yet. Check --name.")
    if not found:
        raise UserError(
            f"Partition {only} of {name} has no model of its own. Leave out --partition."
        )
    return found


def _facts(found: _Found, now: float) -> dict[str, Any]:
    model = found.model
    return {
        "partition": found.partition,
        "offset": found.offset,
        "age_seconds": round(max(now - found.timestamp, 0)),
        "bytes": found.size,
        "model": model.kind,
        "model_version": model.version,
        "units": model.units,
        "classes": list(model.classes),
        "features": dict(islice(model.relevance().items(), _FEATURES_SHOWN)),
        "fields": model.fields,
    }


def _lines(facts: dict[str, Any]) -> list[str]:
    classes = facts["classes"]
    more = ", ..." if len(classes) > _CLASSES_SHOWN else ""
    rows = {
        "offset": facts["offset"],
        "age": timedelta(seconds=facts["age_seconds"]),
        "size": f"{facts['bytes'] / 1000:,.0f} kB",
        "model": f"{facts['model']}, version {facts['model_version']}",
        "units": facts["units"],
        "classes": f"{len(classes)} ({', '.join(map(str, classes[:_CLASSES_SHOWN]))}{more})",
        "features": ", ".join(f"{name} {share:.0%}" for name, share in facts["features"].items()),
    }
    title = [] if facts["partition"] == "shared" else [f"partition {facts['partition']}"]
    return [
        *title,
        *(f"{name:<9}{value}" for name, value in rows.items()),
        *readings(facts["fields"]),
    ]
