"""The adaptive learner: its shape, and the upkeep between runs of records."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ranlsh._learners.adaptive import stored, table
from ranlsh._learners.adaptive.learn import FAINT
from ranlsh._learners.adaptive.record import DONE, FIRST_REFIT, NEEDS_REFIT, run
from ranlsh._learners.adaptive.search import refit_hash
from ranlsh._learners.adaptive.state import (
    GROUP,
    RECORD_TERMS,
    TermTable,
    new_network,
    new_work,
    padded,
)
from ranlsh._learners.contract import (
    TERM,
    UNLABELLED,
    ActiveUnits,
    Floats,
    Ints,
    Scores,
    State,
    Terms,
)
from ranlsh._learners.settings import require_count
from ranlsh._native.handle import handle_for
from ranlsh._storage.records import from_columns, to_columns

MOST_UNITS = 1_000_000


@dataclass(frozen=True)
class AdaptiveSettings:
    max_units: int = 4096

    def __post_init__(self) -> None:
        require_count("max_units", self.max_units, 1, MOST_UNITS)


class AdaptiveLearner:
    """A `Learner` that also takes terms, and can give up features and classes."""

    warm_up = 512
    pending = 0

    def __init__(self, settings: AdaptiveSettings) -> None:
        self._max_units = settings.max_units
        self._net = new_network(self._max_units, 0, 0, table.empty_table(), table.new_groups([]))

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

    def predict_learn(self, x: Floats, y: Ints, terms: Terms | None = None) -> Scores:
        starts, items = terms or (np.zeros(len(x) + 1, np.int32), np.empty(0, TERM))
        shape = (len(x), self._classes)
        scores = Scores(np.empty(shape, np.float32), np.empty(len(x), np.float32))
        row = 0
        while True:
            row, stop = run(self._handle, (x, y, starts, items, *scores), row)
            if stop == DONE:
                return scores
            if stop == NEEDS_REFIT:
                self._refit_hash()
                table.rest_useless_groups(self._net.groups, self._count("clock"))
                self._net.scalars["margin"] = table.margin_for(self._net.groups)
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
        has_columns, features = features > 0, max(features, 1)
        added = table.new_groups(groups[len(net.groups) :])
        is_deeper = padded(classes) != padded(self._count("classes"))
        if features != self._count("features") or is_deeper or len(added):
            all_groups = np.concatenate([net.groups, added])
            self._rebuild(stored.meaning_of(net), features, classes, net.terms, all_groups)
        if len(added):
            self._net.scalars["margin"] = table.margin_for(self._net.groups)
        self._set_shape(features, classes)
        self._net.scalars["has_columns"] = has_columns or self.units > 0
        if table.width_for(classes) > net.terms.slots.shape[1]:
            self._make_room(table.width_for(classes), 0)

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
        state = stored.narrowed(stored.meaning_of(net), features, classes)
        kept_groups = net.groups if groups is None else net.groups[groups]
        self._rebuild(state, max(len(features), 1), len(classes), terms, kept_groups)
        self._refit_hash()

    def _refit_hash(self) -> None:
        if self.units and self._count("clock") >= FIRST_REFIT:
            refit_hash(self._net, self._work)

    def _rebuild(
        self, state: State, features: int, classes: int, terms: TermTable, groups: NDArray[Any]
    ) -> None:
        self._net = new_network(self._max_units, features, classes, terms, groups)
        self._work = new_work(features, classes)
        self._handle = handle_for((self._net, self._work))
        stored.fill(self._net, state)
        self._set_shape(features, classes)

    def _set_shape(self, features: int, classes: int) -> None:
        self._net.scalars["features"], self._net.scalars["classes"] = features, classes
        self._classes = classes
        self._work.padding[:classes] = 0

    def _make_room(self, width: int, spare: int) -> None:
        terms, count = table.with_room(self._net.terms, self._count("terms"), width, spare)
        self._net.scalars["terms"] = count
        self._net = self._net._replace(terms=terms)
        self._handle = handle_for((self._net, self._work))

    def class_history(self) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """Each class's labelled records, and how many of other classes came since its last."""
        classes, count = self._net.classes, self._classes
        return classes.records[:count], self._count("clock") - classes.last_seen[:count]

    def resting_groups(self) -> list[int]:
        return np.flatnonzero(self._net.groups["wakes"] > self._count("clock")).tolist()

    def group_effects(self) -> list[float]:
        """How far each group has lately moved the true class's logit."""
        return list(self._net.groups["effect"].tolist())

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
        return stored.meaning_of(self._net) | {
            "terms": terms,
            "groups": to_columns(self._net.groups),
        }

    def restore(self, state: State) -> None:
        terms = stored.table_from(state["terms"]) if "terms" in state else table.empty_table()
        groups = from_columns(state.get("groups", {}), GROUP)
        shape = state["scalars"]["features"], state["scalars"]["classes"]
        self._rebuild(state, *shape, terms, groups)
