"""What the two classifiers share: their settings, their sets and the `Learner` contract."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from ranlsh._learners.contract import UNLABELLED, ActiveUnits, Floats, Ints, Scores, State
from ranlsh._learners.outputs import Reals, most_active
from ranlsh._learners.settings import require_count
from ranlsh._learners.similarity.measures import MEASURES, Doubles

SHARPNESS = 4
"""1 / (1 + d) falls so slowly that, without this power, every set has much the same say."""


@dataclass(frozen=True)
class SimilaritySettings:
    max_units: int
    similarity: str = "incremental"

    def __post_init__(self) -> None:
        require_count("max_units", self.max_units, 1, 4096)
        if self.similarity not in tuple(MEASURES):
            known = ", ".join(MEASURES)
            raise ValueError(f"similarity must be one of {known}, not {self.similarity!r}")


def shares(similarities: Doubles) -> Doubles:
    sharpened = (similarities / similarities.max()) ** SHARPNESS
    return np.asarray(sharpened / sharpened.sum())


class Host(ABC):
    """A learner that takes every record, one at a time, into sets that are its units."""

    warm_up = 500
    pending = 0
    buckets = 0

    def __init__(self, settings: SimilaritySettings) -> None:
        self._budget = settings.max_units
        self._sets = MEASURES[settings.similarity]()
        self._classes = 0
        self.selected = 0

    @abstractmethod
    def _probabilities(self, x: Doubles, similarities: Doubles) -> Reals: ...

    @abstractmethod
    def _learn_one(self, x: Doubles, label: int) -> None: ...

    @abstractmethod
    def _unit_classes(self) -> Ints: ...

    @property
    def units(self) -> int:
        return len(self._sets.counts)

    def resize(self, features: int, classes: int) -> None:
        self._classes = classes
        if features > self._sets.means.shape[1]:
            self._sets.resize(self.units, features)

    def predict_learn(self, x: Floats, y: Ints) -> Scores:
        scores = Scores(np.zeros((len(x), self._classes), np.float32), np.zeros(len(x), np.float32))
        for row, record in enumerate(x.astype(np.float64)):
            if self.units:
                similarities = self._sets.similarities(record)
                scores.probabilities[row] = self._probabilities(record, similarities)
                distance_per_feature = (1 / similarities.max() - 1) / len(record)
                scores.similarity[row] = 1 / (1 + max(distance_per_feature, 0))
            if y[row] != UNLABELLED:
                self.learn(x[row : row + 1], y[row : row + 1])
        return scores

    def learn(self, x: Floats, y: Ints) -> None:
        for record, label in zip(x.astype(np.float64), y.tolist(), strict=True):
            self._learn_one(record, label)
        self.selected += len(y)

    def flush(self) -> None:  # noqa: B027
        """Nothing is ever pending."""

    def active_units(self, x: Floats) -> ActiveUnits:
        similarities = self._sets.similarities(x.ravel().astype(np.float64))
        return most_active(self._sets.means, self._unit_classes(), similarities**SHARPNESS)

    def relevance(self) -> Floats:
        return np.ones(self._sets.means.shape[1], np.float32)

    def state(self) -> State:
        return {"classes": self._classes, "selected": self.selected, "sets": dict(vars(self._sets))}

    def restore(self, state: State) -> None:
        self._classes, self.selected = state["classes"], state["selected"]
        for name in vars(self._sets):
            setattr(self._sets, name, state["sets"][name])
