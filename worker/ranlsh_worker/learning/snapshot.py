"""What a checkpoint holds: the model, and the settings that it served under."""

from dataclasses import replace
from typing import TypeVar

import msgspec

from ranlsh import Model
from ranlsh_worker.errors import UserError
from ranlsh_worker.settings import RecordSettings, RegistryAccess

_VERSION = 2
"""Version 1 has the same two fields, and more that only `migrate` reads."""


class Versioned(msgspec.Struct):
    version: int


class Snapshot(Versioned):
    settings: RecordSettings
    model: bytes


Kind = TypeVar("Kind", bound=Versioned)


def snapshot(settings: RecordSettings, model: Model) -> bytes:
    """The registry's address is left out, for it may hold a password."""
    public = replace(settings, schema_registry=None)
    return msgspec.msgpack.encode(Snapshot(_VERSION, public, model.to_bytes()))


def saved_settings(data: bytes, schema_registry: RegistryAccess | None = None) -> RecordSettings:
    return replace(unpack(data, Snapshot).settings, schema_registry=schema_registry)


def saved_model(data: bytes) -> Model:
    return Model.from_bytes(unpack(data, Snapshot).model)


def with_model(data: bytes | None, model: Model) -> bytes:
    """The same settings, or for None the defaults, with another model."""
    settings = saved_settings(data) if data else RecordSettings()
    return snapshot(
        replace(settings, model=None, model_settings={}, text=(), categorical=(), numeric=()), model
    )


def unpack(data: bytes, kind: type[Kind]) -> Kind:
    """Raises ValueError for damaged bytes."""
    version = msgspec.msgpack.decode(data, type=Versioned).version
    if version > _VERSION:
        raise UserError(f"The checkpoint has format {version}, from a newer ranlsh. Upgrade.")
    return msgspec.msgpack.decode(data, type=kind)
