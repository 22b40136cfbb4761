"""Records on their way through the worker: as they are read, and in columns."""

from collections.abc import Iterable, Sequence
from dataclasses import KW_ONLY, dataclass, fields
from itertools import compress, repeat
from typing import Any, NamedTuple, Self

from ranlsh_worker.serde.input.features import Features

Headers = list[tuple[str, str | bytes | None]]


class Chunk(NamedTuple):
    """A run of one partition's records."""

    values: Sequence[bytes | None]
    offsets: Sequence[int]
    timestamps: Iterable[int]
    """In milliseconds. Like the next two, it costs nothing unless it is read."""
    keys: Iterable[bytes | None] = repeat(None)
    headers: Iterable[Headers | None] = repeat(None)


def cut(chunk: Chunk, start: int, stop: int | None = None) -> Chunk:
    """Some of its rows."""
    if start == 0 and stop in (None, len(chunk.offsets)):
        return chunk
    whole: Any = chunk
    columns: list[Any] = [each if isinstance(each, repeat) else each[start:stop] for each in whole]
    return Chunk(*columns)


class Rejection(NamedTuple):
    row: int
    reason: str
    message: str


class OutputRecords(NamedTuple):
    """Records to publish, each beside the row of the chunk that gave rise to it."""

    rows: Sequence[int]
    values: Sequence[bytes]
    headers: Sequence[Headers | None] | None = None


@dataclass(slots=True)
class Batch:
    """The usable records of a chunk. What a record lacks is None."""

    rows: Sequence[int]
    """Where each stands in the chunk."""
    values: Sequence[bytes]
    """Its bytes, readable without outside help."""
    ids: list[Any]
    times: list[Any]
    """What its time field holds, in a form that `milliseconds` reads."""
    features: list[Features | None]
    labels: list[Any]
    truths: list[str | None]
    """The labels' class names."""
    _: KW_ONLY
    weights: list[float] | None = None
    """How many records each stands for, under --weight-field."""
    changes: list[str | None] | None = None
    """The kind of change that each is, if they are a database's."""
    clocks: list[Any] | None = None
    """Each record's time, in a form from which a model reads the hour."""
    entities: list[tuple[Any, ...]] | None = None
    """The values of the fields that --entity names."""
    traces: list[bytes] | None = None

    def __len__(self) -> int:
        return len(self.rows)

    def where(self, keep: Sequence[object]) -> Self:
        if all(keep):
            return self
        columns = {column.name: getattr(self, column.name) for column in fields(self)}
        kept: dict[str, Any] = {
            n: each and list(compress(each, keep)) for n, each in columns.items()
        }
        return type(self)(**kept)
