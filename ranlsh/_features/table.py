"""Records held as columns."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, overload


class Table(Sequence[dict[str, Any]]):
    """Records as equally long columns, which is the quickest form for a model to read.

    A column holds what a record's field may hold, and None where the record lacks the field.

    >>> table = Table({"kg": (4, 30), "says": ("miaow", None)})
    >>> len(table), table[1], table[:1].columns
    (2, {'kg': 30}, {'kg': (4,), 'says': ('miaow',)})
    """

    __slots__ = ("_length", "columns")

    def __init__(self, columns: Mapping[str, Sequence[Any]]) -> None:
        lengths = set(map(len, columns.values()))
        if len(lengths) > 1:
            raise ValueError(f"the columns differ in length, from {min(lengths)} to {max(lengths)}")
        self.columns = columns
        self._length = lengths.pop() if lengths else 0

    def __repr__(self) -> str:
        return f"<Table: {len(self)} records, {len(self.columns)} columns>"

    def __len__(self) -> int:
        return self._length

    def __iter__(self) -> Iterator[dict[str, Any]]:
        return map(self.__getitem__, range(len(self)))

    @overload
    def __getitem__(self, index: int) -> dict[str, Any]: ...
    @overload
    def __getitem__(self, index: slice) -> "Table": ...
    def __getitem__(self, index: int | slice) -> "dict[str, Any] | Table":
        if isinstance(index, slice):
            return Table({name: column[index] for name, column in self.columns.items()})
        row = range(len(self))[index]
        cells = ((name, column[row]) for name, column in self.columns.items())
        return {name: value for name, value in cells if value is not None}
