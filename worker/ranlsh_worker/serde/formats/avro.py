"""Avro records, each read by the schema that it was written with."""

import json
from collections.abc import Callable
from functools import lru_cache
from io import BytesIO
from typing import Any
from uuid import UUID

import fastavro
from fastavro import _read_py

from ranlsh_worker.errors import Unusable
from ranlsh_worker.serde.formats import logical
from ranlsh_worker.serde.formats.frames import SchemaId, unframe
from ranlsh_worker.serde.formats.registry import Registry

_OURS = "ranlsh"
"""The one logical type that fastavro gets to see. The schema's own is kept as `meaning`."""
_KEPT = ("type", "name", "namespace", "size", "symbols", "scale")


class AvroReader:
    def __init__(self, registry: Registry, is_whole: bool = False) -> None:
        """`is_whole` refuses bytes that are left over."""
        self._registry, self._is_whole = registry, is_whole
        self._reader_for = lru_cache(1000)(self._new_reader)

    def read(self, value: bytes) -> Any:
        schema_id, body = unframe(value)
        read = self._reader_for(schema_id)
        try:
            found = read(stream := BytesIO(body))
            if self._is_whole and stream.tell() < len(body):
                raise ValueError("bytes are left over")
            return found
        except Exception as error:  # wrong bytes make the decoder raise errors of many types
            raise Unusable("format", f"not Avro of schema {schema_id}: {error!r:.200}") from None

    def _new_reader(self, schema_id: SchemaId) -> Callable[[BytesIO], Any]:
        texts = self._registry.schemas(schema_id)
        named: dict[str, Any] = {}
        essence = _Essence()
        try:
            for _, text in texts:
                schema = fastavro.parse_schema(essence.of(json.loads(text)), named)
        except Exception as error:  # as above
            raise Unusable("schema", f"schema {schema_id} is not valid: {error!r:.200}") from None
        # The compiled reader does not count its depth, so a deep record would end the process.
        reader: Any = _read_py if essence.is_recursive else fastavro
        return lambda body: reader.schemaless_reader(body, schema, handle_unicode_errors="replace")


class _Essence:
    """Cuts schemas down to what decoding needs. fastavro is stricter than Java about the rest."""

    def __init__(self) -> None:
        self.is_recursive = False
        self._open: list[str] = []
        self._hollow = {"null"}
        """The names of types whose values take no bytes."""

    def of(self, schema: Any) -> Any:
        if isinstance(schema, list):
            return list(map(self.of, schema))
        if isinstance(schema, str):
            self.is_recursive |= _short(schema) in self._open
            return schema
        kind = schema["type"]
        kept = {name: schema[name] for name in _KEPT if name in schema}
        if kind in ("record", "error"):
            self._open.append(_short(schema["name"]))
            fields = [{"name": f["name"], "type": self.of(f["type"])} for f in schema["fields"]]
            kept |= {"type": "record", "fields": fields}
            self._open.pop()
        elif kind == "array":
            items = self.of(schema["items"])
            # Ten bytes can announce 2**62 items of no size. As an empty union, the first fails.
            kept["items"] = [] if self._is_hollow(items) else items
        elif kind == "map":
            kept["values"] = self.of(schema["values"])
        elif not isinstance(kind, str) or kind not in _CARRIERS:
            return kept if kind == "enum" else self.of(kind)
        if "name" in kept and self._is_hollow(kept):
            self._hollow.add(_short(kept["name"]))
        if meaning := _meaning(schema):
            kept |= {"logicalType": _OURS, "meaning": meaning}
        return kept

    def _is_hollow(self, schema: Any) -> bool:
        if not isinstance(schema, dict):
            return isinstance(schema, str) and _short(schema) in self._hollow
        if schema["type"] == "record":
            return all(self._is_hollow(field["type"]) for field in schema["fields"])
        return bool(schema["type"] == "fixed" and schema["size"] == 0)


def _short(name: str) -> str:
    return name.rpartition(".")[2]


def _meaning(schema: dict[str, Any]) -> str | None:
    """A logical type that does not fit its carrier is ignored, as Avro's specification asks."""
    names = (schema.get("logicalType"), schema.get("connect.name"))
    return next(
        (n for n in names if isinstance(n, str) and n in _CARRIERS.get(schema["type"], ())), None
    )


def _convert(value: Any, schema: Any, _: object) -> Any:
    meaning = schema["meaning"]
    if meaning == "decimal":
        return logical.decimal(value, int(schema.get("scale", 0)))
    if meaning == "uuid":
        return str(UUID(bytes=value)) if len(value) == 16 else value
    if meaning == logical.VARIABLE_DECIMAL:
        return logical.decimal(value["value"], value["scale"])
    return logical.TIMES[meaning](value)


_CARRIERS: dict[str, Any] = {
    "int": logical.TIMES,
    "long": logical.TIMES,
    "bytes": ["decimal"],
    "fixed": ["decimal", "uuid"],
    "record": [logical.VARIABLE_DECIMAL],
}
fastavro.read.LOGICAL_READERS.update({f"{kind}-{_OURS}": _convert for kind in _CARRIERS})
