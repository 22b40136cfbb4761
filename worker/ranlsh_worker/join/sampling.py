"""Select before sharing: at a high rate, only some of the easy default labels become examples.

Every worker learns every example, and under a default label nearly all are records that the model
got right. Each one that is kept stands for those that are not, so the scores stay true.
"""

import zlib
from collections.abc import Sequence

import numpy as np

from ranlsh import MODELS, Model
from ranlsh_worker.join.pending import PendingRecords
from ranlsh_worker.serving.checks import from_bytes

_AFFORDABLE_PER_MS = 10
"""Examples over all joins, in event time. They take about a sixth of each worker."""
_BURST = 250_000
"""So many more may come at once before any is left out."""
_RATE_MS = 1000
_MOST_WEIGHT = 1000


class Sampler:
    """For one of so many joins."""

    def __init__(self, joins: int) -> None:
        self._affordable, self._burst = _AFFORDABLE_PER_MS / joins, _BURST / joins
        self._excess = 0.0
        """By how many records the join is ahead of the affordable rate."""
        self._time: int | None = None
        self._recent = 0.0
        """The records of about the last `_RATE_MS`."""

    def weights(self, records: PendingRecords, rows: Sequence[int], default: str) -> list[int]:
        """For records whose label is the default class. 0 leaves one out."""
        one_in = self.one_in(len(rows), records.times[rows[-1]])
        if one_in == 1:
            return [1] * len(rows)
        confidence = from_bytes([records.stated[row] for row in rows])["confidence"]
        doubtful = (confidence > 0) & (confidence < np.quantile(confidence, 1 / one_in))
        return [
            1
            if is_doubtful or records.classes[row] not in (default, None)
            else one_in * (_lot(records, row) % one_in == 0)
            for row, is_doubtful in zip(rows, doubtful.tolist(), strict=True)
        ]

    def one_in(self, count: int, time: int) -> int:
        """The doubtful records take one half of what is affordable, and the sample the other."""
        elapsed = max(time - (time if self._time is None else self._time), 0)
        self._time = time if self._time is None else max(time, self._time)
        self._recent = self._recent * 0.5 ** (elapsed / (0.7 * _RATE_MS)) + count
        self._excess = min(
            max(self._excess - elapsed * self._affordable, 0) + count, 2 * self._burst
        )
        times_too_many = self._recent / _RATE_MS / self._affordable
        if self._excess <= self._burst or times_too_many <= 1:
            return 1
        return min(round(2 * times_too_many), _MOST_WEIGHT)


def sampler_for(model: Model, joins: int) -> Sampler | None:
    """The papers' models take no weights, so they are given every example."""
    return Sampler(joins) if model.kind == MODELS[0] else None


def _lot(records: PendingRecords, row: int) -> int:
    """Not the hash that chose the join, with which it would otherwise agree."""
    return zlib.crc32(records.keys[row] or records.outputs[row]) * 0x9E3779B1 >> 24 & 0xFFFFFF
