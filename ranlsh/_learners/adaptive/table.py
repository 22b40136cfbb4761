"""The upkeep of the terms: room in their table, and rest for the groups that do not help."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ranlsh._learners.adaptive.state import FREE, GROUP, ROW, ROW_SLOTS, SLOT, TermTable
from ranlsh._native.index import index_of

MOST_TERMS = 1 << 18
MOST_SLOTS = 3 << 20
"""In all rows together. This bounds the table's memory, however many classes there are."""
FEWEST_TERMS = 256

STEPS = {
    "words": (0.55, 0.005),
    "letters": (0.55, 0.005),
    "other": (0.25, 0.01),
    "phrase": (0.07, 0.01),
    "category": (0.1, 0.01),
    "id": (0.1, 0.01),
    "code": (0.12, 0.5),
    "time": (0.15, 2.0),
    "pair": (0.055, 0.01),
}
"""For each kind of group, its rate and the damping of its first steps."""
TEXT = ("words", "letters")
NAMES = (*TEXT, "category")
"""A record is unfamiliar if many of these are new. A phrase, which is a whole text, always is."""
TEXT_MARGIN = 2.0
LEAST_LESSON, TEXT_LESSON = 0.005, 0.3
EMBEDDING_WIDTH = 256
TRUST_BESIDE_EMBEDDING = 0.1
"""Words overfit the first labels, which an embedding does not. So there they must earn trust."""
USELESS = 0.2
FIRST_VERDICT = 1024
LONGEST_REST = 65536


def new_table(rows: NDArray[Any], slots: NDArray[Any], width: int, spare: int = 0) -> TermTable:
    """A table of these rows, with `width` slots in each and room for `spare` more."""
    count = len(rows)
    capacity = FEWEST_TERMS
    while capacity <= count + spare:
        capacity *= 4
    capacity = min(capacity, most_terms(width))
    table = TermTable(
        index_of(rows["key"].copy(), np.arange(count), capacity),
        np.zeros(capacity, ROW),
        np.zeros((capacity, width), SLOT),
    )
    table.slots["label"][:count, slots.shape[1] :] = table.slots["label"][count:] = FREE
    _raw(table.rows[:count])[:] = _raw(rows)
    _raw(table.slots)[:count, : slots.shape[1] * SLOT.itemsize] = _raw(slots)
    return table


def _raw(records: NDArray[Any]) -> NDArray[np.uint8]:
    """NumPy copies bytes many times faster than records."""
    return records.view(np.uint8)


def empty_table() -> TermTable:
    return new_table(np.zeros(0, ROW), np.zeros((0, 2), SLOT), 2)


def most_terms(width: int) -> int:
    return min(MOST_TERMS, MOST_SLOTS // width)


def width_for(classes: int) -> int:
    return min(max(1 << (classes - 1).bit_length(), 2), ROW_SLOTS)


def with_room(table: TermTable, count: int, width: int, spare: int) -> tuple[TermTable, int]:
    """The table and its count of rows. At its limit it drops the least useful quarter."""
    rows, slots = table.rows[:count], table.slots[:count]
    if count + spare > most_terms(width):
        worth = rows["uses"] + 8 * np.abs(slots["weight"]).max(axis=1)
        kept = np.sort(np.argsort(worth, kind="stable")[-(most_terms(width) * 3 // 4) :])
        rows, slots = rows[kept], slots[kept]
        rows["uses"] *= 0.75
    return new_table(rows, slots, width, spare), len(rows)


def renumbered(slots: NDArray[Any], kept: Sequence[int], classes: int) -> NDArray[Any]:
    """These slots without the classes that were not kept."""
    numbers = np.full(classes + 1, FREE)
    numbers[kept] = range(len(kept))
    slots = slots.copy()
    slots["label"] = numbers[slots["label"]]
    slots[slots["label"] == FREE] = (FREE, 0, 0, 0)
    return np.take_along_axis(slots, np.argsort(slots["label"] == FREE, 1, kind="stable"), 1)


def new_groups(kinds: Sequence[str], features: int = 0) -> NDArray[Any]:
    groups = np.zeros(len(kinds), GROUP)
    groups["rate"], groups["damping"] = np.reshape([STEPS[kind] for kind in kinds], (-1, 2)).T
    groups["trust"] = 1
    groups["is_name"] = [kind in NAMES for kind in kinds]
    groups["is_text"] = [kind in TEXT for kind in kinds]
    if features >= EMBEDDING_WIDTH:
        groups["trust"][groups["is_text"] == 1] = TRUST_BESIDE_EMBEDDING
    return groups


def suit_to_text(scalars: NDArray[Any], groups: NDArray[Any]) -> None:
    """Text is nearly separable, so learning would stop at the first weights that get it right.

    Hence a margin. That leaves every record some error, and its many terms make a step costly.
    """
    trust = groups["trust"][groups["is_text"] == 1].max(initial=0)
    share = min(float(trust), 1) ** 2
    scalars["margin"] = TEXT_MARGIN * share
    scalars["least_lesson"] = max(TEXT_LESSON * share, LEAST_LESSON)
    scalars["owed"] = np.minimum(scalars["owed"], scalars["least_lesson"] / 2)


def rest_useless_groups(groups: NDArray[Any], clock: int) -> None:
    """A group that is not trusted, or whose terms never come again, costs nothing for a while."""
    if clock < FIRST_VERDICT:
        return
    never_again = (groups["met"] >= 4096) & (1000 * groups["known"] < groups["met"])
    useless = (groups["met"] > 0) & (never_again | (groups["trust"] < USELESS))
    useless[:1] = False  # There a new field has its first chance.
    groups["wakes"][useless] = clock + min(3 * clock, LONGEST_REST)
    groups["credit"][useless] = 0
    groups["met"] = groups["known"] = 0
