"""Labels as users write them: one class in several spellings, or no classes at all."""

from collections.abc import Collection
from typing import Any

from ranlsh import class_key
from ranlsh_worker.settings import RecordSettings

_MOST_SPELLINGS = 8192
_SIGNS = ((200, 0.9, True), (1000, 0.5, True), (1000, 0.9, False))
"""Among so many labels, this share are different fractions, or else different numbers."""


class Spellings(dict[Any, Any]):
    """From a class's name in any spelling to the first that came, since a model takes all for one.

    `first` is the one that an option gives. Under `is_exact`, each spelling is its own class.
    """

    def __init__(self, first: str | None, is_exact: bool) -> None:
        super().__init__({None: None})
        self._is_exact = is_exact
        self._by_key = {} if first is None else {class_key(first): first}

    def __missing__(self, name: str) -> str:
        if self._is_exact or len(self) > _MOST_SPELLINGS:
            return name
        self[name] = first = self._by_key.setdefault(class_key(name), name)
        return first


def quantities_in_place_of_classes(
    classes: Collection[Any], labels: int, settings: RecordSettings
) -> str | None:
    """What to tell a user whose `labels` so far have been numbers that seldom come again."""
    if settings.has_exact_labels or 2 * len(classes) < labels:
        return None
    numbers = [number for each in classes if (number := _number(each)) is not None]
    are_fractions = 2 * sum(not number.is_integer() for number in numbers) > len(numbers)
    if not any(
        labels >= fewest and len(numbers) >= share * labels and are_fractions >= needs_fractions
        for fewest, share, needs_fractions in _SIGNS
    ):
        return None
    return (
        f"the labels look like quantities: {labels:,} of them have {len(classes):,} different "
        f"values, such as {numbers[0]:g}. ranlsh learns classes, so cut them into a few ranges. "
        f"If they are classes, give --categorical {settings.label_field}"
    )


def _number(label: Any) -> float | None:
    try:
        return float(label)
    except ValueError:
        return None
