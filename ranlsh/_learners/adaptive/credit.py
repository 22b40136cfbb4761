"""What each feature and group of terms contributes: how far it lifts the true class's logit.

It is measured on a sample of the labelled records, each before it is learned. So a field that the
model has only memorised, however much weight it carries, earns nothing.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ranlsh._learners.adaptive.predict import activate
from ranlsh._learners.adaptive.search import find_active_units, hash_record
from ranlsh._learners.adaptive.state import ACTIVE, CURVED_FEATURES, FREE, Network, Work
from ranlsh._learners.contract import Floats
from ranlsh._native.arithmetic import add_scaled, dot, set_scaled
from ranlsh._native.compiler import step

ADDITIVE, SWAPS, SWAP_SQUARES, SWAP_WEIGHT = range(4)
"""The columns of `Network.credits`: sums over the sample."""
SPACINGS = (4, 32)
"""One labelled record in so many is sampled, at first and in the end; of a rare class, each."""
SPACING_GROWTH = 2048
SWAP_SPACING = 4
MIX_RECORDS = 512
HALF_LIFE = 2048
"""In sampled records."""


@step
def sample_spacing(net: Network, label: int) -> int:
    """How many records this one stands for. 0 if it is not sampled."""
    clock = net.scalars[0].clock
    spacing = min(SPACINGS[0] + clock // SPACING_GROWTH, SPACINGS[1])
    if net.classes.rarity[label] > 0.5:
        return 1
    return int(spacing if _scrambled(clock) * spacing < 1 else 0)


@step
def give_credit(
    net: Network,
    work: Work,
    spare: Work,
    terms: NDArray[Any],
    label: int,
    nonzero: int,
    weight: float,
) -> None:
    """`work` holds the answer. Lifting the class that has lately been usual is no merit."""
    s, contrast, mix = net.scalars[0], spare.error, net.classes.mix
    s.credited += weight
    s.samples += 1
    set_scaled(contrast, mix, -weight)
    contrast[label] += weight
    add_scaled(mix, contrast, 1 / max(min(s.credited, MIX_RECORDS), weight))
    if s.samples == 1:
        return
    _credit_additive(net, work, contrast, nonzero)
    _credit_terms(net, work, contrast, terms)
    if s.samples % SWAP_SPACING == 0 and s.units:
        _credit_units(net, work, spare, contrast, weight)
    if s.samples % HALF_LIFE == 0:
        _halve(net)


@step
def _credit_additive(net: Network, work: Work, contrast: Floats, nonzero: int) -> None:
    for position in range(nonzero):
        feature, knots = work.nonzero[position], 1 + nonzero + 2 * position
        for entry in (1 + position, knots, knots + 1):
            if entry <= nonzero or feature < CURVED_FEATURES:
                lift = dot(contrast, net.additive.weights[work.basis_rows[entry]])
                net.credits[feature, ADDITIVE] += lift * work.basis_values[entry]


@step
def _credit_terms(net: Network, work: Work, contrast: Floats, terms: NDArray[Any]) -> None:
    for i in range(len(terms)):
        if work.term_rows[i] >= 0:
            group, lift = net.groups[terms[i].group], np.float32(0)
            for slot in net.terms.slots[work.term_rows[i]]:
                if slot.label == FREE:
                    break
                lift += contrast[np.uint32(slot.label)] * slot.weight
            group.credit += lift * group.trust * terms[i].value


@step
def _credit_units(net: Network, work: Work, spare: Work, contrast: Floats, weight: float) -> None:
    """The units mix all features, so one at a time is swapped for that of some unit."""
    s, x = net.scalars[0], spare.gradient
    feature = s.samples // SWAP_SPACING % s.features
    set_scaled(x, work.x, 1.0)
    x[feature] = net.units.centres[int(_scrambled(s.samples) * s.units), feature]
    net.credits[feature, SWAP_WEIGHT] += weight
    if abs(x[feature] - work.x[feature]) < 0.05:
        return
    hash_record(net, spare, x[: s.features])
    find_active_units(net, spare)
    activate(net, spare)
    lift = dot(contrast, work.local)
    for position in range(ACTIVE):
        weights = net.units.weights[np.uint32(spare.active[position])]
        lift -= spare.activations[position] * dot(contrast, weights)
    net.credits[feature, SWAPS] += s.gain * lift
    net.credits[feature, SWAP_SQUARES] += (s.gain * lift) ** 2


@step
def _halve(net: Network) -> None:
    net.scalars[0].credited /= 2
    for group in net.groups:
        group.credit /= 2
    for sums in net.credits:
        for column in range(len(sums)):
            sums[column] /= 4 if column == SWAP_SQUARES else 2


@step
def _scrambled(count: int) -> float:
    """From 0 to 1. It leaves the learner's own random numbers alone."""
    mixed = np.uint64(count) * np.uint64(0x9E3779B97F4A7C15)
    mixed = (mixed ^ mixed >> np.uint64(32)) * np.uint64(0x9E3779B97F4A7C15)
    return float((mixed >> np.uint64(40)) / 2**24)
