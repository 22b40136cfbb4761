"""The work of `ranlsh checkpoint import`: what is replaced, whether that is wise, and doing it."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from ranlsh import Entities, Model, class_name
from ranlsh_worker.audit import promotion
from ranlsh_worker.audit.commanding import give, running_workers
from ranlsh_worker.audit.past import past_of, prepare_history
from ranlsh_worker.cli.options.application import show, wait_until_served
from ranlsh_worker.entities.transfer import import_tables
from ranlsh_worker.errors import UserError
from ranlsh_worker.kafka.client.cluster import Cluster
from ranlsh_worker.learning.models import check_model
from ranlsh_worker.serde.formats.codecs import JSON, output_codec

_NAMES_SHOWN = 8


def import_model(
    cluster: Cluster, name: str, input: str | None, file: Path, force: bool, as_json: bool
) -> None:
    model, tables, live = Model.load(file), Entities.load(file), None
    has_run = prepare_history(cluster, name, input)
    past = past_of(cluster, name, may_be_lost=True)
    with suppress(UserError):  # the cure for a damaged model is to import one
        live = None if past.is_lost else past.latest
    facts = _compare(live.model if live else None, model, force, as_json)

    def carry_tables() -> None:
        if tables:
            facts["entities_replaced"], words = import_tables(past.worker, tables, force)
            show(None, [] if as_json else [words])

    if past.is_lost or not (has_run or past.held or running_workers(cluster.connect(), name)):
        carry_tables()
        promotion.begin_anew(past, model)
        show(facts if as_json else None, [f"Workers will start with {file}."])
        return
    command, start = promotion.nominate(past, model, file.read_bytes(), live.data if live else None)
    carry_tables()
    offset = give(past, command, output_codec(past.settings) if live else JSON)
    lines = [
        f"It learns the examples from offset {start} on.",
        f"The command is at offset {offset}. `ranlsh forget --undo {offset}` takes it back.",
    ]
    try:
        if live:
            check_model(past.settings, model)
    except UserError as error:
        lines.append(f"Change the workers' options before they next start: {error}")
    show(None, [] if as_json else lines)
    workers, words = wait_until_served(past, offset, start)
    facts |= {"learns_from": start, "command_offset": offset, "workers": workers}
    show(facts if as_json else None, [words])


def _compare(former: Model | None, model: Model, force: bool, quietly: bool) -> dict[str, Any]:
    if former is None:
        return {"replaces": None, "installs": _facts(model)}
    old, new = _facts(former), _facts(model)
    for kind in ("fields", "classes"):
        if old[kind] and new[kind] and set(old[kind]).isdisjoint(new[kind]) and not force:
            raise UserError(
                f"The model's {kind} ({_listed(new[kind])}) have nothing in common with those of "
                f"the model that serves ({_listed(old[kind])}). Check the file and --name, or "
                "pass --force."
            )
    lines = [f"Replacing the model: {_in_words(old)}", f"with: {_in_words(new)}"]
    show(None, [] if quietly else lines)
    return {"replaces": old, "installs": new}


def _facts(model: Model) -> dict[str, Any]:
    return {
        "model": model.kind,
        "model_version": model.version,
        "units": model.units,
        "classes": list(map(class_name, model.classes)),
        "fields": list(model.fields),
    }


def _in_words(facts: dict[str, Any]) -> str:
    return (
        f"{facts['model']}, version {facts['model_version']}, {facts['units']} units; classes "
        f"{_listed(facts['classes'])}; fields {_listed(facts['fields'])}"
    )


def _listed(names: list[str]) -> str:
    return ", ".join(names[:_NAMES_SHOWN] or ["none"]) + ", ..." * (len(names) > _NAMES_SHOWN)
