"""`ranlsh history`: what the model has learned, and how well it served, over time."""

from datetime import timedelta
from typing import Any

import click
import msgspec

from ranlsh_worker.audit.commanding import in_words
from ranlsh_worker.audit.past import past_of
from ranlsh_worker.audit.timeline import timeline
from ranlsh_worker.cli.options.application import (
    application_options,
    json_option,
    progress_over,
    show,
)
from ranlsh_worker.cli.options.times import time_options
from ranlsh_worker.clock import as_time
from ranlsh_worker.kafka.client.cluster import Cluster
from ranlsh_worker.offline.report import table

_STRETCHES_SHOWN = 10


@click.command()
@application_options
@time_options
@json_option
def history(
    cluster: Cluster, name: str, since: int | None, until: int | None, as_json: bool, **_: Any
) -> None:
    """Show the model's examples, served quality and commands, and how far back one can go.

    It marks where labels abruptly began or ceased to contradict the model. The shorter the time
    between --since and --until, the finer the periods.
    """
    past = past_of(cluster, name, may_be_lost=True)
    points, end = past.points, past.held.stop
    start = past.held.start if since is None else past.models.offset_at(since, end)
    offsets = range(start, end if until is None else past.models.offset_at(until, end))
    with progress_over("Reading", offsets) as report:
        seconds, periods, given, stretches = timeline(past, offsets, report)
    listed = {command.offset: (command, None) for command in past.in_force}
    in_force = set(listed)
    commands = [
        (command, time, offset in in_force)
        for offset, (command, time) in sorted(
            (listed | {c.offset: (c, t) for c, t in given}).items()
        )
    ]
    facts = {
        "period_seconds": seconds,
        "periods": periods,
        "contradictions": stretches,
        "commands": [
            msgspec.to_builtins(command) | {"time": time, "in_force": stands}
            for command, time, stands in commands
        ],
        "checkpoints": [
            {"offset": each.offset, "time": as_time(each.timestamp), "bytes": each.size}
            for each in points
        ],
        "earliest_offset": points[0].offset,
        "end_offset": end,
    }
    lines, kilobytes = ["No examples."], sum(each.size for each in points) / 1e3
    if periods:
        lines = table(list(periods[0]), [list(period.values()) for period in periods])
        lines.append(f"Each row covers {timedelta(seconds=seconds)}.")
    lines += [line for each in stretches[-_STRETCHES_SHOWN:] for line in _about(each)]
    lines += [""] * bool(commands) + [
        f"Command {command.offset}, {time or 'from another time'}: {in_words(command)}"
        + " (in force)" * stands
        for command, time, stands in commands
    ]
    lines += [
        "",
        f"The model can go back to any offset from {points[0].offset}, of "
        f"{as_time(points[0].timestamp)}, to {end}.",
        f"It follows from {len(points)} checkpoints, of {kilobytes:,.0f} kB.",
    ]
    show(facts if as_json else None, [*lines, *past.notes])


def _about(stretch: dict[str, Any]) -> list[str]:
    start, _, stop = stretch["offsets"].partition(":")
    lines = ["", f"Labels began to contradict the model at offset {start}, {stretch['since']}."]
    if not stop:
        lines.append("They still do.")
    elif stretch["settled"]:
        lines.append(f"They were as before again from offset {stop}, {stretch['until']}.")
    else:
        lines.append(
            f"They ceased at offset {stop}, {stretch['until']}. Either they were mended there, or "
            f"the model has learned them and the stretch is {start}: to the end."
        )
    if stretch["forgotten"]:
        return [*lines, "That stretch is forgotten."]
    return [*lines, f"If they were wrong, see: {stretch['command']}"]
