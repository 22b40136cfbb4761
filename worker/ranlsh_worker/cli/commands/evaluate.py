"""`ranlsh evaluate`: the worker's own code, fed from a file."""

import json
import logging
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from time import perf_counter, time

import click

from ranlsh import MODELS, Model, warm_up
from ranlsh_worker.cli.options.declare import EXISTING_FILE, OUTPUT_FILE, option
from ranlsh_worker.cli.options.files import check_outputs, check_plot, file_options, progress
from ranlsh_worker.cli.options.help import HelpByJob
from ranlsh_worker.cli.options.labels import label_options
from ranlsh_worker.cli.options.records import log_options, partition_options
from ranlsh_worker.entities.hints import suggestion
from ranlsh_worker.errors import UserError
from ranlsh_worker.join.settings import JoinSettings
from ranlsh_worker.offline.evaluation import Pass
from ranlsh_worker.offline.files import DataFile
from ranlsh_worker.offline.label_files import LabelFiles
from ranlsh_worker.offline.log import date_order_in
from ranlsh_worker.offline.report import as_text
from ranlsh_worker.offline.score import Score
from ranlsh_worker.offline.simulation import Simulation
from ranlsh_worker.settings import RecordSettings

log = logging.getLogger(__name__)

_PLOTTED_CHUNK = 100


@click.command(cls=HelpByJob)
@file_options
@option("--holdout", type=EXISTING_FILE, help="Score on this file instead, without learning it.")
@option("--predictions", type=OUTPUT_FILE, help="Write the worker's output records, as JSON Lines.")
@option("--save", type=OUTPUT_FILE, help="Write the model, and the entities' past.")
@option("--plot", type=OUTPUT_FILE, help="Draw the course over FILE, and how true the scores were.")
@option("--json", "as_json", is_flag=True, help="Print the result as one JSON object.")
@option("--chunk-size", type=click.IntRange(1), default=1000, help="Records handled at a time.")
@partition_options
@label_options(
    option("--labels", type=EXISTING_FILE, multiple=True, help="A file of labels. May be repeated.")
)
@log_options
def evaluate(
    file: Path,
    encoding: str | None,
    decimal_separator: str | None,
    separator: str | None,
    label_delay: int,
    holdout: Path | None,
    predictions: Path | None,
    save: Path | None,
    plot: Path | None,
    as_json: bool,
    chunk_size: int,
    settings: RecordSettings,
    join: JoinSettings,
) -> None:
    """Predict each row of FILE, then learn from it, exactly as the worker would.

    FILE is CSV, TSV, JSON, JSON Lines or Parquet, and may be gzipped.
    """
    check_outputs([file, holdout, *map(Path, join.topics)], [predictions, save, plot])
    if plot:
        check_plot(plot)
        chunk_size = min(chunk_size, _PLOTTED_CHUNK)
    settings = replace(settings, only_asked=settings.ask is not None)
    if label_delay and not join.wait:
        raise UserError("Under --label-wait 0s no late label finds its record. Leave one out.")
    if settings.entity and not settings.time_field:
        log.warning("without --time-field, an entity's past takes the rows as a second apart")
    warm_up(settings.model or MODELS[0])

    data = DataFile(file, encoding, decimal_separator, separator, settings.categorical)
    if order := date_order_in(
        [data, *(replace(data, path=Path(n)) for n in join.topics)], settings
    ):
        settings = replace(settings, date_order=order)
        join = replace(join, labels=replace(join.labels, date_order=order))
    labels = LabelFiles(join, data, bool(settings.time_field)) if join.topics else None
    simulation = Simulation(settings, join, labels=labels)
    model, last = simulation.model, Pass(data, simulation, label_delay, labels=labels)
    learned = scored = _run(last, chunk_size, None if holdout else predictions)
    seconds, likely = learned.model_seconds, last.likely_entities
    if holdout:
        seconds += _seconds_to_flush(model)
        frozen = replace(settings, learn=False, ask=None, only_asked=False)
        tables = simulation.tables and simulation.tables.overlay()
        serving = Simulation(frozen, JoinSettings(state_dir=join.state_dir), model, tables=tables)
        last = Pass(replace(last.file, path=holdout), serving, columns=last.columns)
        scored = _run(last, chunk_size, predictions)
        seconds += scored.model_seconds

    if model.pending and not model.units:
        log.warning("nothing is learned yet: the model needs more rows, or fewer --initial-records")
    if save:
        if simulation.tables and not settings.time_field:  # a worker goes on by Kafka's timestamps
            simulation.tables.end_at(time())
        model.save(save, simulation.tables)
    if plot:
        from ranlsh_worker.offline.plot import plot as draw

        draw(learned, scored, f"{file.name}, {model.kind} model", plot)
    report = {
        "rows": last.rows,
        "rejected": scored.rejected,
        "unscored": scored.unscored,
        **scored.figures(),
        "selection_ratio": model.selected / max(model.version - model.pending, 1),
        "units": model.units,
        "model_seconds": seconds,
    }
    if as_json:
        click.echo(json.dumps(report | ({"likely_entities": likely} if likely else {})))
    else:
        hint = f"\n\n{suggestion(likely)}" if likely else ""
        click.echo(as_text(report, scored, model.fields) + hint)


def _run(over: Pass, chunk_size: int, predictions: Path | None) -> Score:
    output = predictions.open("wb") if predictions else nullcontext()
    with output as stream, progress(over.file) as report_rows:
        return over.run(chunk_size, stream, report_rows)


def _seconds_to_flush(model: Model) -> float:
    started = perf_counter()
    model.flush()
    return perf_counter() - started
