"""Debezium's change events: what happened to a row decides what the worker does with it."""

from typing import Any

from ranlsh import class_name
from ranlsh_worker.errors import Unusable
from ranlsh_worker.serde.formats.bson import plain_json
from ranlsh_worker.serde.formats.codecs import JSON, Fields
from ranlsh_worker.serde.input.ids import peek_id
from ranlsh_worker.serde.input.paths import peek, take
from ranlsh_worker.settings import RecordSettings

_NEW_ROW = ("c", "r")
_NO_ROW = ("d", "t", "m")
"""A delete, a truncation, and a message in the database's log."""
_CHANGES = {"c": "create", "r": "snapshot", "u": "update"}
_DELETED, _OPERATION = "__deleted", "__op"
"""What the transformation that flattens events adds to a row."""
FLATTENED = (b"__deleted", b"__DELETED", b'"__op"')


def is_event(fields: Fields) -> bool:
    return fields.keys() >= {"op", "source"} and not fields.keys().isdisjoint({"before", "after"})


def row_of(event: Fields) -> Fields | None:
    """The row as it is now, or None if there is none."""
    operation = event.get("op")
    if operation in _NO_ROW:
        return None
    if operation not in (*_NEW_ROW, "u") or (row := _image(event.get("after"))) is None:
        raise Unusable("format", "not a Debezium event with an `op` and the row `after` it")
    return row


def change_of(operation: Any) -> str | None:
    return _CHANGES.get(operation) if isinstance(operation, str) else None


def strip_flattened(row: Fields) -> str | None:
    """Take from a flattened event what is not of the row. Returns its `op`, if it shows that."""
    is_deleted, operation = take(row, _DELETED), take(row, _OPERATION)
    return "d" if str(is_deleted).lower() == "true" else operation


def record_of(event: Fields, row: Fields, settings: RecordSettings) -> Fields | None:
    """A row that was changed and has a label gets no prediction: that would know the answer.

    Its label is a late one, unless the event shows that the row had it before.
    """
    label = _label(row, settings)
    if label is None:
        return None if settings.labels_only else row
    if event["op"] in _NEW_ROW:
        return row
    record_id, before = peek_id(row, settings.id_field), _image(event.get("before"))
    if before and _label(before, settings) == label:
        is_same_row = settings.id_from or peek_id(before, settings.id_field) in (None, record_id)
        if is_same_row:
            return None
    if record_id is None and not settings.labels_only:
        raise Unusable(
            "empty",
            f"an update with a label needs its row's id, and {settings.id_field!r} is empty. "
            f"Give {settings.option('id_field')}, or {settings.option('id_from')} key",
        )
    kept = {name: peek(row, name) for name in (settings.label_field, settings.time_field) if name}
    has_id = record_id is not None or settings.id_field in row
    return kept | {settings.id_field: record_id} if has_id else kept


def _label(row: Fields, settings: RecordSettings) -> str | None:
    given = settings.label_value
    return class_name(peek(row, settings.label_field) if given is None else given)


def _image(row: Any) -> Fields | None:
    """MongoDB's documents come as text, in its extended JSON."""
    if isinstance(row, str):
        row = plain_json(JSON.decode(row.encode()))
    return row if isinstance(row, dict) else None
