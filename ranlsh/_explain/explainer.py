"""Which rows of a stretch get reasons, and from the model as it was at which row."""

from collections.abc import Sequence
from numbers import Integral

import numpy as np

from ranlsh._explain.pieces import Splitter
from ranlsh._explain.reasons import find_reasons
from ranlsh._features.encoder import Encoded, Encoder
from ranlsh._features.values import Record
from ranlsh._learners.adaptive.learner import AdaptiveLearner
from ranlsh._learners.contract import UNLABELLED, Arrivals, Floats, Ints, Learner, Scores, Watch
from ranlsh._results import Reason, Reasons


def checked(reasons: int | Reasons) -> Reasons | None:
    """None if no reasons are wanted."""
    wanted = reasons if isinstance(reasons, Reasons) else Reasons(reasons)
    if not isinstance(wanted.count, Integral) or wanted.count < 0:
        raise ValueError(f"reasons must be a count from 0 up, or Reasons, not {wanted.count!r}")
    if not wanted.least <= 1:
        raise ValueError(f"least must be a probability, not {wanted.least!r}")
    return wanted if wanted.count else None


class Explainer:
    """For one stretch. `found` gets the reasons, by row."""

    def __init__(
        self,
        wanted: Reasons,
        label: int,
        learner: Learner,
        encoder: Encoder,
        records: Sequence[Record],
    ) -> None:
        """`label` is the number of the class to explain, or `UNLABELLED` for the likeliest."""
        self.found: dict[int, list[Reason]] = {}
        self._count, self._learner, self._encoder = wanted.count, learner, encoder
        self._records, self._splitter = records, Splitter(encoder.schema)
        self._watch = Watch(np.ones(len(records), np.bool_), label, np.float32(wanted.least))

    def predict_learn(self, encoded: Encoded, y: Ints, arrivals: Arrivals | None) -> Scores:
        """Holds the learner before any label that would change an answer still to be explained."""
        rows = self._watch.rows
        rows[[*encoded.errors]] = False
        if arrivals is not None:  # Those records have had their answers.
            rows &= arrivals["delay"] == 0
        if isinstance(self._learner, AdaptiveLearner):
            held = (self._watch, self._explain)
            return self._learner.predict_learn(encoded.x, y, encoded.terms, arrivals, held)
        parts, start = [], 0
        for end in sorted({*(np.flatnonzero(y != UNLABELLED) + 1).tolist(), len(y)}):
            x = encoded.x[start:end]
            parts.append(self._learner.predict_learn(x, np.full(len(x), UNLABELLED, np.int32)))
            self._explain(start, parts[-1].probabilities)
            if y[end - 1] != UNLABELLED:
                self._learner.learn(x[-1:], y[end - 1 : end])
            start = end
        return Scores(*map(np.concatenate, zip(*parts, strict=True)))

    def _explain(self, first: int, stated: Floats) -> None:
        """`stated` is for the rows from `first` on, which the model has answered as it is now."""
        watched, label, least = self._watch
        rows = watched[first : first + len(stated)]
        labels = stated.argmax(axis=1) if label == UNLABELLED else np.full(len(stated), label)
        is_flagged = stated[np.arange(len(stated)), labels] >= least
        (chosen,) = (rows & is_flagged & stated.any(axis=1)).nonzero()
        rows[:] = False
        places = (chosen + first).tolist()
        records = [self._records[row] for row in places]
        found = find_reasons(
            self._predict, self._splitter, records, stated[chosen], labels[chosen], self._count
        )
        self.found.update(zip(places, found, strict=True))

    def _predict(self, records: Sequence[Record]) -> Floats:
        """A record with nothing left in it is answered too."""
        encoded, y = self._encoder.encode(records), np.full(len(records), UNLABELLED, np.int32)
        if isinstance(self._learner, AdaptiveLearner):
            return self._learner.predict_learn(encoded.x, y, encoded.terms).probabilities
        return self._learner.predict_learn(encoded.x, y).probabilities
