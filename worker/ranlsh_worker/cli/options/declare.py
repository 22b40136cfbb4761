"""How options are declared, and how lists and files of properties are read."""

import functools
import re
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import click

from ranlsh_worker.errors import UserError

Command = Callable[..., Any]
Decorator = Callable[[Command], Command]

EXISTING_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
OUTPUT_FILE = click.Path(dir_okay=False, writable=True, path_type=Path)


def option(*names: str, **attributes: Any) -> Decorator:
    """A click option that is also the environment variable RANLSH_<OPTION>."""
    long_name = next((name for name in names if name.startswith("--")), names[0])
    variable = "RANLSH_" + long_name.lstrip("-").replace("-", "_").upper()
    return click.option(*names, **{"envvar": variable, "show_default": True, **attributes})


def options(*decorators: Decorator) -> Decorator:
    """Several options as one decorator, listed in the order given."""
    return lambda command: functools.reduce(lambda c, add: add(c), reversed(decorators), command)


def names(context: click.Context, parameter: click.Parameter, text: str | None) -> tuple[str, ...]:
    return tuple(name.strip() for name in (text or "").split(",") if name.strip())


def read_properties(path: Path) -> dict[str, str]:
    lines = path.read_text("utf-8-sig", errors="replace").splitlines()
    return parse_properties(lines, f"{path} line")


def parse_properties(lines: Iterable[str], source: str) -> dict[str, str]:
    """A faulty line is named by its number, for it may hold a secret."""
    properties = {}
    for number, line in enumerate(map(str.strip, lines), start=1):
        if line and not line.startswith("#"):
            key, equals, value = line.partition("=")
            if not (equals and re.fullmatch(r"[\w.]+\s*", key)):
                raise UserError(f"{source} {number} has no '=' after a name. Write KEY=VALUE.")
            properties[key.strip()] = value.strip()
    return properties
