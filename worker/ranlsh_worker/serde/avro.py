"""Avro values in Confluent's framing, turned into JSON through the schema registry."""

from collections.abc import Sequence
from typing import Any

from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroDeserializer
from confluent_kafka.schema_registry.error import SchemaRegistryError

from ranlsh_worker.errors import Pause, Unusable, UserError
from ranlsh_worker.serde.codecs import JSON

_SCHEMA_NOT_FOUND = 40403


class _Registry(SchemaRegistryClient):
    """Tells a registry that is away, or that refuses us, from a record that is at fault."""

    def get_schema(self, *args: Any, **kwargs: Any) -> Any:
        return _ask(super().get_schema, *args, **kwargs)

    def get_schema_by_guid(self, *args: Any, **kwargs: Any) -> Any:
        return _ask(super().get_schema_by_guid, *args, any_404=True, **kwargs)

    def get_version(self, *args: Any, **kwargs: Any) -> Any:
        return _ask(super().get_version, *args, **kwargs)


class AvroReader:
    """Reads each value by the schema that it was written with."""

    def __init__(self, url: str) -> None:
        try:
            # The loop retries after a pause, and must keep turning meanwhile.
            registry = _Registry({"url": url, "max.retries": 0, "timeout": 5})
        except ValueError:
            raise UserError("--schema-registry must be an http:// or https:// URL.") from None
        self._deserialize = AvroDeserializer(registry)

    def to_json(self, values: Sequence[bytes | None]) -> list[bytes | Unusable | None]:
        return [None if value is None else self._convert(value) for value in values]

    def _convert(self, value: bytes) -> bytes | Unusable:
        try:
            return JSON.encode(self._deserialize(value))
        except (Pause, UserError):
            raise
        except Unusable as error:
            return error
        except Exception as error:  # wrong bytes make the decoder raise errors of many types
            return Unusable("format", f"not Avro with a schema id: {error!r}")


def _ask(request: Any, *args: Any, any_404: bool = False, **kwargs: Any) -> Any:
    """Errors are not quoted, since they may repeat a URL with its password.

    `any_404` is for a request that junk bytes can cause, and that older registries lack.
    """
    try:
        return request(*args, **kwargs)
    except SchemaRegistryError as error:
        status = error.http_status_code
        if error.error_code == _SCHEMA_NOT_FOUND or (any_404 and status == 404):
            raise Unusable("schema", "the registry does not know the record's schema") from None
        if status in (401, 403):
            raise UserError(
                f"The schema registry refused access (HTTP {status}). "
                "Give --schema-registry as https://USER:PASSWORD@HOST, with a valid account."
            ) from None
        raise Pause(f"the schema registry answered with HTTP {status}") from None
    except Exception as error:  # the client passes on whatever its HTTP library raises
        raise Pause(f"the schema registry cannot be reached ({type(error).__name__})") from None
