"""What the values seen in a field say about it."""

import math
import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ranlsh._features.schema import MAX_MARKERS
from ranlsh._native.compiler import kernel

Doubles = NDArray[np.float64]

FLAG_SCALE = 0.7
"""A two-valued column is divided by this share of the gap between its values."""
LARGEST = 1e300
SMALLEST = 1e-300
THREE_YEARS = 1e8
ENOUGH = 32
"""Values needed to call a field an identifier or a timestamp."""

_DATE = re.compile(
    r"\d{4}[-/]\d\d[-/]\d\d|\d\d?[-.]\d\d?[-.]\d{4}|\d\d?/\d\d?/\d\d|\d\d?:\d\d(:\d\d|$)"
    r"|(\w{3}, )?(\d\d?[- ][A-Za-z]{3,9}[- ]|[A-Z][a-z]{2,8} \d\d?, )(19|20)\d\d\b"
)
_LONGEST_DATE = 40
_SERIAL = re.compile(r"[A-Za-z0-9_:-]+")
_DIGITS = re.compile(r"\d")
_ID_NAME = re.compile(r"(?i:(\b|_)(id|uid|key|no|number|ref|index))$|[a-z](Id|ID|Number)$")
_TIME_NAME = re.compile(r"(?i:time|timestamp|date|(\b|_)(t|ts|at))$")


class Spread(NamedTuple):
    centre: float
    scale: float
    """At least a sixth of the range, and infinite for a constant."""
    low: float
    high: float
    distinct: int
    whole: bool


def spread_of(numbers: Sequence[float] | Doubles) -> Spread:
    """The mean and deviation, with wild values pulled in."""
    return Spread(*_spread(np.sort(numbers)))


@kernel
def _spread(ordered: Doubles) -> tuple[float, float, float, float, int, bool]:
    count, distinct, whole = len(ordered), 0, True
    for i in range(count):
        distinct += i == 0 or ordered[i] != ordered[i - 1]
        whole &= ordered[i] == np.floor(ordered[i])
    low, high = min(max(ordered[0], -LARGEST), LARGEST), max(min(ordered[-1], LARGEST), -LARGEST)
    for tail, reach in (count // 100 + 1, 3), (count // 10 + 1, 8):
        bulk = ordered[-1 - tail] - ordered[tail] if count > 4 * tail else 0.0
        if bulk > 0:
            low = max(low, ordered[tail] - reach * bulk)
            high = min(high, ordered[-1 - tail] + reach * bulk)
    span = high - low
    if not span > SMALLEST:
        return low, math.inf, ordered[0], ordered[-1], distinct, whole
    mean = mean_square = 0.0
    two_valued = True
    for value in ordered:
        share = (min(max(value, low), high) - low) / span
        mean += share / count
        mean_square += share * share / count
        two_valued &= share == 0 or share == 1
    deviation = FLAG_SCALE if two_valued else math.sqrt(max(mean_square - mean * mean, 1 / 36))
    return low + span * mean, span * deviation, ordered[0], ordered[-1], distinct, whole


def find_markers(numbers: Doubles) -> list[float]:
    """The few values that come again and again, far outside the range of all the others."""
    return _markers(np.sort(numbers))


@kernel
def _markers(ordered: Doubles) -> list[float]:
    values, counts = _runs(ordered)
    for count in range(MAX_MARKERS, 0, -1):
        for below in range(count + 1):
            end = len(values) - (count - below)
            if end - below < 3:
                continue
            reach = (2 if end - below > 8 else 20) * (values[end - 1] - values[below])
            markers = [
                values[i]
                for i in range(len(values))
                if counts[i] > 1
                and not values[below] - reach <= values[i] <= values[end - 1] + reach
            ]
            if len(markers) == count:
                return markers
    return [0.0][:0]


def are_lumpy(numbers: Doubles) -> bool:
    """Whether whole numbers come again far more often than their neighbours come, as names do."""
    return _are_lumpy(np.sort(numbers))


@kernel
def _are_lumpy(ordered: Doubles) -> bool:
    values, counts = _runs(ordered)
    counts[counts.argmax()] = 0  # A quantity too may have one usual value.
    gap, repeats, neighbours = 0, 0, 0.0
    for i in range(1, len(values)):
        gap = math.gcd(gap, int(values[i] - values[i - 1]))
    for i in range(len(values)):
        repeats += max(counts[i] - 1, 0)
        if i and values[i] - values[i - 1] == gap:
            neighbours += math.sqrt(counts[i] * counts[i - 1])
    return bool(repeats > 1.5 * neighbours + 16)


@kernel
def _runs(ordered: Doubles) -> tuple[Doubles, NDArray[np.int64]]:
    """The distinct values, and how often each comes."""
    values, counts, found = np.empty(len(ordered)), np.zeros(len(ordered), np.int64), 0
    for i in range(len(ordered)):
        found += i == 0 or ordered[i] != ordered[i - 1]
        values[found - 1] = ordered[i]
        counts[found - 1] += 1
    return values[:found], counts[:found]


def keeps_rising(numbers: Doubles, spread: Spread) -> bool:
    """As row numbers and clocks do, in their order of arrival, give or take a few places."""
    if len(numbers) < ENOUGH or spread.distinct < 0.2 * len(numbers):
        return False
    lag = max(16, len(numbers) // 8)
    return bool(np.count_nonzero(numbers[lag:] > numbers[:-lag]) >= 0.98 * (len(numbers) - lag))


def may_be_epoch_time(spread: Spread, longest_span: float = math.inf) -> bool:
    """Between 2001 and 2049, in seconds or a thousandth, millionth or billionth of one."""
    return spread.low >= 1e9 and any(
        spread.low >= 1e9 * unit
        and spread.high <= min(2.5e9 * unit, spread.low + longest_span * unit)
        for unit in (1, 1e3, 1e6, 1e9)
    )


def is_named_as_time(name: str) -> bool:
    return bool(_TIME_NAME.search(name))


def is_serial_number(name: str, count: int, spread: Spread) -> bool:
    """Whole, hardly ever the same, and named as an id is."""
    unique = count >= ENOUGH and spread.whole and spread.distinct > 0.9 * count
    return unique and bool(_ID_NAME.search(name))


def are_dates(texts: Sequence[str]) -> bool:
    sample = [text.strip() for text in texts[-ENOUGH:]]
    dates = sum(len(text) <= _LONGEST_DATE and bool(_DATE.match(text)) for text in sample)
    return dates > 0.9 * len(sample)


def are_serials(texts: Sequence[str]) -> bool:
    """Like UUIDs and order numbers, whose pieces say nothing: short, or full of digits."""
    sample = [text.strip() for text in texts[-2 * ENOUGH :]]
    joined = "".join(sample)
    is_opaque = len(joined) <= 4 * len(sample) or len(_DIGITS.findall(joined)) > 0.3 * len(joined)
    return is_opaque and all(map(_SERIAL.fullmatch, sample))


def reason_to_ignore(name: str, numbers: Doubles, texts: Sequence[str]) -> str | None:
    """For a learner without terms: spot a field whose values will not come again."""
    if len(texts) >= max(ENOUGH, len(numbers)):
        if are_dates(texts):
            return "timestamp"
        return "identifier" if len(set(texts)) > 0.9 * len(texts) else None
    if len(numbers) < ENOUGH:
        return None
    spread, named = spread_of(numbers), is_named_as_time(name)
    rising = keeps_rising(numbers, spread)
    if may_be_epoch_time(spread, math.inf if named else THREE_YEARS) or (rising and named):
        return "timestamp"
    is_identifier = (rising and spread.whole) or is_serial_number(name, len(numbers), spread)
    return "identifier" if is_identifier else None
