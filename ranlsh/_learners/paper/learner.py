"""Algorithm 2: gather labelled records into blocks, select from each, and learn the selection."""

from dataclasses import asdict, dataclass

import numpy as np

from ranlsh._learners.axes import one_thread
from ranlsh._learners.contract import UNLABELLED, ActiveUnits, Floats, Ints, Scores, State
from ranlsh._learners.outputs import most_active, positive_shares
from ranlsh._learners.paper.hashing import HashFunction
from ranlsh._learners.paper.network import GaussianNetwork, predict, squared_distances
from ranlsh._learners.paper.settings import PaperSettings
from ranlsh._learners.paper.table import BucketTable, is_trained
from ranlsh._learners.paper.validation import cross_validate

BLOCK = 1000


@dataclass
class Fitted:
    """What exists once the initial records are learned. Its parts see scaled vectors."""

    scale: Floats
    hash: HashFunction
    network: GaussianNetwork
    table: BucketTable

    @classmethod
    def initialise(cls, x: Floats, y: Ints, settings: PaperSettings) -> "Fitted":
        """Algorithm 3. The first network learns every initial record."""
        scale, hash, variance = cross_validate(x, y, settings)
        x = x * scale
        codes = hash.codes(x)
        network = GaussianNetwork.empty(variance, *hash.axes.shape)
        network.learn(x, y, codes, settings)
        table = BucketTable.empty(*hash.axes.shape)
        if settings.selection == "hash":
            table.register(x, codes, network)
        return cls(scale, hash, network, table)

    def learn_block(self, x: Floats, y: Ints, settings: PaperSettings) -> int:
        """Algorithm 2, lines 4 to 8. Returns how many records were selected."""
        x = x * self.scale
        codes = self.hash.codes(x)
        match settings.selection:
            case "hash":
                if self.table.full:
                    self.table = BucketTable.empty(*self.hash.axes.shape)
                self.table.update(x, codes, self.network)
                selected = self.table.select(codes)
            case "margin":
                selected = ~is_trained(self.network, x)
            case "none":
                selected = np.ones(len(x), np.bool_)
        self.network.learn(x[selected], y[selected], codes[selected], settings)
        return int(selected.sum())

    def add_features(self, count: int) -> None:
        """New features count in distances as much as a typical one, but not in the hash."""
        self.scale = np.pad(self.scale, (0, count), constant_values=np.median(self.scale))
        self.hash.axes = np.pad(self.hash.axes, [(0, count), (0, 0)])
        self.network.centres = np.pad(self.network.centres, [(0, count), (0, 0)])
        self.table.prototypes = np.pad(self.table.prototypes, [(0, 0), (0, count)])


class PaperLearner:
    def __init__(self, settings: PaperSettings) -> None:
        self._settings = settings
        self._fitted: Fitted | None = None
        self._classes = 0
        capacity = max(BLOCK, settings.initial_records)
        self._x = np.zeros((capacity, 0), np.float32)
        self._y = np.zeros(capacity, np.int32)
        self.pending = 0
        self.selected = 0

    @property
    def warm_up(self) -> int:
        return self._settings.initial_records

    @property
    def units(self) -> int:
        return len(self._fitted.network.labels) if self._fitted else 0

    @property
    def buckets(self) -> int:
        return len(self._fitted.table.codes) if self._fitted else 0

    def resize(self, features: int, classes: int) -> None:
        self._classes = classes
        if added := features - self._x.shape[1]:
            self._x = np.pad(self._x, [(0, 0), (0, added)])
            if self._fitted:
                self._fitted.add_features(added)

    def predict_learn(self, x: Floats, y: Ints) -> Scores:
        scores = Scores(np.zeros((len(x), self._classes), np.float32), np.zeros(len(x), np.float32))
        labelled = np.flatnonzero(y != UNLABELLED)
        start = 0
        while start < len(x):
            taken, labelled = labelled[: self._room], labelled[self._room :]
            stop = taken[-1] + 1 if len(taken) == self._room else len(x)
            self._predict(x[start:stop], *(column[start:stop] for column in scores))
            self.learn(x[taken], y[taken])
            start = stop
        return scores

    def learn(self, x: Floats, y: Ints) -> None:
        while count := min(len(x), self._room):
            self._x[self.pending :][:count], x = x[:count], x[count:]
            self._y[self.pending :][:count], y = y[:count], y[count:]
            self.pending += count
            if not self._room:
                self.flush()

    def flush(self) -> None:
        if not self.pending:
            return
        x, y = self._x[: self.pending], self._y[: self.pending]
        with one_thread():
            if self._fitted:
                self.selected += self._fitted.learn_block(x, y, self._settings)
            else:
                self._fitted = Fitted.initialise(x, y, self._settings)
                self.selected += self.pending
        self.pending = 0

    def active_units(self, x: Floats) -> ActiveUnits:
        if not self._fitted:
            return ActiveUnits(self._x[:0], self._y[:0], np.zeros(0, np.float32))
        scale, network = self._fitted.scale, self._fitted.network
        distances = squared_distances(network.centres, x.ravel() * scale)
        activations = np.exp((distances.min() - distances) / network.variance)
        return most_active(network.centres.T / scale, network.labels, activations)

    def relevance(self) -> Floats:
        return np.square(self._fitted.scale) if self._fitted else np.ones_like(self._x[0])

    def state(self) -> State:
        return {
            "classes": self._classes,
            "selected": self.selected,
            "x": self._x[: self.pending].copy(),
            "y": self._y[: self.pending].copy(),
            "fitted": asdict(self._fitted) if self._fitted else {},
        }

    def restore(self, state: State) -> None:
        self.resize(state["x"].shape[1], state["classes"])
        self.selected = state["selected"]
        if parts := state["fitted"]:
            self._fitted = Fitted(
                parts["scale"],
                HashFunction(**parts["hash"]),
                GaussianNetwork(**parts["network"]),
                BucketTable(**parts["table"]),
            )
        self.learn(state["x"], state["y"])

    @property
    def _room(self) -> int:
        """Labelled records until the block is complete."""
        return (BLOCK if self._fitted else self._settings.initial_records) - self.pending

    def _predict(self, x: Floats, probabilities: Floats, similarity: Floats) -> None:
        if not self._fitted:
            return
        network = self._fitted.network
        z, remoteness = predict(
            network.centres, network.weights, network.variance, x * self._fitted.scale
        )
        probabilities[:, : z.shape[1]] = positive_shares(z)
        similarity[:] = 1 / (1 + remoteness / network.variance)
