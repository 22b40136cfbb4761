"""How `--help` lays out a long list of options."""

from collections.abc import Callable

import click

_JOBS = {
    "The application": "--input --name --clear --start-at",
    "The file": "--encoding --holdout",
    "What to report": "--sample --json --predictions --save --plot",
    "Reaching Kafka": "--brokers",
    "Reading records": "--format --envelope --id-field --time-field --max-rejected",
    "What the model sees": "--ignore --embed --entity",
    "Labels": "--labels --label-delay --label-wait --no-learn",
    "Predictions": "--top --copy --copy-headers",
    "The learner": "--model",
    "Operation": "--chunk-size --state-dir --skip-expired",
    "Logs and metrics": "--log-format --metrics-host",
}
"""An option that is not named here stands with the one that is declared before it."""
_JOB_OF = {flag: job for job, flags in _JOBS.items() for flag in flags.split()}


class HelpByJob(click.Command):
    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        rows: dict[str, list[tuple[str, str]]] = {job: [] for job in _JOBS}
        job = next(iter(_JOBS))
        for each in self.params:
            if isinstance(each, click.Option) and (row := each.get_help_record(ctx)):
                job = _JOB_OF.get(each.opts[-1], job)
                rows[job].append(row)
        for job in filter(rows.get, rows):
            with formatter.section(job):
                formatter.write_dl(rows[job])


def listing_only(*flags: str) -> Callable[[click.Command], click.Command]:
    """For a command that takes the options of `run`, but to which only these matter."""

    def decorate(command: click.Command) -> click.Command:
        for each in command.params:
            if isinstance(each, click.Option):
                each.hidden = each.opts[-1] not in flags
        return command

    return decorate
