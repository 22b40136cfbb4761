"""What is lost when nine in ten easy default labels are left out, as they are at a high rate.

python -m benchmarks.sampling DATA
"""

import io
import tempfile
from contextlib import nullcontext, redirect_stdout
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

import click
import pandas as pd
from sklearn.metrics import average_precision_score

from benchmarks.datasets import data_argument
from benchmarks.tables import print_table
from ranlsh_worker.cli.commands.evaluate import evaluate
from ranlsh_worker.join.sampling import Sampler

ONE_IN = 20
"""The most doubtful twentieth and a twentieth of the others make a tenth."""


class Job(NamedTuple):
    time_field: str
    delay: str
    """Of a positive label."""
    options: str


JOBS = {
    "clicks": Job("click_time", "3min", "--label-wait 6h"),
    "cards": Job("time", "7D", "--label-wait 169h --entity customer,terminal"),
}


def scores(rows: pd.DataFrame, job: Job) -> pd.Series:
    """Those that `ranlsh evaluate` serves, when it is told only of the positives."""
    positives = rows.loc[rows.label == 1, ["id", job.time_field]]
    positives[job.time_field] += pd.Timedelta(job.delay)
    with tempfile.TemporaryDirectory() as folder, redirect_stdout(io.StringIO()):
        records, labels, out = (f"{folder}/{name}" for name in ("a.csv", "b.csv", "c.jsonl"))
        rows.drop(columns="label").to_csv(records, index=False)
        positives.to_csv(labels, index=False)
        options = f"--labels-value 1 --default-label 0 --positive 1 {job.options}".split()
        files = [records, "--labels", labels, "--predictions", out]
        evaluate([*files, "--time-field", job.time_field, *options], standalone_mode=False)
        return pd.read_json(out, lines=True, precise_float=True).score


@click.command(help=__doc__)
@data_argument
def main(data: Path) -> None:
    table = []
    for name, job in JOBS.items():
        rows = pd.read_csv(data / f"{name}.csv.gz", parse_dates=[job.time_field])
        truth = rows.label[len(rows) // 2 :]
        for kept in ("all", "a tenth"):
            fast = patch.object(Sampler, "one_in", return_value=ONE_IN)
            with nullcontext() if kept == "all" else fast:
                served = scores(rows, job)[truth.index]
            precision = 100 * average_precision_score(truth, served)
            table.append([name, kept, f"{precision:.1f}", f"{served.mean() / truth.mean():.2f}"])
    heads = ["", "easy labels kept", "average precision", "mean score / rate"]
    print_table("The second half", heads, table)


if __name__ == "__main__":
    main()
