"""The hour and weekday of a timestamp. Either is -1 where it cannot be told."""

import math

from ranlsh._features.text import Characters
from ranlsh._native.compiler import step

_DAY = 86400
_THURSDAY = 3
"""Of 1 January 1970, counted from Monday."""
_ZERO, _COLON, _A, _P, _M = map(ord, "0:apm")


@step
def of_epoch_time(number: float) -> tuple[float, int]:
    """In UTC, from seconds or a thousandth, millionth or billionth of one."""
    if not 1e8 < number < 1e20:
        return -1.0, -1
    while number > 1e11:
        number /= 1000
    days = math.floor(number / _DAY)
    return (number - days * _DAY) / 3600, (days + _THURSDAY) % 7


@step
def of_text(chars: Characters, start: int, end: int) -> tuple[float, int]:
    """As written, whatever the zone. Only a date that starts with its year gives a weekday."""
    weekday = -1
    if end - start >= 10:
        year, month = _digits(chars, start, 4), _digits(chars, start + 5, 2)
        day = _digits(chars, start + 8, 2)
        if year > 0 and month > 0 and day > 0 and _digits(chars, start + 4, 1) < 0:
            weekday = _weekday(year, month, day)
    for at in range(start + 1, end - 2):
        if chars[at] == _COLON:
            hour = _digits(chars, at - 2, 2) if at - 2 >= start else -1
            hour, minute = max(hour, _digits(chars, at - 1, 1)), _digits(chars, at + 1, 2)
            if hour < 0 or minute < 0:
                break
            if chars[end - 1] == _M and (chars[end - 2] == _A or chars[end - 2] == _P):
                hour = hour % 12 + 12 * (chars[end - 2] == _P)
            return (hour + minute / 60) % 24, weekday
    return -1.0, weekday


@step
def _digits(chars: Characters, start: int, count: int) -> int:
    """-1 unless they are all digits."""
    number = 0
    for at in range(start, start + count):
        if not _ZERO <= chars[at] <= _ZERO + 9:
            return -1
        number = 10 * number + (chars[at] - _ZERO)
    return number


@step
def _weekday(year: int, month: int, day: int) -> int:
    """Zeller's congruence, with Monday as 0."""
    if month < 3:
        year, month = year - 1, month + 12
    return (day + 13 * (month + 1) // 5 + year + year // 4 - year // 100 + year // 400 + 5) % 7
