"""Scoring a candidate beside what was served, with no more labels than the served model had.

The examples are taken in the order in which their records were served, so that the candidate passes
over the log once.
"""

from bisect import bisect_left
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import replace
from itertools import groupby, islice
from typing import NamedTuple

import numpy as np

from ranlsh import Model, Predictions, class_name
from ranlsh_worker.audit.past import Past
from ranlsh_worker.audit.replay import Newcomer, Replay
from ranlsh_worker.audit.serving_order import ServedExample, ServingOrder
from ranlsh_worker.errors import UserError
from ranlsh_worker.learning.commands import Install, name_of
from ranlsh_worker.learning.examples import Example, read_examples
from ranlsh_worker.learning.learn import teach
from ranlsh_worker.offline.score import Score
from ranlsh_worker.serde.input.batch import Chunk
from ranlsh_worker.serving.checks import Checks, stated_numbers
from ranlsh_worker.serving.decisions import decide, rows_before_two_classes
from ranlsh_worker.serving.outcome import Outcome
from ranlsh_worker.settings import RecordSettings

_MOST_AT_ONCE = 1000
_POINTS = 200
"""Of a plot."""
_LEFT_OUT = ("log_loss", "majority_accuracy", "last_label_accuracy")
"""An example lacks the probabilities for the first, and the others are no model's."""

Answer = tuple[str | None, float, float | None]
"""A class, its confidence, and the score."""
_NO_ANSWER: Answer = (None, 0.0, None)


class Side:
    """The answers of one model, over all examples and over their second half."""

    def __init__(self, settings: RecordSettings) -> None:
        self.whole, self.second_half = Score(0, settings), Score(0, settings)

    def add(self, examples: list[ServedExample], answers: list[Answer], is_second: bool) -> None:
        classes, confidence, scores = zip(*answers, strict=True)
        stated = stated_numbers([0] * len(classes), np.array(confidence), np.array(scores, float))
        weights = np.array([each.weight for each in examples], float)
        checks = Checks([each.truth for each in examples], list(classes), stated, weights)
        for score in (self.whole, self.second_half)[: 1 + is_second]:
            score.add(Outcome(checks=checks), 0)


class Backtest(NamedTuple):
    examples: int
    served: Side
    candidate: Side
    model: Model
    """The candidate, having learned all examples."""
    fields: Install


def backtest(
    past: Past, newcomer: Newcomer | None, on_progress: Callable[[float], None]
) -> Backtest:
    """Progress is told as a share."""
    settings = replace(past.settings, ask=None, min_confidence=None, reasons=0)
    served, candidate, held = Side(settings), Side(settings), past.held
    order = ServingOrder(past, lambda at: on_progress((at - held.start) / len(held) / 4))
    with closing(order):
        if not (count := len(order)):
            raise UserError(f"{past.worker.examples} has no examples to score yet.")
        replay = Replay(past, newcomer, order.commands)
        answered, done = _answered(order, replay, settings), 0
        for stop in (count // 2, count):
            while some := list(islice(answered, min(count // _POINTS + 1, stop - done))):
                examples, new = map(list, zip(*some, strict=True))
                old = [(each.prediction, each.confidence, each.score) for each in examples]
                served.add(examples, old, stop == count)
                candidate.add(examples, new, stop == count)
                done += len(some)
                on_progress((1 + 3 * done / count) / 4)
    return Backtest(count, served, candidate, replay.model_at(held.stop), replay.fields)


def figures(score: Score) -> dict[str, float | None]:
    return {name: value for name, value in score.figures().items() if name not in _LEFT_OUT}


def _answered(
    order: ServingOrder, replay: Replay, settings: RecordSettings
) -> Iterator[tuple[ServedExample, Answer]]:
    """Each example with the candidate's answer."""

    def batch_of(example: ServedExample) -> tuple[int, int | None]:
        epoch = bisect_left(order.commands, example.point)
        return epoch, None if example.value is None else example.point

    for (_, point), together in groupby(order, batch_of):
        answer = _predict_learn if point is None else _predict
        while some := list(islice(together, _MOST_AT_ONCE)):
            yield from zip(some, answer(some, replay, settings), strict=True)


def _predict(some: list[ServedExample], replay: Replay, settings: RecordSettings) -> list[Answer]:
    """For examples that one model served."""
    model = replay.model_at(some[0].point)
    chunk = Chunk([each.value for each in some], [each.at for each in some], ())
    records = replay.narrowed([each.features for each in read_examples(chunk, Example)])
    unscored = len(records) * (len(model.classes) < 2)
    return _answers(model.predict(records, strict=False), settings, unscored)


def _predict_learn(
    some: list[ServedExample], replay: Replay, settings: RecordSettings
) -> list[Answer]:
    """For examples of which each was learned before the next was served."""
    model, answers = replay.model_at(some[0].point), dict[int, Answer]()
    for kept in replay.kept_before(some[-1].at + 1):
        known, predictions = len(model.classes), teach(model, kept)
        truths = [name_of(each.label) for _, each in kept] if known < 2 else []
        found = _answers(predictions, settings, rows_before_two_classes(predictions, truths, known))
        answers.update(zip((offset for offset, _ in kept), found, strict=True))
    return [answers.get(each.at, _NO_ANSWER) for each in some]


def _answers(predictions: Predictions, settings: RecordSettings, unscored: int) -> list[Answer]:
    decisions, scores = decide(predictions, settings, unscored)
    names = [*map(class_name, predictions.classes), None]
    classes = [names[position] for position in decisions.chosen.tolist()]
    stated = [None] * len(classes) if scores is None else scores.tolist()
    return list(zip(classes, decisions.confidence.tolist(), stated, strict=True))
