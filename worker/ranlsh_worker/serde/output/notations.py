"""The schema of a prediction, in the notations of Avro, Kafka Connect and JSON Schema."""

from typing import Any

from ranlsh_worker.serde.formats.codecs import Fields
from ranlsh_worker.serde.output.schemas import output_fields
from ranlsh_worker.settings import RecordSettings

_CONNECT_TYPES = {"int": "int32", "long": "int64"}
_JSON_TYPES = {"int": "integer", "long": "integer", "double": "number"}


def avro_schema(settings: RecordSettings) -> Fields:
    """What an option adds has a default, so that a registry takes the change as compatible."""
    fields = [field._asdict() | _default(field.type) for field in output_fields(settings)]
    return {"type": "record", "name": "Prediction", "namespace": "ranlsh", "fields": fields}


def connect_schema(settings: RecordSettings) -> Fields:
    return _connect(avro_schema(settings))


def json_schema(settings: RecordSettings) -> Fields:
    about = {"$schema": "https://json-schema.org/draft/2020-12/schema", "title": "Prediction"}
    return about | _json(avro_schema(settings))


def without_null(kind: Any) -> Any:
    return kind[-1] if isinstance(kind, list) else kind


def _default(kind: Any) -> Fields:
    if isinstance(kind, list):
        return {"default": None}
    if isinstance(kind, dict) and kind["type"] == "array":
        return {"default": []}
    return {"default": False} if kind == "boolean" else {}


def _connect(kind: Any) -> Fields:
    schema: Fields = {"optional": bool(_default(kind))}
    kind = without_null(kind)
    if isinstance(kind, str):
        return {"type": _CONNECT_TYPES.get(kind, kind)} | schema
    if kind["type"] == "array":
        return {"type": "array", "items": _connect(kind["items"])} | schema
    if kind["type"] == "map":
        return {
            "type": "map",
            "keys": _connect("string"),
            "values": _connect(kind["values"]),
        } | schema
    fields = [{"field": field["name"]} | _connect(field["type"]) for field in kind["fields"]]
    return {"type": "struct", "name": f"ranlsh.{kind['name']}", "fields": fields} | schema


def _json(kind: Any) -> Fields:
    """What is optional text under a schema keeps its own type in plain JSON."""
    if kind == ["null", "string"]:
        return {}
    if isinstance(kind, list):
        inner = _json(without_null(kind))
        return inner | {"type": [inner["type"], "null"]}
    if isinstance(kind, str):
        return {"type": _JSON_TYPES.get(kind, kind)}
    if kind["type"] == "array":
        return {"type": "array", "items": _json(kind["items"])}
    if kind["type"] == "map":
        return {"type": "object", "additionalProperties": _json(kind["values"])}
    members = {field["name"]: _json(field["type"]) for field in kind["fields"]}
    return {"type": "object", "properties": members, "required": list(members)}
