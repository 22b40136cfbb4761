"""Readings of two fields together."""

from itertools import combinations

import numpy as np

from ranlsh._features.adoption import MAX_GROUPS
from ranlsh._features.scales import known_scale
from ranlsh._features.schema import Column, Group, Schema
from ranlsh._learners.contract import Floats

PAIRED_FIELDS = 10
CONTRASTED_FIELDS = 32
MAX_CONTRASTS = 4
CORRELATION = 0.8


def add_pairs(schema: Schema) -> None:
    """Give terms to pairs of categories. Two fields with columns need none: the units see both."""
    read = {(group.kind, *group.fields) for group in schema.groups}
    names = [group.fields[0] for group in schema.groups if group.kind in ("category", "id")]
    names = [name for name in names if read.isdisjoint([("words", name), ("time", name)])]
    ids = {name for name in names if ("id", name) in read}
    wanted = ids | {name for name in names if name in schema.closed or schema.type_of(name)}
    chosen = names if len(names) <= PAIRED_FIELDS else [name for name in names if name in wanted]
    for pair in combinations(sorted(chosen[:PAIRED_FIELDS]), 2):
        is_new = ("pair", *pair) not in read and len(schema.groups) < MAX_GROUPS
        if is_new and (wanted.intersection(pair) if ids.isdisjoint(pair) else wanted >= {*pair}):
            schema.groups.append(Group("pair", list(pair)))


def add_contrasts(schema: Schema, x: Floats) -> bool:
    """Where two numbers go together, how far they part is lost in the distance between records.

    So it gets a column. Returns whether any did.
    """
    numbers = [i for i, column in enumerate(schema.columns) if column.kind == "number"]
    numbers = [i for i in numbers if not known_scale(schema.columns[i].field)]
    if not 2 <= len(numbers) <= CONTRASTED_FIELDS:
        return False
    z = x[:, numbers].astype(np.float64)
    z -= z.mean(axis=0)
    covariance = np.einsum("ri,rj->ij", z, z) / len(z)
    deviations = np.sqrt(covariance.diagonal()) + 1e-9
    strength = np.triu(np.abs(covariance) / np.outer(deviations, deviations), 1)
    strength[strength > 0.9995] = 0  # A copy, give or take rounding.
    before = len(schema.columns)
    while len(schema.columns) < before + MAX_CONTRASTS and strength.max() > CORRELATION:
        a, b = np.unravel_index(strength.argmax(), strength.shape)
        slope = float(np.sign(covariance[a, b]) * deviations[a] / deviations[b])
        first, second = (schema.columns[numbers[i]].field for i in (a, b))
        scale = float((z[:, a] - slope * z[:, b]).std())
        schema.columns.append(Column(first, "contrast", second, slope, scale, uses=len(z)))
        strength[[a, b]] = strength[:, [a, b]] = 0
    return len(schema.columns) > before
