"""The fields of an entity's past have scales that are known beforehand.

A model's first records would give the wrong ones, for then no entity has much of a past.
"""

MARK = "::"
"""It follows the kind in such a field's name, as in `card::amount:ratio`."""

_SCALES = {
    "gap": (10.0, 6.0),
    "count": (0.0, 2.0),
    "count_1d": (1.0, 3.0),
    "count_30d": (3.0, 6.0),
    "labels": (2.0, 6.0),
    "last": (0.0, 0.7),
    "recent": (0.0, 0.35),
    "since_positive": (18.0, 4.0),
    "odds": (0.0, 1.0),
    "usual_share": (0.0, 0.5),
    "z": (0.0, 1.0),
    "largest_z": (1.0, 0.35),
    "mean_z": (0.5, 0.25),
    "ratio": (1.0, 0.7),
    "last4": (1.0, 0.5),
    "last16": (1.0, 0.4),
    "share": (0.5, 0.7),
    "variety": (0.5, 1.0),
}
"""By the last part of a name, the centre and the scale. A missing value counts as the centre."""


def known_scale(field: str) -> tuple[float, float] | None:
    if MARK not in field:
        return None
    way = field.rpartition(":")[2]
    return _SCALES.get(way) or _SCALES.get(way.partition("_")[0])
