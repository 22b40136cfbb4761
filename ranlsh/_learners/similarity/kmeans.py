"""Incremental K-means within each class; the most similar cluster names the class."""

from dataclasses import dataclass

import numpy as np

from ranlsh._learners.contract import Ints, State
from ranlsh._learners.similarity.host import Host, SimilaritySettings, shares
from ranlsh._learners.similarity.measures import Doubles

CLUSTERS_PER_CLASS = 8


@dataclass(frozen=True)
class KMeansSettings(SimilaritySettings):
    max_units: int = 1024


class KMeans(Host):
    def __init__(self, settings: SimilaritySettings) -> None:
        super().__init__(settings)
        self._labels = np.zeros(0, np.int32)

    def state(self) -> State:
        return super().state() | {"labels": self._labels}

    def restore(self, state: State) -> None:
        super().restore(state)
        self._labels = state["labels"]

    def _probabilities(self, x: Doubles, similarities: Doubles) -> Doubles:
        best = np.zeros(self._classes)
        np.maximum.at(best, self._labels, similarities)
        return shares(best)

    def _learn_one(self, x: Doubles, label: int) -> None:
        """MacQueen's rule: a class's first records seed its clusters, and later ones join them."""
        own = np.flatnonzero(self._labels == label)
        if len(own) < CLUSTERS_PER_CLASS and self.units < self._budget:
            self._sets.start(self.units, x)
            self._labels = np.append(self._labels, np.int32(label))
        elif len(own):
            self._sets.add(own[self._sets.similarities(x)[own].argmax()], x)
        else:
            cluster = self._most_dispensable()
            self._sets.start(cluster, x)
            self._labels[cluster] = label

    def _most_dispensable(self) -> int:
        """The smallest cluster among the classes that have the most."""
        siblings = np.bincount(self._labels)[self._labels]
        return int(np.lexsort((self._sets.counts, -siblings))[0])

    def _unit_classes(self) -> Ints:
        return self._labels
