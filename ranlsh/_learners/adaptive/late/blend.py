"""The probabilities under late labels: each part of the model counts as much as it served well."""

import numpy as np

from ranlsh._learners.adaptive.late.shifts import add_shift_logits
from ranlsh._learners.adaptive.late.state import (
    ADDITIVE,
    PARTS,
    SHIFTS,
    TERMS,
    UNITS,
    VOTES,
    Late,
)
from ranlsh._learners.adaptive.newton import Mixture, note_gradient, refit_weight
from ranlsh._learners.adaptive.state import ACTIVE, Network, Work
from ranlsh._learners.contract import Floats
from ranlsh._native.arithmetic import LOG2_E, add_scaled, dot, log2, set_scaled, softmax, zeros
from ranlsh._native.compiler import step
from ranlsh._native.lanes import FLOATS, load, store

LEAST_VOTE = 0.01
CAUTION = 100.0
"""The information that the first weights stand for."""


@step
def blend_parts(net: Network, work: Work, late: Late, curves: Floats, level: Floats) -> None:
    """After `weigh_classes`, fill `late.parts` and `late.probabilities`.

    One more part is the active units' votes for the classes that they were born to. Unlike
    their weights, those do not lean towards the latest labels.
    """
    parts, votes = late.parts, work.votes
    for i in range(0, len(votes), FLOATS):
        store(votes, (i,), zeros() + LEAST_VOTE)
    for position in range(ACTIVE):
        unit = np.uint32(work.active[position])
        votes[np.uint32(net.units.classes[unit])] += work.activations[position]
    for i in range(0, len(votes), FLOATS):
        units, terms = load(work.local, (i,)) * net.scalars[0].gain, load(work.term_logits, (i,))
        rest = load(work.logits, (i,)) - load(work.padding, (i,)) - units - terms
        store(parts, (UNITS, i), units)
        store(parts, (ADDITIVE, i), rest)
        store(parts, (TERMS, i), terms)
        store(parts, (VOTES, i), log2(load(votes, (i,))) * (1 / LOG2_E))
        store(parts, (SHIFTS, i), zeros())
    add_shift_logits(curves, work.x, level, parts[SHIFTS])
    set_scaled(late.probabilities, work.padding, 1.0)
    for part in range(PARTS):
        add_scaled(late.probabilities, parts[part], late.blend.weights[part])
    softmax(late.probabilities, 1.0, late.probabilities)


@step
def learn_blend(blend: Mixture, parts: Floats, error: Floats, memory: float, weight: float) -> None:
    gradient = (
        dot(error, parts[UNITS]),
        dot(error, parts[ADDITIVE]),
        dot(error, parts[TERMS]),
        dot(error, parts[VOTES]),
        dot(error, parts[SHIFTS]),
    )
    note_gradient(blend, gradient, weight, memory)
    for part in range(PARTS):
        refit_weight(blend, part, CAUTION, 0.0)
