"""Gradient steps on the log-likelihood of one record's label."""

import math
from typing import Any

import numpy as np

from ranlsh._learners.adaptive.predict import share_of_noise
from ranlsh._learners.adaptive.state import ACTIVE, MANY_CLASSES, Network, Work
from ranlsh._native.arithmetic import (
    LOG2_E,
    add_scaled,
    clamp,
    clip,
    dot,
    set_scaled,
    softmax,
    zeros,
)
from ranlsh._native.compiler import step
from ranlsh._native.lanes import FLOATS, load, store, total, where_less

FAINT = 0.005
"""A unit that is less active than this does not learn."""
LEAST_WEIGHT = 0.01
WEIGHT_RATE = 0.8
CENTRE_RATE = 0.3
UNIT_MEMORY = 0.99
RELEVANCE_RATES = (0.025, 0.008)
"""It falls from the first to the second, half way after `SETTLING` selected records."""
SETTLING = 2000
AGE_RATE = 0.08
LATE_AGE_RATE = 0.012
"""Under late labels the newest units were not there to answer, so they say little of age."""
SHARPNESS_RATE = 0.01
GAIN_RATE = 0.005
TRUST_RATE = 0.02
CALIBRATION_RATE = 0.002
NOISE_RATE = 0.002
ASKED_RATE = 0.0005
FEWEST_FAIR = 0.1
HASTE, HASTE_RECORDS = 5, 500
"""Labels that are asked for are few in all, so at first the fair ones take larger steps."""
LEAST_CREDIT = 0.45
"""A label that looks like noise still counts this much, for it may be the start of a change."""

RELEVANCE_BOUNDS = (0.0025, 55.0)
AGE_BOUNDS = (1e-8, 1.0)
SHARPNESS_BOUNDS = (0.3, 30.0)
GAIN_BOUNDS = (0.1, 1.7)
TRUST_BOUNDS = (0.1, 1.0)
CALIBRATION_BOUNDS = (0.1, 10.0)
NOISE_BOUNDS = (0.001, 0.3)


@step
def calibrate(net: Network, work: Work, label: int, asked: bool, weight: float) -> float:
    """Fit the probabilities given out to the labels. Returns the chance that this is no noise.

    A label that the model asked for is no fair sample. The others count for it as well.
    """
    s = net.scalars[0]
    genuine = (1 - s.noise) * work.probabilities[label]
    credit = genuine / (genuine + s.noise * share_of_noise(net, label))
    s.asked += max(ASKED_RATE, 1 / (s.clock + 1)) * (asked - s.asked)
    s.asked *= s.asked > 1e-3
    if asked:
        return float(credit)
    weight *= (1 + s.asked * HASTE / (1 + s.clock / HASTE_RECORDS)) / max(1 - s.asked, FEWEST_FAIR)
    s.noise += min(weight * NOISE_RATE, 1) * (1 - credit - s.noise)
    s.noise = min(max(s.noise, NOISE_BOUNDS[0]), NOISE_BOUNDS[1])
    surprise = credit * (work.logits[label] - dot(work.probabilities, work.logits))
    change = clip(weight * CALIBRATION_RATE * clip(surprise, 3), 1)
    s.calibration = nudge(s.calibration, change, CALIBRATION_BOUNDS)
    return float(credit)


@step
def measure_error(net: Network, work: Work, label: int, credit: float, weight: float) -> float:
    """Returns the belief in the true class. Learning goes by the uncalibrated probabilities."""
    softmax(work.logits, 1.0, work.error)
    belief = work.error[label]
    if net.scalars[0].margin:
        work.error[label] *= math.exp(-net.scalars[0].margin)
        set_scaled(work.error, work.error, 1 / (1 - belief + work.error[label] + 1e-9))
    work.error[label] -= 1
    for i in range(0, len(work.error), FLOATS):
        error = load(work.error, (i,)) * (-weight * max(credit, LEAST_CREDIT))
        store(work.error, (i,), where_less(load(work.padding, (i,)), 0, 0, error))
    return float(belief)


@step
def tune_scales(net: Network, work: Work, spread: float) -> None:
    """These learn from skipped records too, as the selected ones are the hard ones."""
    s = net.scalars[0]
    help_given = s.gain * dot(work.error, work.local)
    s.gain = nudge(s.gain, GAIN_RATE * clip(help_given, 3), GAIN_BOUNDS)
    help_given = s.slope_trust * dot(work.error, work.additive)
    s.slope_trust = nudge(s.slope_trust, TRUST_RATE * clip(help_given, 3), TRUST_BOUNDS)
    capped = min(spread, 10 * s.usual_spread) if s.usual_spread > 1e-6 else spread
    s.usual_spread += max(0.002, 4 / (s.clock + 4)) * (capped - s.usual_spread)


@step
def learn_locally(net: Network, work: Work, is_late: bool) -> None:
    """Teach the active units, and then the distance that chose them."""
    s, units, error = net.scalars[0], net.units, work.error
    size, baseline = dot(error, error), dot(error, work.local)
    age_gradient = sharpness_gradient = 0.0
    for i in range(0, len(work.x), FLOATS):
        store(work.gradient, (i,), zeros())
    for position in range(ACTIVE):
        activation, unit = work.activations[position], np.uint32(work.active[position])
        if activation < FAINT:
            continue
        # What the log-likelihood would gain if this unit were more active.
        merit = activation * (dot(error, units.weights[unit]) - baseline)
        squares = UNIT_MEMORY * units.squares[unit] + activation * activation * size
        units.squares[unit] = squares
        units.worth[unit] += merit
        add_scaled(units.weights[unit], error, WEIGHT_RATE * activation / math.sqrt(squares + 0.25))
        clear_faint_weights(net, unit)

        pull = merit / work.distances[position]
        move = CENTRE_RATE * clip(merit, 1) / math.sqrt(1 + squares)
        for i in range(0, len(work.x), FLOATS):
            centre = load(units.centres, (unit, i))
            gap = load(work.x, (i,)) - centre
            store(work.gradient, (i,), load(work.gradient, (i,)) - gap * gap * pull)
            store(units.centres, (unit, i), centre + gap * move)
        age_gradient -= pull * (s.clock - units.born[unit])
        sharpness_gradient -= merit * work.log_distances[position] / LOG2_E
    _learn_relevance(net, work)
    age_rate = LATE_AGE_RATE if is_late else AGE_RATE
    _learn_age_weight(net, age_gradient * s.sharpness * s.age_weight, age_rate)
    change = SHARPNESS_RATE * clip(s.sharpness * sharpness_gradient, 1)
    s.sharpness = nudge(s.sharpness, change, SHARPNESS_BOUNDS)


@step
def clear_faint_weights(net: Network, unit: Any) -> None:
    """Among many classes a unit speaks of few. The zeros for the others take no room in a file."""
    weights = net.units.weights
    for i in range(0, weights.shape[1] if net.scalars[0].classes > MANY_CLASSES else 0, FLOATS):
        lanes = load(weights, (unit, i))
        store(weights, (unit, i), where_less(lanes * lanes, LEAST_WEIGHT**2, 0, lanes))


@step
def _learn_relevance(net: Network, work: Work) -> None:
    s, squares = net.scalars[0], zeros()
    for i in range(0, len(work.x), FLOATS):
        gradient = load(work.gradient, (i,)) * load(net.relevance, (i,)) * s.sharpness
        store(work.gradient, (i,), gradient)
        squares += gradient * gradient
    s.relevance_square += _novelty(s.selected) * (total(squares) / s.features - s.relevance_square)
    first, last = RELEVANCE_RATES
    rate = last + (first - last) / (1 + s.selected / SETTLING)
    rate /= math.sqrt(s.relevance_square + 1e-12)
    for i in range(0, len(work.x), FLOATS):
        change = clamp(load(work.gradient, (i,)) * rate, -0.2, 0.2)
        relevance = load(net.relevance, (i,)) * (1 + change + change * change * 0.5)
        store(net.relevance, (i,), clamp(relevance, *RELEVANCE_BOUNDS))


@step
def _learn_age_weight(net: Network, gradient: float, rate: float) -> None:
    """This is how the model finds out how fast its stream drifts."""
    s = net.scalars[0]
    s.age_square += _novelty(s.selected) * (gradient * gradient - s.age_square)
    change = rate * clip(gradient / math.sqrt(s.age_square + 1e-30), 3)
    s.age_weight = nudge(s.age_weight, change, AGE_BOUNDS)


@step
def _novelty(count: int) -> float:
    """The newest value's share in a running mean."""
    return max(0.002, 1 / (count + 1))


@step
def nudge(value: float, change: float, bounds: tuple[float, float]) -> float:
    """Add a small change to a positive value's logarithm."""
    return min(max(value * (1 + change + change * change / 2), bounds[0]), bounds[1])
