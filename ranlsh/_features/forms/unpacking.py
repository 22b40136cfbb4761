"""Records with the values that have a form replaced by the fields that they stand for."""

from collections.abc import Mapping, Sequence
from contextlib import suppress

from ranlsh._features.forms.lists import by_name, with_numbers
from ranlsh._features.forms.openers import NAMED_BY, TAGGED, opened
from ranlsh._features.table import Table
from ranlsh._features.values import CONTAINERS, Fields, Record, RecordError, flatten, plain


def unpack_all(forms: Mapping[str, str], records: Sequence[Record]) -> Sequence[Record]:
    """A record that cannot be used stays as it is, to be refused later."""
    if not forms:
        return records
    if isinstance(records, Table):
        rows = zip(*records.columns.values(), strict=True)
        records = [dict(zip(records.columns, row, strict=True)) for row in rows]
    is_nested = any("." in name for name in forms)
    unpacked = []
    for record in records:
        with suppress(RecordError):
            is_flat = not is_nested and type(record) is dict
            record = unpack(forms, dict(record) if is_flat else flatten(record))
        unpacked.append(record)
    return unpacked


def unpack(forms: Mapping[str, str], fields: Fields) -> Fields:
    """`fields` may be changed. A form within another was chosen later, and so is opened later."""
    for name, form in forms.items():
        if form.startswith(NAMED_BY):
            fields = by_name(fields, name, form.removeprefix(NAMED_BY))
        elif form == TAGGED:
            fields = with_numbers(fields, name)
        elif not isinstance(value := fields.get(name), CONTAINERS) and (value := plain(value)):
            del fields[name]
            fields.update(opened(form, name, value))
    return fields
