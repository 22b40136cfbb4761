"""The tensors of the Open Inference Protocol, in JSON or binary, to records and back."""

import math
import struct
from collections.abc import Iterator, Sequence
from typing import Annotated, Any, Literal

import msgspec
import numpy as np

from ranlsh_worker.serde.formats.codecs import Fields

_NUMBERS = {
    "BOOL": "?",
    **{f"INT{8 * size}": f"<i{size}" for size in (1, 2, 4, 8)},
    **{f"UINT{8 * size}": f"<u{size}" for size in (1, 2, 4, 8)},
    **{f"FP{8 * size}": f"<f{size}" for size in (2, 4, 8)},
    "BF16": "<u2",
}
DATATYPES = (*_NUMBERS, "BYTES")
_LENGTH = struct.Struct("<I")

Size = Annotated[int, msgspec.Meta(ge=0, lt=2**31)]


class TensorParameters(msgspec.Struct):
    binary_data_size: Size | None = None
    binary_data: bool | None = None


class InputTensor(msgspec.Struct):
    name: str
    shape: Annotated[list[Size], msgspec.Meta(max_length=8)]
    datatype: Literal[DATATYPES]  # type: ignore[valid-type]
    data: list[Any] | None = None
    parameters: TensorParameters | None = None

    @property
    def rows(self) -> int:
        return self.shape[0] if self.shape else 1


def records_of(tensors: Sequence[InputTensor], binary: bytes) -> list[Fields]:
    """A tensor is a field, and its first dimension the records. Raises ValueError."""
    columns, start = {}, 0
    for each in tensors:
        size = each.parameters.binary_data_size if each.parameters else None
        try:
            if each.name in columns:
                raise ValueError("it is given twice")
            if each.rows != tensors[0].rows:
                raise ValueError(f"it has {each.rows} rows, and the first has {tensors[0].rows}")
            if size is None:
                cells = list(_flat(each.data or []))
            elif len(data := binary[start : (start := start + size)]) == size:
                cells = _unpacked(data, each.datatype)
            else:
                raise ValueError("the body lacks its binary data")
            columns[each.name] = _by_row(cells, each)
        except (ValueError, struct.error, RecursionError) as error:
            raise ValueError(f"input {each.name!r}: {error}") from None
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def _flat(data: list[Any]) -> Iterator[Any]:
    for each in data:
        yield from _flat(each) if isinstance(each, list) else (each,)


def _unpacked(data: bytes, datatype: str) -> list[Any]:
    if datatype == "BYTES":
        return list(_texts(data))
    numbers = np.frombuffer(data, _NUMBERS[datatype])
    if datatype == "BF16":
        numbers = (numbers.astype(np.uint32) << 16).view(np.float32)
    if datatype in ("FP16", "FP32"):  # so that 0.1 is 0.1, as it is in JSON
        numbers = numbers.astype(str).astype(np.float64)
    cells: list[Any] = numbers.tolist()
    return cells


def _texts(data: bytes) -> Iterator[str]:
    at = 0
    while at < len(data):
        start = at + _LENGTH.size
        if (at := start + _LENGTH.unpack_from(data, at)[0]) > len(data):
            raise ValueError("its last text is cut short")
        yield data[start:at].decode()


def _by_row(cells: list[Any], tensor: InputTensor) -> list[Any]:
    """A tensor has no null, so an empty text stands for one, as NaN does."""
    if len(cells) != math.prod(tensor.shape):
        raise ValueError(f"its shape is {tensor.shape}, but it has {len(cells)} values")
    if tensor.datatype == "BYTES":
        cells = [None if each == "" else each for each in cells]
    if (width := math.prod(tensor.shape[1:])) == 1:
        return cells
    return [cells[row * width : (row + 1) * width] for row in range(tensor.rows)]


def packed(values: Sequence[Any], datatype: str) -> bytes:
    if datatype != "BYTES":
        return np.array(values, _NUMBERS[datatype]).tobytes()
    return b"".join(_LENGTH.pack(len(text)) + text for text in map(str.encode, values))
