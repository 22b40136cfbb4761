"""The fields of a prediction."""

from typing import Any, NamedTuple

from ranlsh_worker.settings import PartitionSettings

_REASON = {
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


def output_fields(settings: PartitionSettings) -> list[Field]:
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
    ]
    if settings.shared:
        fields.append(Field("model_offset", ["null", "long"]))
    if settings.positive is not None:
        fields.append(Field("score", ["null", "double"]))
    if settings.reasons:
        fields.append(Field("reasons", {"type": "array", "items": _REASON}))
    if settings.ask is not None:
        fields += [Field("ask", "boolean"), Field("random", "boolean")]
    return fields
