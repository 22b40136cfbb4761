"""A partition's state as versioned bytes: the payload of a checkpoint."""

from dataclasses import replace

import msgspec

from ranlsh import Model
from ranlsh_worker.errors import UserError
from ranlsh_worker.migrate.labelstore import StoreState
from ranlsh_worker.settings import RecordSettings, RegistryAccess

_VERSION = 1


class RecentRejections(msgspec.Struct, array_like=True):
    seen: int = 0
    """Records, from the partition's first on."""
    rejected_at: list[int] = []


class RecentDoubts(msgspec.Struct, array_like=True):
    credit: float = 0.0
    """Requests for labels that the budget has left."""
    margins: list[float] = []


class Samples(msgspec.Struct, array_like=True):
    """One field's values in the records of a profile, as a ring."""

    kinds: bytearray
    numbers: bytearray
    """Of type float32."""


class Profile(msgspec.Struct, array_like=True):
    taken: int = 0
    due: int = 0
    """The model's version at which the next record is taken."""
    fields: dict[str, Samples] = {}


class _Header(msgspec.Struct):
    version: int


class _LoneProfile(_Header):
    profile: Profile


class Snapshot(_Header, rename={"rejections": "brake"}):
    settings: RecordSettings
    model: bytes | None
    """None for a follower, whose model belongs to its learner."""
    store: StoreState
    rejections: RecentRejections
    trimmed: bool = False
    """Whether the store holds only the fields that were in use."""
    doubts: RecentDoubts = msgspec.field(default_factory=RecentDoubts)
    profile: Profile = msgspec.field(default_factory=Profile)

    def may_hold_unused_fields(self, now: RecordSettings) -> bool:
        then = self.settings
        return not self.trimmed or (then.ignore, then.features) != (now.ignore, now.features)


def pack(
    settings: RecordSettings,
    model: Model,
    store: StoreState,
    rejections: RecentRejections,
    doubts: RecentDoubts,
    profile: Profile,
) -> bytes:
    public = replace(settings, schema_registry=None)
    model_file = None if settings.follow else model.to_bytes()
    saved = Snapshot(_VERSION, public, model_file, store, rejections, True, doubts, profile)
    return msgspec.msgpack.encode(saved)


def unpack(data: bytes, settings: RecordSettings) -> Snapshot:
    snapshot = _read(data)
    if settings.follow != snapshot.settings.follow:
        state = "a follower's" if snapshot.settings.follow else "not a follower's"
        raise UserError(f"The checkpoint is {state}. Use another --name to change --follow.")
    return snapshot


def saved_settings(data: bytes, schema_registry: RegistryAccess | None = None) -> RecordSettings:
    """The settings under which `data` was written, which an exact replay needs.

    The registry's address is not among them, for it may hold a password.
    """
    return replace(_read(data).settings, schema_registry=schema_registry)


def has_model(data: bytes) -> bool:
    return _read(data).model is not None


def saved_model(data: bytes) -> Model:
    model_file = _read(data).model
    if model_file is None:
        raise UserError("A follower's checkpoint has no model. Give the learner's --name.")
    return Model.from_bytes(model_file)


def with_model(data: bytes | None, model: Model) -> bytes:
    """The same partition, or for None a new one, with another model."""
    if data is None:
        empty = StoreState(), RecentRejections(), RecentDoubts(), Profile()
        return pack(RecordSettings(), model, *empty)
    snapshot = _read(data)
    if snapshot.model is None:
        raise UserError("A follower serves its learner's model. Give the learner's --name.")
    snapshot.settings = replace(
        snapshot.settings, model=None, model_settings={}, text=(), categorical=(), numeric=()
    )
    snapshot.model, snapshot.profile = model.to_bytes(), Profile()
    return msgspec.msgpack.encode(snapshot)


def pack_profile(profile: Profile) -> bytes:
    return msgspec.msgpack.encode(_LoneProfile(_VERSION, profile))


def unpack_profile(data: bytes) -> Profile:
    _check_version(data)
    return msgspec.msgpack.decode(data, type=_LoneProfile).profile


def _read(data: bytes) -> Snapshot:
    _check_version(data)
    return msgspec.msgpack.decode(data, type=Snapshot)


def _check_version(data: bytes) -> None:
    version = msgspec.msgpack.decode(data, type=_Header).version
    if version > _VERSION:
        raise UserError(f"The checkpoint has format {version}, from a newer ranlsh. Upgrade.")
