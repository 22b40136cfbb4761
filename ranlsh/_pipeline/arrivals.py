"""How the labels of a batch came: how late, whether they were asked for, and with what weight."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from ranlsh._learners.contract import ARRIVAL, Arrivals

_LONGEST_DELAY = 2**53


def arrivals_of(
    names: Sequence[str | None], delay: ArrayLike, asked: ArrayLike, weight: ArrayLike
) -> Arrivals | None:
    """None if every label came at once, unasked, and for one record.

    What is given for a record without a label is not looked at.
    """
    if type(delay) is type(weight) is int and (delay, weight) == (0, 1) and asked is False:
        return None
    delays, flags, weights = np.asarray(delay), np.asarray(asked), np.asarray(weight)
    for name, values in (("delay", delays), ("asked", flags), ("weight", weights)):
        if values.shape not in ((), (len(names),)):
            raise ValueError(f"{name} needs one value, or one for each of {len(names)} records")
        if values.size and values.dtype.kind not in "biuf":
            raise ValueError(f"{name} must be numeric, not {values.flat[0]!r:.40} and the like")
    labelled = np.not_equal(np.array(names, object), np.array(None))
    delays, weights = np.where(labelled, delays, 0), np.where(labelled, weights, 1)
    if not np.all((delays >= 0) & (delays <= _LONGEST_DELAY)):
        raise ValueError("delay counts labelled records, so it must be finite and at least 0")
    if not np.all((weights >= 0) & np.isfinite(weights)):
        raise ValueError("weight counts records, so it must be finite and at least 0")
    arrivals = np.empty(len(names), ARRIVAL)
    arrivals["delay"], arrivals["asked"], arrivals["weight"] = delays, flags, weights
    return arrivals
