"""The adaptive learner, and the way of a record through it."""

from dataclasses import dataclass

import numpy as np

from ranlsh._learners.adaptive.additive import learn_terms, list_terms
from ranlsh._learners.adaptive.growth import add_unit, is_uncovered, needs_unit, note_class, tick
from ranlsh._learners.adaptive.learn import (
    FAINT,
    calibrate,
    learn_locally,
    measure_error,
    tune_scales,
)
from ranlsh._learners.adaptive.predict import activate, report, similarity, spread, weigh_classes
from ranlsh._learners.adaptive.search import find_active_units, hash_record, refit_hash
from ranlsh._learners.adaptive.selection import is_selected, update_table
from ranlsh._learners.adaptive.state import (
    Network,
    Work,
    contents,
    fill_from,
    new_network,
    new_work,
    padded,
)
from ranlsh._learners.contract import UNLABELLED, ActiveUnits, Floats, Ints, Scores, State
from ranlsh._learners.settings import require_count
from ranlsh._native.compiler import kernel, step
from ranlsh._native.handle import Handle, handle_for

MOST_UNITS = 1_000_000
FIRST_REFIT = 128
"""Up to this many units are all candidates, whatever their codes."""
REFIT_PERIOD = 8192


@dataclass(frozen=True)
class AdaptiveSettings:
    max_units: int = 4096

    def __post_init__(self) -> None:
        require_count("max_units", self.max_units, 1, MOST_UNITS)


@step
def _take_record(net: Network, work: Work, x: Floats, label: int, out: Floats) -> float:
    """Predict into `out`, then learn. Returns the record's similarity."""
    s = net.scalars[0]
    nonzero = hash_record(net, work, x)
    terms = list_terms(work, nonzero)
    find_active_units(net, work)
    distance = spread(net, work)
    familiar = similarity(net, distance)
    activate(net, work)
    weigh_classes(net, work, terms)
    report(net, work, out)
    if label == UNLABELLED:
        return familiar

    note_class(net, label)
    belief = measure_error(work, label, calibrate(net, work, label))
    tune_scales(net, work, distance)
    uncovered = is_uncovered(net, label, distance)
    if is_selected(update_table(net, work, belief), belief) or uncovered:
        learn_locally(net, work)
        if uncovered or needs_unit(net, label, belief):
            add_unit(net, work, label)
        learn_terms(net, work, label, nonzero, terms)
        s.selected += 1
    tick(net)
    return familiar


@step
def _take_records(net: Network, work: Work, x: Floats, y: Ints, out: Scores, first: int) -> int:
    for row in range(first, len(x)):
        out.similarity[row] = _take_record(net, work, x[row], y[row], out.probabilities[row])
        if y[row] != UNLABELLED and _is_refit_due(net.scalars[0].clock):
            return row
    return len(x)


@step
def _is_refit_due(clock: int) -> bool:
    """Whenever the count of labelled records doubles, and then periodically."""
    return clock >= FIRST_REFIT and (clock & (clock - 1) == 0 or clock % REFIT_PERIOD == 0)


@kernel
def _run(state: Handle[tuple[Network, Work]], x: Floats, y: Ints, out: Scores, first: int) -> int:
    """Returns the row after which the hash is due for a refit, or else the number of rows."""
    net, work = state.value
    return _take_records(net, work, x, y, out, first)


class AdaptiveLearner:
    warm_up = 512
    pending = 0

    def __init__(self, settings: AdaptiveSettings) -> None:
        self._max_units = settings.max_units
        self._net = new_network(self._max_units, 0, 0)

    @property
    def selected(self) -> int:
        return self._count("selected")

    @property
    def units(self) -> int:
        return self._count("units")

    @property
    def buckets(self) -> int:
        return int(np.count_nonzero(self._net.hash.keys))

    def _count(self, name: str) -> int:
        return int(self._net.scalars[name][0])

    def resize(self, features: int, classes: int) -> None:
        if features != self._count("features") or padded(classes) != padded(self._count("classes")):
            self._rebuild(contents(self._net), features, classes)
        self._net.scalars["features"], self._net.scalars["classes"] = features, classes
        self._work.padding[:classes] = 0

    def _rebuild(self, arrays: State, features: int, classes: int) -> None:
        self._net = new_network(self._max_units, features, classes)
        self._work = new_work(features, classes)
        self._handle = handle_for((self._net, self._work))
        fill_from(self._net, arrays)

    def predict_learn(self, x: Floats, y: Ints) -> Scores:
        shape = (len(x), self._count("classes"))
        scores = Scores(np.empty(shape, np.float32), np.empty(len(x), np.float32))
        row = -1
        while (row := _run(self._handle, x, y, scores, row + 1)) < len(x):
            refit_hash(self._net, self._work)
        return scores

    def learn(self, x: Floats, y: Ints) -> None:
        self.predict_learn(x, y)

    def flush(self) -> None:
        """Nothing ever waits."""

    def active_units(self, x: Floats) -> ActiveUnits:
        self.predict_learn(x[None], np.array([UNLABELLED], np.int32))
        heard = self._work.activations >= FAINT
        units, shares = self._work.active[heard].astype(int), self._work.activations[heard]
        centres = self._net.units.centres[units, : len(x)]
        return ActiveUnits(centres, self._net.units.classes[units], shares / shares.sum())

    def relevance(self) -> Floats:
        return self._net.relevance[: self._count("features")]

    def state(self) -> State:
        return contents(self._net)

    def restore(self, state: State) -> None:
        features, classes = int(state["features"][0]), int(state["classes"][0])
        self._rebuild(state, features, classes)
        self.resize(features, classes)
