"""Clicks whose labels come late, in another file, and only for those that led to an install.

python -m benchmarks.installs DATA [--wait HOURS]
"""

import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import click
import numpy as np
import pandas as pd
from numpy.typing import NDArray
from river import linear_model, optim
from sklearn.metrics import average_precision_score, roc_auc_score

from benchmarks.datasets import data_argument
from benchmarks.tables import print_table

WINDOW = 1000
CODES = ("ip", "app", "device", "os", "channel")
PEER_RATES = (0.1, 0.3, 1.0)


def ours(clicks: pd.DataFrame, installs: Path, hours: float) -> NDArray[Any]:
    """The scores that `ranlsh evaluate` serves. NaN while it has none."""
    with tempfile.TemporaryDirectory() as folder:
        records, predictions = Path(folder, "clicks.csv"), Path(folder, "predictions.jsonl")
        clicks.to_csv(records, index=False)
        options = (
            f"--labels-id-field click --labels-value 1 --default-label 0 --label-wait {hours}h "
            "--time-field click_time --labels-time-field installed_at --positive 1"
        )
        files = [records, "--labels", installs, "--predictions", predictions, "--state-dir", folder]
        command = [sys.executable, "-m", "ranlsh_worker", "evaluate", *files, *options.split()]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        return pd.read_json(predictions, lines=True, precise_float=True).score.to_numpy(float)


def peer(clicks: pd.DataFrame, installs: Path, hours: float, rate: float) -> NDArray[Any]:
    """River has no join, so it is handed each click's label as the wait ends."""
    times = pd.to_datetime(clicks.click_time)
    deadlines = times + pd.Timedelta(hours=hours)
    installed = pd.read_csv(installs, index_col="click", parse_dates=["installed_at"]).installed_at
    labels = (clicks.id.map(installed) <= deadlines).tolist()
    records = [{f"{name}={row[name]}": 1 for name in CODES} for row in clicks.to_dict("records")]
    model = linear_model.LogisticRegression(optim.AdaGrad(rate))
    scores, learned = np.full(len(records), np.nan), 0
    for row, due in enumerate(deadlines.searchsorted(times).tolist()):
        for each in range(learned, due):
            model.learn_one(records[each], labels[each])
        if learned := due:
            scores[row] = model.predict_proba_one(records[row])[True]
    return scores


def figures(scores: NDArray[Any], truth: NDArray[Any]) -> list[str]:
    half = slice(len(truth) // 2, None)
    windows = pd.Series(scores).rolling(WINDOW, min_periods=WINDOW // 10).mean() / truth.mean()
    return [
        f"{100 * roc_auc_score(truth[half], scores[half]):.1f}",
        f"{100 * average_precision_score(truth[half], scores[half]):.1f}",
        f"{scores[half].mean() / truth[half].mean():.2f}",
        f"{windows.max():.1f}",
        f"{np.isnan(scores).sum():,}",
    ]


@click.command(help=__doc__)
@data_argument
@click.option("--wait", default=6.0, help="Hours until a click without an install is a 0.")
def main(data: Path, wait: float) -> None:
    clicks, installs = pd.read_csv(data / "clicks.csv.gz"), data / "clicks-installs.csv"
    truth = clicks.pop("label").to_numpy()
    scores = {"ranlsh": ours(clicks, installs, wait)}
    for rate in PEER_RATES:
        scores[f"River logistic, AdaGrad {rate}"] = peer(clicks, installs, wait, rate)
    header = ("", "AUC", "Average precision", "Mean score / rate", "Highest", "Unscored")
    title = f"The second half. Highest: of the mean score / rate in any {WINDOW:,} clicks of all"
    print_table(title, header, ([name, *figures(each, truth)] for name, each in scores.items()))


if __name__ == "__main__":
    main()
