"""Marking where labels abruptly begin, or cease, to contradict the model."""

import random

import numpy as np
import pytest

from ranlsh import Model
from ranlsh_worker.learning.contradictions import Comparisons, ContradictionDetector
from tests.support.offline import payments, pendigits


def served(rows, lag=1):
    """Each label beside the prediction of a model that learns `lag` rows at a time."""
    records = [{name: cell for name, cell in row.items() if name != "label"} for row in rows]
    labels, model, answers = [row["label"] for row in rows], Model(), []
    if lag == 1:
        answers = list(model.predict_learn(records, labels))
    for start in range(len(answers), len(rows), lag):
        answers += model.predict(records[start : start + lag])
        model.learn(records[start : start + lag], labels[start : start + lag])
    classes, confidence = [each.label for each in answers], [each.confidence for each in answers]
    offsets = range(len(rows))
    return Comparisons(offsets, labels, classes, np.array(confidence), [n % lag for n in offsets])


def stretches(comparisons, chunk=1000):
    detector = ContradictionDetector()
    for start in range(0, len(comparisons.offsets), chunk):
        detector.compare(Comparisons(*(column[start : start + chunk] for column in comparisons)))
    return list(detector.stretches)


def digits(swapped=()):
    """In the rows that are `swapped`, half of the classes have each other's labels."""
    rows = random.Random(0).sample(pendigits(8000), 8000)
    for row in (rows[number] for number in swapped):
        row["label"] = {0: 1, 1: 0, 2: 3, 3: 4, 4: 2}.get(row["label"], row["label"])
    return rows


@pytest.mark.parametrize("lag", [1, 200, 4000])
def test_both_ends_of_swapped_labels_are_marked_whatever_the_chunks(lag):
    bad = range(4500, 6500)
    comparisons = served(digits(bad), lag)
    [stretch] = stretches(comparisons)
    assert (stretch.start, stretch.stop) == pytest.approx((bad.start, bad.stop), abs=30)
    assert stretch.is_settled
    assert stretches(comparisons, chunk=37) == [stretch]


def test_labels_that_stay_wrong_are_not_called_mended():
    [stretch] = stretches(served(digits(range(6000, 8000))))
    assert stretch.start == pytest.approx(6000, abs=30)
    assert not stretch.is_settled


@pytest.mark.parametrize("lag", [1, 200])
def test_a_steady_stream_is_not_marked_however_noisy(lag):
    rng = random.Random(0)
    noise = [{"x": rng.random(), "label": rng.randrange(3)} for _ in range(8000)]
    for rows in (digits(), payments(8000), noise):
        assert stretches(served(rows, lag)) == []
