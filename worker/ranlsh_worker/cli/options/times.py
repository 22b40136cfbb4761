"""How options give durations and points in time."""

import re
import time

import click
from confluent_kafka import OFFSET_END

from ranlsh_worker.cli.options.declare import options
from ranlsh_worker.serde.input.times import milliseconds

_MILLISECONDS = {"ms": 1, "s": 1000, "m": 60_000, "h": 3_600_000, "d": 86_400_000}
_LONGEST = 3650 * _MILLISECONDS["d"]


def duration(context: click.Context, parameter: click.Parameter, text: str | None) -> int | None:
    """In milliseconds."""
    if text is None:
        return None
    if not (found := re.fullmatch(r"(\d+(?:\.\d+)?) ?(ms|s|m|h|d)", text.strip())):
        raise click.BadParameter(f"{text!r} is not a duration such as 90s, 15m, 6h or 30d.")
    if (length := float(found[1]) * _MILLISECONDS[found[2]]) > _LONGEST:
        raise click.BadParameter(f"{text} is more than ten years.")
    return round(length)


def moment(context: click.Context, parameter: click.Parameter, text: str | None) -> int | None:
    """In milliseconds. A duration means that long ago."""
    if text is None:
        return None
    if (found := milliseconds(text)) is not None:
        return found
    try:
        return round(time.time() * 1000) - (duration(context, parameter, text) or 0)
    except click.BadParameter:
        raise click.BadParameter(
            f"{text!r} is not a time such as 2026-03-01T14:00Z, or as long ago as 90m."
        ) from None


def start_time(context: click.Context, parameter: click.Parameter, text: str) -> int | None:
    edges = {"earliest": None, "latest": OFFSET_END}
    return edges[text] if text in edges else max(moment(context, parameter, text) or 0, 0)


time_options = options(
    click.option(
        "--since",
        metavar="TIME",
        callback=moment,
        help="Examples learned from then on: 2026-03-01T14:00Z, or as long ago as 90m.",
    ),
    click.option("--until", metavar="TIME", callback=moment, help="Examples learned before then."),
)
