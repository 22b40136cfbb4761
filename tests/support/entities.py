"""Traffic with cards, and what the tables of entities must hold, checked from outside."""

import json
import math
import time
from collections import Counter

import msgpack

from ranlsh import Activity, Entities, unpack_events
from ranlsh_worker.compression import decompress
from tests.support.commands import ranlsh
from tests.support.oracle import OfflinePass

EVENTS, PASTS = 0, 1


def with_cards(traffic):
    """Each record gets a card, which about 30 records on all partitions share."""
    for key, value in traffic:
        if b'"x0"' in (value or b""):
            number = int(key[1:])
            card = f"card-{number // 600}-{number % 20}"
            value = json.dumps(json.loads(value) | {"card": card}).encode()
        yield key, value


def served_pasts(app):
    """By each record's topic, partition and offset. None is there without --entity."""
    pasts, topic = {}, f"{app.name}.entities"
    for message in app.read(topic, PASTS) if app.partitions(topic) else ():
        source, partition, *_ = message.key().decode().split("/")
        _, offsets, columns = msgpack.unpackb(decompress(message.value()))
        for offset, *values in zip(offsets, *columns.values(), strict=True):
            pairs = zip(columns, values, strict=True)
            pasts[source, int(partition), offset] = {k: v for k, v in pairs if v is not None}
    return pasts


def exported_tables(app):
    """What the newest snapshot and the events after it give."""
    ranlsh(app, "checkpoint", "export", file := app.folder / f"{app.name}.tables")
    return Entities.load(file)


def counts(past, kind="card"):
    """Of records and of labels. In the time of a test they hardly fade."""
    return tuple(round(math.expm1(past[f"{kind}::{name}"])) for name in ("count_30d", "labels"))


def past_now(tables, records):
    return tables.overlay().observe(tables.read(records, times=[time.time()] * len(records)))


def check_tables(app, cards, log):
    """Each card has its records once, and the labels of those whose examples are not forgotten.

    `cards` has each record's, by its id, and `log` the examples.
    """
    labelled = {record["id"] for _, record in OfflinePass(log).kept()}
    records, labels = Counter(cards.values()), Counter(cards[key] for key in labelled)
    pasts, found = past_now(exported_tables(app), [{"card": card} for card in records]), Counter()
    for card, past in zip(records, pasts, strict=True):
        wanted = {"activity": records[card], "outcomes": labels[card]}
        for (what, count), held in zip(wanted.items(), counts(past), strict=True):
            found[f"{'lost' if held < count else 'doubled'} {what}"] += abs(held - count)
    marks = Counter()  # The tables would hide a record that the log has twice.
    for message in app.read(f"{app.name}.entities", EVENTS):
        if isinstance(events := unpack_events(decompress(message.value())), Activity):
            marks.update(events.marks.tolist())
    found["doubled activity"] += marks.total() - len(marks)
    return +found
