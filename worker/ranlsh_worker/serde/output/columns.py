"""Records that are held as columns, and JSON written from them a column at a time.

Most of a prediction comes from short lists: of classes, of statuses, of rounded probabilities.
Their JSON is written once, and a record is joined from such pieces. That takes half the time
of building and encoding each record, and gives the same bytes.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import repeat
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from ranlsh_worker.serde.formats.codecs import JSON

Piece = bytes | Sequence[bytes]
"""Some JSON: the same for all rows, or one for each."""
Positions = NDArray[np.integer[Any]]


class OutputColumn(Protocol):
    def values(self) -> Iterable[Any]: ...

    def json(self) -> Iterable[Piece]: ...


class Choices:
    """A short list of values, from which rows pick by position."""

    def __init__(self, values: Sequence[Any]) -> None:
        self.values = np.array(values, object)

    @cached_property
    def json(self) -> NDArray[np.object_]:
        return np.array(JSON.encode_all(self.values), object)

    @cached_property
    def keys(self) -> NDArray[np.object_]:
        """As the keys of an object: in the first row for its first, in the second for the rest."""
        return np.array([self.json + b":", b"," + self.json + b":"])


class Same(NamedTuple):
    value: Any

    def values(self) -> Iterable[Any]:
        return repeat(self.value)

    def json(self) -> Iterable[Piece]:
        return [JSON.encode(self.value)]


class Listed(NamedTuple):
    each: Sequence[Any]

    def values(self) -> Iterable[Any]:
        return self.each

    def json(self) -> Iterable[Piece]:
        return [JSON.encode_all(self.each)]


class Picked(NamedTuple):
    choices: Choices
    positions: Positions

    def values(self) -> list[Any]:
        picked: list[Any] = self.choices.values.take(self.positions).tolist()
        return picked

    def json(self) -> Iterable[Piece]:
        return [self.choices.json.take(self.positions).tolist()]


class Shares(NamedTuple):
    """A map for each record. Both have a row for each rank, and the largest share first.

    The first of the `shares` to choose from is 0, and whatever has it is left out.
    """

    names: Picked
    shares: Picked

    def values(self) -> Iterable[Any]:
        names = self.names.values()
        maps: list[dict[str, float]] = [{} for _ in names[0]]
        for rank in zip(names, self.shares.values(), strict=True):
            for each, name, share in zip(maps, *rank, strict=True):
                if share:
                    each[name] = share
        return maps

    def json(self) -> Iterator[Piece]:
        yield b"{"
        for rank, (name, share) in enumerate(
            zip(self.names.positions, self.shares.positions, strict=True)
        ):
            keys = self.names.choices.keys[min(rank, 1)].take(name)
            numbers = self.shares.choices.json.take(share)
            keys[share == 0] = numbers[share == 0] = b""
            yield from (keys.tolist(), numbers.tolist())
        yield b"}"


def json_objects(columns: Mapping[str, OutputColumn]) -> list[bytes]:
    """One for each row."""
    pieces: list[Piece] = []
    for name, column in columns.items():
        pieces += [b"," if pieces else b"{", JSON.encode(name), b":", *column.json()]
    by_row = zip(*_repeated([*pieces, b"}"]), strict=False)
    return list(map(b"".join, by_row))


def _repeated(pieces: list[Piece]) -> Iterator[Iterable[bytes]]:
    """What all rows have in common between two other pieces becomes one."""
    common = b""
    for piece in pieces:
        if isinstance(piece, bytes):
            common += piece
        else:
            yield from (repeat(common), piece) if common else (piece,)
            common = b""
    yield repeat(common)
