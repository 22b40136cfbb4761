"""Joining late labels to their records, within one partition."""

from collections.abc import Iterator
from dataclasses import dataclass, fields
from itertools import compress

from ranlsh_worker.migrate.labelstore import LabelStore, StoreEntry, StoreState
from ranlsh_worker.serde.input.batch import Batch, Chunk, Rejection
from ranlsh_worker.serde.input.records import RecordReader
from ranlsh_worker.serving.answers import BatchAnswers
from ranlsh_worker.serving.checks import from_bytes, to_bytes
from ranlsh_worker.serving.outcome import Outcome
from ranlsh_worker.serving.teaching import Lessons
from ranlsh_worker.settings import RecordSettings


@dataclass(slots=True)
class Joined(Batch):
    """A batch in which every row has features."""

    entries: list[StoreEntry | None]
    """The label store's entry that the row went into, or for a late label came out of."""
    is_new: list[bool]
    """False for a late label, whose record has had its answer."""


def join_labels(
    batch: Batch, chunk: Chunk, store: LabelStore, reader: RecordReader, asking: bool = False
) -> tuple[Joined, list[Rejection]]:
    """Offer each half of a labelled record to the store, and fill in the other if it is there.

    When `asking`, a request may also be answered by sending the whole record back with its label.
    What this does to the store never depends on the model's answers.
    """
    size = len(batch)
    joined = Joined(
        *(batch.rows, batch.values, batch.ids, batch.times),
        *(batch.features, batch.labels, batch.truths),
        entries=[None] * size,
        is_new=[True] * size,
    )
    if all(batch.truths) and all(batch.features) and not asking:
        return joined, []
    late, early = _offer(joined, list(chunk.timestamps), store, reader, asking)
    rejections = _fill_in_features(joined, late, reader)
    _fill_in_labels(joined, early, reader)
    return joined.where(joined.features), rejections


def _offer(
    batch: Joined, timestamps: list[int], store: LabelStore, reader: RecordReader, asking: bool
) -> tuple[dict[int, bytes], dict[int, bytes]]:
    """Returns, by position, the stored records of late labels and the stored labels of records."""
    late, early = {}, {}
    halves = zip(batch.rows, batch.ids, batch.features, batch.truths, strict=True)
    for at, (row, record_id, features, truth) in enumerate(halves):
        if features is None:
            label = reader.only_label(batch.labels[at])
            if entry := store.offer_label(record_id, label, timestamps[row]):
                batch.entries[at], batch.is_new[at], late[at] = entry, False, entry.record
        elif truth is None and record_id is not None:
            record = reader.only_features(batch.values[at], features)
            entry = store.offer_record(record_id, record, timestamps[row])
            if entry.label:
                early[at] = entry.label
            else:
                batch.entries[at] = entry
        elif asking and record_id is not None and store.awaits(record_id):
            batch.entries[at] = store.offer_label(record_id, b"", timestamps[row])
    return late, early


def _fill_in_features(
    batch: Joined, late: dict[int, bytes], reader: RecordReader
) -> list[Rejection]:
    """Returns the rejections of records that cannot be read, as the options have changed since."""
    places = list(late)
    stored, unreadable = reader.read_values(list(late.values()))
    for row, features in zip(stored.rows, stored.features, strict=True):
        batch.features[places[row]] = features
    return [each._replace(row=batch.rows[places[each.row]]) for each in unreadable]


def _fill_in_labels(batch: Joined, early: dict[int, bytes], reader: RecordReader) -> None:
    places = list(early)
    stored, _ = reader.read_values(list(early.values()))
    for row, label, truth in zip(stored.rows, stored.labels, stored.truths, strict=True):
        batch.labels[places[row]], batch.truths[places[row]] = label, truth


def cut_at_labels(batch: Joined) -> Iterator[Joined]:
    """Into parts in which no label meets a record of the same part.

    Whether a label was asked for is then known before it is learned.
    """
    starts, waiting = [0], set()
    for at, (entry, truth) in enumerate(zip(batch.entries, batch.truths, strict=True)):
        if entry and truth is None:
            waiting.add(id(entry))
        elif id(entry) in waiting:
            starts.append(at)
            waiting.clear()
    columns = [getattr(batch, column.name) for column in fields(batch) if not column.kw_only]
    for start, end in zip(starts, [*starts[1:], len(batch)], strict=True):
        yield Joined(*(column[start:end] for column in columns))


def lessons_in(batch: Joined, store: LabelStore, settings: RecordSettings) -> Lessons:
    """How late each label is, and whether the model picked its record."""
    if not settings.only_asked and not any(batch.entries):
        store.labelled += len(batch) - batch.truths.count(None)
        return Lessons(batch.labels)
    labels, picked, delays = batch.labels, [False] * len(batch), [0] * len(batch)
    if settings.ask is not None:
        stated = from_bytes([entry.stated if entry else b"" for entry in batch.entries])
        picked = stated["picked"].tolist()
        if settings.only_asked:
            asked = (stated["offset"] >= 0) & (stated["fair"] | stated["picked"])
            labels = [label if ok else None for label, ok in zip(labels, asked, strict=True)]
    for at, (entry, truth) in enumerate(zip(batch.entries, batch.truths, strict=True)):
        if truth is None:
            if entry:
                entry.labelled = store.labelled
        elif labels[at] is not None:
            if entry and entry.labelled >= 0:
                delays[at] = store.labelled - entry.labelled
            store.labelled += 1
    return Lessons(labels, delays, picked)


def check_answers(batch: Joined, answers: BatchAnswers, outcome: Outcome) -> None:
    """A late label is held against what its record was served, which the store remembers."""
    served, stated, truths = answers.classes, answers.stated, batch.truths
    if any(batch.entries):
        served, stated = served.copy(), stated.copy()
        late, remembered = [], []
        for at, (entry, numbers) in enumerate(zip(batch.entries, to_bytes(stated), strict=True)):
            if entry and truths[at] is None:
                entry.served, entry.stated = served[at], numbers
            elif entry:
                served[at] = entry.served
                late.append(at)
                remembered.append(entry.stated)
        if late:
            stated[late] = from_bytes(remembered)
    if not all(answers.usable):
        truths = [truth if ok else None for truth, ok in zip(truths, answers.usable, strict=True)]
    outcome.truths = list(filter(None, truths))
    if len(outcome.truths) == len(truths):
        outcome.served, outcome.stated = served, stated
    elif outcome.truths:
        outcome.served = list(compress(served, truths))
        outcome.stated = stated.take(list(compress(range(len(truths)), truths)))


def drop_unused_fields(state: StoreState, reader: RecordReader) -> None:
    """For a store that was filled while other fields were in use, or that kept records whole."""
    entries = [entry for entry in state.entries if entry.record or entry.label]
    stored, _ = reader.read_values([entry.record or entry.label for entry in entries])
    for at, row in enumerate(stored.rows):
        entry, features = entries[row], stored.features[at]
        if entry.label:
            entry.label = reader.only_label(stored.labels[at])
        elif features is not None:
            entry.record = reader.only_features(entry.record, features)
