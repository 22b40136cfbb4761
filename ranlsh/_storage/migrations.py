"""Older model files, each as the next version would hold it. Their constants are spelled out."""

import numpy as np

from ranlsh._learners.contract import State

_SHAPED_BY = {"knots": 49, "knots_per_deviation": 6, "curved_features": 128, "directions": 16}
_BLOCK = 64
_TRUSTED_USES = 64
"""Version 1 did not count a column's uses."""


def from_version_1(old: State) -> State:
    same = ("kind", "settings", "classes", "version", "selected", "first_records", "first_classes")
    learner = old["learner"]
    return {name: old[name] for name in same} | {
        "schema": _schema(old["columns"]),
        "vectors": {"length": old["vector_length"], "support": old["version"]},
        "refused_classes": [],
        "warnings": [],
        "learner": _network(learner) if learner and old["kind"] == "adaptive" else learner,
    }


def from_version_2(old: State) -> State:
    """Version 2 had no weights. It also let a model of version 1 go on by that version's rules."""
    schema = {name: value for name, value in old["schema"].items() if name != "folds"}
    schema |= {"forms": {}, "prose": {}}  # So only a field that is new is unpacked or cleaned.
    new = old | {
        "schema": schema,
        "first_arrivals": [(*arrival, 1.0) for arrival in old.get("first_arrivals", [])],
    }
    if old["kind"] == "adaptive":
        schema["terms"] = True
        new["learner"] = old["learner"] and _with_terms(_with_weights(old["learner"]))
    return new


STEPS = (from_version_1, from_version_2)


def _with_weights(network: State) -> State:
    scalars = {name: value for name, value in network["scalars"].items() if name != "is_format_1"}
    network = network | {
        "scalars": scalars | {"mass": float(scalars["clock"])},
        "classes.mass": network["classes.records"].astype(float),
    }
    if "late" in network:
        network["late"] = network["late"] | {"past": _with_weights(network["late"]["past"])}
    return network


def _with_terms(network: State) -> State:
    """A network of version 1 lacks even the first group, that of fields without a reading."""
    if "terms" in network:
        rows = dict(network["terms"]["rows"])
        rows["changed"] = rows.pop("born", np.zeros(len(rows["key"]), np.int64))
        network = network | {"terms": network["terms"] | {"rows": rows}}
    if len(network.get("groups", {}).get("trust", ())):
        return network
    first = {"rate": 0.25, "damping": 0.01, "trust": 1.0}
    return network | {"groups": {name: np.array([value]) for name, value in first.items()}}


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
        "types": {},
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
        "scalars": scalars,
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
