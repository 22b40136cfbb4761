"""Answering a labelled record again as it was served, and learning from that answer."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ranlsh._learners.adaptive.additive import list_basis
from ranlsh._learners.adaptive.late.blend import blend_parts, learn_blend
from ranlsh._learners.adaptive.late.past import horizon
from ranlsh._learners.adaptive.late.shifts import learn_shifts, place_at
from ranlsh._learners.adaptive.late.state import UNITS, VOTES, Late
from ranlsh._learners.adaptive.learn import AGE_BOUNDS, FAINT, nudge
from ranlsh._learners.adaptive.predict import activate, report, weigh_classes
from ranlsh._learners.adaptive.rare import correct_odds
from ranlsh._learners.adaptive.search import find_active_units, hash_record
from ranlsh._learners.adaptive.state import ACTIVE, FREE, Network, Work
from ranlsh._learners.adaptive.terms import RESTING, learn_trust
from ranlsh._learners.contract import Floats
from ranlsh._native.arithmetic import clip, dot, set_scaled
from ranlsh._native.compiler import step
from ranlsh._native.index import ABSENT

DELAYS_REMEMBERED = 30
"""What is fitted to less swings against a drift, as it always learns of it one delay too late."""
LEAST_REMEMBERED = 2000
NOISE_BOUNDS = (0.001, 0.9)
AGE_RATE = 0.04
AGE_SETTLING = 100


@step
def learn_as_served(
    net: Network,
    work: Work,
    late: Late,
    spare: Work,
    terms: NDArray[Any],
    label: int,
    weight: float,
) -> None:
    """`work` holds the network's answer, which stays as it is. The copy answers in `spare`."""
    s, mine, past = net.scalars[0], late.scalars[0], late.past
    level = late.shifts.levels[place_at(late.shifts, mine.newest_level, s.clock - horizon(net))]
    _weigh_old_terms(net, work, terms, past.scalars[0].clock, spare.term_logits)
    _answer(net, past, spare, work.x[: s.features])
    blend_parts(past, spare, late, late.shifts.past_curves, level)
    correct_odds(net, late.probabilities)
    stated = spare.probabilities[: s.classes]
    report(net, late.probabilities, mine.noise, stated)

    memory = 1 - 1 / max(DELAYS_REMEMBERED * s.delay, LEAST_REMEMBERED)
    mine.recalled = memory * mine.recalled + weight
    credit = (1 - mine.noise) * late.probabilities[label] / stated[label]
    mine.noise += min(weight * 3 / (mine.recalled + 20), 1) * (1 - credit - mine.noise)
    mine.noise = min(max(mine.noise, NOISE_BOUNDS[0]), NOISE_BOUNDS[1])
    if label < past.scalars[0].classes:
        set_scaled(spare.error, late.probabilities, -credit * weight)
        spare.error[label] += credit * weight
        _learn_age_weight(net, late, spare)
        _learn_trust(net, work, terms, past.scalars[0].clock, spare.error)
        learn_blend(late.blend, late.parts, spare.error, memory, weight)
        learn_shifts(late.shifts, spare, level, label, weight)


@step
def _answer(net: Network, past: Network, work: Work, x: Floats) -> None:
    """By the distance as it is now, since that is being learned."""
    s, then = net.scalars[0], past.scalars[0]
    then.age_weight, then.sharpness = s.age_weight, s.sharpness
    for label in range(len(work.padding)):
        work.padding[label] = 0 if label < then.classes else -1e4
    basis = list_basis(work, hash_record(past, work, x))
    if then.units:
        find_active_units(past, work)
        activate(past, work)
    weigh_classes(past, work, basis)


@step
def _weigh_old_terms(
    net: Network, work: Work, terms: NDArray[Any], clock: int, logits: Floats
) -> None:
    """The logits of the terms, with the weights that they had at `clock`."""
    set_scaled(logits, logits, 0.0)
    for i in range(len(terms)):
        row = work.term_rows[i]
        if row >= 0:
            strength = np.float32(net.groups[terms[i].group].trust) * terms[i].value
            for slot in net.terms.slots[row]:
                if slot.label == FREE:
                    break
                logits[np.uint32(slot.label)] += strength * _weight_at(net, row, slot, clock)


@step
def _weight_at(net: Network, row: int, slot: Any, clock: int) -> Any:
    return slot.earlier if net.terms.rows[row].changed >= clock else slot.weight


@step
def _learn_trust(net: Network, work: Work, terms: NDArray[Any], clock: int, error: Floats) -> None:
    """A group is trusted for what its weights did when the record was served.

    Today's weights would flatter an id: its latest labels say much of its next, but come too late.
    """
    merit = 0.0
    for i in range(len(terms)):
        row = work.term_rows[i]
        if row == RESTING:
            continue
        if row != ABSENT:
            for slot in net.terms.slots[row]:
                if slot.label == FREE:
                    break
                weight = _weight_at(net, row, slot, clock)
                merit += error[np.uint32(slot.label)] * terms[i].value * weight
        if i + 1 == len(terms) or terms[i + 1].group != terms[i].group:
            learn_trust(net.groups[terms[i].group], merit)
            merit = 0.0


@step
def _learn_age_weight(net: Network, late: Late, work: Work) -> None:
    """How fast the stream drifts, over the time that its labels take to come."""
    s, mine, units = net.scalars[0], late.scalars[0], late.past.units
    then, error, votes = late.past.scalars[0], work.error, work.votes
    gain, voice = late.blend.weights[UNITS] * then.gain, late.blend.weights[VOTES]
    baseline, age_gradient = gain * dot(error, work.local), 0.0
    for position in range(ACTIVE):
        owner = np.uint32(units.classes[np.uint32(work.active[position])])
        baseline += work.activations[position] * voice * error[owner] / votes[owner]
    for position in range(ACTIVE):
        activation, unit = work.activations[position], np.uint32(work.active[position])
        if activation < FAINT:
            continue
        owner = np.uint32(units.classes[unit])
        help_given = gain * dot(error, units.weights[unit]) + voice * error[owner] / votes[owner]
        pull = activation * (help_given - baseline) / work.distances[position]
        age_gradient -= pull * (then.clock - units.born[unit])

    age_gradient *= s.sharpness * s.age_weight
    mine.age_square += max(0.002, 1 / max(mine.recalled, 1)) * (age_gradient**2 - mine.age_square)
    rate = AGE_RATE / math.sqrt(1 + mine.recalled / AGE_SETTLING)
    change = rate * clip(age_gradient / math.sqrt(mine.age_square + 1e-30), 3)
    s.age_weight = nudge(s.age_weight, change, AGE_BOUNDS)
