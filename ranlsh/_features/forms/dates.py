"""Dates and times, as people and programs spell them."""

import re
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta, timezone
from functools import lru_cache

from dateutil import parser

_LONGEST = 64
_RUN_TOGETHER = re.compile(
    r"((?:19|20)\d{6})(?:[ _-]?(\d{4}(?:\d\d)?)(?:[.,]?(\d+))?)?(Z|[-+]\d+)?"
)
_CLOCK = re.compile(
    r"(?:(?<=\d)[:T_]|(?<!\d))(?P<hour>\d\d?):(?P<minute>\d\d)"
    r"(?::(?P<second>\d\d)(?:[.,:](?P<fraction>\d+))?)?(?![\d:])"
    r" ?(?:(?P<half>[ap])\.?m\b\.?)? ?"
    r"(?P<zone>(?:GMT|UTC)?[-+]\d\d?(?::?\d\d)?\b|(?-i:Z|UTC|[A-Z]{2,4}T)\b)?"
    r"(?:\[.*\]| \(.*\)| (?-i:UTC|[A-Z]{2,4}T)\b)?",
    re.IGNORECASE,
)
_OFFSET = re.compile(r"\D*([-+])(\d\d?):?(\d\d)?")
_ZONES = {"Z": 0, "UTC": 0, "GMT": 0, "WET": 0, "WEST": 1, "BST": 1, "CET": 1, "CEST": 2, "EET": 2}
_ZONES |= {"EEST": 3, "JST": 9, "KST": 9, "EST": -5, "EDT": -4, "CDT": -5, "MST": -7, "MDT": -6}
_ZONES |= {"CST": -6, "PST": -8, "PDT": -7}
_MAY_BE_DAY = re.compile(r"\d{4}|[A-Za-z]{3}|\d/\d\d?/\d\d|\d\d[-.]\d\d[-.]\d\d")
"""A version such as 1.2.3 is none."""
_DAY_AND_MONTH = re.compile(r"(?<![\w:./-])(\d\d?)[-/. ] ?(\d\d?)[-/. ] ?\d\d(?!:)")
_YEAR_FIRST = re.compile(r"\D*\d{4}")
_UNLIKE_DAYS = datetime(2000, 1, 1), datetime(2004, 3, 2)
_DOT_NET = re.compile(r"\\?/Date\((-?\d{1,13})([-+][01]\d[0-5]\d)?\)\\?/")
_RESPELLINGS = [
    (re.compile(r"^(\d{4})[:年년] ?(\d\d?)[:月월] ?(\d\d?)[日일]?"), r"\1/\2/\3 "),
    (re.compile(r"(?<= )(\d\d)\.(\d\d)\.(\d\d)(?=\.\d|$| [AP]M)"), r"\1:\2:\3"),
]
"""Of EXIF and of Chinese, Japanese and Korean, and Oracle's time of day."""
_MONTHS = """januar janvier janv enero ene gennaio gen janeiro januari
februar février févr febrero febbraio fevereiro fev februari
märz mär mars marzo março maart mrt
avril avr abril abr aprile
mai mayo maggio mag maio mei
juni juin junio giugno giu junho
juli juillet juil julio luglio lug julho
août agosto ago augustus
septembre septiembre settembre set setembro
oktober okt octobre octubre ottobre ott outubro out
novembre noviembre novembro
dezember dez décembre déc diciembre dic dicembre dezembro"""
"""In German, French, Spanish, Italian, Portuguese and Dutch."""


class _Calendar(parser.parserinfo):  # type: ignore[misc]
    JUMP = (*parser.parserinfo.JUMP, "de")
    MONTHS = tuple(
        (*english, *others.split())
        for english, others in zip(parser.parserinfo.MONTHS, _MONTHS.splitlines(), strict=True)
    )

    def convertyear(self, year: int, century_specified: bool = False) -> int:
        """dateutil would go by the wall clock."""
        return year if century_specified or year > 99 else year + (2000 if year < 69 else 1900)


_parse = parser.parser(_Calendar()).parse


def parse_date(text: str, day_first: bool = False) -> datetime | None:
    """A date with or without a time of day, or None. `day_first` settles one like 03/04/2026.

    >>> str(parse_date("03/04/2026 1:30 PM", day_first=True))
    '2026-04-03 13:30:00'
    >>> str(parse_date("[10/Oct/2025:13:55:36 -0700]"))
    '2025-10-10 13:55:36-07:00'
    """
    if len(text := text.strip()) > _LONGEST:
        return None
    if digits := _RUN_TOGETHER.fullmatch(text):
        day, time, fraction, zone = digits.groups("")
        text = f"{day}T{time:0<6}.{fraction or 0}{zone}"
    try:
        return datetime.fromisoformat(text)
    except ValueError:
        return _spelled_out(text, day_first)


def _spelled_out(text: str, day_first: bool) -> datetime | None:
    """dateutil is slow, so it gets only the day, which comes again and again."""
    if stamp := _DOT_NET.fullmatch(text):
        moment = datetime(1970, 1, 1, tzinfo=UTC) + timedelta(milliseconds=int(stamp[1]))
        return moment.astimezone(_zone(stamp[2] or "Z"))
    for pattern, usual in _RESPELLINGS:
        text = pattern.sub(usual, text)
    if not (clock := _CLOCK.search(text)):
        return _day(text, day_first)
    if not (day := _day(f"{text[: clock.start()]} {text[clock.end() :]}", day_first)):
        return None
    hour, minute, second, fraction, half, zone = clock.groups("")
    hours = int(hour) % 12 + 12 * (half in "pP") if half else int(hour)
    rest = int(minute), int(second or 0), int(f"{fraction:0<6.6}")
    try:
        return datetime(day.year, day.month, day.day, hours, *rest, _zone(zone))
    except ValueError:
        return None


@lru_cache(maxsize=8192)
def _day(text: str, day_first: bool) -> datetime | None:
    """Whatever the text lacks, dateutil takes from a default. So two defaults must agree."""
    if not (_MAY_BE_DAY.search(text) and re.search(r"\d\d", text)):
        return None
    text, day_first = text.strip("[] "), day_first and not _YEAR_FIRST.match(text)
    try:
        days = {_parse(text, each, ignoretz=True, dayfirst=day_first) for each in _UNLIKE_DAYS}
    except (ValueError, ArithmeticError):
        return None
    day: datetime = days.pop()
    return None if days else day


@lru_cache(maxsize=256)
def _zone(text: str) -> timezone | None:
    if offset := _OFFSET.fullmatch(text):
        sign, hours, minutes = offset.groups("0")
        return timezone(timedelta(hours=int(sign + hours), minutes=int(sign + minutes)))
    return timezone(timedelta(hours=_ZONES[text])) if text in _ZONES else None


def tells_day_first(text: str) -> bool | None:
    """Whether the day stands before the month. None if the date does not show it."""
    if not (numbers := _DAY_AND_MONTH.search(text)):
        return True  # The month has a name, or the year comes first, and no order can go wrong.
    first, second = map(int, numbers.groups())
    return first > 12 if max(first, second) > 12 else None


def guess_day_first(texts: Sequence[str]) -> bool:
    """For dates that do not show it: the order that puts them closer together, or else custom."""
    spans = []
    for day_first in (True, False):
        days = [date.toordinal() for text in texts if (date := parse_date(text, day_first))]
        spans.append(max(days, default=0) - min(days, default=0))
    return spans[0] < spans[1] if spans[0] != spans[1] else "/" not in texts[0]
