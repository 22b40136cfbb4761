"""The `ranlsh` command. Each subcommand is a module here, imported only when it is called."""

import importlib
import os
import sys

import click

from ranlsh_worker import logs
from ranlsh_worker.cli.options.declare import refuse_repeats
from ranlsh_worker.errors import UserError

_COMMANDS = {
    "demo": "Watch a worker learn, on an embedded broker.",
    "check": "Say whether `run` would work, and how it would read the records.",
    "run": "Classify a topic's records, and learn from the labelled ones.",
    "status": "Say whether an application is well, and what to do if not.",
    "serve": "Answer over HTTP, from an application's live model.",
    "schema": "Print the schema of a prediction.",
    "produce": "Send a file's rows to a topic.",
    "evaluate": "Predict, then learn, over a file.",
    "checkpoint": "Show, export or import an application's model.",
    "history": "Show what the model learned and how well it served, over time.",
    "forget": "Unlearn examples of the model, while it serves.",
    "resume": "Let default labels go on, although labels have stopped.",
    "skip": "Pass over a backlog of input.",
    "explain": "Recompute a prediction that the model served, and give its reasons.",
    "backtest": "Score other settings beside what the model served.",
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        module = "demo.command" if cmd_name == "demo" else f"commands.{cmd_name}"
        command: click.Command = getattr(
            importlib.import_module(f"ranlsh_worker.cli.{module}"), cmd_name
        )
        return command

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        name, command, rest = super().resolve_command(ctx, args)
        if command:
            refuse_repeats(command, ctx, rest)
        return name, command, rest

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(_COMMANDS.items()))


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="ranlsh")
def cli() -> None:
    """Classify every record on a Kafka topic, and keep learning from the labelled ones.

    Most options are also environment variables: --label-field is RANLSH_LABEL_FIELD.
    An option that takes a list may be given twice, and the lists add up.
    """


def main() -> None:
    # The matrices are small: more threads cost CPU time, and can change a sum's last bits.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    try:
        sys.exit(cli(prog_name="ranlsh", standalone_mode=False))
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        sys.exit(error.exit_code)
    except click.ClickException as error:
        _fail(error.format_message(), error.exit_code)
    except (UserError, OSError) as error:
        _fail(str(error), 1)
    except click.Abort:
        sys.exit(130)


def _fail(message: str, status: int) -> None:
    logs.fatal(" ".join(message.split()))
    sys.exit(status)
