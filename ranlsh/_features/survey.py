"""What the values seen in a field say about how to encode it."""

import math
import re
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ranlsh._native.compiler import kernel

FLAG_SCALE = 0.7
"""A two-valued column is divided by this share of the gap between its values."""
LARGEST = 1e300
SMALLEST = 1e-300
THREE_YEARS = 1e8
ENOUGH = 32
"""Values needed to call a field an identifier or a timestamp."""

_DATE = re.compile(
    r"\d{4}[-/]\d\d[-/]\d\d|\d\d?[-.]\d\d?[-.]\d{4}|\d\d?/\d\d?/\d\d|\d\d?:\d\d:\d\d"
    r"|(\w{3}, )?(\d\d?[- ][A-Za-z]{3,9}[- ]|[A-Z][a-z]{2,8} \d\d?, )(19|20)\d\d\b"
)
_ID_NAME = re.compile(r"(?i:(\b|_)(id|uid|key|no|number|ref|index))$|[a-z](Id|ID|Number)$")
_TIME_NAME = re.compile(r"(?i:time|timestamp|date|(\b|_)(t|ts|at))$")


def centre_and_scale(numbers: Sequence[float]) -> tuple[float, float]:
    """The mean and deviation, with wild values pulled in.

    The scale is at least a sixth of the range, and infinite for a constant.
    """
    values = np.array(numbers)
    values.sort()
    return _centre_and_scale(values)


@kernel
def _centre_and_scale(ordered: NDArray[np.float64]) -> tuple[float, float]:
    count = len(ordered)
    low, high = min(max(ordered[0], -LARGEST), LARGEST), max(min(ordered[-1], LARGEST), -LARGEST)
    for tail, reach in (count // 100 + 1, 3), (count // 10 + 1, 8):
        bulk = ordered[-1 - tail] - ordered[tail] if count > 4 * tail else 0.0
        if bulk > 0:
            low = max(low, ordered[tail] - reach * bulk)
            high = min(high, ordered[-1 - tail] + reach * bulk)
    span = high - low
    if not span > SMALLEST:
        return low, math.inf
    mean = mean_square = 0.0
    two_valued = True
    for value in ordered:
        share = (min(max(value, low), high) - low) / span
        mean += share / count
        mean_square += share * share / count
        two_valued &= share == 0 or share == 1
    deviation = math.sqrt(max(mean_square - mean * mean, 1 / 36))
    return low + span * mean, span * (FLAG_SCALE if two_valued else deviation)


def reason_to_ignore(name: str, numbers: Sequence[float], texts: Sequence[str]) -> str | None:
    """Spot a field whose values will not come again, given in their order of arrival."""
    if len(texts) >= max(ENOUGH, len(numbers)):
        if all(map(_DATE.match, texts)):
            return "timestamp"
        return "identifier" if len(set(texts)) > 0.9 * len(texts) else None
    if len(numbers) < ENOUGH:
        return None
    if _is_epoch_time(numbers, math.inf if _TIME_NAME.search(name) else THREE_YEARS):
        return "timestamp"
    distinct = len(set(numbers)) / len(numbers)
    if distinct < 0.2:
        return None
    values = np.array(numbers)
    rising = np.count_nonzero(values[16:] > values[:-16]) >= 0.98 * (len(values) - 16)
    if rising and _TIME_NAME.search(name):
        return "timestamp"
    named = distinct > 0.9 and _ID_NAME.search(name)
    return "identifier" if (rising or named) and _are_whole(values) else None


def _is_epoch_time(numbers: Sequence[float], longest_span: float) -> bool:
    """Between 2001 and 2049, in seconds or a thousandth, millionth or billionth of one."""
    return numbers[0] >= 1e9 and any(
        min(numbers) >= 1e9 * unit
        and max(numbers) <= min(2.5e9 * unit, min(numbers) + longest_span * unit)
        for unit in (1, 1e3, 1e6, 1e9)
    )


def _are_whole(values: NDArray[np.float64]) -> bool:
    return bool((values == np.rint(values)).all())
