"""Options that several commands share."""

import functools
from collections.abc import Callable
from dataclasses import fields, replace
from typing import Any

import click

from ranlsh import MODELS, RecordError, class_name
from ranlsh_worker import embedder, logs
from ranlsh_worker.errors import UserError
from ranlsh_worker.processing.decisions import check_decisions
from ranlsh_worker.processing.partition import Partition
from ranlsh_worker.settings import FORMATS, PartitionSettings

Command = Callable[..., Any]
Decorator = Callable[[Command], Command]

_DEFAULTS = PartitionSettings()
_MODEL_SETTINGS = ("max_units", "tolerant_distance", "partitions", "initial_records", "similarity")


def option(*names: str, **attributes: Any) -> Decorator:
    """A click option that is also the environment variable RANLSH_<OPTION>."""
    long_name = next((name for name in names if name.startswith("--")), names[0])
    variable = "RANLSH_" + long_name.lstrip("-").replace("-", "_").upper()
    return click.option(*names, **{"envvar": variable, "show_default": True, **attributes})


def options(*decorators: Decorator) -> Decorator:
    """Several options as one decorator, listed in the order given."""
    return lambda command: functools.reduce(lambda c, add: add(c), reversed(decorators), command)


def _setting(name: str, help: str, **attributes: Any) -> Decorator:
    default = getattr(_DEFAULTS, name.removeprefix("--").replace("-", "_"))
    return option(name, default=default, help=help, **attributes)


def _names(context: click.Context, parameter: click.Parameter, text: str | None) -> tuple[str, ...]:
    return tuple(name.strip() for name in (text or "").split(",") if name.strip())


field_options = options(
    _setting("--id-field", "The field that identifies a record."),
    _setting("--label-field", "The field that holds the true class."),
)


def _class(context: click.Context, parameter: click.Parameter, text: str | None) -> str | None:
    try:
        return class_name(text)
    except RecordError as error:
        raise click.BadParameter(str(error)) from None


_SHARE = click.FloatRange(0, 1, min_open=True)
_REASONS = click.IntRange(0, 100)
_decision_options = options(
    option("--positive", metavar="CLASS", callback=_class, help="Give its probability as `score`."),
    option("--threshold", type=_SHARE, help="Predict the positive class from this score up."),
    option("--min-confidence", type=click.FloatRange(0, 1), help="Below it, status is `unsure`."),
    _setting("--reasons", "The fields or words that moved each prediction most.", type=_REASONS),
    option(
        "--ask", metavar="SHARE", type=_SHARE, help="Request labels for this share of the records."
    ),
)

_partition_options = options(
    option("--model", help=f"The learner.  [default: {MODELS[0]}]", type=click.Choice(MODELS)),
    option("--max-units", type=click.IntRange(1), help="The most units that a model may have."),
    option("--tolerant-distance", type=float, help="paper: how far apart hash codes may match."),
    option("--partitions", type=int, help="paper: intervals on each axis of the hash."),
    option("--initial-records", type=int, help="paper, ran, ran-mrg: records to initialise on."),
    option("--similarity", help="takagi-sugeno, kmeans: euclidean, mahalanobis or incremental."),
    field_options,
    option("--ignore", metavar="A,B", callback=_names, help="Fields that are not features."),
    option("--features", metavar="A,B", callback=_names, help="Use only these fields."),
    option("--embed", metavar="A,B", callback=_names, help="Add an embedding of these texts."),
    option(
        "--embedder",
        metavar="NAME|DIR",
        help=f"An ONNX model on Hugging Face, or its folder.  [default: {embedder.DEFAULT}]",
    ),
    _setting("--top", "Classes listed in a prediction.", type=click.IntRange(1)),
    _decision_options,
    _setting("--label-store-records", "Ids kept for late labels.", type=click.IntRange(0)),
    _setting("--label-store-megabytes", "Bytes kept for late labels.", type=click.IntRange(0)),
    _setting(
        "--label-store-hours", "How long a record awaits its label.", type=click.FloatRange(0)
    ),
    _setting(
        "--max-rejected",
        "Stop when more than this share of the latest records is rejected.",
        type=click.FloatRange(0, 1),
    ),
)

format_options = options(
    _setting("--format", "How the input is encoded.", type=click.Choice(FORMATS)),
    option("--schema-registry", metavar="URL", help="Where the schemas of --format avro are."),
)


def partition_options(command: Command) -> Command:
    """Add the model and field options. The command gets them as one argument, `settings`.

    The values of `format_options`, where a command has them, go into `settings` too.
    """

    @functools.wraps(command)
    def with_settings(**given: Any) -> Any:
        chosen = {name: given.pop(name) for name in _MODEL_SETTINGS}
        names = {field.name for field in fields(PartitionSettings)} - {"learn", "follow"}
        settings = PartitionSettings(
            model_settings={name: value for name, value in chosen.items() if value is not None},
            **{name: given.pop(name) for name in names & given.keys()},
        )
        settings = _with_embedder(settings)
        _check(settings)
        return command(settings=settings, **given)

    return _partition_options(with_settings)


def _with_embedder(settings: PartitionSettings) -> PartitionSettings:
    if not settings.embed:
        if settings.embedder:
            raise UserError("--embedder needs --embed, which names the text fields.")
        return settings
    for name in settings.embed:
        unused = name in (settings.id_field, settings.label_field, *settings.ignore)
        if unused or (settings.features and not {name, name.split(".")[0]} & {*settings.features}):
            raise UserError(f"--embed {name} is not a feature. Check --features and --ignore.")
    settings = replace(settings, embedder_fingerprint=embedder.load(settings.embedder).fingerprint)
    vectors = settings.embeddings.values() if settings.features else ()
    return replace(settings, features=(*settings.features, *vectors))


def _check(settings: PartitionSettings) -> None:
    if settings.id_field == settings.label_field:
        raise UserError(f"--id-field and --label-field are both {settings.id_field!r}. Change one.")
    if (settings.format == "avro") != (settings.schema_registry is not None):
        raise UserError(
            "--format avro and --schema-registry URL go together. Give both or neither."
        )
    check_decisions(settings)
    Partition(0, settings)  # refuses bad model settings before anything is started


def log_options(command: Command) -> Command:
    """Add --log-format and --log-level, and set up logging by them."""

    @functools.wraps(command)
    def with_logs(log_format: str, log_level: str, **given: Any) -> Any:
        logs.configure(log_format, log_level)
        return command(**given)

    levels = click.Choice(["debug", "info", "warning", "error"], case_sensitive=False)
    return options(
        option("--log-format", type=click.Choice(["text", "json"]), default="text"),
        option("--log-level", type=levels, default="info"),
    )(with_logs)
