"""Older model files, as today's version would hold them. Their constants are spelled out here."""

import numpy as np

from ranlsh._learners.contract import State

_SHAPED_BY = {"knots": 49, "knots_per_deviation": 6, "curved_features": 128, "directions": 16}
_BLOCK = 64
_TRUSTED_USES = 64
"""Version 1 did not count a column's uses."""


def from_version_1(old: State) -> State:
    """The model goes on without terms, and tells categories apart by case, as it did."""
    same = ("kind", "settings", "classes", "version", "selected", "first_records", "first_classes")
    learner = old["learner"]
    return {name: old[name] for name in same} | {
        "schema": _schema(old["columns"]),
        "vectors": {"length": old["vector_length"], "support": old["version"]},
        "refused_classes": [],
        "warnings": [],
        "learner": _network(learner) if learner and old["kind"] == "adaptive" else learner,
    }


def _schema(old: State) -> State:
    categories = {
        place: text for places in old["categories"].values() for text, place in places.items()
    }
    scales = zip(old["names"], old["centres"], old["scales"], strict=True)
    columns = [
        {
            "field": name,
            "kind": "category" if place in categories else "number",
            "detail": categories.get(place, ""),
            "centre": centre,
            "scale": scale,
            "uses": _TRUSTED_USES,
        }
        for place, (name, centre, scale) in enumerate(scales)
    ]
    return {
        "terms": False,
        "folds": False,
        "columns": columns,
        "groups": [{"kind": "other", "fields": []}],
        "ignored": old["ignored"],
        "strays": old["strays"],
        "tallies": {"count": np.zeros(len(columns))},
    }


def _network(old: State) -> State:
    """Version 1 held the kernels' arrays as they lay in memory."""
    arrays = {name: array for name, array in old.items() if "." in name or name == "relevance"}
    scalars = {name: array.item() for name, array in old.items() if name not in arrays}
    features, classes, units = scalars["features"], scalars["classes"], np.arange(scalars["units"])
    knots, curved = _SHAPED_BY["knots"], _SHAPED_BY["curved_features"]
    slopes = 1 + np.arange(features) + knots * np.minimum(np.arange(features), curved)
    curves = slopes[:curved, None] + 1 + np.arange(knots)
    weights, squares = arrays.pop("additive.weights")[:, :classes], arrays.pop("additive.squares")
    keys, streaks = arrays.pop("hash.keys"), arrays.pop("hash.streaks")
    used = np.flatnonzero(keys)
    return {
        **arrays,
        **{name: array[:classes] for name, array in arrays.items() if name.startswith("classes.")},
        "shaped_by": _SHAPED_BY,
        "scalars": scalars | {"is_format_1": 1},
        "relevance": old["relevance"][:features],
        "units.centres": old["units.centres"][:, :features],
        "units.weights": old["units.weights"][:, :classes],
        "hash.axes": old["hash.axes"][:features],
        "hash.codes": old["hash.codes"][units // _BLOCK, :, units % _BLOCK],
        "buckets": {"slots": used, "keys": keys[used], "streaks": streaks[used]},
        "bias": weights[0],
        "bias_square": float(squares[0]),
        "slopes": weights[slopes],
        "slope_squares": squares[slopes],
        "curves": weights[curves],
        "curve_squares": squares[curves],
    }
