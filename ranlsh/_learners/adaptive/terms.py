"""The sparse part of the logits: a weight for each term and class, and a trust for each group.

It learns from the error of the whole model, so units and terms each mend what the other leaves.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ranlsh._learners.adaptive.state import FREE, SLOT, Network, Work
from ranlsh._learners.contract import Ints
from ranlsh._native.arithmetic import clip, zeros
from ranlsh._native.compiler import step
from ranlsh._native.index import ABSENT, expect, find, insert
from ranlsh._native.lanes import BYTES, FLOATS, prefetch, store

NO_NAMES = -1.0
RESTING = -2
FAINT = 0.02
"""A class with less than this share of the error is left as it is."""
MEMORY = np.float32(0.9999)
"""Of a weight's squared gradients. As they fade its steps never die away, and it follows drift."""
SERIOUS = 0.2
"""A class is a rival of the label if it has this share of the error."""
TRUST_RATE = 0.02
TRUST_MEMORY = 0.999
MOST_TRUST = 1.5
AHEAD = 4
SLOTS_A_LINE = BYTES // SLOT.itemsize


@step
def weigh_terms(net: Network, work: Work, terms: NDArray[Any]) -> float:
    """Fill `term_logits`. Returns the share of words and ids that are new, or `NO_NAMES`."""
    for i in range(0, len(work.term_logits), FLOATS):
        store(work.term_logits, (i,), zeros())
    _find_rows(net, work, terms)
    names = new = np.float32(0)
    for i in range(len(terms)):
        row, group = work.term_rows[i], net.groups[np.uint32(terms[i].group)]
        if i + AHEAD < len(terms):
            _expect_slots(net, work.term_rows[i + AHEAD])
        if row == RESTING:
            continue
        strength = np.float32(group.trust) * terms[i].value
        share = np.float32(group.is_name) * strength * strength
        names += share
        if row == ABSENT:
            new += share
            continue
        for slot in net.terms.slots[np.uint32(row)]:
            if slot.label == FREE:
                break
            work.term_logits[np.uint32(slot.label)] += strength * slot.weight
    return float(new / names) if names > 0.01 else NO_NAMES


@step
def _find_rows(net: Network, work: Work, terms: NDArray[Any]) -> None:
    """The table is far larger than the cache, so all that will be read is asked for at once."""
    table, clock = net.terms, net.scalars[0].clock
    for term in terms:
        expect(table.index, term.key)
    for i in range(len(terms)):
        is_awake = net.groups[np.uint32(terms[i].group)].wakes <= clock
        row = work.term_rows[i] = find(table.index, terms[i].key) if is_awake else RESTING
        prefetch(table.rows, (max(row, 0),))
        prefetch(table.slots, (max(row, 0), 0))


@step
def _expect_slots(net: Network, row: int) -> None:
    """The rest of a wide row."""
    for slot in range(SLOTS_A_LINE, net.terms.slots.shape[1], SLOTS_A_LINE):
        prefetch(net.terms.slots, (max(row, 0), slot))


@step
def learn_terms(
    net: Network, work: Work, terms: NDArray[Any], label: int, novelty: float, copied: int
) -> None:
    """An AdaGrad step on each weight, and a step on each group's trust.

    Small errors are added up, and the record that makes them a lesson is learned for them all.
    Under late labels, `copied` is the clock of the network's copy, whose answers teach the trust.
    """
    s, table = net.scalars[0], net.terms
    if novelty != NO_NAMES:
        s.usual_novelty += max(0.005, 4 / (s.clock + 4)) * (novelty - s.usual_novelty)
    s.owed += min(work.error[label], s.least_lesson)
    if s.owed < s.least_lesson:
        return
    s.owed -= s.least_lesson
    claimants = work.claimants[: _plan_lesson(net, work, label)]
    merit = 0.0
    for i in range(len(terms)):
        row, term = work.term_rows[i], terms[i]
        if row == RESTING:
            continue
        group = net.groups[np.uint32(term.group)]
        group.met += 1
        group.known += row != ABSENT
        if row == ABSENT:
            row = _row_for(net, term.key)
        table.rows[np.uint32(row)].uses += np.float32(1)
        if table.rows[np.uint32(row)].changed < copied:
            _keep_earlier_weights(net, row)
        merit += _learn_row(work, table.slots[np.uint32(row)], group, term.value, claimants)
        if i + 1 == len(terms) or terms[i + 1].group != term.group:
            if not copied:
                learn_trust(group, merit)
            merit = 0.0


@step
def _keep_earlier_weights(net: Network, row: int) -> None:
    net.terms.rows[row].changed = net.scalars[0].clock
    for slot in net.terms.slots[row]:
        slot.earlier = slot.weight


@step
def _plan_lesson(net: Network, work: Work, label: int) -> int:
    """Fill `lessons` with the errors worth a step, and list the claimants. Returns their count.

    As in the additive model, absent classes are left out.
    """
    s, own = net.scalars[0], work.error[label]
    scale = np.float32(max(s.least_lesson / max(own, 1e-12), 1))
    faint, serious = np.float32(FAINT * own), np.float32(-SERIOUS * own)
    work.claimants[0], count = label, 1
    for other in range(s.classes):
        error = work.error[other] if net.classes.pace[other] else np.float32(0)
        work.lessons[other] = error * scale if abs(error) >= faint else 0
        work.claims[other] = other == label
        if error < serious and count < len(work.claimants):
            work.claimants[count], work.claims[other] = other, 1 << count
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
        table.rows[row].key, table.rows[row].changed = key, s.clock
        insert(table.index, key, row)
    return row


@step
def _learn_row(work: Work, slots: NDArray[Any], group: Any, value: float, claimants: Ints) -> Any:
    """Returns what its old weights did for the log-likelihood."""
    rate, damping = np.float32(group.rate), np.float32(group.damping)
    merit = np.float32(0)
    count = served = 0
    for i in range(len(slots)):  # Listed first, as a branch on each would be guessed wrong.
        if slots[i].label == FREE:
            break
        work.taught[np.uint32(count)] = i
        count += work.lessons[np.uint32(slots[i].label)] != 0
    for i in range(count):
        slot = slots[work.taught[i]]
        gradient = work.lessons[np.uint32(slot.label)] * value
        merit += gradient * slot.weight
        served |= work.claims[np.uint32(slot.label)]
        slot.square = MEMORY * slot.square + gradient * gradient
        slot.weight += rate * gradient / np.sqrt(slot.square + damping)
    for i in range(len(claimants)):
        if not served >> i & 1:
            _claim_slot(slots, claimants[i], work.lessons[claimants[i]] * value, rate, damping)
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
        slot.earlier = 0


@step
def learn_trust(group: Any, merit: float) -> None:
    """This is how the labels decide between the readings of a field."""
    group.square = TRUST_MEMORY * group.square + merit * merit
    change = TRUST_RATE * merit / math.sqrt(group.square + 0.1)
    group.trust = min(max(group.trust + clip(change, 0.1), 0.0), MOST_TRUST)
