"""A record's terms."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ranlsh._features import clock
from ranlsh._features.dense import set_column
from ranlsh._features.plan import CATEGORY, CODE, LETTERS, NOWHERE, PAIR, TIME, WORDS, Plan
from ranlsh._features.survey import Doubles
from ranlsh._features.text import GRAM, Characters, Keys, combine, count_digits, gram_at, next_word
from ranlsh._learners.contract import Floats, Ints
from ranlsh._native.compiler import step

TERMS_PER_CHARACTER = 4
TERMS_PER_GROUP = 2
"""Together these bound the terms of a batch."""
_WEEKDAYS = 100

TermList = NDArray[Any]


class Row(NamedTuple):
    """One record's cells, with a place for each slot. A missing text is empty."""

    numbers: Doubles
    bounds: Ints
    keys: Keys
    placed: NDArray[np.bool_]
    """Filled with whether each text has a column."""
    chars: Characters
    kinds: NDArray[np.uint8]
    names: Keys
    """Filled with the first key of each group, for the pairs that follow it."""


@step
def list_terms(plan: Plan, row: Row, x: Floats, labelled: bool, out: TermList, at: int) -> int:
    """Write the terms of every group but the first from `at` on, and return their end."""
    for number in range(1, len(plan.groups)):
        group, first = plan.groups[number], at
        start = end = 0
        if group.text != NOWHERE:
            start, end = row.bounds[group.text, 0], row.bounds[group.text, 1]
        if group.kind == CODE:
            if abs(row.numbers[group.number]) < 2**63:
                at = put(out, at, np.uint64(np.int64(row.numbers[group.number])))
        elif group.kind == TIME:
            at = _list_time(plan, group, row, x, labelled, out, at)
        elif group.kind == PAIR:
            one, other = row.names[group.first], row.names[group.second]
            if one or other:
                at = put(out, at, combine(one, other))
        elif start == end:
            pass
        elif group.kind == CATEGORY:
            if group.is_always or not row.placed[group.text]:
                at = put(out, at, row.keys[group.text])
        elif group.kind == WORDS:
            at = _list_words(row, start, end, out, at)
        elif group.kind == LETTERS:
            for i in range(start - 1, max(end - GRAM + 2, start)):
                at = put(out, at, gram_at(row.chars, i, start, end))
        finish_group(plan, number, out, first, at)
        plan.group_tallies[number] += labelled and at > first
        row.names[number] = out[first].key if at > first else 0
    return at


@step
def _list_words(row: Row, start: int, end: int, out: TermList, at: int) -> int:
    """The text's rough length, each word, the shape of one with digits, and each pair of words."""
    at = put(out, at, np.uint64(3 * math.log(end - start)))
    last_end, last_key = start, np.uint64(0)
    while last_end < end:
        first, after, key = next_word(row.chars, row.kinds, last_end, end)
        at = put(out, at, key)
        at = put(out, at, combine(last_key, key))
        digits = count_digits(row.chars, first, after)
        if digits:
            at = put(out, at, combine(np.uint64(digits), np.uint64(after - first)))
        last_end, last_key = after, key
    return at


@step
def _list_time(
    plan: Plan, group: Any, row: Row, x: Floats, labelled: bool, out: TermList, at: int
) -> int:
    """The hour and the weekday. The hour is also a point on a circle, in two columns."""
    hour, weekday = -1.0, -1
    if group.number != NOWHERE:
        hour, weekday = clock.of_epoch_time(row.numbers[group.number])
    if group.text != NOWHERE and hour < 0:
        start, end = row.bounds[group.text, 0], row.bounds[group.text, 1]
        hour, weekday = clock.of_text(row.chars, start, end)
    if weekday >= 0:
        at = put(out, at, np.uint64(_WEEKDAYS + weekday))
    if hour >= 0:
        at = put(out, at, np.uint64(hour))
        if group.sine != NOWHERE and group.cosine != NOWHERE:
            set_column(plan, group.sine, math.sin(hour * math.pi / 12), x, labelled)
            set_column(plan, group.cosine, math.cos(hour * math.pi / 12), x, labelled)
    return at


@step
def put(out: TermList, at: int, key: Any) -> int:
    out[np.uint64(at)].key = key ^ key >> np.uint64(32)
    return at + 1


@step
def finish_group(plan: Plan, number: int, out: TermList, first: int, end: int) -> None:
    """Set a group's terms apart from other groups', and give them together a length of 1."""
    value = np.float32(1) / np.sqrt(np.float32(max(end - first, 1)))
    seed = plan.groups[number].seed
    for at in range(first, end):
        term = out[np.uint64(at)]
        term.key = combine(seed, np.uint64(term.key))
        term.group, term.value = number, value
