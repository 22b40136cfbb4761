"""A record's time, in milliseconds, from whatever its time field holds."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import UTC, date, datetime
from typing import Any, Literal

from ranlsh import parse_date, tells_day_first
from ranlsh_worker.serde.formats.bson import plain_json
from ranlsh_worker.settings import RecordSettings

_FORMS = (
    "Unix time in seconds down to nanoseconds, ISO 8601, dates like 31/12/2026 23:59 or "
    "Dec 31, 2026, digits like 20261231235900, and lists like [2026, 12, 31, 23, 59]"
)
_UNITS = ((1e11, 1e3), (1e14, 1), (1e17, 1e-3), (1e20, 1e-6))
"""A number below the first is taken for seconds, then milliseconds, and so on."""
_DIGITS = (12, 14, 17)
"""Of a date and time run together. As Unix time these would lie in 1976, or after 2500."""
_SECONDS, _NANOS = ("seconds", "epochSecond", "_seconds"), ("nanos", "nano", "_nanoseconds")
_PLAIN_TEXT = re.compile(r"\s*(\d{4}-\d\d-\d\d|-?\d+(\.\d*)?$)")
_DOTTED = re.compile(r"\s*\d\d?\.\d\d?\.")
_DAY_FIRST: dict[str | None, bool] = {"day-first": True, "month-first": False}
_IN_DOUBT = "may begin with its day or its month. Give --date-order day-first or month-first"
_EPOCH = datetime(1970, 1, 1)
_NEAR = 3 * 86_400_000
_MOST_UNREADABLE = 20


def milliseconds(value: Any, day_first: bool | None = None) -> int | None:
    """A time without a zone is in UTC. Without `day_first`, one like 03/04/2026 is no time."""
    if isinstance(value, str):
        value = _parsed(value.strip(), day_first)
        if type(value) is datetime and value.tzinfo is None:
            return round((value - _EPOCH).total_seconds() * 1000)
    elif isinstance(value, list | dict):
        return milliseconds(_assembled(value), day_first)
    if isinstance(value, int | float) and not isinstance(value, bool):
        if not (spelled := _run_together(value)):
            return next((round(value * unit) for limit, unit in _UNITS if abs(value) < limit), None)
        value = spelled
    if isinstance(value, datetime):
        return round(value.replace(tzinfo=value.tzinfo or UTC).timestamp() * 1000)
    return milliseconds(value.isoformat()) if isinstance(value, date) else None


def _parsed(text: str, day_first: bool | None) -> datetime | float | None:
    if ":" not in text:
        with suppress(ValueError):
            return int(text) if text.isdecimal() else float(text)
    try:
        return datetime.fromisoformat(text)
    except ValueError:
        pass
    if day_first is not None:
        return parse_date(text, day_first)
    found = parse_date(text)
    return found if found == parse_date(text, day_first=True) else None


def _run_together(number: float) -> datetime | None:
    if not (1.9e11 < number < 2.1e16 and len(digits := str(int(number))) in _DIGITS):
        return None
    return parse_date(f"{digits}{f'{number % 1:.3f}'[1:] if len(digits) == 14 else ''}")


def _assembled(parts: list[Any] | dict[str, Any]) -> Any:
    """Jackson's list from the year down to nanoseconds, a map of seconds, or MongoDB's date."""
    try:
        if isinstance(parts, list):
            if not 3 <= len(parts) <= 7:
                return None
            year, month, day, hour, minute, second, nanos = [*parts, 0, 0, 0, 0][:7]
            return datetime(year, month, day, hour, minute, second, nanos // 1000)
        if not isinstance(found := plain_json(parts), dict):
            return found
        seconds, nanos = (
            next((float(found[name]) for name in names if name in found), 0)
            for names in (_SECONDS, _NANOS)
        )
        return datetime.fromtimestamp(seconds + nanos / 1e9, UTC) if seconds else None
    except (ValueError, TypeError, OverflowError, OSError):
        return None


class TimeField:
    """What one value cannot say of itself, the others of its field do.

    That is whether 03/04/2026 is in March, and whether 20260304 is a date or a count of seconds.
    """

    def __init__(self, settings: RecordSettings) -> None:
        self._name, self._option = settings.time_field, settings.option("time_field")
        self.day_first = _DAY_FIRST.get(settings.date_order)
        self._form: Literal["plain", "digits", "spelled"] | None = None
        self._unreadable = 0
        self._is_met = False

    @property
    def is_in_doubt(self) -> bool:
        """Whether more values might settle the order of day and month."""
        return self._form == "spelled" and self.day_first is None if self._is_met else True

    def settle(self, values: list[Any], timestamps: Iterable[int]) -> dict[int, str]:
        """Change values so that `milliseconds` reads them. Returns why any cannot be, by place.

        A few times that are none are passed over. A field that has only such is refused.
        """
        given = [] if self._form == "plain" else [each for each in values if each is not None]
        self._form, self._is_met = self._form or _form_of(given), True
        if self._form == "digits":
            values[:] = [_day_in_digits(value) or value for value in values]
        elif self._form == "spelled":
            return self._spelled(values, timestamps)
        elif self._form is None:
            self._unreadable += len(given)
            if self._unreadable >= _MOST_UNREADABLE:
                problem = f"is no time. {self._option} reads {_FORMS}"
                return {at: self._said(v, problem) for at, v in enumerate(values) if v is not None}
        return {}

    def _spelled(self, values: list[Any], timestamps: Iterable[int]) -> dict[int, str]:
        if self.day_first is None:
            told = map(_order_shown, values, timestamps)
            self.day_first = next((each for each in told if each is not None), None)
        refused = {}
        for at, value in enumerate(values):
            if isinstance(value, str) and (found := parse_date(value, bool(self.day_first))):
                values[at] = found
                if self.day_first is None and found != parse_date(value, day_first=True):
                    refused[at] = self._said(value, _IN_DOUBT)
        return refused

    def _said(self, value: Any, problem: str) -> str:
        return f"the field {self._name!r} has {value!r:.80}, which {problem}"


def _form_of(values: Sequence[Any]) -> Literal["plain", "digits", "spelled"] | None:
    if values and all(map(_day_in_digits, values)):
        return "digits"
    for value in values:
        if milliseconds(value, day_first=True) is not None:
            is_spelled = isinstance(value, str) and not _PLAIN_TEXT.match(value)
            return "spelled" if is_spelled else "plain"
    return None


def _day_in_digits(value: Any) -> datetime | None:
    return parse_date(text) if len(text := str(value)) == 8 and text.isdecimal() else None


def _order_shown(value: Any, timestamp: int) -> bool | None:
    """Whether the day comes first: by its size, by dots, or by Kafka's timestamp for the record."""
    if not isinstance(value, str) or parse_date(value) is None:
        return None
    if (told := tells_day_first(value)) is not None or _DOTTED.match(value):
        return told is not False
    near = [abs((milliseconds(value, each) or 0) - timestamp) < _NEAR for each in (True, False)]
    return near[0] if near[0] != near[1] else None
