"""`ranlsh forget`: make the model the one that never saw some examples."""

import re
import sys
from typing import Any

import click

from ranlsh_worker.audit import forgetting
from ranlsh_worker.audit.commanding import give, in_words, starting_point
from ranlsh_worker.audit.past import Past, past_of
from ranlsh_worker.cli.options.application import (
    application_options,
    json_option,
    progress_over,
    show,
    wait_until_served,
)
from ranlsh_worker.cli.options.labels import label
from ranlsh_worker.cli.options.times import time_options
from ranlsh_worker.clock import as_time
from ranlsh_worker.entities.forgetting import events_for
from ranlsh_worker.kafka.client.cluster import Cluster
from ranlsh_worker.kafka.client.sender import LogRecords
from ranlsh_worker.learning.commands import Command, Forget, name_of
from ranlsh_worker.serde.formats.codecs import output_codec

_CLASSES_SHOWN = 10


def _offsets(context: click.Context, parameter: click.Parameter, text: str | None) -> range | None:
    if text is None:
        return None
    found = re.fullmatch(r"([0-9]{1,18}):([0-9]{0,18})", text.strip())
    if not (found and (offsets := range(int(found[1]), int(found[2] or sys.maxsize)))):
        raise click.BadParameter(f"{text!r} is not a range such as 1200:4800, or 1200: to the end.")
    return offsets


# These are no environment variables: one that was left over must not decide what is forgotten.
@click.command()
@application_options
@click.option("--offsets", metavar="A:B", callback=_offsets, help="Of NAME.examples, without B.")
@time_options
@click.option("--label", "of_label", metavar="CLASS", callback=label, help="Those of this class.")
@click.option("--id", "of_id", help="Those of this record. By itself, also those yet to come.")
@click.option("--undo", type=int, metavar="OFFSET", help="Take back the command at this offset.")
@click.option("--dry-run", is_flag=True, help="Only say what would be dropped.")
@json_option
def forget(
    cluster: Cluster,
    name: str,
    offsets: range | None,
    since: int | None,
    until: int | None,
    of_label: Any,
    of_id: str | None,
    undo: int | None,
    dry_run: bool,
    as_json: bool,
    **_: Any,
) -> None:
    """Unlearn examples, and keep all that came before and after them.

    Workers serve on while they rebuild the model. Labels that are sent again are learned, but
    not for an id that was forgotten by itself. Conditions add up: --label with --since forgets that
    class's examples since then.
    """
    is_timed = since is not None or until is not None
    is_chosen = bool(offsets) or is_timed or of_label is not None or of_id is not None
    if is_chosen == (undo is not None):
        raise click.UsageError("Give either --offsets, --since, --label or --id, or else --undo.")
    if offsets and is_timed:
        raise click.UsageError("Give the range either by --offsets or by --since and --until.")
    past = past_of(cluster, name)
    command: Command
    if undo is not None:
        command = forgetting.undoing(past, undo)
        [undone] = [each for each in past.in_force if each.offset == undo]
        words = forgetting.words_against(past, undone)
        facts, lines = {"undo": undo}, [f"To take back: {in_words(undone)}."]
    else:
        of_class = name_of(of_label)
        if of_id is not None and of_class is None and not (offsets or is_timed):
            with progress_over("Reading", past.held) as report:
                dropped = forgetting.erase(past, of_id, report)
        else:
            span = offsets or forgetting.span_of(past, since, until)
            span = range(span.start, min(span.stop, past.held.stop))
            any_spelling = of_class is not None and not past.settings.has_exact_labels
            wanted = Forget(span.start, span.stop, of_class, of_id, any_spelling)
            if of_class is not None and of_id is None and not (offsets or is_timed):
                forgetting.check_class_can_go(past, wanted)
            with progress_over("Reading", span) as report:
                dropped = forgetting.find(past, wanted, report)
        command, words = dropped.command, forgetting.words_for(past, dropped)
        facts, lines = _describe(past, dropped)
    show(None, [] if as_json else lines)
    outcome: dict[str, Any] = {"dry_run": dry_run}
    if not dry_run:
        outcome |= _carry_out(past, command, words, as_json)
    show(facts | outcome if as_json else None, ["Nothing was changed."] * dry_run)


def _carry_out(
    past: Past, command: Command, words: list[LogRecords], quietly: bool
) -> dict[str, Any]:
    point, codec = starting_point(past, command), output_codec(past.settings)
    offset = give(past, command, codec, [*words, *events_for(past, command)])
    if isinstance(command, Forget) and not quietly:
        show(None, [f"The command is at offset {offset}. `--undo {offset}` takes it back."])
    workers, outcome = wait_until_served(past, offset, point.offset if point else offset)
    show(None, [] if quietly else [outcome])
    return {"command_offset": offset, "workers": workers}


def _describe(past: Past, dropped: forgetting.Dropped) -> tuple[dict[str, Any], list[str]]:
    classes, offsets = dropped.classes, f"{dropped.offsets.start}:{dropped.offsets.stop}"
    since, until = (
        as_time(t) if classes else None for t in (dropped.first_time, dropped.last_time)
    )
    notes = _copies_that_remain(past) if dropped.command.is_erasure else []
    facts = {
        "examples": classes.total(),
        "offsets": offsets,
        "since": since,
        "until": until,
        "classes": dict(classes.most_common()),
        "notes": notes,
    }
    if not classes:
        return facts, ["The model holds no example with that id that can be forgotten.", *notes]
    commonest = ", ".join(f"{n:,} of {c!r}" for c, n in classes.most_common(_CLASSES_SHOWN))
    lines = [
        f"Examples to forget: {classes.total():,}, in offsets {offsets}, learned from {since} to "
        f"{until}.",
        f"Their classes: {commonest}{', ...' * (len(classes) > _CLASSES_SHOWN)}",
    ]
    return facts, lines + notes


def _copies_that_remain(past: Past) -> list[str]:
    worker = past.worker
    notes = [
        "Nothing with that id is learned from now on, be it waiting or sent again.",
        "Its copies remain:",
        f"- in the inputs, the topics of labels, {worker.predictions} and {worker.requests}, until "
        "their retention ends;",
        f"- in {worker.pending} and the workers' --state-dir, for three times --label-wait from "
        "the record's time, and at least an hour past its wait;",
        f"- in {worker.examples} and {worker.http}, and as learned in older checkpoints, until the "
        "workers' --history has passed from now, and Kafka has compacted (minutes more);",
        "- as learned in any model that was exported.",
    ]
    if past.settings.entity:
        notes.append("Its label leaves its entities' past. Their counts and usual values keep it.")
    if not forgetting.reaches_origin(past):
        notes.append(f"What it taught before offset {past.points[0].offset} stays in the model.")
    return notes
