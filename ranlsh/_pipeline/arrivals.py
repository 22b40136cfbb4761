"""How the labels of a batch came: how late, and whether the model had asked for them."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from ranlsh._learners.contract import ARRIVAL, Arrivals

_LONGEST_DELAY = 2**53


def arrivals_of(names: Sequence[str | None], delay: ArrayLike, asked: ArrayLike) -> Arrivals | None:
    """None if every label came at once, and unasked."""
    if type(delay) is int and delay == 0 and asked is False:
        return None
    delays, flags = np.asarray(delay), np.asarray(asked)
    for name, values in (("delay", delays), ("asked", flags)):
        if values.shape not in ((), (len(names),)):
            raise ValueError(f"{name} needs one value, or one for each of {len(names)} records")
        if values.size and values.dtype.kind not in "biuf":
            raise ValueError(f"{name} must be numeric, not {values.flat[0]!r:.40} and the like")
    labelled = np.not_equal(np.array(names, object), np.array(None))
    delays = np.where(labelled, delays, 0)
    if not np.all((delays >= 0) & (delays <= _LONGEST_DELAY)):
        raise ValueError("delay counts labelled records, so it must be finite and at least 0")
    arrivals = np.empty(len(names), ARRIVAL)
    arrivals["delay"], arrivals["asked"] = delays, flags
    return arrivals
