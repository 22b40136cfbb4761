"""How options are declared, and how lists and files of properties are read."""

import functools
import re
from collections import Counter
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from ranlsh_worker.errors import UserError

Command = Callable[..., Any]
Decorator = Callable[[Command], Command]

EXISTING_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
OUTPUT_FILE = click.Path(dir_okay=False, writable=True, path_type=Path)


class TextKeepingOption(click.Option):
    """Notes its value as it was written, for `as_given`."""

    def type_cast_value(self, ctx: click.Context, value: Any) -> Any:
        ctx.meta[f"ranlsh.{self.name}"] = value
        return super().type_cast_value(ctx, value)


def as_given(context: click.Context, parameter: click.Parameter) -> Any:
    """Its text on the command line or in the environment, and None if it was left out."""
    source = context.get_parameter_source(str(parameter.name))
    return None if source is ParameterSource.DEFAULT else context.meta[f"ranlsh.{parameter.name}"]


class ListOption(TextKeepingOption):
    """Takes A,B. Given twice, the lists add up."""

    def add_to_parser(self, parser: Any, ctx: click.Context) -> None:
        parser.add_option(obj=self, opts=self.opts, dest=self.name, action="append")

    def type_cast_value(self, ctx: click.Context, value: Any) -> Any:
        if isinstance(value, list):
            value = ",".join(dict.fromkeys(",".join(value).split(",")))
        return super().type_cast_value(ctx, value)


def option(*flags: str, **attributes: Any) -> Decorator:
    """A click option that is also the environment variable RANLSH_<OPTION>."""
    long_name = next((flag for flag in flags if flag.startswith("--")), flags[0])
    variable = "RANLSH_" + long_name.lstrip("-").replace("-", "_").upper()
    attributes.setdefault(
        "cls", ListOption if attributes.get("callback") is names else TextKeepingOption
    )
    return click.option(*flags, **{"envvar": variable, "show_default": True, **attributes})


def refuse_repeats(command: click.Command, parent: click.Context, arguments: list[str]) -> None:
    """Left to itself, click keeps the last value and drops the others without a word."""
    context = click.Context(command, parent, resilient_parsing=True)
    _, rest, given = command.make_parser(context).parse_args(list(arguments))
    for each, count in Counter(given).items():
        if count > 1 and not (each.multiple or isinstance(each, ListOption)):
            raise click.UsageError(f"{each.opts[-1]} is given more than once. Keep one.")
    if isinstance(command, click.Group) and rest and rest[0] in command.commands:
        refuse_repeats(command.commands[rest[0]], context, rest[1:])


def options(*decorators: Decorator) -> Decorator:
    """Several options as one decorator, listed in the order given."""
    return lambda command: functools.reduce(lambda c, add: add(c), reversed(decorators), command)


def names(context: click.Context, parameter: click.Parameter, text: str | None) -> tuple[str, ...]:
    return tuple(dict.fromkeys(filter(None, map(str.strip, (text or "").split(",")))))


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
