"""The way of a record through the adaptive learner."""

from typing import Any, NamedTuple

from numpy.typing import NDArray

from ranlsh._learners.adaptive.additive import learn_additive, list_basis
from ranlsh._learners.adaptive.credit import give_credit, sample_spacing
from ranlsh._learners.adaptive.growth import (
    CENSUS,
    add_unit,
    is_uncovered,
    needs_unit,
    note_class,
    tick,
)
from ranlsh._learners.adaptive.late.blend import blend_parts
from ranlsh._learners.adaptive.late.past import is_as_served, is_late, keep_past, note_delay
from ranlsh._learners.adaptive.late.served import learn_as_served
from ranlsh._learners.adaptive.late.state import Late
from ranlsh._learners.adaptive.learn import calibrate, learn_locally, measure_error, tune_scales
from ranlsh._learners.adaptive.predict import activate, report, similarity, spread, weigh_classes
from ranlsh._learners.adaptive.rare import correct_odds, find_rare_classes, learn_odds
from ranlsh._learners.adaptive.search import find_active_units, hash_record, rehash_units
from ranlsh._learners.adaptive.selection import is_selected, update_table
from ranlsh._learners.adaptive.state import RECORD_TERMS, Network, Work
from ranlsh._learners.adaptive.terms import learn_terms, weigh_terms
from ranlsh._learners.adaptive.trees.answer import add_trees, has_trees, learn_mixture, sum_leaves
from ranlsh._learners.adaptive.trees.growth import learn_trees
from ranlsh._learners.adaptive.trees.state import Forest
from ranlsh._learners.adaptive.weights import scaled_weight
from ranlsh._learners.contract import UNLABELLED, Floats, Ints, Watch
from ranlsh._native.compiler import kernel, step
from ranlsh._native.handle import Handle

FIRST_REFIT = 128
"""Up to this many units are all candidates, whatever their codes."""
REFIT_PERIOD = 8192
CERTAIN = 0.99
"""Terms learn from every record. Up to this belief the additive model keeps pace with them."""

DONE, NEEDS_REFIT, NEEDS_ROOM, HELD = range(4)


class Rows(NamedTuple):
    """A batch, and the places for its answers."""

    x: Floats
    y: Ints
    starts: Ints
    terms: NDArray[Any]
    arrivals: NDArray[Any]
    """Empty if all labels came at once, unasked, and with a weight of 1."""
    probabilities: Floats
    similarity: Floats


class KernelState(NamedTuple):
    """All that the kernel works on."""

    net: Network
    work: Work
    late: Late
    forest: Forest
    spare: Work
    """For a second answer to the same record."""


class Seen(NamedTuple):
    """What answering a record leaves for learning it, beside `Work`."""

    nonzero: int
    basis: int
    novelty: float
    distance: float
    score: float
    """The sum of the trees' leaves."""


@step
def _answer(state: KernelState, x: Floats, terms: NDArray[Any], out: Floats) -> Seen:
    net, work, late = state.net, state.work, state.late
    nonzero = hash_record(net, work, x)
    basis = list_basis(work, nonzero)
    novelty = weigh_terms(net, work, terms)
    distance = 0.0
    if net.scalars[0].has_columns:
        find_active_units(net, work)
        distance = spread(net, work)
        activate(net, work)
    weigh_classes(net, work, basis)
    probabilities, noise = work.probabilities, net.scalars[0].noise
    if is_late(net):
        blend_parts(net, work, late, late.shifts.curves, late.shifts.level)
        probabilities, noise = late.probabilities, late.scalars[0].noise
    correct_odds(net, probabilities)
    report(net, probabilities, noise, out)
    score = 0.0
    for label in range(len(out)):
        work.stated[label] = out[label]
    if has_trees(state.forest):
        score = sum_leaves(state.forest, x)
        add_trees(net, state.forest, score, out)
    return Seen(nonzero, basis, novelty, distance, score)


@step
def _judge(state: KernelState, seen: Seen, terms: NDArray[Any], label: int, weight: float) -> None:
    """Hold the answer against a label that is a fair sample."""
    net, work, late, spare = state.net, state.work, state.late, state.spare
    spacing, stated = sample_spacing(net, label), work.stated
    if spacing:
        give_credit(net, work, spare, terms, label, seen.nonzero, spacing * weight)
    learn_odds(net, stated, label, weight, is_late(net))
    if is_late(net):
        if not is_as_served(net, late):
            return
        learn_as_served(net, work, late, spare, terms, label, weight)
        stated = spare.probabilities
    if has_trees(state.forest):
        learn_mixture(net, state.forest, seen.score, stated, label, weight)


@step
def _learn(
    state: KernelState, seen: Seen, terms: NDArray[Any], label: int, weight: float, asked: bool
) -> None:
    net, work = state.net, state.work
    nonzero, basis, novelty, distance, score = seen
    s = net.scalars[0]
    note_class(net, label, weight)
    belief = measure_error(net, work, label, calibrate(net, work, label, asked, weight), weight)
    tune_scales(net, work, distance)
    if len(terms):
        copied = state.late.past.scalars[0].clock if is_late(net) else 0
        learn_terms(net, work, terms, label, novelty, copied)
    if has_trees(state.forest):
        learn_trees(net, state.forest, score, label, weight)
    uncovered = s.has_columns > 0 and is_uncovered(net, label, distance)
    if not s.has_columns:
        learn_additive(net, work, label, nonzero, basis)
        s.selected += is_selected(False, belief)
    elif is_selected(update_table(net, work, belief), belief) or uncovered:
        learn_locally(net, work, is_late(net))
        if uncovered or needs_unit(net, label, belief, is_late(net)):
            add_unit(net, work, label, weight)
        learn_additive(net, work, label, nonzero, basis)
        s.selected += 1
    elif len(terms) and belief < CERTAIN:
        learn_additive(net, work, label, nonzero, basis)


@step
def _move_on(state: KernelState, label: int, weight: float, delay: int) -> None:
    net, work, late = state.net, state.work, state.late
    note_delay(net, delay)
    tick(net, weight)
    if net.scalars[0].clock % CENSUS == 0 or net.classes.records[label] == 1:
        find_rare_classes(net)
    if is_late(net):
        keep_past(net, late, work.x)


@step
def _take_records(state: KernelState, rows: Rows, watch: Watch, first: int) -> tuple[int, int]:
    net, is_held = state.net, False
    s = net.scalars[0]
    for row in range(first, len(rows.x)):
        start, label, out = rows.starts[row], rows.y[row], rows.probabilities[row]
        terms = rows.terms[start : min(rows.starts[row + 1], start + RECORD_TERMS)]
        seen = _answer(state, rows.x[row], terms, out)
        rows.similarity[row] = similarity(net, seen.distance, seen.novelty)
        is_held = is_held or _is_watched(watch, row, out)
        if label == UNLABELLED:
            continue
        if is_held:
            return row, HELD
        if s.terms + len(terms) > len(net.terms.rows):
            return row, NEEDS_ROOM
        delay, asked, weight = 0, False, 1.0
        if len(rows.arrivals):
            arrival = rows.arrivals[row]
            delay, asked, weight = arrival.delay, arrival.asked, arrival.weight
        weight = scaled_weight(net, weight)
        if not asked:
            _judge(state, seen, terms, label, weight)
        _learn(state, seen, terms, label, weight, asked)
        _move_on(state, label, weight, delay)
        if _is_refit_due(s.clock):
            return row + 1, NEEDS_REFIT
    return len(rows.x), HELD if is_held else DONE


@step
def _is_watched(watch: Watch, row: int, stated: Floats) -> bool:
    if len(watch.rows) and watch.rows[row]:
        for label in range(len(stated)):
            if stated[label] >= watch.least and (watch.label == UNLABELLED or watch.label == label):
                return True
    return False


@step
def _is_refit_due(clock: int) -> bool:
    """Whenever the count of labelled records doubles, and then periodically."""
    return clock >= FIRST_REFIT and (clock & (clock - 1) == 0 or clock % REFIT_PERIOD == 0)


@kernel
def rehash(handle: Handle[KernelState]) -> None:
    state = handle.value
    rehash_units(state.net, state.work)


@kernel
def run(
    handle: Handle[KernelState], rows: tuple[Any, ...], watch: tuple[Any, ...], first: int
) -> tuple[int, int]:
    """Take rows from `first` on. Returns the next row, and why it stopped there.

    A row at which it is `HELD` has its answer, and is not learned yet.
    """
    return _take_records(handle.value, Rows(*rows), Watch(*watch), first)
