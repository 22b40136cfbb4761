"""The default model beside Vowpal Wabbit, on seven sets of text, ids and rare classes.

    pip install vowpalwabbit
    python -m benchmarks.events DATA [SET]...

Each row is predicted and then learned, and the second half is scored. Times are CPU time.
"""

import gc
import math
import re
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import click
import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.metrics import average_precision_score, roc_auc_score
from vowpalwabbit import Workspace

from benchmarks.datasets import Rows, data_argument
from benchmarks.qualities import resident_megabytes
from benchmarks.tables import print_table
from ranlsh import Model

CHUNK = 1000
REPEATS = 3
TEXT = {"text": "text"}
AMAZON = "RESOURCE MGR_ID ROLE_ROLLUP_1 ROLE_ROLLUP_2 ROLE_DEPTNAME ROLE_TITLE ROLE_FAMILY_DESC"
TYPES = {
    "banking77": TEXT,
    "sms_spam": TEXT,
    "amazon_access": dict.fromkeys(f"{AMAZON} ROLE_FAMILY ROLE_CODE".split(), "categorical"),
    "clicks": dict.fromkeys(["ip", "app", "device", "os", "channel"], "categorical"),
    "flights": dict.fromkeys(["month", "day", "flight"], "categorical"),
    "telco_churn": {},
    "ai4i": {},
}
"""What a user would declare. Vowpal Wabbit is always told, and our model runs both ways."""

Guesses = NDArray[Any]
"""For each row, the score of the positive class; among more than two, the likeliest class."""


class Result(NamedTuple):
    figures: tuple[float, ...]
    micros: float

    def __str__(self) -> str:
        return " / ".join(f"{100 * figure:.1f}" for figure in self.figures)


def load_events(folder: Path, name: str) -> Rows:
    """Without `id`, which is no feature in the worker either."""
    frame = pd.read_csv(folder / f"{name}.csv.gz", na_values=" ").drop(
        columns="id", errors="ignore"
    )
    labels = frame.pop("label").tolist()
    return Rows(frame.to_dict("records"), labels)


def positive_of(labels: list[Any]) -> Any:
    """The rarer of two classes, and None among more."""
    counts = Counter(labels)
    return min(counts, key=counts.__getitem__) if len(counts) == 2 else None


def ours(rows: Rows, types: dict[str, str]) -> tuple[Guesses, float]:
    model, positive, started = Model(types=types), positive_of(rows.labels), time.process_time()
    batches = [
        model.predict_learn(rows.records[at : at + CHUNK], rows.labels[at : at + CHUNK])
        for at in range(0, len(rows.labels), CHUNK)
    ]
    seconds = time.process_time() - started
    if positive is None:
        return np.concatenate([np.array(batch.labels, object) for batch in batches]), seconds
    scores = [b.probabilities[:, [c == positive for c in b.classes]].sum(axis=1) for b in batches]
    return np.concatenate(scores), seconds


def lines_of(records: list[dict[str, Any]], types: dict[str, str]) -> list[str]:
    """Words go to the namespace t, categories to c, and numbers, standardised, to n."""
    frame = pd.DataFrame(records)
    numbers = frame.drop(columns=list(types)).select_dtypes("number")
    frame[numbers.columns] = (numbers - numbers.mean()) / numbers.std()
    lines = []
    for record in frame.to_dict("records"):
        spaces: dict[str, list[str]] = {"t": [], "c": [], "n": []}
        for place, (name, value) in enumerate(record.items()):
            if types.get(name) == "text":
                spaces["t"] += re.findall(r"\w+", str(value).lower())
            elif name not in numbers:
                spaces["c"].append(f"{place}={re.sub(r'[ :|]', '_', str(value))}")
            elif not math.isnan(value):
                spaces["n"].append(f"{place}:{value:.4f}")
        lines.append(" ".join(f"|{n} {' '.join(parts)}" for n, parts in spaces.items() if parts))
    return lines


def vowpal_wabbit(lines: list[str], labels: list[Any], options: str) -> tuple[Guesses, float]:
    """A line is parsed once, and `learn` leaves the prediction that was made before it."""
    classes, positive = list(dict.fromkeys(labels)), positive_of(labels)
    if positive is None:
        options += f" --oaa {len(classes)}"
        heads = [classes.index(label) + 1 for label in labels]
    else:
        heads = [1 if label == positive else -1 for label in labels]
    ready = [f"{head} {line}" for head, line in zip(heads, lines, strict=True)]
    workspace, guesses = Workspace(f"--quiet -b 22 --loss_function logistic {options}"), []
    started = time.process_time()
    for line in ready:
        example = workspace.parse(line)
        workspace.learn(example)
        guesses.append(example.get_prediction())
        workspace.finish_example(example)
    seconds = time.process_time() - started
    workspace.finish()
    if positive is None:
        return np.array([classes[guess - 1] for guess in guesses], object), seconds
    return np.array(guesses), seconds


def measure(entrants: list[Callable[[], tuple[Guesses, float]]], labels: list[Any]) -> list[Result]:
    """They take turns, so that a machine's changing speed meets them all."""
    gc.collect()
    gc.freeze()  # The collector would otherwise walk the data, at the entrant's expense.
    rounds = [[run() for run in entrants] for _ in range(REPEATS)]
    gc.unfreeze()
    return [result_of(runs, labels) for runs in zip(*rounds, strict=True)]


def result_of(runs: Sequence[tuple[Guesses, float]], labels: list[Any]) -> Result:
    half, positive = len(labels) // 2, positive_of(labels)
    guesses, truth = runs[0][0][half:], np.array(labels[half:], object)
    micros = min(seconds for _, seconds in runs) / len(labels) * 1e6
    if positive is None:
        return Result((np.mean(guesses == truth),), micros)
    scorers = roc_auc_score, average_precision_score
    return Result(tuple(score(truth == positive, guesses) for score in scorers), micros)


def compare(data: Path, name: str) -> list[object]:
    rows, types = load_events(data, name), TYPES[name]
    lines = lines_of(rows.records, types)
    pairs = "--ngram t2" if types is TEXT else "-q cc"
    entrants = [partial(ours, rows, each) for each in ({}, types)]
    entrants += [partial(vowpal_wabbit, lines, rows.labels, options) for options in ("", pairs)]
    plain, told, simple, crossed = measure(entrants, rows.labels)
    times = (f"{result.micros:.1f}" for result in (plain, simple, crossed))
    lead = min(simple.micros, crossed.micros) / plain.micros
    return [name, plain, told, simple, crossed, *times, f"{lead:.1f}"]


def ever_new_ids(millions: int) -> Iterator[list[str]]:
    """Each id comes twice, with one label, so that the model has reason to keep it."""
    rng, model, step = np.random.default_rng(0), Model(), CHUNK // 2
    for million in range(millions):
        for first in range(million * 10**6, (million + 1) * 10**6, step):
            records = [{"session": f"s{first + row // 2}"} for row in range(CHUNK)]
            model.learn(records, np.repeat(rng.integers(2, size=step), 2))
        yield [
            f"{million + 1}",
            f"{resident_megabytes():.0f}",
            f"{len(model.to_bytes()) / 1e6:.1f}",
        ]


@click.command(help=__doc__)
@data_argument
@click.argument("sets", nargs=-1, type=click.Choice(list(TYPES)))
def main(data: Path, sets: tuple[str, ...]) -> None:
    models = ["ranlsh", "VW", "VW with pairs"]
    times = [*(f"{model}, µs" for model in models), "the quicker VW / ranlsh"]
    header = ["", "ranlsh", "ranlsh, told the types", *models[1:], *times]
    if not sets:
        print_table("Ever new ids", ["million ids", "process, MB", "file, MB"], ever_new_ids(4))
    title = "Accuracy, or ROC AUC / average precision, in %; and the time for a record"
    print_table(title, header, (compare(data, name) for name in sets or TYPES))


if __name__ == "__main__":
    main()
