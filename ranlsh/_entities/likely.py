"""Which fields of a sample look like entities."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from ranlsh._entities.reading import ID_NAME, columns_of
from ranlsh._features.frames import as_records
from ranlsh._features.survey import are_dates, is_named_as_time

_LEAST_VALUES = 20
"""A field with fewer is a category, which a model learns well enough by name."""
_LEAST_REPEATS = 0.02
_LONGEST = 80
_NAMES = (
    *("account", "address", "buyer", "card", "client", "customer", "device", "driver", "host"),
    *("ip", "item", "machine", "member", "merchant", "patient", "player", "product", "seller"),
    *("sender", "sensor", "session", "shop", "store", "student", "terminal", "user", "vehicle"),
)


def likely_entities(records: Any) -> list[str]:
    """The fields that hold many names, of which some come again. Those with most come first.

    >>> likely_entities([{"card": f"c{n % 50}", "amount": n % 30, "ref": n} for n in range(200)])
    ['card']
    """
    columns = columns_of(as_records(records), ())
    values = {name: _distinct_names(name, column) for name, column in columns.items()}
    return sorted((name for name in values if values[name]), key=lambda name: -values[name])


def _distinct_names(name: str, column: Sequence[Any]) -> int:
    """0 unless they look like an entity's."""
    counts = Counter(each for each in column if type(each) in (str, int) and each != "")
    texts, total = [each.strip() for each in counts if isinstance(each, str)], counts.total()
    if len(counts) < _LEAST_VALUES or 2 * total < len(column) or is_named_as_time(name):
        return 0
    repeats = total - len(counts) - (max(counts.values()) - 1)  # One value may stand for "unknown".
    is_named = bool(ID_NAME.search(name)) or name.lower().split(".")[-1].split("_")[-1] in _NAMES
    if repeats < (1 if is_named else _LEAST_REPEATS * total):
        return 0
    words = [text for text in texts if not text.lstrip("+-").replace(".", "", 1).isdecimal()]
    if 2 * len(words) <= len(counts):
        return len(counts) if is_named else 0
    is_text = sum(len(text) > _LONGEST or text.count(" ") > 2 for text in words) > len(words) / 4
    return 0 if is_text or are_dates(words) else len(counts)
