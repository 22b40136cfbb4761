"""From a period's counts to the figures that people read. A figure without a basis is None."""

from heapq import nlargest
from typing import Any

import numpy as np

from ranlsh_worker.monitoring.metrics import SECONDS
from ranlsh_worker.monitoring.status.period import OTHER, Period
from ranlsh_worker.offline.probabilities import Curve

_CLASSES_SHOWN = 6
_MISTAKES_SHOWN = 5


def share(part: float, whole: float) -> float | None:
    """A correction can take back what an earlier period counted, so the result is held to 0..1."""
    return min(max(part / whole, 0), 1) if whole > 0 else None


def quality(period: Period, positive: str | None) -> dict[str, Any]:
    """`value` is the figure that matters most, and `baseline` what it is without any model."""
    weights = _class_weights(period)
    commonest = max(weights, key=weights.__getitem__, default=None)
    figures: dict[str, Any] = {
        "scored": max(int(period["scored"]), 0),
        "unscored": max(int(period["unscored"]), 0),
        "accuracy": share(period["correct"], period["weight"]),
        "commonest_class": commonest,
        "commonest_class_share": share(max(weights.values(), default=0), period["weight"]),
    }
    measure, baseline = "accuracy", "commonest_class_share"
    if positive is not None:
        measure, baseline = "average_precision", "positive_rate"
        positives = sum(period.positives.values())
        figures |= {
            "positive": positive,
            "positives": max(int(period["positives"]), 0),
            "positive_rate": share(positives, period["weight"]),
            "average_precision": _average_precision(period),
            "precision": share(period["found"], period["flagged"]),
            "recall": share(period["found"], positives),
        }
    return {"measure": measure, "value": figures[measure], "baseline": figures[baseline], **figures}


def evidence(period: Period, positive: str | None) -> float:
    """In labels. Under a positive class the rarer kind tells how much is known, ten to one."""
    if positive is None:
        return period["scored"]
    rarer = min(period["positives"], period["scored"] - period["positives"])
    return min(10 * rarer, period["scored"])


def selection_ratio(period: Period) -> float | None:
    return share(period["selected_records"], period["considered"])


def latency(period: Period, quantile: float) -> float | None:
    """In seconds, from the buckets of a histogram, as Prometheus would work it out."""
    if not period["chunk_duration_seconds_count"]:
        return None
    buckets = period.by_label("chunk_duration_seconds_bucket")
    reached = [buckets.get(str(float(edge)), 0) for edge in SECONDS]
    rank = quantile * period["chunk_duration_seconds_count"]
    return float(np.interp(rank, [0, *reached], [0, *SECONDS]))


def confusion(period: Period) -> dict[str, Any]:
    """Each row is a true class, and has the shares of its answers: by class, and last the rest."""
    weights = _class_weights(period)
    classes = nlargest(_CLASSES_SHOWN, weights, weights.__getitem__)
    rows = []
    for truth in classes:
        shares = [share(period.confusion[truth].get(c, 0), weights[truth]) or 0 for c in classes]
        rows.append([*shares, max(1 - sum(shares), 0)])
    mistakes = (
        (weight, truth, served)
        for truth in weights
        for served, weight in period.confusion[truth].items()
        if served not in (truth, OTHER) and weight > 0
    )
    return {
        "classes": classes,
        "rows": rows,
        "mistakes": [
            {"label": truth, "prediction": served, "share": share(weight, weights[truth])}
            for weight, truth, served in nlargest(_MISTAKES_SHOWN, mistakes)
        ],
    }


def _class_weights(period: Period) -> dict[str, float]:
    weights = {truth: sum(answers.values()) for truth, answers in period.confusion.items()}
    return {truth: weight for truth, weight in weights.items() if weight > 0}


def _average_precision(period: Period) -> float | None:
    bins = sorted(period.positives.keys() | period.negatives.keys(), reverse=True)
    kinds = (period.positives, period.negatives)
    weights = np.maximum([[kind.get(each, 0) for each in bins] for kind in kinds], 0.0)
    if not weights.any(axis=1).all():
        return None
    return Curve(*weights[:, weights.any(axis=0)].cumsum(axis=1)).average_precision()
