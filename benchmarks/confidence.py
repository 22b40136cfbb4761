"""Whether what the model says can be believed: under late labels, of rare classes, and of why.

python -m benchmarks.confidence DATA [late] [rare] [reasons] [noise] [--delay ROWS] [--no-peers]
"""

import random
import re
from collections.abc import Iterator
from pathlib import Path
from statistics import fmean
from typing import Any

import click
import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import logit
from sklearn.metrics import roc_auc_score

from benchmarks.datasets import STREAMS, Rows, data_argument, load
from benchmarks.peers import ENTRANTS
from benchmarks.tables import print_table
from ranlsh import Model, Predictions, Reason

BINS = 15
PEERS = ("ARF", "AMF", "Hoeffding tree")
TRIED = 500
SEEDS = 10


def serve(rows: Rows, delay: int, told: bool = True) -> tuple[Predictions, list[int]]:
    """Each label comes `delay` rows after its record. Also returns where the rows' answers are."""
    if not delay:
        return Model().predict_learn(*rows), list(range(len(rows.labels)))
    log: list[tuple[Any, Any, int]] = []
    served = []
    for row, record in enumerate(rows.records):
        served.append(len(log))
        log.append((record, None, 0))
        if (due := row - delay) >= 0:
            log.append((rows.records[due], rows.labels[due], min(due, delay) * told))
    records, labels, delays = zip(*log, strict=True)
    return Model().predict_learn(records, labels, delay=delays), served


def judge(confidence: NDArray[Any], right: NDArray[Any]) -> tuple[float, float]:
    """Accuracy in percent, and the calibration error of the rows that got an answer."""
    gaps = (confidence - right)[confidence > 0]
    bins = np.minimum(confidence[confidence > 0] * BINS, BINS - 1).astype(int)
    return 100 * right.mean(), np.abs(np.bincount(bins, gaps)).sum() / len(gaps)


def ours(rows: Rows, delay: int, told: bool = True) -> tuple[float, float]:
    predictions, served = serve(rows, delay, told)
    right = np.array(predictions.labels, object)[served] == np.array(rows.labels, object)
    return judge(predictions.probabilities[served].max(axis=1), right)


def peer(name: str, rows: Rows, delay: int) -> tuple[float, float]:
    entrant: Any = ENTRANTS[name].build(None)
    confidence, right = np.zeros((2, len(rows.labels)))
    for row, (record, label) in enumerate(zip(*rows, strict=True)):
        if stated := entrant.model.predict_proba_one(record):
            best = max(stated, key=stated.get)
            confidence[row], right[row] = stated[best], best == label
        if row >= delay:
            entrant.model.learn_one(rows.records[row - delay], rows.labels[row - delay])
    return judge(confidence, right)


def late(data: Path, delay: int, peers: tuple[str, ...]) -> None:
    def lines() -> Iterator[list[str]]:
        table = []
        for name in STREAMS:
            rows = load(data, name)
            line = [ours(rows, delay), ours(rows, delay, told=False)]
            table.append(line + [peer(each, rows, delay) for each in peers])
            yield [name, *map(cell, table[-1])]
        yield ["mean", *map(cell, np.mean(table, axis=0))]

    def cell(figures: Any) -> str:
        return "{:.1f} / {:.3f}".format(*figures)

    title = f"Accuracy % / calibration error, with labels {delay:,} rows late"
    print_table(title, ("", "ranlsh", "not told the delay", *peers), lines())


def rare(data: Path, delay: int) -> None:
    def line(name: str) -> Iterator[str]:
        rows = load(data, name)
        for record in rows.records:
            record.pop("id", None)
        positive = pd.Series(rows.labels).value_counts().idxmin()
        truth, half = np.equal(rows.labels, positive), len(rows.labels) // 2
        yield from (name, f"{100 * truth.mean():.2f}")
        for each in (0, delay):
            predictions, served = serve(rows, each)
            scores = predictions.probabilities[served, predictions.classes.index(positive)]
            yield f"{scores[each:].mean() / truth[each:].mean():.2f}"
            yield f"{100 * roc_auc_score(truth[half:], scores[half:]):.1f}"

    header = ("", "Rate %", "Mean score / rate", "AUC", f"The same, {delay:,} rows late", "AUC")
    print_table("Rare classes", header, map(line, ("clicks", "ai4i", "amazon_access")))


def blanked(record: dict[str, Any], reason: Reason) -> dict[str, Any]:
    value = record[reason.field]
    if not isinstance(value, str) or value == reason.value:
        return record | {reason.field: None}
    word = rf"\b{re.escape(reason.value)}\b"
    return record | {reason.field: re.sub(word, "", value, flags=re.IGNORECASE)}


def reasons(data: Path) -> None:
    def line(name: str) -> list[str]:
        records, labels = load(data, name)
        model, rng = Model(), random.Random(0)
        model.learn(records[:-TRIED], labels[:-TRIED])
        answers = model.predict(records[-TRIED:], reasons=1)
        moves = []
        for record, answer, found in zip(
            records[-TRIED:], answers, answers.reasons or [], strict=True
        ):
            field = rng.choice(list(record))
            words = re.findall(r"\w+", record[field]) if field == "text" else None
            by_lot = Reason(field, rng.choice(words) if words else record[field], 0)
            if found:
                trials = model.predict([blanked(record, r) for r in (*found, by_lot)], strict=False)
                stated = trials.probabilities[:, model.classes.index(answer.label)]
                if not trials.errors:  # A text of one word has nothing left to answer.
                    in_odds = logit(stated) - logit(answer.confidence)
                    moves.append(np.abs([stated - answer.confidence, in_odds]))
        pairs = np.mean(moves, axis=0)
        return [
            name,
            *(f"{first:.3f} / {other:.3f} = {first / other:.1f}" for first, other in pairs),
        ]

    header = ("", "Probability", "Log-odds")
    names = ("telco_churn", "ai4i", "adult", "sms_spam", "banking77")
    title = "The mean move without the first reason / without a field or word by lot"
    print_table(title, header, map(line, names))


def noise(data: Path) -> None:
    def line(name: str) -> list[str]:
        records, labels = load(data, name)
        ranks, shares = [], []
        for seed in range(SEEDS):
            model, rng = Model(), random.Random(seed)
            model.learn([record | {"noise": rng.gauss(0, 1)} for record in records], labels)
            relevance = model.relevance()
            shares.append(relevance["noise"])
            ranks.append(1 + sum(share > shares[-1] for share in relevance.values()))
        return [name, str(len(records[0]) + 1), str(sorted(ranks)), f"{100 * fmean(shares):.1f}"]

    header = ("", "Fields", "Its ranks", "Its mean share, %")
    names = ("telco_churn", "ai4i", "magic", "pendigits")
    print_table("The relevance of a column of noise", header, map(line, names))


@click.command(help=__doc__)
@data_argument
@click.argument("parts", nargs=-1, type=click.Choice(["late", "rare", "reasons", "noise"]))
@click.option("--delay", default=1000, help="Rows between a record and its label.")
@click.option("--peers/--no-peers", default=True, help="River's models take nearly all the time.")
def main(data: Path, parts: tuple[str, ...], delay: int, peers: bool) -> None:
    runs = {
        "late": lambda: late(data, delay, PEERS if peers else ()),
        "rare": lambda: rare(data, delay),
        "reasons": lambda: reasons(data),
        "noise": lambda: noise(data),
    }
    for name in parts or runs:
        runs[name]()


if __name__ == "__main__":
    main()
