"""What the commands that read or write files share: options, checks and a progress bar."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path

import click
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

from ranlsh_worker.cli.options.declare import EXISTING_FILE, option, options
from ranlsh_worker.errors import UserError
from ranlsh_worker.offline.files import DataFile

_PICTURES = (".png", ".svg", ".pdf", ".jpg")


def _known_encoding(context: click.Context, parameter: click.Parameter, name: str) -> str | None:
    try:
        "".encode(name or "utf-8")
    except LookupError:
        raise click.BadParameter(f"{name!r} is unknown. Try cp1252 or utf-16.") from None
    return name


file_options = options(
    click.argument("file", type=EXISTING_FILE),
    option("--encoding", callback=_known_encoding, help="The text's encoding, if not UTF-8."),
    option("--separator", help="What stands between a table's cells.  [default: detected]"),
    option(
        "--decimal-separator",
        type=click.Choice([".", ","]),
        help="Needed if numbers have commas: as in 1,234.5 or as in 1.234,5.",
    ),
    option(
        "--label-delay",
        type=click.IntRange(0),
        default=0,
        metavar="ROWS",
        help="Hand over each label as a late label, this many rows after its record.",
    ),
)


@contextmanager
def progress(file: DataFile, *, endless: bool = False) -> Iterator[Callable[[int], None]]:
    """Yields a function to be told how many rows are done. Draws only on a terminal."""
    console = Console(stderr=True)
    name = TextColumn("{task.description}", markup=False)
    columns = name, BarColumn(), MofNCompleteColumn(), TimeElapsedColumn()
    with Progress(
        *columns, console=console, transient=True, disable=not console.is_terminal
    ) as bar:
        total = file.count_rows() if console.is_terminal and not endless else None
        task = bar.add_task(file.path.name, total=total)
        yield lambda rows: bar.update(task, completed=rows)


def check_outputs(inputs: list[Path | None], outputs: list[Path | None]) -> None:
    """Before the work, not after it."""
    taken = {path.resolve() for path in inputs if path}
    for path in filter(None, outputs):
        if not path.parent.is_dir():
            raise UserError(f"Cannot write {path}: create the folder {path.parent} first.")
        if path.resolve() in taken:
            raise UserError(
                f"{path} is named twice, and would be overwritten. Choose another name."
            )
        taken.add(path.resolve())


def check_plot(path: Path) -> None:
    if path.suffix.lower() not in _PICTURES:
        raise UserError(f"Cannot draw {path}: end its name in {', '.join(_PICTURES)}.")
    if find_spec("matplotlib") is None:
        raise UserError("--plot needs the plot extra: pip install matplotlib")
