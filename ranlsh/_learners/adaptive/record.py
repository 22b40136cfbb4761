"""The way of a record through the adaptive learner."""

from typing import Any, NamedTuple

from numpy.typing import NDArray

from ranlsh._learners.adaptive.additive import learn_additive, list_basis
from ranlsh._learners.adaptive.growth import add_unit, is_uncovered, needs_unit, note_class, tick
from ranlsh._learners.adaptive.learn import calibrate, learn_locally, measure_error, tune_scales
from ranlsh._learners.adaptive.predict import activate, report, similarity, spread, weigh_classes
from ranlsh._learners.adaptive.search import find_active_units, hash_record
from ranlsh._learners.adaptive.selection import is_selected, update_table
from ranlsh._learners.adaptive.state import RECORD_TERMS, Network, Work
from ranlsh._learners.adaptive.terms import learn_terms, weigh_terms
from ranlsh._learners.contract import UNLABELLED, Floats, Ints
from ranlsh._native.compiler import kernel, step
from ranlsh._native.handle import Handle

FIRST_REFIT = 128
"""Up to this many units are all candidates, whatever their codes."""
REFIT_PERIOD = 8192
CERTAIN = 0.99
"""Terms learn from every record. Up to this belief the additive model keeps pace with them."""

DONE, NEEDS_REFIT, NEEDS_ROOM = range(3)


class Rows(NamedTuple):
    """A batch, and the places for its answers."""

    x: Floats
    y: Ints
    starts: Ints
    terms: NDArray[Any]
    probabilities: Floats
    similarity: Floats


@step
def _take_record(
    net: Network, work: Work, x: Floats, terms: NDArray[Any], label: int, out: Floats
) -> float:
    """Predict into `out`, then learn. Returns the record's similarity."""
    s = net.scalars[0]
    nonzero = hash_record(net, work, x)
    basis = list_basis(work, nonzero)
    novelty = weigh_terms(net, work, terms)
    distance = 0.0
    if s.has_columns:
        find_active_units(net, work)
        distance = spread(net, work)
        activate(net, work)
    familiar = similarity(net, distance, novelty)
    weigh_classes(net, work, basis)
    report(net, work, out)
    if label == UNLABELLED:
        return familiar

    note_class(net, label)
    belief = measure_error(net, work, label, calibrate(net, work, label))
    tune_scales(net, work, distance)
    if len(terms):
        learn_terms(net, work, terms, label, novelty)
    uncovered = s.has_columns > 0 and is_uncovered(net, label, distance)
    if not s.has_columns:
        learn_additive(net, work, label, nonzero, basis)
        s.selected += is_selected(False, belief)
    elif is_selected(update_table(net, work, belief), belief) or uncovered:
        learn_locally(net, work)
        if uncovered or needs_unit(net, label, belief):
            add_unit(net, work, label)
        learn_additive(net, work, label, nonzero, basis)
        s.selected += 1
    elif len(terms) and belief < CERTAIN:
        learn_additive(net, work, label, nonzero, basis)
    tick(net)
    return familiar


@step
def _take_records(net: Network, work: Work, rows: Rows, first: int) -> tuple[int, int]:
    s = net.scalars[0]
    for row in range(first, len(rows.x)):
        start, label = rows.starts[row], rows.y[row]
        terms = rows.terms[start : min(rows.starts[row + 1], start + RECORD_TERMS)]
        if label != UNLABELLED and s.terms + len(terms) > len(net.terms.rows):
            return row, NEEDS_ROOM
        out = rows.probabilities[row]
        rows.similarity[row] = _take_record(net, work, rows.x[row], terms, label, out)
        if label != UNLABELLED and _is_refit_due(s.clock):
            return row + 1, NEEDS_REFIT
    return len(rows.x), DONE


@step
def _is_refit_due(clock: int) -> bool:
    """Whenever the count of labelled records doubles, and then periodically."""
    return clock >= FIRST_REFIT and (clock & (clock - 1) == 0 or clock % REFIT_PERIOD == 0)


@kernel
def run(state: Handle[tuple[Network, Work]], rows: tuple[Any, ...], first: int) -> tuple[int, int]:
    """Take rows from `first` on. Returns the next row, and why it stopped there."""
    net, work = state.value
    return _take_records(net, work, Rows(*rows), first)
