"""The messages of NAME.pending. Each id belongs to one partition, which has its join.

A message is a MessagePack array in a Zstandard frame.
"""

import hashlib
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from operator import itemgetter
from threading import Lock
from typing import Any, NamedTuple

import msgspec
from cachetools import LRUCache, cached
from msgspec.structs import replace

from ranlsh_worker.compression import compress, decompress, is_compressed
from ranlsh_worker.errors import UserError
from ranlsh_worker.migrate.pending import upgraded_message
from ranlsh_worker.serde.input.ids import id_texts
from ranlsh_worker.settings import RecordSettings

MOST_ROWS = 256
"""A row's seq is its message's offset times this, plus its place in the message."""
_ROWS, _BYTES = 64, 64 << 10
"""Messages are kept this small, since a label decodes the whole of its record's."""
_REMEMBERED_BYTES = 16 << 20
_LONGEST_KEY = 200


class _Message(msgspec.Struct, array_like=True, gc=False):
    """The tag names a layout for good. Lists are columns, with an item for each row."""


class PendingRecords(_Message, tag="records/2"):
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
    versions: list[int]
    """Of the model that served each, or -1 where that is unknown."""
    weights: list[float] | None = None
    selection: int = 0
    """Stands for the options that chose their fields."""
    traces: list[bytes] | None = None
    """Under --entity, what leads each label to its record's entities."""


class PendingLabels(_Message, tag="labels/2"):
    at: int
    timed: bool
    """False if the times are not on the records' scale, so that none can be called too late."""
    keys: list[bytes | None]
    """Release 0.3.0 could write a label without an id, which is passed over."""
    times: list[int]
    labels: list[bytes | None]
    """As JSON, or one of the three words below."""
    source: str = ""
    """The topic of labels that they came on. Empty for an input."""


FORGOTTEN = None
"""The id's label was forgotten, and is to be learned if it comes again."""
ERASED = b"\0"
"""The id itself was forgotten: nothing of it is to become an example."""
REINSTATED = b""
"""Either of those was taken back."""


class LogWatermark(NamedTuple):
    """All records of one log that had come by `at` are in NAME.pending, up to event time `time`."""

    topic: str
    partition: int
    partitions: int
    time: int
    at: int
    usable: int = 0
    unreadable: int = 0
    """These two count a log's labels, since the options for reading them last changed."""


class WatermarkBatch(_Message, tag="watermarks/2"):
    watermarks: list[LogWatermark]


class Resume(_Message, tag="resume/1"):
    """An operator's word that default labels are to go on, although labels have stopped."""


Rows = PendingRecords | PendingLabels
Message = Rows | WatermarkBatch | Resume

_encode = msgspec.msgpack.Encoder().encode
_decode = msgspec.msgpack.Decoder(Message).decode
_recent = LRUCache[bytes, tuple[Message, int]](_REMEMBERED_BYTES, itemgetter(1))
"""Messages with their sizes. A join meets those of its own worker, and again for each label."""
_lock = Lock()


def encode(message: Message) -> bytes:
    return compress(_encode(message))


def decode(value: Any) -> Message:
    return _decoded(value)[0]


@cached(_recent, key=lambda value: value, lock=_lock)
def _decoded(value: Any) -> tuple[Message, int]:
    try:
        packed = decompress(value) if is_compressed(value) else upgraded_message(value)
        return _decode(packed), len(packed)
    except (ValueError, TypeError, LookupError) as error:
        raise UserError(
            f"The topic of pending records holds an unknown format ({error}). Upgrade ranlsh if a "
            "newer release has run; nothing else may write there."
        ) from None


def selection_of(settings: RecordSettings) -> int:
    return zlib.crc32(repr((*settings.ignore, None, *settings.features)).encode())


def keys_of(ids: Sequence[Any], is_exact: bool = False) -> list[Any]:
    """None for a record without an id. A long id is stood in for by its hash."""
    texts: Sequence[Any] = id_texts(ids, is_exact)
    with suppress(TypeError, UnicodeError):
        keys: list[Any] = list(map(str.encode, texts))
        if all(keys) and max(map(len, keys), default=0) <= _LONGEST_KEY:
            return keys
    return [None if each is None else _key(each.encode(errors="replace")) for each in texts]


def possible_keys(record_id: Any) -> list[bytes]:
    """Without --exact-ids and with it, for a command that knows nothing of the workers' options."""
    return list(filter(None, dict.fromkeys(keys_of([record_id]) + keys_of([record_id], True))))


def _key(text: bytes) -> bytes:
    return text if 0 < len(text) <= _LONGEST_KEY else hashlib.sha256(text).digest()


def partition_of(key: bytes, partitions: int) -> int:
    """Where `scatter` puts a row with this key."""
    return zlib.crc32(key) % partitions


def scatter(whole: Rows, partitions: int, fallback: int = 0) -> Iterator[tuple[int, bytes]]:
    """Messages of bounded size, each with its partition. Rows without an id go to `fallback`."""
    for partition, rows in enumerate(_rows_by_partition(whole.keys, partitions, fallback)):
        for start in range(0, len(rows), _ROWS):
            for value in _encoded(whole, rows[start : start + _ROWS]):
                yield partition, value


def _rows_by_partition(
    keys: Sequence[bytes | None], partitions: int, fallback: int
) -> Sequence[Sequence[int]]:
    if partitions == 1:
        return [range(len(keys))]
    rows: list[list[int]] = [[] for _ in range(partitions)]
    for row, key in enumerate(keys):
        rows[(zlib.crc32(key) if key else fallback) % partitions].append(row)
    return rows


def _encoded(whole: Rows, rows: Sequence[int]) -> Iterable[bytes]:
    message = _take(whole, rows)
    if len(packed := _encode(message)) > _BYTES and len(rows) > 1:
        half = len(rows) // 2
        return [*_encoded(whole, rows[:half]), *_encoded(whole, rows[half:])]
    value = compress(packed)
    with _lock:
        _recent[value] = message, len(packed)
    return [value]


def _take(whole: Rows, rows: Sequence[int]) -> Rows:
    is_run = rows[-1] - rows[0] + 1 == len(rows)
    pick = itemgetter(slice(rows[0], rows[-1] + 1)) if is_run else itemgetter(*rows)
    columns = {
        name: list(pick(column))
        for name in whole.__struct_fields__
        if isinstance(column := getattr(whole, name), list)
    }
    return replace(whole, **columns)
