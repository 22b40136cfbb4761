"""From a model's raw outputs and activations to what the `Learner` contract asks for."""

import numpy as np
from numpy.typing import NDArray

from ranlsh._learners.contract import ActiveUnits, Floats, Ints

Reals = NDArray[np.floating]

MOST_ACTIVE = 20


def positive_shares(outputs: Reals) -> Floats:
    """Least-squares outputs as probabilities. Where none is positive, the largest takes all."""
    largest = outputs == outputs.max(axis=-1, keepdims=True)
    positive = np.maximum(outputs, 0) + 1e-12 * largest
    return np.asarray(positive / positive.sum(axis=-1, keepdims=True), np.float32)


def most_active(centres: Reals, classes: Ints, activations: Reals) -> ActiveUnits:
    units = np.argsort(-activations, kind="stable")[:MOST_ACTIVE]
    shares = activations[units] / activations[units].sum()
    return ActiveUnits(centres[units].astype(np.float32), classes[units], shares.astype(np.float32))
