"""How much each field counts."""

import math
from collections import Counter, defaultdict

from ranlsh._features.schema import Schema
from ranlsh._learners.adaptive.learner import AdaptiveLearner
from ranlsh._learners.contract import Learner


def relevance_by_field(schema: Schema, learner: Learner) -> dict[str, float]:
    """Columns count by their weight in the distance, and terms by how far they move the logits."""
    weights: defaultdict[str, float] = defaultdict(float)
    if schema.columns:
        # A field counts as the mean of its categories: a record has one of them, not all.
        sizes = Counter(column.field for column in schema.columns)
        for column, weight in zip(schema.columns, learner.relevance().tolist(), strict=True):
            is_used = math.isfinite(column.scale) and column.kind != "counter"
            weights[column.field] += is_used * weight / sizes[column.field]
    total = sum(weights.values()) or 1.0
    weights.update({name: weight / total for name, weight in weights.items()})
    if isinstance(learner, AdaptiveLearner):
        for group, effect in zip(schema.groups, learner.group_effects(), strict=False):
            for name in group.fields:
                weights[name] += effect / len(group.fields)
    total = sum(weights.values()) or 1.0
    return {name: w / total for name, w in sorted(weights.items(), key=lambda item: -item[1])}
