"""What --entity gains and what it costs, on cards: payments with chargebacks a week later.

python -m benchmarks.entities quality|topic|speed|folding DATA
python -m benchmarks.entities limits
"""

import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path
from typing import Any

import click
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from benchmarks import handbook, rig
from benchmarks.datasets import data_argument
from benchmarks.tables import print_table
from ranlsh import Entities, Table
from ranlsh_worker.entities.topic import decode_entry, encode_events
from tests.support.application import SAME_MEMBER, Application
from tests.support.waiting import wait_for

KINDS = ("customer", "terminal")
ENTITY = ("--entity", ",".join(KINDS))
LABELS = "--labels-value 1 --default-label 0 --label-wait 169h --time-field time --positive 1"
FIGURES = ("ROC AUC", "Average precision")


@click.group(help=__doc__)
def main() -> None:
    pass


def chargebacks(cards: pd.DataFrame, days: int = handbook.DELAY_DAYS) -> pd.DataFrame:
    frauds = cards.loc[cards.label == 1, ["id", "time"]]
    return frauds.assign(time=frauds.time + days * handbook.DAY)


def evaluated(cards: pd.DataFrame, days: int, *options: str) -> NDArray[Any]:
    """The scores that `ranlsh evaluate` serves."""
    with tempfile.TemporaryDirectory() as folder:
        records, labels, out = (Path(folder, name) for name in ("in.csv", "labels.csv", "out"))
        cards.drop(columns="label").to_csv(records, index=False)
        chargebacks(cards, days).to_csv(labels, index=False)
        files = [records, "--labels", labels, "--predictions", out, "--state-dir", folder]
        command = [sys.executable, "-m", "ranlsh_worker", "evaluate", *files, *LABELS.split()]
        subprocess.run([*command, *options], check=True, stdout=subprocess.DEVNULL)
        with out.open("rb") as lines:
            return scores_of(cards, lines)


def scores_of(cards: pd.DataFrame, predictions: Iterable[bytes]) -> NDArray[Any]:
    by_id = {each["id"]: each["score"] for each in map(json.loads, predictions)}
    return cards.id.map(by_id).to_numpy(float)


@main.command()
@data_argument
def quality(data: Path) -> None:
    """Beside the Handbook's forest and LightGBM, which get its 15 hand-made fields."""
    cards = handbook.load_cards(data)
    rows = handbook.scored_rows(cards)
    scores = {
        "ranlsh --entity customer,terminal": evaluated(cards, 7, *ENTITY)[rows],
        "ranlsh without --entity": evaluated(cards, 7)[rows],
        **handbook.peer_scores(cards, rows),
        "ranlsh --entity, chargebacks after 1 day": evaluated(cards, 1, *ENTITY)[rows],
    }
    found = ([name, *handbook.figures(cards.label[rows], each)] for name, each in scores.items())
    print_table(f"The last week of cards, {rows.sum():,} payments", ["", *FIGURES], found)


def send_cards(app: Application, cards: pd.DataFrame, rate: int | None = None) -> None:
    """In order of time and keyed by id, so each customer's payments lie on all partitions."""
    payments, labels = cards.drop(columns="label"), chargebacks(cards)
    parts = {app.name: payments, app.label_topics[0]: labels[labels.time <= cards.time.max()]}
    texts = (part.assign(time=part.time.astype(str)) for part in parts.values())
    messages = sorted(
        (fields["time"], topic, str(fields["id"]), json.dumps(fields))
        for topic, part in zip(parts, texts, strict=True)
        for fields in part.to_dict("records")
    )
    for batch in rig.paced(messages, rate or 10**6):
        for _, topic, key, value in batch:
            app.producer.produce(topic, value, key)
        app.producer.flush() if len(app.producer) > 5000 else app.producer.poll(0)
    app.producer.flush()


def served(app: Application, cards: pd.DataFrame, rate: int | None) -> NDArray[Any]:
    """By two workers. Without a rate, all is there before they start."""
    options = ("--labels", app.add_label_topic(1), *LABELS.split(), *ENTITY)
    if not rate:
        send_cards(app, cards)
    with rig.Worker(app, *options), rig.Worker(app, *options) as second:
        if rate:
            wait_for(lambda: second.samples("ranlsh_restoring") and second.is_ready(), "its share")
            with ThreadPoolExecutor(1) as pool:
                sending, delays = pool.submit(send_cards, app, cards, rate), []
                while not wait([sending], 2).done:
                    delays.append(second.metric("ranlsh_entity_freshness_seconds"))
            sending.result()
            median, worst = np.quantile(delays, [0.5, 1])
            print(f"Live, a worker's tables lag by {median:.2f} s, and at most by {worst:.2f} s")
        while sum(app.committed()) < len(cards):
            time.sleep(1)
    return scores_of(cards, (message.value() for message in app.read(app.predictions)))


@main.command()
@data_argument
@click.option("--rate", default=3000, show_default=True, help="Payments a second, when live.")
def topic(data: Path, rate: int) -> None:
    """Two workers on six partitions, beside `evaluate`."""
    cards = handbook.load_cards(data)
    rows, scores = handbook.scored_rows(cards), {"evaluate": evaluated(cards, 7, *ENTITY)}
    with rig.kafka() as new_app:
        scores["a backlog"] = served(new_app(6), cards, None)
        scores[f"live, {rate:,} a second"] = served(new_app(6), cards, rate)
    truth = cards.label[rows]
    found = ([name, *handbook.figures(truth, each[rows])] for name, each in scores.items())
    print_table("The last week of cards", ["", *FIGURES], found)


@main.command()
@data_argument
@click.option("--rounds", default=3, show_default=True, help="Runs to take the median of.")
def speed(data: Path, rounds: int) -> None:
    """One worker on a backlog of all cards, with --entity and without."""
    with rig.kafka() as new_app:
        app = new_app(1)
        options = ("--labels", app.add_label_topic(1), *LABELS.split())
        send_cards(app, handbook.load_cards(data))
        paces = []
        for number, more in enumerate([(), ENTITY] * rounds):
            name = f"{app.name}-{number}"
            pace = rig.drain(app, name, rig.worker(app, name, *options, *more), np.inf)
            paces.append(pace.per_cpu_second)
    without, entity = np.reshape(paces, (rounds, 2)).T
    row = [f"{np.median(each):,.0f}" for each in (without, entity)]
    row = ["cards", *row, f"{np.median(entity / without):.2f}"]
    print_table("Records a CPU-second", ["", "Without", "With --entity", "Ratio"], [row])


@main.command()
@data_argument
def folding(data: Path) -> None:
    """What every process pays for each record of the application, whoever serves it."""
    cards, rows = handbook.load_cards(data)[:200_000], []
    labels, reader = cards.pop("label").tolist(), Entities(KINDS, time="time", id="id")
    activity = reader.read(cards)
    events = activity, activity.outcomes(labels)
    for size in (10, 100, 1000):
        parts = (each[at : at + size] for at in range(0, len(cards), size) for each in events)
        entries = [value for part in parts for _, value in encode_events(part)]
        Entities(KINDS).fold(activity[:1])  # loads the kernels
        tables, started = Entities(KINDS, positive=1), time.process_time()
        for entry in entries:
            tables.fold(decode_entry(entry))
        rate = len(cards) / (time.process_time() - started)
        rows.append([size, f"{rate:,.0f}", f"{sum(map(len, entries)) / len(cards):.0f}"])
    header = ["Records in a chunk", "Records a second", "Bytes a record"]
    print_table("The rate at which folding, with a label for each, fills a core", header, rows)


def send_strangers(app: Application, numbers: range) -> None:
    """Into NAME.entities, as other workers would. No customer or terminal comes twice."""
    reader = Entities(KINDS)
    for start in numbers[::1000]:
        ids = list(range(start, start + 1000))
        columns = dict.fromkeys([*KINDS, "amount"], ids)
        activity = reader.read(Table(columns), times=np.full(len(ids), time.time()), ids=ids)
        for _, value in encode_events(activity):
            app.producer.produce(f"{app.name}.entities", value, partition=0)
        if start % 100_000 == 0:
            app.producer.flush()
    app.producer.flush()


@main.command()
@click.option("--most", default=10, show_default=True, help="Millions of each kind.")
def limits(most: int) -> None:
    """A worker's memory, and its restart after a kill, as the entities become many."""
    rows, sent = [], 0
    with rig.kafka() as new_app:
        app = new_app(1)
        for total in (0, 10**6, most * 10**6):
            with rig.Worker(app, *ENTITY, *SAME_MEMBER) as worker:
                send_strangers(app, range(sent, total))
                worker.until("ranlsh_entity_records_total", sent := total)
                if total:
                    worker.until("ranlsh_entity_snapshots_total", 1)
                peak = worker.peak_megabytes()
            with rig.Worker(app, *ENTITY, *SAME_MEMBER) as worker:
                assert worker.metric("ranlsh_entity_records_total") == total
                peak, seconds = max(peak, worker.peak_megabytes()), worker.seconds_to_ready
                evictions = worker.metric("ranlsh_entity_evictions_total")
            rows.append([f"{total:,}", f"{peak:.0f}", f"{evictions:,.0f}", f"{seconds:.1f}"])
    header = ["Customers, and as many terminals", "Peak MB", "Evictions", "Seconds to restart"]
    print_table("A whole worker", header, rows)


if __name__ == "__main__":
    main()
