"""Scoring a candidate beside what was served, with no more labels than the served model had.

Examples stand in the order of their labels. They are sorted on disk into the order in which their
records were served, so that the candidate passes over the log once.
"""

import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import replace
from itertools import groupby, islice
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np

from ranlsh import Model, class_name
from ranlsh_worker.audit.past import Past
from ranlsh_worker.audit.replay import Newcomer, Replay, earliest_offset
from ranlsh_worker.errors import UserError
from ranlsh_worker.learning.commands import Install, commands_in, forgets, name_of
from ranlsh_worker.learning.examples import Audited, Example, read_examples
from ranlsh_worker.offline.score import Score
from ranlsh_worker.serde.input.batch import Chunk
from ranlsh_worker.serving.checks import Checks, stated_numbers
from ranlsh_worker.serving.decisions import decide
from ranlsh_worker.serving.outcome import Outcome
from ranlsh_worker.settings import RecordSettings

_MOST_AT_ONCE = 1000
_POINTS = 200
"""Of a plot."""
_LEFT_OUT = ("log_loss", "majority_accuracy", "last_label_accuracy")
"""An example lacks the probabilities for the first, and the others are no model's."""

Answer = tuple[str | None, float, float | None]
"""A class, its confidence, and the score."""


class Side:
    """The answers of one model, over all examples and over their second half."""

    def __init__(self, settings: RecordSettings) -> None:
        self.whole, self.second_half = Score(0, settings), Score(0, settings)

    def add(self, truths: list[str], answers: list[Answer], is_second_half: bool) -> None:
        classes, confidence, scores = zip(*answers, strict=True)
        stated = stated_numbers([0] * len(truths), np.array(confidence), np.array(scores, float))
        outcome = Outcome(checks=Checks(truths, list(classes), stated))
        self.whole.add(outcome, 0)
        if is_second_half:
            self.second_half.add(outcome, 0)


class Result(NamedTuple):
    served: Side
    candidate: Side
    model: Model
    """The candidate, having learned all examples."""
    fields: Install


def backtest(past: Past, newcomer: Newcomer | None, on_progress: Callable[[float], None]) -> Result:
    """Progress is told as a share."""
    settings = replace(past.settings, ask=None, min_confidence=None, reasons=0)
    served, candidate, held = Side(settings), Side(settings), past.held
    with closing(sqlite3.connect("")) as database:
        commands = _collect(
            past, database, lambda at: on_progress((at - held.start) / len(held) / 4)
        )
        [[count]] = database.execute("SELECT count(*) FROM examples")
        if not count:
            raise UserError(f"{past.worker.examples} has no examples to score yet.")
        replay = Replay(past, newcomer, commands)
        rows = database.execute("SELECT model, at, value FROM examples ORDER BY model, at")
        checks, done = _checks(rows, replay, settings), 0
        for stop in (count // 2, count):
            while some := list(islice(checks, min(count // _POINTS + 1, stop - done))):
                truths, old, new = map(list, zip(*some, strict=True))
                served.add(truths, old, stop == count)
                candidate.add(truths, new, stop == count)
                done += len(some)
                on_progress((1 + 3 * done / count) / 4)
    return Result(served, candidate, replay.model_at(held.stop), replay.fields)


def figures(score: Score) -> dict[str, float | None]:
    return {name: value for name, value in score.figures().items() if name not in _LEFT_OUT}


def _collect(past: Past, into: sqlite3.Connection, on_progress: Callable[[int], None]) -> list[int]:
    """Each record's last label that is not forgotten. Returns the commands' offsets."""
    into.execute("CREATE TABLE examples (part, place, model, at, value, PRIMARY KEY (part, place))")
    first, forgotten, commands = earliest_offset(past), forgets(past.in_force), list[int]()
    for chunk in past.models.read(past.held):
        commands += [command.offset for command in commands_in(chunk)]
        columns = (chunk.offsets, chunk.values, read_examples(chunk, Audited))
        rows = (
            (each.served.partition, each.served.offset, each.served.model_offset, offset, value)
            for offset, value, each in zip(*columns, strict=True)
            if name_of(each.label) is not None
            and each.served.model_offset is not None
            and first <= each.served.model_offset <= offset
            and not each.served.is_picked
            and not any(forget.drops(offset, each.id, each.label) for forget in forgotten)
        )
        into.executemany("INSERT OR REPLACE INTO examples VALUES (?, ?, ?, ?, ?)", rows)
        on_progress(chunk.offsets[-1])
    return commands


def _checks(
    rows: Iterator[Any], replay: Replay, settings: RecordSettings
) -> Iterator[tuple[str, Answer, Answer]]:
    """Each label, with the answer that was served and the candidate's."""
    for model_offset, together in groupby(rows, itemgetter(0)):
        model = replay.model_at(model_offset)
        while some := list(islice(together, _MOST_AT_ONCE)):
            chunk = Chunk([value for *_, value in some], [at for _, at, _ in some], ())
            records = replay.narrowed([each.features for each in read_examples(chunk, Example)])
            answers = _answers(model, records, settings)
            for each, answer in zip(read_examples(chunk, Audited), answers, strict=True):
                old = name_of(each.served.prediction), each.served.confidence, each.served.score
                yield str(name_of(each.label)), old, answer


def _answers(model: Model, records: list[Any], settings: RecordSettings) -> Iterator[Answer]:
    predictions = model.predict(records, strict=False)
    decisions, scores = decide(predictions, settings, len(records) * (len(model.classes) < 2))
    names = [*map(class_name, predictions.classes), None]
    return zip(
        [names[position] for position in decisions.chosen.tolist()],
        decisions.confidence.tolist(),
        [None] * len(records) if scores is None else scores.tolist(),
        strict=True,
    )
