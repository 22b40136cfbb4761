"""From the active units to probabilities."""

import numpy as np

from ranlsh._learners.adaptive.additive import additive_logits
from ranlsh._learners.adaptive.state import ACTIVE, Network, Work
from ranlsh._learners.adaptive.terms import NO_NAMES
from ranlsh._learners.contract import Floats
from ranlsh._native.arithmetic import FAR, exp2, log2, set_scaled, smallest, softmax, zeros
from ranlsh._native.compiler import step
from ranlsh._native.lanes import FLOATS, largest, load, store, total, where_less

SOFTENING = 0.05
"""This share of the active units' reach is added to each distance, so that none is 0."""
ABSENT_VOTE = 3.0
NEIGHBOURS = 3
USUAL_SIMILARITY = 0.8
SOME_NOVELTY = 0.04
SOME_KNOWN = 0.25


@step
def activate(net: Network, work: Work) -> None:
    """Activations fall as a power of distance and sum to 1, so the units need no width."""
    first, second = load(work.distances, (0,)), load(work.distances, (FLOATS,))
    softening = SOFTENING * largest(where_less(first, FAR, first, 0)) + 1e-9
    nearest = smallest(log2(first + softening))
    sums = zeros()
    for i, distances in ((0, first), (FLOATS, second)):
        logs = log2(distances + softening) - nearest
        activations = where_less(distances, FAR, exp2(logs * -net.scalars[0].sharpness), 0)
        store(work.distances, (i,), distances + softening)
        store(work.log_distances, (i,), logs)
        store(work.activations, (i,), activations)
        sums += activations
    set_scaled(work.activations, work.activations, 1 / max(total(sums), 1e-9))


@step
def weigh_classes(net: Network, work: Work, basis: int) -> None:
    """Mix the active units' weights, add the additive model and the terms, and take the softmax."""
    s = net.scalars[0]
    absent = _count_absent_votes(net, work)
    for i in range(0, len(work.local), FLOATS):
        local = zeros()
        for position in range(ACTIVE if s.units else 0):
            unit = np.uint32(work.active[position])
            local += load(net.units.weights, (unit, i)) * work.activations[position]
        store(work.local, (i,), local)
        logits = local * s.gain + load(work.votes, (i,)) * ABSENT_VOTE
        additive = additive_logits(net, work, basis, i) * (1 - absent)
        slopes = additive - load(net.additive.weights, (0, i)) * (1 - absent)
        terms = load(work.term_logits, (i,)) * (1 - absent)
        store(work.additive, (i,), slopes)
        store(work.term_logits, (i,), terms)
        logits += additive - slopes * (1 - s.slope_trust) + terms
        store(work.logits, (i,), logits + load(work.padding, (i,)))
    softmax(work.logits, s.calibration, work.probabilities)


@step
def _count_absent_votes(net: Network, work: Work) -> float:
    """Each absent class's share of the activation, and their sum.

    There the additive model and the terms are not to be trusted: they have since learned without
    those classes, perhaps of others that they never met. So the units vote in their place.
    """
    for i in range(0, len(work.votes), FLOATS):
        store(work.votes, (i,), zeros())
    absent = 0.0
    for position in range(ACTIVE if net.scalars[0].absent_classes else 0):
        label = np.uint32(net.units.classes[np.uint32(work.active[position])])
        vote = work.activations[position] * net.classes.absence[label]
        work.votes[label] += vote
        absent += vote
    return absent


@step
def report(net: Network, probabilities: Floats, noise: float, out: Floats) -> None:
    """No class is ever surer than the labels are clean."""
    noisy = np.float32(noise)
    clean = np.float32(1 - noisy)
    for label in range(len(out)):
        floor = np.float32(noisy * share_of_noise(net, label))
        out[label] = clean * probabilities[label] + floor


@step
def share_of_noise(net: Network, label: int) -> float:
    """How many of the labels that are drawn at random name this class."""
    s = net.scalars[0]
    return float((net.classes.mass[label] + 1) * (1 / (s.mass + s.classes)))


@step
def spread(net: Network, work: Work) -> float:
    """The mean squared distance to the nearest few units, with all features counting alike."""
    distances, squares, count = load(work.distances, (0,)), zeros(), 0
    for _ in range(NEIGHBOURS):
        nearest = smallest(distances)
        if nearest < FAR:
            unit = np.uint32(largest(where_less(nearest, distances, 0, load(work.active, (0,)))))
            for i in range(0, len(work.x), FLOATS):
                gap = load(work.x, (i,)) - load(net.units.centres, (unit, i))
                squares += gap * gap
            distances = where_less(nearest, distances, distances, FAR)
            count += 1
    return float(total(squares) / max(count, 1))


@step
def similarity(net: Network, spread: float, novelty: float) -> float:
    """The incremental similarity, 1 / (1 + spread), in units that make a usual record 0.8.

    For words and ids, the share that is new stands in for the spread. The stranger part counts.
    Much of any text is new, so there it also counts how little is known.
    """
    s = net.scalars[0]
    strangeness = spread / max(s.usual_spread, 1e-6)
    if novelty != NO_NAMES:
        newness = (novelty + SOME_NOVELTY) / (s.usual_novelty + SOME_NOVELTY)
        if s.margin:
            newness *= (1 - s.usual_novelty + SOME_KNOWN) / (1 - novelty + SOME_KNOWN)
        strangeness = max(strangeness, newness)
    return float(1 / (1 + (1 / USUAL_SIMILARITY - 1) * strangeness))
