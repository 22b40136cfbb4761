"""The names of a past's fields, and what each of them says in words."""

import math
from typing import Any

from ranlsh._entities.history import INSTANT
from ranlsh._entities.state import DAY, HOUR, MINUTE
from ranlsh._entities.usual import MIDDLE, MOST_DEVIATIONS, SHORT
from ranlsh._features.scales import MARK

_SPANS = {"3s": "few seconds", "1m": "minute", "1h": "hour", "1d": "day", "30d": "month"}

OF_HISTORY = (
    *("gap", "count_3s", "count_1m", "count_1h", "count_1d", "count_30d"),
    *("labels", "last", "recent", "since_positive", "odds_1h", "odds_1d", "odds_30d"),
)
OF_MANY_CLASSES = ("usual_share", "last_label", "usual_label")
"""With those before them, in the order of the columns of `history`."""
OF_NUMBER = ("z", "ratio", f"last{SHORT}", f"last{MIDDLE}")
OF_CATEGORY = ("share", "variety")
OF_ALL_NUMBERS = ("largest_z", "mean_z")


def sentence(field: str, value: Any, positive: str | None) -> str | None:
    """None for a field that is no part of a past."""
    kind, _, rest = field.partition(MARK)
    this = "this " + kind.replace("@key", "key").replace("+", " and ")
    compared, _, way = rest.rpartition(":")
    if value is None and rest:
        return _of_nothing(this, compared, way, positive or "positive")
    if not compared and way in ("last_label", "usual_label"):
        return f"{this}'s {way.replace('_', ' ')} is {value}"
    if not isinstance(value, int | float) or not math.isfinite(value):
        return None
    if compared:
        return _of_comparison(this, compared, way, value)
    return _of_activity(this, way, value) or _of_outcomes(this, way, value, positive or "positive")


def _of_nothing(this: str, field: str, way: str, positive: str) -> str | None:
    """Why a field of a past has no value."""
    if field:
        return f"{field} cannot be compared with {this}'s usual"
    if way in ("gap", *OF_ALL_NUMBERS) or way.startswith("count_"):
        return f"{this} has little or no past"
    if way == "since_positive":
        return f"{this} has no record labelled {positive}"
    return f"{this} has no labels yet" if way in (*OF_HISTORY, *OF_MANY_CLASSES) else None


def _of_comparison(this: str, field: str, way: str, value: float) -> str | None:
    times = f"{_rounded(value)} times"
    if way == "ratio":
        return f"{field} is {times} {this}'s usual"
    if way in OF_NUMBER[2:]:
        return f"{field} in {this}'s last {way[4:]} records is {times} its usual"
    if way == "z":
        return f"{field} is {_deviations(value)} {'below' if value < 0 else 'above'} {this}'s usual"
    if way == "share":
        if not value:
            return f"this {field} is new or rare for {this}"
        return f"this {field} is in {value:.0%} of {this}'s records"
    if way == "variety":
        how = "hardly varies" if value < 0.2 else "varies" if value < 0.7 else "varies a lot"
        return f"{field} {how} for {this}"
    return None


def _of_activity(this: str, way: str, value: float) -> str | None:
    if way == "gap":
        return f"{this}'s last record was {_duration(value)} before"
    if way in OF_HISTORY and way.startswith("count_"):
        return f"{this} had {_count(value, 'record')} in the last {_SPANS[way[6:]]}"
    if way == "largest_z":
        return f"a number is {_deviations(value)} from {this}'s usual"
    if way == "mean_z":
        return f"the numbers are typically {_deviations(value)} from {this}'s usual"
    return None


def _of_outcomes(this: str, way: str, value: float, positive: str) -> str | None:
    if way == "labels":
        return f"{this} has {_count(value, 'label')} from the last month"
    if way == "last":
        return f"{this}'s last label was {'' if value else 'not '}{positive}"
    if way == "recent":
        return f"about {value:.0%} of {this}'s latest labels were {positive}"
    if way == "since_positive":
        return f"{this}'s last record labelled {positive} was {_duration(value)} before"
    if way in OF_HISTORY and way.startswith("odds_"):
        span, odds = _SPANS[way[5:]], _rounded(1 + _from_logarithm(value))
        return f"{this}'s odds of {positive} in the last {span} are {odds} times the norm"
    if way == "usual_share":
        return f"about {value:.0%} of {this}'s labels are its usual one"
    return None


def _from_logarithm(value: float) -> float:
    return math.expm1(min(value, 100))


def _rounded(number: float) -> str:
    return f"{number:,.0f}" if number >= 10 else f"{number:.2g}"


def _count(logarithm: float, what: str) -> str:
    count = round(_from_logarithm(logarithm))
    return f"about {count:,} {what}{'' if count == 1 else 's'}" if count else f"no {what}s"


def _deviations(value: float) -> str:
    size = _from_logarithm(abs(value))
    return "far" if size > 0.99 * MOST_DEVIATIONS else f"{_rounded(size)} deviations"


def _duration(logarithm: float) -> str:
    seconds = INSTANT * _from_logarithm(logarithm)
    units = (("days", DAY), ("hours", HOUR), ("minutes", MINUTE))
    name, unit = next((each for each in units if seconds >= 2 * each[1]), ("seconds", 1))
    return f"{_rounded(seconds / unit)} {name}"
