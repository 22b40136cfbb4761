"""The settings that, with its log, decide what becomes of a record."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from ranlsh import PAST_MARK

FORMATS = ("json", "msgpack", "avro", "protobuf")
ENVELOPES = ("debezium", "connect", "cloudevents")
FIELD_TYPES = ("text", "categorical", "numeric")
OUTPUT_FORMATS = ("json", "msgpack", "connect", "avro")


@dataclass(frozen=True, repr=False)
class RegistryAccess:
    """How to reach the schema registry. It may hold secrets, so it is never stored or logged."""

    url: str
    properties: tuple[tuple[str, str], ...] = ()


EMBEDDED_NAME = re.compile(r".+@[0-9a-f]{8}")
"""Of the field that holds a text's vector: the text's field, and the embedder's fingerprint."""
TIME_FEATURE = "@time"
"""The field in which the time field's hour and weekday reach the model."""
KEY_ENTITY = "@key"
_TEXTS_IN_CHUNK = 32
_EXPLAINED_IN_CHUNK = 200


@dataclass(frozen=True)
class RecordSettings:
    model: str | None = None
    """None takes the checkpoint's model, or the default one for a new application."""
    model_settings: Mapping[str, Any] = field(default_factory=dict)
    """Only those that the user gave; the model has its own defaults."""
    text: tuple[str, ...] = ()
    categorical: tuple[str, ...] = ()
    numeric: tuple[str, ...] = ()

    format: str = "json"
    schema_registry: RegistryAccess | None = None
    proto_descriptor: bytes | None = field(default=None, repr=False)
    """A descriptor set, which then stands in for the registry."""
    proto_message: str | None = None
    envelope: str | None = None
    id_from: str | None = None
    """`key` or `header:NAME`. The id then takes the place of `id_field`."""
    id_field: str = "id"
    """With commas, the id is those fields together."""
    exact_ids: bool = False
    """Whether two spellings of a UUID, or of a key's columns, are different ids."""
    label_field: str = "label"
    time_field: str | None = None
    date_order: str | None = None
    """`day-first` or `month-first`, for times that do not show it."""
    weight_field: str | None = None
    ignore: tuple[str, ...] = ()
    features: tuple[str, ...] = ()
    """If there are any, only these fields are features."""
    labels_only: bool = False
    """For a topic of labels: no field is a feature, and a record needs an id and a label."""
    label_value: str | int | float | bool | None = None
    """The label of every record, whatever it holds."""
    entity: tuple[str, ...] = ()
    """The kinds of entity: fields, or pairs as `a+b`."""
    max_entities: int = 1_000_000
    embed: tuple[str, ...] = ()
    embedder: str | None = None
    embedder_fingerprint: str | None = None

    output_format: str | None = None
    """None answers MessagePack in MessagePack, and all else in JSON."""
    output_schema_id: int = 0
    """Of Avro outputs, as the registry gave it out at the start."""
    copy: tuple[str, ...] = ()
    copy_headers: tuple[str, ...] = ()
    top: int = 3
    names_topic: bool = False
    """A prediction says which of several inputs its record came on."""

    positive: str | None = None
    """The name of the class whose probability is the score."""
    threshold: float | None = None
    min_confidence: float | None = None
    ask: float | None = None
    """The share of records whose labels are asked for."""
    only_asked: bool = False
    """Score every label, but learn only those that were asked for, as if no other had come."""
    reasons: int = 0

    max_rejected: float = 0.95

    learn: bool = True

    @property
    def types(self) -> dict[str, str]:
        """What the user has said that each of these fields is."""
        return {
            "@label" if name == self.label_field else name: kind
            for kind in FIELD_TYPES
            for name in getattr(self, kind)
        }

    @property
    def has_exact_labels(self) -> bool:
        """Whether labels that differ only in case, spaces or zeros are different classes."""
        return self.label_field in self.categorical

    @property
    def id_parts(self) -> list[str]:
        return [part.strip() for part in self.id_field.split(",")]

    @property
    def entity_parts(self) -> list[str]:
        parts = (part.strip() for kind in self.entity for part in kind.split("+"))
        return list(dict.fromkeys(parts))

    @property
    def embeddings(self) -> dict[str, str]:
        """For each embedded field, the field of its vector."""
        return {name: f"{name}@{self.embedder_fingerprint}" for name in self.embed}

    @property
    def max_chunk(self) -> int | None:
        """Embeddings and reasons are slow, and a chunk must take less than a transaction may."""
        if self.embed:
            return max(_TEXTS_IN_CHUNK // len(self.embed), 1)
        return _EXPLAINED_IN_CHUNK if self.reasons else None

    def is_feature(self, name: str) -> bool:
        """Whether the options let this field, or a part of it, reach the model."""
        parts = name.split(".")
        holders = {".".join(parts[:end]) for end in range(1, len(parts) + 1)}
        if not holders.isdisjoint(
            (*self.id_parts, self.label_field, self.weight_field, *self.ignore)
        ):
            return False
        chosen = (each in holders or each.startswith(f"{name}.") for each in self.features)
        return not self.features or any(chosen)

    def keeps_added(self, name: str) -> bool:
        """For the time, or a field of a past: it goes with the field that it compares, if any."""
        compared = name.partition(PAST_MARK)[2].rpartition(":")[0]
        return name not in self.ignore and (not compared or self.is_feature(compared))

    def option(self, setting: str) -> str:
        """The option that sets something for this kind of topic."""
        return option_for(f"labels_{setting}" if self.labels_only else setting)


def is_added(name: str) -> bool:
    """Whether the worker has added this field to a record's features."""
    return name == TIME_FEATURE or PAST_MARK in name or bool(EMBEDDED_NAME.fullmatch(name))


def option_for(setting: str) -> str:
    return "--" + setting.replace("_", "-")


def kinds_among(fields: Iterable[str]) -> set[str]:
    """The kinds of entity whose pasts are among a model's fields."""
    suffix = f"{PAST_MARK}count_30d"
    return {name.removesuffix(suffix) for name in fields if name.endswith(suffix)}
