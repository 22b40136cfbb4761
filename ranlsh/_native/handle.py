"""Hands a kernel many arrays at the price of one.

Numba inspects and unpacks each array of a tuple at every call, and passes it on from step to step
in seven words or more. For a learner's state that takes far longer than a record does, and most
of the time of compiling. A handle lists where the arrays lie, once. A kernel reads it as
`handle.value`, and every named tuple in there is only an address in that list.
"""

import ctypes
import zlib
from functools import cache
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np
from llvmlite import ir
from numba import from_dtype, types
from numba.core import cgutils
from numba.core.typing.templates import AttributeTemplate
from numba.extending import (
    NativeValue,
    infer_getattr,
    lower_getattr_generic,
    models,
    register_model,
    unbox,
)
from numba.np.arrayobj import populate_array
from numpy.typing import NDArray

Value = TypeVar("Value")
_WORD = ir.IntType(64)
_NO_BYTES = ctypes.c_char * 0


class Handle(Generic[Value]):
    """For tuples of contiguous arrays and of such tuples. The arrays are shared, not copied.

    In a kernel, the members of a named tuple can be read only by their names.
    """

    def __init__(self, value: Value) -> None:
        self.value = value
        words: list[int] = []
        self._numba_type_ = _type_of(_list_arrays(_Box(value), words))
        self._words = np.array(words, np.int64)
        self.address = address_of(self._words)


def address_of(array: NDArray[Any]) -> int:
    """Of one that is writable. `array.ctypes.data` takes four times as long."""
    return ctypes.addressof(_NO_BYTES.from_buffer(array))  # type: ignore[arg-type]


class _Box(NamedTuple):
    value: Any


def _list_arrays(members: Any, words: list[int]) -> tuple[Any, ...]:
    """Add each array's address and shape to `words`. Returns an outline of the tuple's type."""
    outline: list[Any] = [type(members)]
    for member in members:
        if isinstance(member, tuple):
            outline.append(_list_arrays(member, words))
        elif member.flags.c_contiguous:
            words += address_of(member), *member.shape
            outline.append((np.ndarray, member.dtype, member.ndim))
        else:
            raise ValueError("a handle takes only contiguous arrays")
    return tuple(outline)


@cache
def _type_of(outline: tuple[Any, ...]) -> Any:
    kind, *parts = outline
    if kind is np.ndarray:
        return types.Array(from_dtype(parts[0]), parts[1], "C")
    members = tuple(map(_type_of, parts))
    return types.Tuple(members) if kind is tuple else _Listed(kind.__name__, kind._fields, members)


class _Listed(types.Type):  # type: ignore[misc]
    """A named tuple, as the address of its first word in a handle's list."""

    def __init__(self, name: str, fields: tuple[str, ...], members: tuple[Any, ...]) -> None:
        self.fields, self.types = fields, members
        super().__init__(f"{name}_{zlib.crc32(str((fields, members)).encode()):08x}")


class _Members(AttributeTemplate):  # type: ignore[misc]
    key = _Listed

    def generic_resolve(self, listed: _Listed, name: str) -> Any:
        return listed.types[listed.fields.index(name)] if name in listed.fields else None


def _count_words(kind: Any) -> int:
    return 1 + kind.ndim if isinstance(kind, types.Array) else sum(map(_count_words, kind.types))


def _read_member(context: Any, builder: Any, owner: Any, address: Any, position: int) -> Any:
    kind = owner.types[position]
    address = cgutils.gep_inbounds(builder, address, sum(map(_count_words, owner.types[:position])))
    if isinstance(kind, _Listed):
        return address
    if isinstance(kind, types.Array):
        return _read_array(context, builder, kind, address)
    members = [_read_member(context, builder, kind, address, i) for i in range(len(kind))]
    return context.make_tuple(builder, kind, members)


def _read_array(context: Any, builder: Any, kind: Any, address: Any) -> Any:
    """Its words are marked as never changing, so that loops need not read them again."""
    array = context.make_array(kind)(context, builder)
    data = builder.load(builder.bitcast(address, array.data.type.as_pointer()))
    shape = [builder.load(cgutils.gep_inbounds(builder, address, 1 + i)) for i in range(kind.ndim)]
    for word in (data, *shape):
        word.set_metadata("invariant.load", builder.module.add_metadata([]))
    strides = [_WORD(context.get_abi_sizeof(context.get_data_type(kind.dtype)))]
    for length in reversed(shape[1:]):
        strides.insert(0, builder.mul(strides[0], length))
    populate_array(array, data, shape, strides, itemsize=strides[-1], meminfo=None)
    return array._getvalue()


def _read_named(context: Any, builder: Any, listed: _Listed, address: Any, name: str) -> Any:
    return _read_member(context, builder, listed, address, listed.fields.index(name))


def _unbox(_listed: _Listed, handle: Any, unboxer: Any) -> Any:
    number = unboxer.pyapi.object_getattr_string(handle, "address")
    address = unboxer.pyapi.long_as_voidptr(number)
    unboxer.pyapi.decref(number)
    return NativeValue(unboxer.builder.bitcast(address, _WORD.as_pointer()))


def _model(manager: Any, listed: _Listed) -> Any:
    return models.PrimitiveModel(manager, listed, _WORD.as_pointer())


register_model(_Listed)(_model)
infer_getattr(_Members)
lower_getattr_generic(_Listed)(_read_named)
unbox(_Listed)(_unbox)
