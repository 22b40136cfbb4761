"""The sparse part of the logits: a weight for each term and class, and a trust for each group.

It learns from the error of the whole model, so units and terms each mend what the other leaves.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ranlsh._learners.adaptive.state import FREE, Network, Work
from ranlsh._learners.contract import Ints
from ranlsh._native.arithmetic import clip, zeros
from ranlsh._native.compiler import step
from ranlsh._native.index import ABSENT, find, insert
from ranlsh._native.lanes import FLOATS, store

NO_NAMES = -1.0
RESTING = -2
NEGLIGIBLE = np.float32(1e-4)
MEMORY = np.float32(0.9999)
"""Of a weight's squared gradients. As they fade its steps never die away, and it follows drift."""
SERIOUS = 0.2
"""A class is a rival of the label if it has this share of the error."""
TRUST_RATE = 0.02
TRUST_MEMORY = 0.999
MOST_TRUST = 1.5


@step
def weigh_terms(net: Network, work: Work, terms: NDArray[Any]) -> float:
    """Fill `term_logits`. Returns the share of words and ids that are new, or `NO_NAMES`."""
    table, clock = net.terms, net.scalars[0].clock
    for i in range(0, len(work.term_logits), FLOATS):
        store(work.term_logits, (i,), zeros())
    for i in range(len(terms)):  # A loop of its own, in which the reads of memory overlap.
        is_awake = net.groups[terms[i].group].wakes <= clock
        work.term_rows[i] = find(table.index, terms[i].key) if is_awake else RESTING
    names = new = 0.0
    for i in range(len(terms)):
        row, group = work.term_rows[i], net.groups[terms[i].group]
        if row == RESTING:
            continue
        strength = np.float32(group.trust) * terms[i].value
        share = group.is_name * strength * strength
        names += share
        if row == ABSENT:
            new += share
            continue
        for slot in table.slots[row]:
            if slot.label == FREE:
                break
            work.term_logits[np.uint32(slot.label)] += strength * slot.weight
    return new / names if names > 0.01 else NO_NAMES


@step
def learn_terms(net: Network, work: Work, terms: NDArray[Any], label: int, novelty: float) -> None:
    """An AdaGrad step on each weight, and a step on each group's trust.

    As in the additive model, absent classes are left out.
    """
    s, table = net.scalars[0], net.terms
    if novelty != NO_NAMES:
        s.usual_novelty += max(0.005, 4 / (s.clock + 4)) * (novelty - s.usual_novelty)
    claimants = work.claimants[: _list_claimants(net, work, label)]
    merit = 0.0
    for i in range(len(terms)):
        row, term = work.term_rows[i], terms[i]
        if row == RESTING:
            continue
        group = net.groups[term.group]
        group.met += 1
        group.known += row != ABSENT
        if row == ABSENT:
            row = _row_for(net, term.key)
        table.rows[row].uses += 1
        merit += _learn_row(net, work, table.slots[row], group, term.value, claimants)
        if i + 1 == len(terms) or terms[i + 1].group != term.group:
            _learn_trust(group, merit)
            merit = 0.0


@step
def _list_claimants(net: Network, work: Work, label: int) -> int:
    """The classes that should have a slot in each row: the label, and its serious rivals."""
    work.claimants[0], count = label, 1
    least = np.float32(min(-SERIOUS * work.error[label], -NEGLIGIBLE))
    for other in range(net.scalars[0].classes):
        if work.error[other] < least and net.classes.pace[other] and count < len(work.claimants):
            work.claimants[count] = other
            count += 1
    return count


@step
def _row_for(net: Network, key: int) -> int:
    """A new row, unless the record has had this term before."""
    s, table = net.scalars[0], net.terms
    row = find(table.index, key)
    if row == ABSENT:
        row = s.terms
        s.terms += 1
        table.rows[row].key, table.rows[row].born = key, s.clock
        insert(table.index, key, row)
    return row


@step
def _learn_row(
    net: Network, work: Work, slots: NDArray[Any], group: Any, value: float, claimants: Ints
) -> Any:
    """Returns what its old weights did for the log-likelihood."""
    rate, damping = np.float32(group.rate), np.float32(group.damping)
    merit = np.float32(0)
    served = 0
    for slot in slots:
        if slot.label == FREE:
            break
        error = work.error[np.uint32(slot.label)]
        if abs(error) < NEGLIGIBLE or not net.classes.pace[np.uint32(slot.label)]:
            continue
        gradient = error * value
        merit += gradient * slot.weight
        for i in range(len(claimants)):
            served |= (slot.label == claimants[i]) << i
        slot.square = MEMORY * slot.square + gradient * gradient
        slot.weight += rate * gradient / np.sqrt(slot.square + damping)
    for i in range(len(claimants)):
        error = work.error[np.uint32(claimants[i])]
        if not served >> i & 1 and abs(error) >= NEGLIGIBLE:
            _claim_slot(slots, claimants[i], error * value, rate, damping)
    return merit


@step
def _claim_slot(slots: NDArray[Any], label: int, gradient: float, rate: Any, damping: Any) -> None:
    """Take a free slot, or else the weakest if the first step would make one twice as strong."""
    weight = rate * gradient / np.sqrt(gradient * gradient + damping)
    weakest, least = FREE, abs(weight) / 2
    for i in range(len(slots)):
        if slots[i].label == FREE:
            weakest = i
            break
        if abs(slots[i].weight) < least:
            weakest, least = i, abs(slots[i].weight)
    if weakest != FREE:
        slot = slots[weakest]
        slot.label, slot.weight, slot.square = label, weight, gradient * gradient


@step
def _learn_trust(group: Any, merit: float) -> None:
    """This is how the labels decide between the readings of a field."""
    group.square = TRUST_MEMORY * group.square + merit * merit
    change = TRUST_RATE * merit / math.sqrt(group.square + 0.1)
    group.trust = min(max(group.trust + clip(change, 0.1), 0.0), MOST_TRUST)
