"""From a Protobuf message to plain values.

A field at its default is a value, although it is not on the wire. A field that can be unset, and
is, is missing. Maps are sorted, since their own order changes from one process to the next.
"""

from typing import Any

from ranlsh_worker.serde.formats import logical
from ranlsh_worker.serde.formats.logical import Convert

_NANOS = 10**9
_WRAPPERS = "google/protobuf/wrappers.proto"


def _kind_of_value(value: Any) -> Any:
    kind = value.WhichOneof("kind")
    if kind in ("struct_value", "list_value"):
        inner = getattr(value, kind)
        return _WELL_KNOWN[inner.DESCRIPTOR.full_name](inner)
    return None if kind in (None, "null_value") else getattr(value, kind)


_WELL_KNOWN: dict[str, Convert] = {
    "google.protobuf.Timestamp": lambda m: logical.timestamp(_NANOS, m.seconds * _NANOS + m.nanos),
    "google.protobuf.Duration": lambda m: m.seconds + m.nanos / _NANOS,
    "google.protobuf.Struct": lambda m: {k: _kind_of_value(m.fields[k]) for k in sorted(m.fields)},
    "google.protobuf.ListValue": lambda m: list(map(_kind_of_value, m.values)),
    "google.protobuf.Value": _kind_of_value,
    "google.type.Date": lambda m: f"{m.year:04}-{m.month:02}-{m.day:02}",
    "google.type.TimeOfDay": lambda m: f"{m.hours:02}:{m.minutes:02}:{m.seconds:02}",
    "google.type.Decimal": lambda m: m.value,
    "google.type.Money": lambda m: {
        "currency": m.currency_code,
        "amount": m.units + m.nanos / _NANOS,
    },
    "confluent.type.Decimal": lambda m: logical.decimal(m.value, m.scale),
}


def converter(descriptor: Any, made: dict[str, Convert] | None = None) -> Convert:
    """`made` holds the converters of the messages met so far, which may contain themselves."""
    made = dict(_WELL_KNOWN) if made is None else made
    if descriptor.full_name in made:
        return made[descriptor.full_name]
    if descriptor.file.name == _WRAPPERS:
        return lambda message: message.value
    plan: list[tuple[str, bool, Convert | None]] = []

    def convert(message: Any) -> dict[str, Any]:
        fields = {}
        for name, may_be_unset, inner in plan:
            if not may_be_unset or message.HasField(name):
                value = getattr(message, name)
                fields[name] = inner(value) if inner else value
        return fields

    made[descriptor.full_name] = convert
    for field in descriptor.fields:
        may_be_unset = field.has_presence and not field.has_default_value
        plan.append((field.name, may_be_unset, _of_field(field, made)))
    return convert


def _of_field(field: Any, made: dict[str, Convert]) -> Convert | None:
    """An empty list or map is missing, so that a late label can do without them."""
    if field.message_type and field.message_type.GetOptions().map_entry:
        each = _of_one(field.message_type.fields_by_name["value"], made) or _same
        return lambda pairs: {str(key): each(pairs[key]) for key in sorted(pairs)} or None
    one = _of_one(field, made)
    if field.is_repeated:
        return lambda items: list(map(one, items) if one else items) or None
    return one


def _of_one(field: Any, made: dict[str, Convert]) -> Convert | None:
    if field.message_type:
        return converter(field.message_type, made)
    if field.enum_type:
        names = {value.number: value.name for value in reversed(list(field.enum_type.values))}
        return lambda number: names.get(number) or f"{field.enum_type.name}({number})"
    return None


def _same(value: Any) -> Any:
    return value
