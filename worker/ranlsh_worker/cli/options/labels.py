"""The options that say where labels come from, and what silence means."""

import functools
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import click
import msgspec

from ranlsh import Label, RecordError, class_name
from ranlsh_worker.cli.options.declare import Command, Decorator, ListOption, option, options
from ranlsh_worker.cli.options.formats import check_formats, id_source
from ranlsh_worker.cli.options.times import duration
from ranlsh_worker.errors import UserError
from ranlsh_worker.join.settings import JoinSettings
from ranlsh_worker.serde.input.records import RecordReader
from ranlsh_worker.settings import ENVELOPES, RecordSettings, option_for


def label(context: click.Context, parameter: click.Parameter, text: str | None) -> Label | None:
    """A number or a truth value is one in the outputs too."""
    value: Any = text
    with suppress(msgspec.DecodeError):
        value = msgspec.json.decode(text or "", type=int | bool)
    try:
        if text is not None and class_name(value) is None:
            raise click.BadParameter(f"{text!r} counts as no label. Name a class.")
    except RecordError as error:
        raise click.BadParameter(str(error)) from None
    return value  # type: ignore[no-any-return]


_AS_INPUT = "  [default: as the input's]"
_label_options = options(
    option(
        "--labels-envelope",
        type=click.Choice([*ENVELOPES, "none"]),
        help="What labels are wrapped in." + _AS_INPUT,
    ),
    option(
        "--labels-id-from",
        metavar="key|header:NAME|value",
        callback=id_source,
        help="Where a label has its record's id." + _AS_INPUT,
    ),
    option(
        "--labels-id-field",
        cls=ListOption,
        help="The field of a label that names its record." + _AS_INPUT,
    ),
    option("--labels-label-field", help="The field of a label that holds the class." + _AS_INPUT),
    option("--labels-time-field", help="The field of a label that holds its time." + _AS_INPUT),
    option(
        "--labels-value",
        metavar="CLASS",
        callback=label,
        help="The class that every record of --labels stands for.",
    ),
    option(
        "--label-wait",
        metavar="DURATION",
        callback=duration,
        help="How long a record waits for its label: 90s, 6h, or 0s for no wait.  [default: 7d]",
    ),
    option(
        "--default-label",
        metavar="CLASS",
        callback=label,
        help="The label of a record that got none while it waited.",
    ),
    option("--time-field", help="The field with a record's time, in place of Kafka's timestamp."),
    option(
        "--date-order",
        type=click.Choice(["day-first", "month-first"]),
        help="For times like 03/04/2026.  [default: as the times show]",
    ),
    option(
        "--state-dir",
        type=click.Path(file_okay=False, path_type=Path),
        help="Where waiting records are cached.  [default: ~/.cache/ranlsh]",
    ),
)


def label_options(*own: Decorator) -> Decorator:
    """Goes beneath `partition_options`. The command gets `join`.

    `own` declares --labels, and any --labels-X for a setting X of how they are read.
    """

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def with_join(settings: RecordSettings, labels: Any, label_wait: Any, **given: Any) -> Any:
            reading = {name: given.pop(name) for name in list(given) if name.startswith("labels_")}
            reading = {name: value for name, value in reading.items() if value is not None}
            for flag in () if labels else map(option_for, reading):
                raise UserError(f"{flag} is for --labels, which says where they come from.")
            join = JoinSettings(
                _reading(settings, reading),
                tuple(dict.fromkeys(map(str, labels))),
                JoinSettings.wait if label_wait is None else label_wait,
                given.pop("default_label"),
                given.pop("state_dir"),
            )
            _check(settings, join)
            return command(settings=settings, join=join, **given)

        return options(*own, _label_options)(with_join)

    return decorate


def _reading(settings: RecordSettings, given: dict[str, Any]) -> RecordSettings:
    chosen = {name.removeprefix("labels_"): value for name, value in given.items()}
    if "value" in chosen:
        chosen["label_value"] = chosen.pop("value")
    if "id_field" in chosen:
        chosen.setdefault("id_from", None)
    if chosen.get("id_from") == "value":
        chosen["id_from"] = None
    if chosen.get("envelope") == "none":
        chosen["envelope"] = None
    if settings.envelope == "connect" and chosen.get("format", "json") != "json":
        chosen.setdefault("envelope", None)
    return replace(settings, labels_only=True, copy=(), embed=(), **chosen)


def _check(settings: RecordSettings, join: JoinSettings) -> None:
    labels = join.labels
    if settings.time_field in (settings.id_field, settings.label_field):
        raise UserError(f"--time-field {settings.time_field} is the id or the label. Name another.")
    if labels.id_field == labels.label_field and labels.label_value is None:
        raise UserError(f"A label's id and class are both {labels.id_field!r}. Change one.")
    if labels.label_value is not None and class_name(labels.label_value) == class_name(
        join.default_label
    ):
        raise UserError("--labels-value and --default-label are the same class. Change one.")
    if join.topics and not join.wait:
        raise UserError("Under --label-wait 0s no record waits for --labels. Give a longer wait.")
    if join.topics:
        check_formats(labels)
        RecordReader(labels)  # refuses a format that lacks its registry or its extra
