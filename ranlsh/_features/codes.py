"""Which whole numbers that look like quantities are worth reading as names too."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ranlsh._features.schema import Schema
from ranlsh._features.survey import Doubles
from ranlsh._features.values import Fields, as_number
from ranlsh._native.compiler import kernel

TELLING = 3.0
"""Standard errors of evidence that earn a field its terms."""
DOUBTFUL = 2
"""This many fields get terms on less, for terms take time."""
_EACH_VALUE = 4


def drop_doubtful_codes(schema: Schema, records: Sequence[Fields], classes: Sequence[int]) -> None:
    codes = [group for group in schema.groups if group.kind == "code"]
    if len(codes) > DOUBTFUL:
        evidence = _evidence_by_field([group.fields[0] for group in codes], records, classes)
        doubtful = [group for group in codes if evidence[group.fields[0]] < TELLING]
        for group in sorted(doubtful, key=lambda g: -evidence[g.fields[0]])[DOUBTFUL:]:
            schema.groups.remove(group)
        schema.clear_tallies()


def _evidence_by_field(
    names: list[str], records: Sequence[Fields], classes: Sequence[int]
) -> dict[str, float]:
    # Records that came together are alike anyway, so they must not stay together.
    shuffle = np.argsort(np.arange(len(records)) * 0.618034 % 1, kind="stable")
    labels, evidence = np.take(classes, shuffle), {}
    for name in names:
        column: list[Any] = [record.get(name) for record in records]
        if str in set(map(type, column)):
            column = list(map(as_number, column))
        values = np.array(column, float)[shuffle]
        order = np.argsort(values, kind="stable")
        evidence[name] = _evidence(values[order], labels[order])
    return evidence


@kernel
def _evidence(ordered: Doubles, labels: NDArray[np.int64]) -> float:
    """Equal codes share their class more often than neighbouring ones do. Quantities do not."""
    equal = unequal = equal_agree = unequal_agree = last = 0
    for i in range(1, len(ordered)):
        if math.isnan(ordered[i]) or (i >= _EACH_VALUE and ordered[i] == ordered[i - _EACH_VALUE]):
            continue
        agrees = labels[i] == labels[last]
        if ordered[i] == ordered[last]:
            equal, equal_agree = equal + 1, equal_agree + agrees
        else:
            unequal, unequal_agree = unequal + 1, unequal_agree + agrees
        last = i
    share = (equal_agree + unequal_agree) / max(equal + unequal, 1)
    if not (equal and unequal and 0 < share < 1):
        return 0.0
    error = math.sqrt(share * (1 - share) * (1 / equal + 1 / unequal))
    return (equal_agree / equal - unequal_agree / unequal) / error
