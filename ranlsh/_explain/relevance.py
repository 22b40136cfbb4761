"""How much each field contributes to the right answers."""

import math
from collections import Counter, defaultdict

import numpy as np

from ranlsh._explain.pieces import whole_field
from ranlsh._features.schema import Schema
from ranlsh._learners.adaptive.learner import AdaptiveLearner, Credits
from ranlsh._learners.contract import Learner

STANDARD_ERRORS = 2.0
"""What the units seem to gain from a field counts only beyond this, as it rests on few records."""


def relevance_by_field(schema: Schema, learner: Learner) -> dict[str, float]:
    """Shares that sum to 1, the largest first."""
    credits = learner.credits() if isinstance(learner, AdaptiveLearner) else None
    weights = _contributions(schema, credits) if credits else {}
    if not any(weights.values()):
        weights = _weights_in_distance(schema, learner)
    total = sum(weights.values()) or 1.0
    return {name: w / total for name, w in sorted(weights.items(), key=lambda item: -item[1])}


def _contributions(schema: Schema, credits: Credits) -> dict[str, float]:
    """A field that tempers another lowers the true class as a rule, and contributes too."""
    places = [(c.field, c.detail) if c.kind == "contrast" else (c.field,) for c in schema.columns]
    readings = [*places, *(group.fields for group in schema.groups)]
    numbers: dict[str, int] = {}
    shares = [
        (numbers.setdefault(whole_field(schema, name), len(numbers)), reading, 1 / len(names))
        for reading, names in enumerate(readings)
        for name in names
    ]
    if not shares:
        return {}
    fields, sources, parts = map(np.array, zip(*shares, strict=True))
    by_reading = np.zeros((3, len(readings)))
    by_reading[:, : len(places)] = np.array(credits[:3])[:, : len(places)]
    by_reading[0, len(places) : len(places) + len(credits.terms)] = credits.terms
    direct, units, variance = (np.bincount(fields, row[sources] * parts) for row in by_reading)
    beyond_chance = np.sqrt(np.maximum(units, 0) ** 2 - STANDARD_ERRORS**2 * variance + 0j).real
    return dict(zip(numbers, (np.abs(direct) + beyond_chance).tolist(), strict=True))


def _weights_in_distance(schema: Schema, learner: Learner) -> dict[str, float]:
    """For a model that keeps no credits, or has too few yet."""
    weights: defaultdict[str, float] = defaultdict(float)
    # A field counts as the mean of its categories: a record has one of them, not all.
    sizes = Counter(column.field for column in schema.columns)
    for column, weight in zip(schema.columns, learner.relevance() if sizes else (), strict=False):
        is_used = math.isfinite(column.scale) and column.kind != "counter"
        weights[whole_field(schema, column.field)] += is_used * float(weight) / sizes[column.field]
    for group in schema.groups:
        weights.update({name: 1.0 for name in group.fields if not weights.get(name)})
    return weights
