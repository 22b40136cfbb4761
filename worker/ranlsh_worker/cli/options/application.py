"""What the commands on a running application share: its name, a progress bar, and the wait."""

import functools
import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import click
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TimeElapsedColumn

from ranlsh import EntitiesFileError, ModelFileError
from ranlsh_worker.audit.commanding import await_workers
from ranlsh_worker.audit.past import Past
from ranlsh_worker.cli.options.connection import cluster_options
from ranlsh_worker.cli.options.declare import Command, option, options
from ranlsh_worker.cli.options.records import log_options
from ranlsh_worker.errors import UserError
from ranlsh_worker.kafka.client.cluster import explained
from ranlsh_worker.logs import one_line

json_option = option("--json", "as_json", is_flag=True, help="Print JSON instead.")


def application_options(command: Command) -> Command:
    """The command gets `cluster`, `name` and `input`."""

    @functools.wraps(command)
    def named(name: str | None, **given: Any) -> None:
        if not (name := name or given["input"]):
            raise click.UsageError("Missing option '--name' or '--input', as given to the worker.")
        try:
            with explained():
                command(name=name, **given)
        except (ModelFileError, EntitiesFileError) as error:
            raise UserError(str(error)) from None

    return options(
        log_options,
        cluster_options,
        option("--name", help="The application.  [default: the input]"),
        option("--input", metavar="TOPIC", help="The topic that it classifies."),
    )(named)


@contextmanager
def progress_over(title: str, span: range) -> Iterator[Callable[[float], None]]:
    """Yields a function to be told the place that is reached. Draws only on a terminal."""
    console = Console(stderr=True)
    columns = title, BarColumn(), TaskProgressColumn(), TimeElapsedColumn()
    with Progress(
        *columns, console=console, transient=True, disable=not console.is_terminal
    ) as bar:
        task = bar.add_task(title, total=len(span))
        yield lambda place: bar.update(task, completed=place - span.start)


def wait_until_served(past: Past, offset: int, replay_from: int) -> tuple[int, str]:
    """For the command at `offset`. Returns how many workers serve it, and that in words."""
    with progress_over("Rebuilding", range(replay_from, offset)) as report:
        workers = await_workers(past, offset, report)
    if not workers:
        return 0, "No worker is running. The next to start carries it out."
    where = "the one worker" if workers == 1 else f"all {workers} workers"
    return workers, f"It serves on {where}."


def show(facts: dict[str, Any] | None, lines: list[str]) -> None:
    """The facts as JSON, if they are wanted."""
    for line in lines if facts is None else [json.dumps(facts)]:
        click.echo(one_line(line))
