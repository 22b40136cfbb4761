"""A partition's state as versioned bytes: the payload of a checkpoint."""

from dataclasses import replace

import msgspec

from ranlsh import Model
from ranlsh_worker.errors import UserError
from ranlsh_worker.processing.rejections import BrakeState
from ranlsh_worker.settings import PartitionSettings, option_for
from ranlsh_worker.state.labelstore import StoreState

_VERSION = 1


class _Header(msgspec.Struct):
    version: int


class _Snapshot(_Header):
    settings: PartitionSettings
    model: bytes | None
    store: StoreState
    brake: BrakeState


def pack(
    settings: PartitionSettings, model: Model | None, store: StoreState, brake: BrakeState
) -> bytes:
    public = replace(settings, schema_registry=None)
    model_file = None if model is None else model.to_bytes()
    return msgspec.msgpack.encode(_Snapshot(_VERSION, public, model_file, store, brake))


def unpack(settings: PartitionSettings, data: bytes) -> tuple[Model | None, StoreState, BrakeState]:
    snapshot = _read(data)
    model = None if snapshot.model is None else Model.from_bytes(snapshot.model)
    if settings.follow != snapshot.settings.follow:
        state = "a follower's" if snapshot.settings.follow else "not a follower's"
        raise UserError(f"The checkpoint is {state}. Use another --name to change --follow.")
    if model is not None:
        _check_model(settings, model)
    return model, snapshot.store, snapshot.brake


def saved_settings(data: bytes, schema_registry: str | None = None) -> PartitionSettings:
    """The settings under which `data` was written, which an exact replay needs.

    The registry's address is not among them, for it may hold a password.
    """
    return replace(_read(data).settings, schema_registry=schema_registry)


def saved_model(data: bytes) -> Model:
    model_file = _read(data).model
    if model_file is None:
        raise UserError("A follower's checkpoint has no model. Give the learner's --name.")
    return Model.from_bytes(model_file)


def with_model(data: bytes | None, model: Model) -> bytes:
    """The same partition, or for None a new one, with another model."""
    if data is None:
        return pack(PartitionSettings(), model, StoreState(), BrakeState())
    snapshot = _read(data)
    if snapshot.settings.follow:
        raise UserError("A follower serves its learner's model. Give the learner's --name.")
    settings = replace(snapshot.settings, model=None, model_settings={})
    return pack(settings, model, snapshot.store, snapshot.brake)


def _read(data: bytes) -> _Snapshot:
    version = msgspec.msgpack.decode(data, type=_Header).version
    if version > _VERSION:
        raise UserError(f"The checkpoint has format {version}, from a newer ranlsh. Upgrade.")
    return msgspec.msgpack.decode(data, type=_Snapshot)


def _check_model(settings: PartitionSettings, model: Model) -> None:
    saved = {"model": model.kind, **model.settings}
    for name, wanted in {"model": settings.model, **settings.model_settings}.items():
        if wanted is not None and saved.get(name) != wanted:
            option = option_for(name)
            raise UserError(
                f"{option} {wanted} contradicts the checkpoint, which has {saved.get(name)}. "
                f"Pass {option} {saved.get(name)}, or use another --name to start afresh."
            )
