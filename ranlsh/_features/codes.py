"""Which whole numbers that look like quantities are worth reading as names too."""

import math
from collections.abc import Sequence

import numpy as np

from ranlsh._features.schema import Schema
from ranlsh._features.values import Fields, as_number

TELLING = 3.0
"""Standard errors of evidence that earn a field its terms."""
DOUBTFUL = 2
"""This many fields get terms on less, for terms take time."""
_EACH_VALUE = 4


def drop_doubtful_codes(schema: Schema, records: Sequence[Fields], classes: Sequence[int]) -> None:
    codes = [group for group in schema.groups if group.kind == "code"]
    if len(codes) > DOUBTFUL:
        evidence = {g.fields[0]: _evidence(g.fields[0], records, classes) for g in codes}
        doubtful = [group for group in codes if evidence[group.fields[0]] < TELLING]
        for group in sorted(doubtful, key=lambda g: -evidence[g.fields[0]])[DOUBTFUL:]:
            schema.groups.remove(group)


def _evidence(name: str, records: Sequence[Fields], classes: Sequence[int]) -> float:
    """Equal codes share their class more often than neighbouring ones do. Quantities do not."""
    values = np.array([as_number(record.get(name, "")) for record in records], float)
    # Records that came together are alike anyway, so they must not stay together.
    order = np.lexsort((np.arange(len(values)) * 0.618034 % 1, values))
    order = order[np.isfinite(values[order])]
    rank = np.arange(len(order)) - np.searchsorted(values[order], values[order])
    order = order[rank < _EACH_VALUE]
    is_equal, agrees = np.diff(values[order]) == 0, np.diff(np.take(classes, order)) == 0
    equal, unequal = agrees[is_equal], agrees[~is_equal]
    if not (len(equal) and len(unequal) and agrees.var()):
        return 0.0
    error = math.sqrt(agrees.var() * (1 / len(equal) + 1 / len(unequal)))
    return float((equal.mean() - unequal.mean()) / error)
