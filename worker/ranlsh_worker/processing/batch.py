"""From a chunk of the log to the rows that the model sees, with late labels joined."""

from collections.abc import Iterable, Sequence
from itertools import compress
from typing import Any, NamedTuple

from ranlsh_worker.processing.rejections import Rejection
from ranlsh_worker.serde.records import Features, RecordReader, Records
from ranlsh_worker.state.labelstore import Entry, LabelStore

_EMPTY = ("empty", "no features, and not both an id and a label")


class Chunk(NamedTuple):
    values: Sequence[bytes | None]
    offsets: Sequence[int]
    timestamps: Iterable[int]
    """In milliseconds. Read once at most."""


class Batch(NamedTuple):
    """The lists run in parallel, and the two maps are keyed by an index into them."""

    rows: list[int]
    ids: list[Any]
    features: list[Features]
    labels: list[Any]
    truths: list[str | None]
    """The labels' class names."""
    waiting: dict[int, Entry]
    """Records that went into the label store, which has yet to hear their predictions."""
    late: dict[int, Entry]
    """Records that came out of the label store, to be learned from but not answered again."""


def gather(chunk: Chunk, reader: RecordReader, store: LabelStore) -> tuple[Batch, list[Rejection]]:
    """Read a chunk in order. What it does to the store never depends on the model's answers."""
    values = reader.unwrap(chunk.values)
    records = reader.read(values)
    ids, labels, truths, features, errors = records
    waiting: dict[int, Entry] = {}
    late: dict[int, Entry] = {}
    rows = list(range(len(values)))
    if None in truths or None in features:
        waiting, late = _join(records, values, chunk.timestamps, reader, store)
        rows = list(compress(rows, features))
    if len(rows) < len(values):
        ids, labels, truths = (list(compress(each, features)) for each in (ids, labels, truths))
        index = {row: index for index, row in enumerate(rows)}
        waiting = {index[row]: entry for row, entry in waiting.items()}
        late = {index[row]: entry for row, entry in late.items()}
    rejections = [Rejection(row, *error) for row, error in sorted(errors.items())]
    return Batch(rows, ids, list(filter(None, features)), labels, truths, waiting, late), rejections


def _join(
    records: Records,
    values: Sequence[Any],
    timestamps: Iterable[int],
    reader: RecordReader,
    store: LabelStore,
) -> tuple[dict[int, Entry], dict[int, Entry]]:
    """Offer each half of a labelled record to the store, and fill in the other where it is there.

    Returns, by row, the entries of the records that wait and of those whose labels came.
    """
    ids, labels, truths, features, errors = records
    waiting, late, early = {}, {}, {}
    halves = zip(ids, truths, features, timestamps, strict=True)
    for row, (record_id, truth, fields, timestamp) in enumerate(halves):
        if fields is not None:
            if truth is None and record_id is not None:
                entry = store.offer_record(record_id, values[row], timestamp)
                if entry.label:
                    early[row] = entry.label
                else:
                    waiting[row] = entry
        elif row in errors or truth is None or record_id is None:
            errors.setdefault(row, _EMPTY)
        elif found := store.offer_label(record_id, values[row], timestamp):
            late[row] = found

    earlier = reader.read([entry.record for entry in late.values()])
    for index, row in enumerate(late):
        features[row] = earlier.features[index]
        if features[row] is None:  # as the options have changed since
            errors[row] = earlier.errors.get(index, _EMPTY)
    earlier = reader.read(list(early.values()))
    for index, row in enumerate(early):
        labels[row], truths[row] = earlier.labels[index], earlier.truths[index]
    return waiting, {row: entry for row, entry in late.items() if row not in errors}
