"""The adaptive learner: its shape, and the upkeep between runs of records."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ranlsh._learners.adaptive import credit, stored, table
from ranlsh._learners.adaptive.late import state as lateness
from ranlsh._learners.adaptive.learn import FAINT
from ranlsh._learners.adaptive.record import (
    DONE,
    FIRST_REFIT,
    HELD,
    NEEDS_REFIT,
    KernelState,
    rehash,
    run,
)
from ranlsh._learners.adaptive.search import refit_hash
from ranlsh._learners.adaptive.state import (
    GROUP,
    RECORD_TERMS,
    Network,
    TermTable,
    depth_for,
    new_network,
    new_work,
)
from ranlsh._learners.adaptive.trees import state as trees
from ranlsh._learners.contract import (
    ARRIVAL,
    TERM,
    UNLABELLED,
    ActiveUnits,
    Arrivals,
    Floats,
    Ints,
    Scores,
    State,
    Terms,
    Watch,
)
from ranlsh._learners.settings import require_count
from ranlsh._native.handle import Handle
from ranlsh._storage.records import from_columns, to_columns

MOST_UNITS = 1_000_000
FEWEST_SAMPLES = 32
_AT_ONCE = np.empty(0, ARRIVAL)
_NO_WATCH = (np.empty(0, np.bool_), UNLABELLED, np.float32(0))


class Credits(NamedTuple):
    """How far each feature, and each group of terms, lifts the true class's logit on average."""

    additive: NDArray[np.floating]
    units: NDArray[np.floating]
    units_variance: NDArray[np.floating]
    terms: NDArray[np.floating]


@dataclass(frozen=True)
class AdaptiveSettings:
    max_units: int = 4096

    def __post_init__(self) -> None:
        require_count("max_units", self.max_units, 1, MOST_UNITS)


@cache
def _blank_network() -> Network:
    """For all learners that have no shape yet. Like `_no_late`, it is never written to."""
    return new_network(0, 0, 0, table.empty_table(), table.new_groups([]))


@cache
def _no_late() -> lateness.Late:
    return lateness.new_late(_blank_network(), 0, 0, 0)


class AdaptiveLearner:
    """A `Learner` that also takes terms, and can give up features and classes."""

    warm_up = 512
    pending = 0

    def __init__(self, settings: AdaptiveSettings) -> None:
        self._max_units = settings.max_units
        self._net = _blank_network()._replace(terms=table.empty_table())
        self._forest = trees.no_forest()
        self._handle: Handle[KernelState] | None = None
        self._is_ready_for_late = False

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

    def predict_learn(
        self,
        x: Floats,
        y: Ints,
        terms: Terms | None = None,
        arrivals: Arrivals | None = None,
        held: tuple[Watch, Callable[[int, Floats], None]] | None = None,
    ) -> Scores:
        """`held` is a watch, and what to call before the learner changes after a watched answer.

        That gets a row and the probabilities from there on, and must take them off the watch.
        """
        starts, items = terms or (np.zeros(len(x) + 1, np.int32), np.empty(0, TERM))
        shape = (len(x), self._classes)
        scores = Scores(np.empty(shape, np.float32), np.empty(len(x), np.float32))
        if arrivals is None:
            arrivals = _AT_ONCE
        elif not self._is_ready_for_late and arrivals["delay"].any():
            self._set_late({})
        rows, watch = (x, y, starts, items, arrivals, *scores), (*held[0],) if held else _NO_WATCH
        row = 0
        while True:
            first = row
            row, stop = run(self._handed_over(), rows, watch, first)
            if stop == DONE:
                return scores
            if stop == HELD and held:
                held[1](first, scores.probabilities[first : row + 1])
            elif stop == NEEDS_REFIT:
                self._refit_hash()
                table.rest_useless_groups(self._net.groups, self._count("clock"))
                table.suit_to_text(self._net.scalars, self._net.groups)
                self._review_trees()
            else:
                spare = min(int(starts[row + 1] - starts[row]), RECORD_TERMS)
                self._make_room(self._net.terms.slots.shape[1], spare)

    def learn(self, x: Floats, y: Ints) -> None:
        self.predict_learn(x, y)

    def flush(self) -> None:
        """Nothing ever waits."""

    def resize(self, features: int, classes: int, groups: Sequence[str] = ()) -> None:
        """`groups` names the kind of each group of terms."""
        net = self._net
        if self._count("classes") == 1 < classes:
            self._credit_only_class()
        has_columns, features = features > 0, max(features, 1)
        added = groups[len(net.groups) :]
        is_deeper = depth_for(classes) != depth_for(self._count("classes"))
        if features != self._count("features") or is_deeper or added:
            all_groups = net.groups
            if added:
                all_groups = np.append(all_groups, table.new_groups(added, features))
            meaning = self._meaning() if self._count("features") else {}
            self._rebuild(meaning, features, classes, net.terms, all_groups)
        if added:
            table.suit_to_text(self._net.scalars, self._net.groups)
        self._set_shape(features, classes)
        self._net.scalars["has_columns"] = has_columns or self.units > 0
        if table.width_for(classes) > net.terms.slots.shape[1]:
            self._make_room(table.width_for(classes), 0)

    def _credit_only_class(self) -> None:
        """A class without a rival has had no errors to learn from, however often it came.

        Without this, the first positive among a thousand negatives would start at even odds.
        """
        self._net.additive.weights[0, 0] = math.log(max(self._net.classes.mass[0], 1))

    def narrow(
        self,
        features: Sequence[int] | None = None,
        classes: Sequence[int] | None = None,
        groups: Sequence[int] | None = None,
    ) -> None:
        """Keep only these, which are numbered anew in their order. None keeps all."""
        net, terms, count = self._net, self._net.terms, self._count("terms")
        if classes is not None:
            terms.slots[:count] = table.renumbered(terms.slots[:count], classes, self._classes)
        features = range(self._count("features")) if features is None else features
        classes = range(self._classes) if classes is None else classes
        state = stored.narrowed(self._meaning(), features, classes)
        if "late" in state:
            state["late"] = lateness.narrowed(state["late"], features, classes)
        if "forest" in state:
            state["forest"] = trees.narrowed(state["forest"], features, classes)
        kept_groups = net.groups if groups is None else net.groups[groups]
        self._rebuild(state, max(len(features), 1), len(classes), terms, kept_groups)
        self._refit_hash()

    def _refit_hash(self) -> None:
        if self.units and self._count("clock") >= FIRST_REFIT:
            refit_hash(self._net)
            rehash(self._handed_over())

    def _review_trees(self) -> None:
        if (forest := trees.reviewed(self._forest, self._net)) is not self._forest:
            self._forest = forest
            self._handle = None

    def _rebuild(
        self, state: State, features: int, classes: int, terms: TermTable, groups: NDArray[Any]
    ) -> None:
        self._net = new_network(self._max_units, features, classes, terms, groups)
        self._work = new_work(features, classes)
        self._spare = new_work(features, classes)
        if state:
            stored.fill(self._net, state)
        self._set_shape(features, classes)
        self._forest = trees.forest_from(state.get("forest"), features)
        self._set_late(state.get("late", {} if self._is_ready_for_late else None))

    def _set_late(self, state: State | None) -> None:
        """From None it gets no room, which a model whose labels come at once never needs."""
        shape = (self._max_units, self._count("features"), self._classes)
        self._is_ready_for_late = state is not None
        self._late = _no_late() if state is None else lateness.new_late(self._net, *shape)
        if state:
            lateness.fill(self._late, state)
        self._handle = None

    def _handed_over(self) -> Handle[KernelState]:
        """Whatever replaces an array sets the handle to None."""
        if self._handle is None:
            arrays = KernelState(self._net, self._work, self._late, self._forest, self._spare)
            self._handle = Handle(arrays)
        return self._handle

    def _meaning(self) -> State:
        state = stored.meaning_of(self._net)
        if self._is_ready_for_late and self._late.past.scalars["clock"][0]:
            state["late"] = lateness.meaning_of(self._late, self._classes)
        if self._forest.scalars["target"][0] != trees.NO_CLASS:
            state["forest"] = trees.meaning_of(self._forest)
        return state

    def _set_shape(self, features: int, classes: int) -> None:
        self._net.scalars["features"], self._net.scalars["classes"] = features, classes
        self._classes = classes
        self._work.padding[:classes] = 0

    def _make_room(self, width: int, spare: int) -> None:
        terms, count = table.with_room(self._net.terms, self._count("terms"), width, spare)
        self._net.scalars["terms"] = count
        self._net = self._net._replace(terms=terms)
        self._late = self._late._replace(past=self._late.past._replace(terms=terms))
        self._handle = None

    def class_history(self) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """Each class's labelled records, and how many of other classes came since its last."""
        classes, count = self._net.classes, self._classes
        return classes.records[:count], self._count("clock") - classes.last_seen[:count]

    def resting_groups(self) -> list[int]:
        return np.flatnonzero(self._net.groups["wakes"] > self._count("clock")).tolist()

    def credits(self) -> Credits | None:
        """None while the sample is too small."""
        if self._count("samples") < FEWEST_SAMPLES:
            return None
        sums, records = self._net.credits.T.astype(np.float64), self._net.scalars["credited"][0]
        swapped = np.maximum(sums[credit.SWAP_WEIGHT], 1)
        units = sums[credit.SWAPS] / swapped, sums[credit.SWAP_SQUARES] / swapped**2
        return Credits(
            sums[credit.ADDITIVE] / records, *units, self._net.groups["credit"] / records
        )

    def active_units(self, x: Floats) -> ActiveUnits:
        self.predict_learn(x[None], np.array([UNLABELLED], np.int32))
        heard = self._work.activations >= FAINT
        units, shares = self._work.active[heard].astype(int), self._work.activations[heard]
        centres = self._net.units.centres[units, : len(x)]
        return ActiveUnits(centres, self._net.units.classes[units], shares / (shares.sum() or 1))

    def relevance(self) -> Floats:
        return self._net.relevance[: self._count("features")]

    def state(self) -> State:
        terms = stored.meaning_of_terms(self._net.terms, self._count("terms"))
        return self._meaning() | {
            "terms": terms,
            "groups": to_columns(self._net.groups),
        }

    def restore(self, state: State) -> None:
        terms = stored.table_from(state["terms"]) if "terms" in state else table.empty_table()
        groups = from_columns(state.get("groups", {}), GROUP)
        shape = state["scalars"]["features"], state["scalars"]["classes"]
        self._rebuild(state, *shape, terms, groups)
