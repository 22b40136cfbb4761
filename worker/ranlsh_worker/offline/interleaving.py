"""Learning each late label of a file where it stands among the records, a batch at a time."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import compress, pairwise
from typing import Any

from ranlsh import Model, Predictions, Reasons, class_name
from ranlsh_worker.entities.traces import TracedLabel, outcomes_of
from ranlsh_worker.join.pending import keys_of
from ranlsh_worker.learning.examples import Example
from ranlsh_worker.learning.learn import counting
from ranlsh_worker.offline.file_join import FileJoin
from ranlsh_worker.serde.formats.codecs import JSON
from ranlsh_worker.serde.input.batch import Batch
from ranlsh_worker.serde.input.features import plain
from ranlsh_worker.serving.decisions import reasons_wanted, rows_before_two_classes
from ranlsh_worker.serving.handoff import unserved
from ranlsh_worker.serving.outcome import Outcome
from ranlsh_worker.serving.routing import Routing
from ranlsh_worker.serving.server import Passage, Server
from ranlsh_worker.settings import RecordSettings


def stretches(
    batch: Batch, size: int, join: FileJoin, routing: Routing, exact_ids: bool
) -> Iterator[tuple[int, int]]:
    """Of a chunk's rows. Within each, what a label teaches is known before any row is served."""
    keys = keys_of(batch.ids, exact_ids)
    known, seen, starts, is_straight = join.known(keys), set[bytes](), [0], routing.is_straight
    for row, key, features, truth in zip(
        batch.rows, keys, batch.features, batch.truths, strict=True
    ):
        if key is None or (is_straight and features and truth):
            continue
        if is_straight or key in seen:
            starts.append(row)
            known |= seen
            seen, is_straight = set(), False
        seen.add(key)
        if key in known and not truth:  # its label may have come before it
            starts.append(row + 1)
    return pairwise(sorted({*starts, size}))


def interleaved(
    passage: Passage,
    server: Server,
    join: FileJoin,
    model: Model,
    is_wanted: Callable[[Example], bool],
) -> Iterator[Outcome]:
    """The labels go to the join first, and with them labelled records whose ids it knows."""
    records, keys = passage.records, keys_of(passage.records.ids, server.settings.exact_ids)
    known = join.known(compress(keys, records.truths))
    is_label = [
        bool(truth) and key in known for key, truth in zip(keys, records.truths, strict=True)
    ]
    join.add(unserved(server.settings, records.where(is_label), passage.now), passage.labels)
    taught, examples, outcome = join.take(model)
    outcome.checks = outcome.checks.where(outcome.checks.stated["offset"] >= 0)
    yield outcome

    row_of = dict(zip(keys, records.rows, strict=True))
    row_of.update(
        zip(passage.labels.keys if passage.labels else (), passage.label_rows, strict=True)
    )
    by_row = defaultdict(list)
    for key, example in zip(taught, examples, strict=True):
        if is_wanted(example):
            by_row[row_of[key]].append(example)
    teaches = [server.settings.learn and not each for each in is_label]
    if server.settings.entity:
        _observe_among(heeded(outcome.traced, server.settings), row_of, passage, teaches, server)

    def predict(model: Model, batch: Batch, outcome: Outcome) -> tuple[Predictions, int]:
        with counting(model, outcome):
            return _predict_among(by_row, batch, teaches, model, reasons_wanted(server.settings))

    answers = server.answer(passage, model, None, predict)
    anew = {key for key, each in zip(taught, examples, strict=True) if each.source == "inline"}
    server.score(passage, answers, [key in anew for key in keys])  # their ids were used again
    yield passage.outcome
    join.add(server.pending(passage, answers, [not each for each in is_label]), None)


def set_delays(examples: list[Example], model: Model) -> None:
    """A worker has to estimate them. Here it is known that the model learns just these next."""
    for version, each in enumerate(examples, model.version):
        served_by = each.served.model_version
        each.delay = version - served_by if served_by >= 0 else 0


def heeded(labels: Sequence[TracedLabel], settings: RecordSettings) -> list[TracedLabel]:
    """An entity's past has only the labels that a model would be given."""
    if not settings.learn:
        return []
    return [
        each for each in labels if not settings.only_asked or JSON.decode(each.served).get("ask")
    ]


def _observe_among(
    labels: list[TracedLabel],
    row_of: dict[Any, int],
    passage: Passage,
    teaches: list[bool],
    server: Server,
) -> None:
    """Each label joins the past after the row that brought it."""
    tables, records, earlier, done = server.enricher.tables(), passage.records, [], 0
    firsts = [bisect_right(records.rows, row_of[each.key]) for each in labels]
    for outcomes in outcomes_of(tables.kinds, [each._replace(known=None) for each in labels]):
        earlier.append((outcomes, firsts[done : done + len(outcomes)]))
        done += len(outcomes)
    passage.enriched = server.enricher.observe(records, teaches, earlier)
    for outcomes, _ in () if records else earlier:
        tables.fold(outcomes)


def _predict_among(
    by_row: dict[int, list[Example]],
    batch: Batch,
    teaches: list[bool],
    model: Model,
    reasons: int | Reasons,
) -> tuple[Predictions, int]:
    """Predict the batch in one call, with each example learned after the row that set it off."""
    at_row = {row: at for at, row in enumerate(batch.rows)}
    merged, places = list[Example](), list[int]()
    for row in sorted(at_row.keys() | by_row.keys()):
        if (at := at_row.get(row)) is not None:
            places.append(len(merged))
            label = batch.labels[at] if teaches[at] and batch.truths[at] else None
            weight = batch.weights[at] if batch.weights else 1
            merged.append(Example(None, plain(batch.features[at] or []), label, weight=weight))
        merged += by_row.get(row, ())
    set_delays([each for each in merged if each.label is not None], model)
    known = len(model.classes)
    every = model.predict_learn(
        [each.features for each in merged],
        [each.label for each in merged],
        strict=False,
        delay=[each.delay or 0 for each in merged],
        asked=[each.served.is_picked for each in merged],
        weight=[each.weight for each in merged],
        reasons=reasons,
    )
    truths = [class_name(each.label) for each in merged] if known < 2 else []
    unscored = rows_before_two_classes(every, truths, known)
    own = replace(
        every,
        probabilities=every.probabilities[places],
        similarity=every.similarity[places],
        versions=every.versions[places],
        ready=every.ready[places],
        errors={
            at: every.errors[place] for at, place in enumerate(places) if place in every.errors
        },
        reasons=every.reasons and [every.reasons[place] for place in places],
    )
    return own, sum(place < unscored for place in places)
