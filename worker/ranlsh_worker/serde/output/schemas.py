"""The fields of a prediction."""

import re
from typing import Any, NamedTuple

from ranlsh_worker.errors import UserError
from ranlsh_worker.settings import RecordSettings

_TEXT = {"name": "text", "type": ["null", "string"], "default": None}
_REASON: dict[str, Any] = {
    "type": "record",
    "name": "Reason",
    "fields": [
        {"name": "field", "type": "string"},
        {"name": "value", "type": ["null", "string"]},
        {"name": "effect", "type": "double"},
    ],
}


class Field(NamedTuple):
    name: str
    type: Any
    """In Avro's notation."""


def output_fields(settings: RecordSettings) -> list[Field]:
    """An output gains a field only under the option that asks for it."""
    fields = [
        Field("id", ["null", "string"]),
        Field("partition", "int"),
        Field("offset", "long"),
        Field("prediction", ["null", "string"]),
        Field("confidence", "double"),
        Field("probabilities", {"type": "map", "values": "double"}),
        Field("similarity", "double"),
        Field("status", "string"),
        Field("model_version", "long"),
        Field("model_offset", ["null", "long"]),
    ]
    if settings.names_topic:
        fields.append(Field("topic", ["null", "string"]))
    if settings.positive is not None:
        fields.append(Field("score", ["null", "double"]))
    if settings.reasons:
        members = [*_REASON["fields"], *[_TEXT] * bool(settings.entity)]
        fields.append(Field("reasons", {"type": "array", "items": _REASON | {"fields": members}}))
    if settings.ask is not None:
        fields += [Field("ask", "boolean"), Field("random", "boolean")]
    if settings.envelope == "debezium":
        fields.append(Field("change", ["null", "string"]))
    if settings.copy:
        fields.append(Field("fields", ["null", _copies(settings)]))
    return fields


def _copies(settings: RecordSettings) -> dict[str, Any]:
    """A name in Avro, like that of a column, has only letters, digits and underscores."""
    members: dict[str, Any] = {}
    for name in settings.copy:
        column = re.sub(r"\W|^(?=\d)", "_", name, flags=re.ASCII)
        if settings.output_format not in ("connect", "avro"):
            column = name
        elif members.get(column, name) != name:
            raise UserError(
                f"In a schema, {members[column]!r} and {name!r} of --copy would both be named "
                f"{column!r}. Leave one out."
            )
        members[column] = name
    fields = [{"name": name, "type": ["null", "string"], "default": None} for name in members]
    return {"type": "record", "name": "Fields", "fields": fields}
