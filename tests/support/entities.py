"""What NAME.entities must hold, checked from outside."""

from collections import Counter

import msgpack

from ranlsh import Activity, Entities, unpack_events
from ranlsh_worker.compression import decompress

EVENTS, PASTS = 0, 1


def events(app):
    entries = (message.value() for message in app.read(f"{app.name}.entities", EVENTS))
    return [unpack_events(decompress(entry)) for entry in entries]


def folded(app, kinds, **settings):
    tables = Entities(kinds, **settings)
    for each in events(app):
        tables.fold(each)
    return tables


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


def check_events(app, records, labelled):
    """Of so many records, all different, each is in the log once, and so many have one label."""
    seen, labels = Counter(), Counter()
    for each in events(app):
        if isinstance(each, Activity):
            seen.update(each.marks.tolist())
        else:
            for mark, sign in zip(each.marks.tolist(), each.signs.tolist(), strict=True):
                labels[mark] += sign
    return +Counter(
        {
            "lost activity": records - len(seen),
            "doubled activity": seen.total() - len(seen),
            "lost outcomes": labelled - len(+labels),
            "doubled outcomes": labels.total() - len(+labels),
        }
    )
