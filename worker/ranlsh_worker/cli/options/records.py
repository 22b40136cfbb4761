"""Options that several commands share."""

import functools
from dataclasses import fields, replace
from typing import Any

import click

from ranlsh import MODELS, RecordError, class_name
from ranlsh_worker import logs
from ranlsh_worker.cli.options.declare import Command, Decorator, ListOption, names, option, options
from ranlsh_worker.cli.options.formats import check_formats, record_options, resolve_formats
from ranlsh_worker.entities.options import new_tables
from ranlsh_worker.errors import UserError
from ranlsh_worker.learning.models import new_model
from ranlsh_worker.serde.input.records import RecordReader
from ranlsh_worker.serde.output.writer import OutputWriter
from ranlsh_worker.serving import embedder
from ranlsh_worker.serving.decisions import check_decisions
from ranlsh_worker.settings import RecordSettings

_DEFAULTS = RecordSettings()
_MODEL_SETTINGS = ("max_units", "tolerant_distance", "partitions", "initial_records", "similarity")


def _setting(name: str, help: str, **attributes: Any) -> Decorator:
    default = getattr(_DEFAULTS, name.removeprefix("--").replace("-", "_"))
    return option(name, default=default, help=help, **attributes)


field_options = options(
    _setting(
        "--id-field", "The field that identifies a record, or A,B for two together.", cls=ListOption
    ),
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

model_options = options(
    option("--model", help=f"The learner.  [default: {MODELS[0]}]", type=click.Choice(MODELS)),
    option("--max-units", type=click.IntRange(1), help="The most units that a model may have."),
    option("--tolerant-distance", type=float, help="paper: how far apart hash codes may match."),
    option("--partitions", type=int, help="paper: intervals on each axis of the hash."),
    option("--initial-records", type=int, help="paper, ran, ran-mrg: records to initialise on."),
    option("--similarity", help="takagi-sugeno, kmeans: euclidean, mahalanobis or incremental."),
    option("--ignore", metavar="A,B", callback=names, help="Fields that are not features."),
    option("--features", metavar="A,B", callback=names, help="Use only these fields."),
    option("--text", metavar="A,B", callback=names, help="Read these fields as free text."),
    option("--categorical", metavar="A,B", callback=names, help="Read these as names or ids."),
    option("--numeric", metavar="A,B", callback=names, help="Read these as quantities."),
)
"""Those that a backtest can try."""

_partition_options = options(
    model_options,
    field_options,
    option("--weight-field", help="The field that says how many records this one stands for."),
    record_options,
    option(
        "--entity",
        metavar="A,B",
        callback=names,
        help="Judge each record by the past of its A and of its B too, such as card,shop. A+B is "
        "the pair, and @key the Kafka key.",
    ),
    _setting(
        "--max-entities",
        "How many entities of each kind are remembered. The longest idle goes first.",
        type=click.IntRange(1, 2**30),
    ),
    option("--embed", metavar="A,B", callback=names, help="Add an embedding of these texts."),
    option(
        "--embedder",
        metavar="NAME|DIR",
        help=f"An ONNX model on Hugging Face, or its folder.  [default: {embedder.DEFAULT}]",
    ),
    _setting("--top", "Classes listed in a prediction.", type=click.IntRange(1)),
    _decision_options,
    _setting(
        "--max-rejected",
        "Halt a partition when more than this share of its latest records is rejected.",
        type=click.FloatRange(0, 1),
    ),
)


def partition_options(command: Command) -> Command:
    """Add the model and field options. The command gets them as one argument, `settings`.

    The values of `format_options`, where a command has them, go into `settings` too.
    """

    @functools.wraps(command)
    def with_settings(**given: Any) -> Any:
        resolve_formats(given)
        settings = _with_embedder(take_settings(given))
        _check(settings)
        return command(settings=settings, **given)

    return _partition_options(with_settings)


def take_settings(given: dict[str, Any]) -> RecordSettings:
    """Removes their options from `given`."""
    chosen = {name: given.pop(name) for name in _MODEL_SETTINGS}
    known = {field.name for field in fields(RecordSettings)} - {"learn"}
    return RecordSettings(
        model_settings={name: value for name, value in chosen.items() if value is not None},
        **{name: given.pop(name) for name in known & given.keys()},
    )


def _with_embedder(settings: RecordSettings) -> RecordSettings:
    if not settings.embed:
        if settings.embedder:
            raise UserError("--embedder needs --embed, which names the text fields.")
        return settings
    for name in settings.embed:
        if not settings.is_feature(name):
            raise UserError(f"--embed {name} is not a feature. Check --features and --ignore.")
    fingerprint, source = embedder.load(settings.embedder).fingerprint, settings.embedder
    settings = replace(settings, embedder=embedder.pinned(source), embedder_fingerprint=fingerprint)
    vectors = settings.embeddings.values() if settings.features else ()
    return replace(settings, features=(*settings.features, *vectors))


def _check(settings: RecordSettings) -> None:
    if settings.id_field == settings.label_field:
        raise UserError(f"--id-field and --label-field are both {settings.id_field!r}. Change one.")
    check_formats(settings)
    check_decisions(settings)
    # These refuse bad settings before anything is started.
    new_model(settings)
    RecordReader(settings)
    if settings.entity:
        new_tables(settings)
    OutputWriter(settings, 0)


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
