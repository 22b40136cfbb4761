"""`ranlsh backtest`: try other settings on the model's examples."""

from pathlib import Path
from typing import Any

import click

from ranlsh import Model
from ranlsh_worker.audit import backtest as backtesting
from ranlsh_worker.audit.past import Past, past_of
from ranlsh_worker.audit.promotion import newcomer_for, remember
from ranlsh_worker.cli.options.application import (
    application_options,
    json_option,
    progress_over,
    show,
)
from ranlsh_worker.cli.options.declare import OUTPUT_FILE, option
from ranlsh_worker.cli.options.files import check_outputs, check_plot
from ranlsh_worker.cli.options.records import model_options, take_settings
from ranlsh_worker.kafka.client.cluster import Cluster
from ranlsh_worker.offline.report import comparison
from ranlsh_worker.settings import RecordSettings


@click.command()
@application_options
@model_options
@option("--afresh", is_flag=True, help="Begin with an empty model even if no option differs.")
@option("--save", type=OUTPUT_FILE, help="Write the candidate, for `checkpoint import`.")
@option("--plot", type=OUTPUT_FILE, help="Draw both models' course.")
@json_option
def backtest(
    cluster: Cluster,
    name: str,
    afresh: bool,
    save: Path | None,
    plot: Path | None,
    as_json: bool,
    **given: Any,
) -> None:
    """Score a candidate beside what was served, on the examples of the model.

    For each record the candidate knows only the labels that the served model knew. What is not
    given is as the live model has it. Fields that the workers ignored are not in the examples.
    """
    check_outputs([], [save, plot])
    if plot:
        check_plot(plot)
    past = past_of(cluster, name, may_be_lost=True)
    chosen = take_settings(given)
    newcomer = newcomer_for(past, chosen, afresh)
    with progress_over("Replaying", range(1)) as report:
        result = backtesting.backtest(past, newcomer, report)
    served, candidate = result.served, result.candidate
    if save:
        result.model.save(save)
        remember(past, save.read_bytes(), result.fields)
    if plot:
        from ranlsh_worker.offline.plot import plot_rivals

        plot_rivals({"served": served.whole, "candidate": candidate.whole}, name, plot)
    halves = {"served": served.second_half, "candidate": candidate.second_half}
    facts: dict[str, Any] = {
        "examples": result.examples,
        "offsets": f"{past.held.start}:{past.held.stop}",
        "served": backtesting.figures(served.whole),
        "candidate": backtesting.figures(candidate.whole),
        "second_half": {side: backtesting.figures(score) for side, score in halves.items()},
        "units": {
            "served": None if past.is_lost else past.latest.model.units,
            "candidate": result.model.units,
        },
        "notes": _notes(past, is_new=newcomer is not None) + _unknown(chosen, past, result.model),
    }
    columns = {side: facts[side] | {"units": facts["units"][side]} for side in halves}
    columns |= {f"{side}, 2nd half": figures for side, figures in facts["second_half"].items()}
    lines = [f"{facts['examples']:,} examples, in offsets {facts['offsets']}", ""]
    show(facts if as_json else None, [*lines, *comparison(columns), "", *facts["notes"]])


def _notes(past: Past, is_new: bool) -> list[str]:
    notes = ["Fields that the workers ignored are not in the examples, so no candidate has them."]
    if past.is_lost:
        notes += past.notes
    elif not is_new:
        notes.append("No option differs, so the candidate is the model that served.")
    elif past.models.load(past.points).model.version:
        notes.append("The candidate began empty and the served model did not: see the second half.")
    return notes


def _unknown(chosen: RecordSettings, past: Past, candidate: Model) -> list[str]:
    """A name may stand for a map, whose members are the fields."""
    known = {*past.latest.model.fields, *candidate.fields}
    return [
        f"Neither model has met a field {name!r}. Check its spelling."
        for name in dict.fromkeys([*chosen.ignore, *chosen.features, *candidate.types])
        if not any(f"{field}.".startswith(f"{name}.") for field in known)
    ]
