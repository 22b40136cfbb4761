"""The messages of NAME.pending. Each id belongs to one partition, which has its join."""

import hashlib
import zlib
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace

from ranlsh_worker.errors import UserError
from ranlsh_worker.serde.input.records import id_text

MOST_ROWS = 256
_MOST_BYTES = 256 << 10
_LONGEST_KEY = 200


class _Message(msgspec.Struct, array_like=True, gc=False):
    """The tag names a layout for good. Lists are columns, with an item for each row."""


class PendingRecords(_Message, tag="served/1"):
    """Records that have had their predictions."""

    at: int
    """When, by the worker's clock."""
    format: str
    """Of `ids`, `features` and `outputs`, which are ready to go into examples."""
    keys: list[bytes | None]
    times: list[int]
    ids: list[bytes]
    features: list[bytes]
    outputs: list[bytes]
    classes: list[str | None]
    stated: list[bytes]
    labels: list[bytes | None]
    """As JSON, where a record came with its label."""


class PendingLabels(_Message, tag="labels/1"):
    at: int
    timed: bool
    """False if the times are not on the records' scale, so that none can be called too late."""
    keys: list[bytes]
    times: list[int]
    labels: list[bytes | None]
    """As JSON, or one of the two below."""


FORGOTTEN = None
"""The id's label was forgotten, and is to be learned if it comes again."""
REINSTATED = b""
"""That was taken back."""


class LogWatermark(NamedTuple):
    """All records of one log that had come by `at` are in NAME.pending, up to event time `time`."""

    topic: str
    partition: int
    partitions: int
    time: int
    at: int


class WatermarkBatch(_Message, tag="marks/1"):
    marks: list[LogWatermark]


Rows = PendingRecords | PendingLabels
Message = Rows | WatermarkBatch

encode = msgspec.msgpack.Encoder().encode
_decode = msgspec.msgpack.Decoder(Message).decode


def decode(value: Any) -> Message:
    try:
        message: Message = _decode(value)
    except (msgspec.DecodeError, TypeError) as error:
        raise UserError(
            f"The topic of pending records holds an unknown format ({error}). Upgrade ranlsh if a "
            "newer release has run; nothing else may write there."
        ) from None
    return message


def keys_of(ids: Sequence[Any]) -> list[Any]:
    """None for a record without an id. A long id is stood in for by its hash."""
    try:
        keys: list[Any] = list(map(str.encode, ids))
        if all(keys) and max(map(len, keys), default=0) <= _LONGEST_KEY:
            return keys
    except (TypeError, UnicodeError):
        pass
    return [None if each is None else _key(id_text(each).encode(errors="replace")) for each in ids]


def _key(text: bytes) -> bytes:
    return text if 0 < len(text) <= _LONGEST_KEY else hashlib.sha256(text).digest()


def scatter(whole: Rows, partitions: int, fallback: int = 0) -> Iterator[tuple[int, bytes]]:
    """Messages of bounded size, each with its partition. Rows without an id go to `fallback`."""
    rows: list[list[int]] = [[] for _ in range(partitions)]
    for row, key in enumerate(whole.keys):
        rows[(zlib.crc32(key) if key else fallback) % partitions].append(row)
    for partition, own in enumerate(rows):
        for start in range(0, len(own), MOST_ROWS):
            for message in _encoded(whole, own[start : start + MOST_ROWS]):
                yield partition, message


def _encoded(whole: Rows, rows: list[int]) -> Iterable[bytes]:
    message = encode(_take(whole, rows))
    if len(message) <= _MOST_BYTES or len(rows) == 1:
        return [message]
    half = len(rows) // 2
    return [*_encoded(whole, rows[:half]), *_encoded(whole, rows[half:])]


def _take(whole: Rows, rows: list[int]) -> Rows:
    span = slice(rows[0], rows[-1] + 1)
    is_run = span.stop - span.start == len(rows)
    columns = {
        name: column[span] if is_run else [column[row] for row in rows]
        for name in whole.__struct_fields__
        if isinstance(column := getattr(whole, name), list)
    }
    return replace(whole, **columns)
