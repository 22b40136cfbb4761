"""Easy default labels are sampled only at a high rate, and their weights make up for the rest."""

import numpy as np
import pytest

from ranlsh_worker.join.pending import PendingRecords
from ranlsh_worker.join.sampling import Sampler
from ranlsh_worker.serving.checks import stated_numbers, to_bytes

JOINS, SIZE = 50, 250


def sampled(per_second, messages=400):
    """Each record's weight in one of the joins, its confidence, and whether it was served wrong."""
    sampler, random, found = Sampler(JOINS), np.random.default_rng(0), []
    for first in range(0, messages * SIZE, SIZE):
        numbers = range(first, first + SIZE)
        confidence, wrong = 1 - random.random(SIZE) ** 4 / 2, random.random(SIZE) < 0.01
        records = PendingRecords(
            *(0, "json", [b"r%d" % n for n in numbers]),
            *([1000 * JOINS * n // per_second for n in numbers], [], [], []),
            ["fraud" if each else "fine" for each in wrong],
            *(to_bytes(stated_numbers(numbers, confidence, None)), [], []),
        )
        found += zip(sampler.weights(records, range(SIZE), "fine"), confidence, wrong, strict=True)
    return np.array(found).T


def test_a_slow_application_keeps_everything():
    assert (sampled(8000)[0] == 1).all()


def test_so_does_a_short_burst():
    assert (sampled(500_000, messages=15)[0] == 1).all()


@pytest.mark.parametrize("per_second", [50_000, 500_000])
def test_a_fast_one_keeps_what_is_affordable_and_the_weights_add_up(per_second):
    weights, confidence, wrong = (column[50_000:] for column in sampled(per_second))
    assert (weights[wrong == 1] == 1).all()
    assert np.mean(weights[wrong == 0] > 0) * per_second == pytest.approx(10_000, rel=0.3)
    assert weights.mean() == pytest.approx(1, abs=0.1)
    assert np.average(confidence, weights=weights) == pytest.approx(confidence.mean(), abs=0.02)
