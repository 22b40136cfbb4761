"""Records out: a batch of predictions as the records of the predictions topic.

Most of an output comes from a small set of values: a class, a rounded share, a status. Those are
encoded once, and each record is joined from the pieces, which is quicker than encoding a map.
"""

from collections.abc import Iterable, Iterator
from functools import cache
from itertools import repeat
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ranlsh import Predictions, class_name
from ranlsh_worker.serde.codecs import Codec

_STEPS = 10_000
"""Shares are rounded to four decimals."""
_FIELDS = 9

Column = Iterable[bytes]


class Answers:
    def __init__(self, predictions: Predictions, top: int) -> None:
        self._predictions = predictions
        classes, shares = predictions.top(top)
        self._shares = _in_steps(shares)
        # A class of share zero is left out: some of those only a later record introduced.
        self._classes = np.where(self._shares > 0, classes, -1)
        self._names = list(map(class_name, predictions.classes))
        self.class_names: list[str | None] = _pick([*self._names, None], self._classes[:, 0])

    def encode(
        self, codec: Codec, ids: Iterable[Any], partition: int, offsets: Iterable[int]
    ) -> Iterator[bytes]:
        predictions, encode, shares = self._predictions, codec.encode, _encoded_shares(codec)

        def key(name: str) -> bytes:
            return codec.comma + encode(name) + codec.colon

        labels = [*predictions.classes, None]
        verdicts = [key("prediction") + encode(label) + key("confidence") for label in labels]
        sizes = range(self._classes.shape[1] + 1)
        openings = [key("probabilities") + codec.open_map(size) for size in sizes]
        statuses = [key("status") + encode(status) for status in ("warming_up", "ready")]
        columns = [
            repeat(codec.open_map(_FIELDS) + encode("id") + codec.colon),
            map(encode, ids),
            repeat(key("partition") + encode(partition) + key("offset")),
            map(encode, offsets),
            _pick(verdicts, self._classes[:, 0]),
            _pick(shares, self._shares[:, 0]),
            _pick(openings, np.count_nonzero(self._shares, axis=1)),
            *self._probabilities(codec),
            repeat(codec.close_map + key("similarity")),
            _pick(shares, _in_steps(predictions.similarity)),
            _pick([status + key("model_version") for status in statuses], predictions.ready),
            map(encode, predictions.versions.tolist()),
            repeat(codec.close_map),
        ]
        return map(b"".join, zip(*columns, strict=False))

    def _probabilities(self, codec: Codec) -> Iterator[Column]:
        keys = [codec.encode(name) + codec.colon for name in self._names]
        later_keys = [codec.comma + key for key in keys]
        for rank, (classes, shares) in enumerate(zip(self._classes.T, self._shares.T, strict=True)):
            yield _pick([*(later_keys if rank else keys), b""], classes)
            yield _pick(_encoded_shares(codec), np.where(shares, shares, -1))


@cache
def _encoded_shares(codec: Codec) -> NDArray[np.object_]:
    """By step, and lastly nothing."""
    return np.array([*(codec.encode(step / _STEPS) for step in range(_STEPS + 1)), b""], object)


def _in_steps(shares: NDArray[Any]) -> NDArray[np.intp]:
    return np.asarray(np.rint(shares * _STEPS).clip(0, _STEPS), np.intp)


def _pick(choices: Any, indices: NDArray[Any]) -> list[Any]:
    picked: list[Any] = np.asarray(choices, object).take(indices).tolist()
    return picked
