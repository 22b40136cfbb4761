"""Weights for a few parts of an answer, fitted by Newton's method as the labels come."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ranlsh._native.compiler import step


class Mixture(NamedTuple):
    weights: NDArray[np.float64]
    slopes: NDArray[np.float64]
    """Of the served answers' log-likelihood, at these weights."""
    information: NDArray[np.float64]


def new_mixture(weights: Sequence[float]) -> Mixture:
    count = len(weights)
    return Mixture(np.array(weights), np.zeros(count), np.zeros((count, count)))


@step
def note_gradient(
    mixture: Mixture, gradient: tuple[float, ...], weight: float, memory: float
) -> None:
    """`gradient` is that of all the `weight` records that this one stands for."""
    slopes, information = mixture.slopes, mixture.information
    for i in range(len(gradient)):
        slopes[i] = memory * slopes[i] + gradient[i]
        for j in range(len(gradient)):
            information[i, j] = memory * information[i, j] + gradient[i] * gradient[j] / weight


@step
def refit_weight(mixture: Mixture, i: int, caution: float, least: float) -> None:
    """A step over all the answers that are remembered. The old weight counts as `caution`.

    So the weights settle quickly at first, and later do not chase what is already over.
    """
    weights, slopes, information = mixture.weights, mixture.slopes, mixture.information
    change = max(slopes[i] / (information[i, i] + caution), least - weights[i])
    weights[i] += change
    slopes[i] -= change * caution
    for j in range(len(slopes)):
        slopes[j] -= change * information[i, j]
