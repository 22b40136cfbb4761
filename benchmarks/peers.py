"""Our models beside River's and two trivial baselines, on the sixteen sets, in one run.

    python -m benchmarks.peers DATA --plot docs/accuracy-cost.png

Prints Markdown tables. Times are CPU time on one core, for encoding, predicting and learning.
"""

import gc
import json
import pickle
import sys
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import click
import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from river import forest, tree
from threadpoolctl import threadpool_limits

import ranlsh
from benchmarks.datasets import HOLDOUT, STREAMS, Rows, data_argument, load, split
from benchmarks.tables import print_table

CHUNK = 1000


class Ours:
    def __init__(self, kind: str) -> None:
        self.model = ranlsh.Model(kind)

    def run(self, records: list[Any], labels: list[Any]) -> list[Any]:
        predictions = []
        for i in range(0, len(records), CHUNK):
            chunk = slice(i, i + CHUNK)
            predictions += self.model.predict_learn(records[chunk], labels[chunk]).labels
        return predictions

    def score(self, records: list[Any]) -> list[Any]:
        self.model.flush()
        return self.model.predict(records).labels

    def facts(self) -> dict[str, float]:
        model = self.model
        return {"bytes": len(model.to_bytes()), "selected": model.selected / model.version}


class Peer:
    """Anything with River's `predict_one` and `learn_one`."""

    def __init__(self, model: Any) -> None:
        self.model = model

    def run(self, records: list[Any], labels: list[Any]) -> list[Any]:
        predictions = []
        for record, label in zip(records, labels, strict=True):
            predictions.append(self.model.predict_one(record))
            self.model.learn_one(record, label)
        return predictions

    def score(self, records: list[Any]) -> list[Any]:
        return [self.model.predict_one(record) for record in records]

    def facts(self) -> dict[str, float]:
        """A pickle is how River's users store a model. It is measured, and never loaded."""
        return {"bytes": len(pickle.dumps(self.model))}


class Majority:
    def __init__(self) -> None:
        self.counts: Counter[Any] = Counter()

    def predict_one(self, _record: Any) -> Any:
        return max(self.counts, key=self.counts.__getitem__, default=None)

    def learn_one(self, _record: Any, label: Any) -> None:
        self.counts[label] += 1


class LastLabel:
    label = None

    def predict_one(self, _record: Any) -> Any:
        return self.label

    def learn_one(self, _record: Any, label: Any) -> None:
        self.label = label


class Entrant(NamedTuple):
    build: Callable[[list[str] | None], Ours | Peer]
    """From the names of the text fields, which River's trees have to be told."""
    splits: int = 1
    numbers_only: bool = False


ENTRANTS = {
    "adaptive": Entrant(lambda _: Ours("adaptive"), splits=5),
    "paper": Entrant(lambda _: Ours("paper"), splits=5),
    "ARF": Entrant(lambda text: Peer(forest.ARFClassifier(nominal_attributes=text, seed=0))),
    "AMF": Entrant(lambda _: Peer(forest.AMFClassifier(seed=0)), numbers_only=True),
    "Hoeffding tree": Entrant(
        lambda text: Peer(tree.HoeffdingTreeClassifier(nominal_attributes=text))
    ),
    "majority": Entrant(lambda _: Peer(Majority())),
    "last label": Entrant(lambda _: Peer(LastLabel())),
}


def one_hot(rows: Rows) -> Rows:
    return Rows(
        pd.get_dummies(pd.DataFrame(rows.records), dtype=float).to_dict("records"), rows.labels
    )


def percent_right(predictions: list[Any], labels: list[Any]) -> float:
    return 100 * float(np.mean([a == b for a, b in zip(predictions, labels, strict=True)]))


def measure(entrant: Entrant, learn: Rows, holdout: Rows | None) -> dict[str, float]:
    text = [name for name, value in learn.records[0].items() if isinstance(value, str)] or None
    model = entrant.build(text)
    # The collector would otherwise walk the whole data set, at the entrant's expense.
    gc.collect()
    gc.freeze()
    started = time.process_time()
    predictions = model.run(*learn)
    result = {"micros": (time.process_time() - started) / len(learn.labels) * 1e6}
    gc.unfreeze()
    if holdout:
        result["accuracy"] = percent_right(model.score(holdout.records), holdout.labels)
    else:
        result["accuracy"] = percent_right(predictions, learn.labels)
    return result | model.facts()


def measure_set(folder: Path, name: str) -> list[dict[str, Any]]:
    named, results = load(folder, name), []
    for model, entrant in ENTRANTS.items():
        rows = one_hot(named) if entrant.numbers_only else named
        runs = (
            (split(rows, seed) for seed in range(entrant.splits))
            if name in HOLDOUT
            else [(rows, None)]
        )
        for learn, holdout in runs:
            results.append({"set": name, "model": model} | measure(entrant, learn, holdout))
            print(json.dumps(results[-1]), file=sys.stderr, flush=True)
    return results


def show(title: str, table: pd.DataFrame, style: str) -> None:
    rows = ([name, *(format(value, style) for value in row)] for name, row in table.iterrows())
    print_table(title, ["", *table.columns], rows)


def report(results: pd.DataFrame, plot: Path | None) -> None:
    def table(column: str) -> pd.DataFrame:
        return results.pivot_table(column, "set", "model", sort=False)

    def with_mean(rows: pd.DataFrame) -> pd.DataFrame:
        return pd.concat([rows, rows.mean().to_frame("mean").T])

    accuracy, micros = table("accuracy"), table("micros")
    holdout = accuracy.index.isin(HOLDOUT)
    show("Holdout accuracy, %", with_mean(accuracy[holdout]), ".1f")
    show("Predict, then learn: accuracy, %", with_mean(accuracy[~holdout]), ".1f")
    typical = np.exp(np.log(micros).mean())
    costs = pd.concat([micros, typical.to_frame("geometric mean").T])
    show("µs a record", costs.assign(**{"ARF / adaptive": costs.ARF / costs.adaptive}), ".1f")
    show("Selected records, %", table("selected") * 100, ".1f")
    show("Stored size, kB", table("bytes").iloc[:, :-2] / 1000, ",.0f")
    if plot:
        draw(typical, accuracy.mean(), plot)


def draw(micros: pd.Series, accuracy: pd.Series, path: Path) -> None:
    figure = Figure(figsize=(7, 4), layout="constrained")
    axes = figure.subplots()
    for model in list(ENTRANTS)[:-2]:
        point = (micros[model], accuracy[model])
        ours = model in ranlsh.MODELS
        axes.scatter(*point, s=60, color="tab:blue" if ours else "tab:gray")
        name = f"ranlsh {model}" if ours else f"River {model}"
        rise = -16 if model == "AMF" else 8  # or its name would lie over its neighbour's
        axes.annotate(name, point, xytext=(0, rise), textcoords="offset points", ha="center")
    axes.set_xscale("log")
    axes.set(xlabel="µs a record (geometric mean)", ylabel="mean accuracy, %")
    axes.set_title("Accuracy against cost, on sixteen data sets")
    axes.margins(0.15)
    axes.grid(alpha=0.3)
    figure.savefig(path, dpi=110)


@click.command(help=__doc__)
@data_argument
@click.option("--plot", type=click.Path(path_type=Path), help="Draw accuracy against cost here.")
def main(data: Path, plot: Path | None) -> None:
    sys.setrecursionlimit(20_000)  # to pickle deep trees
    with threadpool_limits(1):
        sample = split(load(data, "pendigits"), 0)
        for kind in ("adaptive", "paper"):  # Load the kernels before anything is timed.
            measure(ENTRANTS[kind], *sample)
        results = [result for name in HOLDOUT + STREAMS for result in measure_set(data, name)]
    report(pd.DataFrame(results), plot)


if __name__ == "__main__":
    main()
