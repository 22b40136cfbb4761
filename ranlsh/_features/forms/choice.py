"""Deciding, once for each new field, whether its values have a form and which."""

import re
from collections.abc import Mapping, Sequence

from ranlsh._features.forms import structures
from ranlsh._features.forms.dates import guess_day_first, tells_day_first
from ranlsh._features.forms.lists import find_named_lists, find_tags_with_numbers
from ranlsh._features.forms.openers import CELLS, GUESSED, KNOWN, NAMED_BY, OPENERS, TAGGED, TOLD
from ranlsh._features.schema import Schema
from ranlsh._features.values import Value, as_number, as_text

MAX_FORMS = 64
_TRIED = 24
"""Values of a field, from all over those that it has shown."""
_PLACES = [n * 0.618034 % 1 for n in range(_TRIED)]
_SIGN_OF_FORM = re.compile(r"\d[\d.,]|[{\[=:]|</|/>|->|[|\t]|eyJ")
_SHARES = {"JSON": 0.1, "XML": 0.1, "query": 0.5, "pairs": 0.5, "address": 0.5}
"""How many must have each form. No other text is ever mistaken for JSON or XML."""
_MOSTLY = 0.8
_FEWEST_AMOUNTS = 12
"""Fewer different ones do as well as categories."""
_MOST_UNITS = 4
_DATES_IN_DIGITS = [(1900e4 * scale, 2100e4 * scale) for scale in (1, 1e4, 1e6)]

Values = Mapping[str, Sequence[Value]]


def choose_forms(schema: Schema, values: Values, fewest: int) -> dict[str, str]:
    """The forms of the fields that have no reading yet, and `fewest` values or more."""
    if not schema.terms:
        return {}
    read = {column.field for column in schema.columns} | schema.forms.keys()
    read.update(name for group in schema.groups for name in group.fields)
    new = [name for name in sorted(values) if name not in read and len(values[name]) >= fewest]
    lists = find_named_lists(values, new).items()
    forms = {prefix: NAMED_BY + member for prefix, member in lists if prefix not in read}
    forms |= {prefix: TAGGED for prefix in find_tags_with_numbers(values) if prefix not in read}
    inside = tuple(forms)
    for name in new:
        is_opened = name.startswith(inside) or schema.is_in_address(name)
        if not is_opened and (form := _form(values[name], schema.type_of(name))):
            forms[name] = form
    return dict(list(forms.items())[: MAX_FORMS - len(schema.forms)])


def settle_date_orders(schema: Schema) -> None:
    """Where the order of day and month was a guess, the dates may since have shown it."""
    for name, form in schema.forms.items():
        if form in GUESSED.values() and (told := schema.strays.pop(f"{name}.{TOLD}", None)):
            schema.forms[name] = KNOWN[2 * told.count(1.0) >= len(told)]


def _form(values: Sequence[Value], declared: str | None) -> str | None:
    if declared in ("text", "categorical"):
        return None
    if str not in map(type, values[:_TRIED]) and not _may_be_date(as_number(values[0])):
        return None
    tried = values if len(values) <= _TRIED else [values[int(at * len(values))] for at in _PLACES]
    texts = list(map(as_text, tried))
    if None not in map(as_number, texts) and not _may_be_date(as_number(texts[0])):
        return None
    if not _SIGN_OF_FORM.search("".join(texts)):
        return None
    if not declared and _share(KNOWN[True], texts) >= _MOSTLY:
        return _date_form(list(dict.fromkeys(map(as_text, values))))
    if _are_vectors(texts):
        return "numbers"
    if _are_lists_of_ids(texts):
        return None
    form = next((form for form, least in _SHARES.items() if _share(form, texts) >= least), None)
    return form or ("amount" if _are_amounts(texts, declared) else _cells_form(texts))


def _may_be_date(number: float | None) -> bool:
    return any(low < (number or 0) < high for low, high in _DATES_IN_DIGITS)


def _share(form: str, texts: list[str]) -> float:
    return sum(OPENERS[form]("", text) is not None for text in texts) / len(texts)


def _date_form(texts: list[str]) -> str | None:
    """ISO 8601 is read as it is."""
    if all(text[:4].isdigit() and text[4:5] == text[7:8] == "-" for text in texts):
        return None
    if told := [each for each in map(tells_day_first, texts) if each is not None]:
        return KNOWN[2 * sum(told) >= len(told)]
    return GUESSED[guess_day_first(texts)]


def _are_vectors(texts: list[str]) -> bool:
    lengths = [len(each) for each in map(structures.from_numbers, texts) if each]
    return max(map(lengths.count, lengths), default=0) >= _MOSTLY * len(texts)


def _are_lists_of_ids(texts: list[str]) -> bool:
    """Whole numbers in lists of any length: what matters is which are there, as with words."""
    lists = [each for each in map(structures.from_numbers, texts) if each]
    return 2 * len(lists) > len(texts) and all(n.is_integer() for each in lists for n in each)


def _are_amounts(texts: list[str], declared: str | None) -> bool:
    amounts = [fields for text in texts if (fields := OPENERS["amount"]("", text))]
    units = {fields.get(".unit") for fields in amounts}
    is_varied = len({fields[""] for fields in amounts}) >= _FEWEST_AMOUNTS
    is_plain = sum(as_number(text) is not None for text in texts) >= len(amounts)
    fits = len(amounts) >= _MOSTLY * len(texts) and len(units) <= _MOST_UNITS
    return fits and not is_plain and (is_varied or declared == "numeric")


def _cells_form(texts: list[str]) -> str | None:
    """Lines of a table have one width, and a column of numbers that text would hide."""
    for separator, form in CELLS.items():
        lines = list(filter(None, (structures.from_cells(separator, text) for text in texts)))
        widths = list(map(len, lines))
        usual = max(widths, key=widths.count, default=0)
        if widths.count(usual) >= max(_MOSTLY * len(texts), _FEWEST_AMOUNTS):
            columns = zip(*(line.values() for line in lines if len(line) == usual), strict=True)
            are_numbers = [None not in map(as_number, filter(None, each)) for each in columns]
            if any(are_numbers) and not all(are_numbers):
                return form
    return None
