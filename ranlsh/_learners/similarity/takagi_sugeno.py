"""An evolving Takagi-Sugeno classifier: a linear model per rule, mixed by similarity."""

from dataclasses import dataclass

import numpy as np

from ranlsh._learners.contract import Floats, Ints, State
from ranlsh._learners.outputs import positive_shares
from ranlsh._learners.similarity.host import Host, SimilaritySettings, shares
from ranlsh._learners.similarity.measures import (
    MATRIX_WIDTH,
    Doubles,
    fold,
    update_inverse,
    widen_inverses,
)

VIGILANCE = 0.7
LEAST_SHARE = 0.01
"""A rule whose share is under this fraction of the largest does not learn the record."""


@dataclass(frozen=True)
class TakagiSugenoSettings(SimilaritySettings):
    max_units: int = 32


class TakagiSugeno(Host):
    def __init__(self, settings: SimilaritySettings) -> None:
        super().__init__(settings)
        self._consequents = np.zeros((0, 0, 1))  # Rule, class, input.
        self._inverses = np.zeros((0, 1, 1))

    def resize(self, features: int, classes: int) -> None:
        super().resize(features, classes)
        inputs = 1 + min(features, MATRIX_WIDTH)
        _, known_classes, known_inputs = self._consequents.shape
        added = [(0, 0), (0, classes - known_classes), (0, inputs - known_inputs)]
        self._consequents = np.pad(self._consequents, added)
        self._inverses = widen_inverses(self._inverses, inputs)

    def state(self) -> State:
        return super().state() | {"consequents": self._consequents, "inverses": self._inverses}

    def restore(self, state: State) -> None:
        super().restore(state)
        self._consequents, self._inverses = state["consequents"], state["inverses"]

    def _probabilities(self, x: Doubles, similarities: Doubles) -> Floats:
        outputs = np.einsum("r,rk->k", shares(similarities), self._rule_outputs(x))
        return positive_shares(outputs)

    def _learn_one(self, x: Doubles, label: int) -> None:
        """Place the record in a rule, then fit each rule by weighted recursive least squares."""
        self._place(x)
        weights = shares(self._sets.similarities(x))
        errors = -self._rule_outputs(x)
        errors[:, label] += 1
        inputs = _inputs(x)
        for rule in np.flatnonzero(weights >= LEAST_SHARE * weights.max()):
            gain = update_inverse(self._inverses[rule], inputs, weights[rule])
            self._consequents[rule] += np.outer(errors[rule], gain)

    def _place(self, x: Doubles) -> None:
        """ART-2A: join the rule at the smallest angle if it passes vigilance, else found one."""
        means = self._sets.means
        lengths = np.sqrt(np.square(means).sum(axis=1) * np.square(x).sum())
        cosines = (means * x).sum(axis=1) / np.maximum(lengths, 1e-12)
        if self.units == self._budget or (cosines >= VIGILANCE).any():
            self._sets.add(int(cosines.argmax()), x)
        else:
            self._sets.start(self.units, x)
            self._consequents = np.pad(self._consequents, [(0, 1), (0, 0), (0, 0)])
            self._inverses = np.concatenate([self._inverses, [np.eye(self._inverses.shape[1])]])

    def _rule_outputs(self, x: Doubles) -> Doubles:
        return np.asarray(np.einsum("rki,i->rk", self._consequents, _inputs(x)))

    def _unit_classes(self) -> Ints:
        """The class that each rule gives its own mean."""
        means = enumerate(self._sets.means)
        return np.array([self._rule_outputs(mean)[rule].argmax() for rule, mean in means], np.int32)


def _inputs(x: Doubles) -> Doubles:
    return np.concatenate([[1.0], fold(x)])
