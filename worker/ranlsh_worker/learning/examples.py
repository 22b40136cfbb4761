"""The records of NAME.examples: examples, and the commands that travel among them."""

import logging
import sys
from collections.abc import Sequence
from typing import Annotated, Any, TypeVar

import msgspec

from ranlsh_worker.serde.input.batch import Chunk

log = logging.getLogger(__name__)

SOURCES = ("inline", "late", "default", "correction")


class Written(msgspec.Struct, omit_defaults=True, gc=False):
    """An example on its way out."""

    id: Any
    features: Any
    label: Any
    source: str
    served: msgspec.Raw
    delay: int
    """About how many labels the model learns between the record's prediction and this one."""
    weight: float
    entities: bytes | None = None
    """The record's trace, by which `forget` takes its label out of its entities' past."""
    replaces: Any = None
    """The label that a correction puts right."""


class ServedPoint(msgspec.Struct, gc=False):
    """The little that learning needs of a prediction."""

    model_version: int = -1
    model_offset: int | None = None
    prediction: Any = None
    confidence: float = 0.0
    ask: bool = False
    random: bool = False

    @property
    def is_picked(self) -> bool:
        """The model asked for the label out of doubt, so no figure may come from it."""
        return self.ask and not self.random


class Example(msgspec.Struct, gc=False):
    """As it is learned. For a command, only `command` is set."""

    id: Any = None
    features: Any = None
    label: Any = None
    served: ServedPoint = msgspec.field(default_factory=ServedPoint)
    delay: Annotated[int, msgspec.Meta(ge=0, lt=2**62)] | None = None
    weight: Annotated[float, msgspec.Meta(ge=0, le=sys.float_info.max)] = 1.0
    source: str | None = None
    command: str | None = None

    def delay_at(self, offset: int) -> int:
        """Release 0.2.0 stored none, and went by the offsets."""
        if self.delay is not None or self.served.model_offset is None:
            return self.delay or 0
        return max(offset - self.served.model_offset, 0)


class ServedAnswer(ServedPoint, gc=False):
    """What an audit needs of a prediction."""

    topic: str | None = None
    partition: int = -1
    offset: int = -1
    score: float | None = None


class Audited(msgspec.Struct, gc=False):
    """An example without its features. A command has no label."""

    id: Any = None
    label: Any = None
    source: str | None = None
    delay: int | None = None
    weight: float = 1.0
    entities: bytes | None = None
    replaces: Any = None
    served: ServedAnswer = msgspec.field(default_factory=ServedAnswer)

    @property
    def is_learned_ahead(self) -> bool:
        """Whether it was learned as soon as its record was served, and before it was written."""
        is_late = self.delay != 0 or self.source not in ("inline", "default")
        return self.served.model_offset is None and not is_late


Kind = TypeVar("Kind", Example, Audited)

_DECODERS: dict[type, Any] = {
    kind: (msgspec.json.Decoder(kind).decode, msgspec.msgpack.Decoder(kind).decode)
    for kind in (Example, Audited, dict)
}


def read_examples(chunk: Chunk, kind: type[Kind]) -> list[Kind]:
    values: Sequence[Any] = chunk.values
    from_json, from_msgpack = _DECODERS[kind]
    try:
        return list(map(from_json if _is_json(values[0]) else from_msgpack, values))
    except (msgspec.DecodeError, TypeError, ValueError, IndexError):
        return [_read(kind, *each) or kind() for each in zip(values, chunk.offsets, strict=True)]


def read_whole(value: bytes | None, offset: int) -> dict[str, Any]:
    return _read(dict, value, offset) or {}


def _read(kind: type, value: Any, offset: int) -> Any:
    """The output format may have changed on the way, and anyone may have written to the topic."""
    from_json, from_msgpack = _DECODERS[kind]
    try:
        return (from_json if _is_json(value) else from_msgpack)(value)
    except (msgspec.DecodeError, TypeError, ValueError, RecursionError) as error:
        log.warning(
            "passing over offset %d of the examples, which is unreadable: %s", offset, error
        )
        return None


def _is_json(value: bytes) -> bool:
    return value[:1] == b"{"
