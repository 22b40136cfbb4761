"""The readers of the formats that have schemas. Each needs an extra, and is imported on demand."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import TYPE_CHECKING, Any

from ranlsh_worker.errors import UserError
from ranlsh_worker.settings import RecordSettings, RegistryAccess

if TYPE_CHECKING:
    from ranlsh_worker.serde.formats.registry import Registry

Read = Callable[[bytes], Any]
"""Raises `Unusable` and `Pause`."""


def schema_reader(settings: RecordSettings) -> Read | None:
    """None for a format that needs no schema."""
    format, option = settings.format, settings.option("format")
    if format == "protobuf" and settings.proto_descriptor is not None:
        message = settings.option("proto_message")
        return _described(settings.proto_descriptor, settings.proto_message, message)
    if format not in ("avro", "protobuf"):
        return None
    if settings.schema_registry is None:
        other = ", or --proto-descriptor FILE" if format == "protobuf" else ""
        raise UserError(f"{option} {format} needs --schema-registry URL{other}.")
    return _registered(format, settings.schema_registry)


def key_reader(settings: RecordSettings) -> Read | None:
    """A key with a schema id is taken to have the value's format."""
    if settings.format in ("avro", "protobuf") and settings.schema_registry:
        return _registered(settings.format, settings.schema_registry, for_keys=True)
    return None


def registry_for(format: str, access: RegistryAccess) -> "Registry":
    with needing(format):
        from ranlsh_worker.serde.formats.registry import Registry
    return Registry(access, format.upper())


@contextmanager
def needing(extra: str) -> Iterator[None]:
    try:
        yield
    except ImportError:
        raise UserError(
            f"{extra.title()} needs the {extra} extra: pip install 'confluent-kafka[{extra}]'"
        ) from None


@cache
def _registered(format: str, access: RegistryAccess, for_keys: bool = False) -> Read:
    """All partitions share one client, with its connections and its schemas."""
    with needing(format):
        if format == "avro":
            from ranlsh_worker.serde.formats.avro import AvroReader

            return AvroReader(registry_for(format, access), is_whole=for_keys).read
        from ranlsh_worker.serde.formats.protobuf import ProtobufReader

        return ProtobufReader(registry_for(format, access)).read


@cache
def _described(descriptor_set: bytes, message: str | None, option: str) -> Read:
    with needing("protobuf"):
        from ranlsh_worker.serde.formats.protobuf import described_reader
    return described_reader(descriptor_set, message, option)
