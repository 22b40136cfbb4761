"""For each form that a field's text can have, how to get at what it holds."""

import re
import socket
from collections.abc import Callable
from functools import partial
from typing import Any

from ranlsh._features.forms import structures
from ranlsh._features.forms.dates import parse_date, tells_day_first
from ranlsh._features.values import Fields, RecordError, Value, as_text, flatten

NAMED_BY = "list by "
"""With a member's name, the form of a list of names and values. It is kept under `list.`."""
TAGGED = "tags with numbers"
"""The form of a list such as `["kg:4", "by:air"]`. It is kept under `list.` too."""
CELLS = {mark: f"cells between {mark!r}" for mark in ",;|\t"}
TOLD = "day comes first"
"""The member by which a date shows the order that was only guessed."""
GUESSED = {True: "day first, by a guess", False: "month first, by a guess"}
KNOWN = {True: "day first", False: "month first"}

_IPV4 = re.compile(r"(?:::ffff:)?((?:\d{1,3}\.){3}\d{1,3})(?:[:/]\d+)?(?:, ?[\d.: ,a-f]+)?")
_IPV6 = re.compile(r"\[?([\dA-Fa-f]*:[\dA-Fa-f:]+)(?:%\w+)?(?:\](?::\d+)?|/\d+)?")
_MAC = re.compile(r"(?i)[\da-f]{2}(?:[:-][\da-f]{2}){5}")
_NETWORKS = {socket.AF_INET: (8, 16, 24), socket.AF_INET6: (32, 48, 64)}
_AMOUNT = re.compile(
    r"(?P<sign>-?)(?P<currency>[A-Z]{0,2}[$€£¥₹₩₽] ?|[A-Z]{3} )?(?P<digits>-?\d[\d.,]*(?<=\d))"
    r" ?(?P<unit>[^\W\d][^\s\d]{0,7}|[%$€£¥₹₩₽]|°\w?)?"
)
_DECIMAL_COMMA = re.compile(r".*,(\d\d?|\d{4,})|.*\..*,\d+")


def opened(form: str, name: str, value: Value) -> Fields:
    """The fields that a value stands for. One that does not have the form stands for itself."""
    return OPENERS[form](name, as_text(value)) or {name: value}


def _structure(parse: Callable[[str], Any], name: str, text: str) -> Fields | None:
    try:
        return flatten({name: parse(text)})
    except RecordError:
        return None


def _date(day_first: bool, name: str, text: str) -> Fields | None:
    date = parse_date(text, day_first)
    if date is None:
        return None
    return {name: date.isoformat() if ":" in text or date.hour else date.date().isoformat()}


def _guessed_date(day_first: bool, name: str, text: str) -> Fields | None:
    fields, told = _date(day_first, name, text), tells_day_first(text)
    return fields if fields is None or told is None else fields | {f"{name}.{TOLD}": float(told)}


def _address(name: str, text: str) -> Fields | None:
    """An IP address and the networks that it lies in, since a host may never come again."""
    if _MAC.fullmatch(text := text.strip()):
        return {f"{name}.host": text, f"{name}.maker": text[:8]}
    version_4 = _IPV4.fullmatch(text)
    if not (found := version_4 or _IPV6.fullmatch(text)):
        return None
    family = socket.AF_INET if version_4 else socket.AF_INET6
    try:
        packed = socket.inet_pton(family, found[1])
    except OSError:
        return None
    fields: Fields = {f"{name}.host": socket.inet_ntop(family, packed)}
    for bits in _NETWORKS[family]:
        network = packed[: bits // 8].ljust(len(packed), b"\0")
        fields[f"{name}.net{bits}"] = socket.inet_ntop(family, network)
    return fields


def _amount(name: str, text: str) -> Fields | None:
    """`$1,250.00`, `12,5 kg` or `40%`. A comma before three digits marks thousands."""
    if not (found := _AMOUNT.fullmatch(text.strip())):
        return None
    sign, currency, digits, unit = found.groups("")
    if _DECIMAL_COMMA.fullmatch(digits):
        digits = digits.replace(".", "").replace(",", ".")
    try:
        fields: Fields = flatten({name: float(sign + digits.replace(",", ""))})
    except ValueError:
        return None
    return fields | {f"{name}.unit": currency + unit} if currency or unit else fields


OPENERS: dict[str, Callable[[str, str], Fields | None]] = {
    "JSON": partial(_structure, structures.from_json),
    "XML": partial(_structure, structures.from_xml),
    "query": partial(_structure, structures.from_query),
    "pairs": partial(_structure, structures.from_pairs),
    "numbers": partial(_structure, structures.from_numbers),
    **{form: partial(_structure, partial(structures.from_cells, m)) for m, form in CELLS.items()},
    "address": _address,
    "amount": _amount,
    **{form: partial(_date, day_first) for day_first, form in KNOWN.items()},
    **{form: partial(_guessed_date, day_first) for day_first, form in GUESSED.items()},
}
"""Model files hold these names."""
