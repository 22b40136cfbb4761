"""Which records' labels are worth asking for, within a budget."""

import struct
from bisect import bisect_left, bisect_right, insort
from collections import deque
from collections.abc import Sequence
from hashlib import blake2b
from itertools import compress, count

import numpy as np
from numpy.typing import NDArray

from ranlsh import Predictions
from ranlsh_worker.serving.checks import Stated

DOUBT, RANDOM = "doubt", "random"
"""Why a label is asked for."""

_RANDOM_PART = 0.2
_REQUESTS_IN_WINDOW = 20
_WINDOW_BOUNDS = (200, 5000)
_SLACK = 8
"""With this many requests over the budget, doubt alone brings no more."""


class Asker:
    """Asks for the records whose margins are the smallest of late, and for some at random."""

    def __init__(self, share: float, partition: int) -> None:
        self._share = share
        self._partition = partition
        self._chance = share * _RANDOM_PART
        self._quantile = (share - self._chance) / (1 - self._chance)
        window = int(np.clip(_REQUESTS_IN_WINDOW / share, *_WINDOW_BOUNDS))
        self._margins = deque[float](maxlen=window)
        self._ordered: list[float] = []
        self._credit = 0.0
        """Requests that the budget has left."""

    def ask(
        self, predictions: Predictions, unlabelled: Sequence[bool], stated: Stated
    ) -> list[str | None]:
        """For each row, why its label is asked for, if it is. Notes that in what was `stated`."""
        asked: list[str | None] = [None] * len(unlabelled)
        rows = zip(count(), _margins(predictions).tolist(), stated["offset"].tolist())
        for at, margin, offset in compress(rows, unlabelled):
            lot, tie = _draw(self._partition, offset)
            doubtful = self._rank(margin, tie) < self._quantile * (1 + self._credit / _SLACK)
            asked[at] = RANDOM if lot < self._chance else DOUBT if doubtful else None
            self._credit += self._share - (asked[at] is not None)
        pairs = zip(asked, unlabelled, strict=True)
        stated["fair"] = [why == RANDOM or not candidate for why, candidate in pairs]
        stated["picked"] = [why == DOUBT for why in asked]
        return asked

    def _rank(self, margin: float, tie: float) -> float:
        """Where a margin stands among the recent ones, from 0 to 1. It then becomes one of them."""
        ordered = self._ordered
        below, up_to = bisect_left(ordered, margin), bisect_right(ordered, margin)
        rank = (below + tie * (up_to - below + 1)) / (len(ordered) + 1)
        if len(ordered) == self._margins.maxlen:
            del ordered[bisect_left(ordered, self._margins[0])]
        self._margins.append(margin)
        insort(ordered, margin)
        return rank


def _margins(predictions: Predictions) -> NDArray[np.float32]:
    """By how much each row's likeliest class leads the next."""
    _, best = predictions.top(2)
    lead: NDArray[np.float32] = best[:, 0] - best[:, 1:].sum(axis=1)
    return lead


def _draw(partition: int, offset: int) -> tuple[float, float]:
    """Two numbers from 0 to 1 that are as good as random, and the same in a replay."""
    digest = blake2b(struct.pack("<qq", partition, offset), digest_size=8).digest()
    first, second = struct.unpack("<II", digest)
    return first / 2**32, second / 2**32
