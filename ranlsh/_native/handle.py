"""Hands a kernel many arrays at the price of one.

At every call Numba inspects and unpacks each array in a tuple, which for a learner's state takes
far longer than a record does. A handle is unpacked once, and a kernel reads it as `handle.value`.
"""

from typing import Any, Generic, TypeVar

from numba import types
from numba.experimental import structref

from ranlsh._native.compiler import kernel

Value = TypeVar("Value")


@structref.register
class _HandleType(types.StructRef):  # type: ignore[misc]
    pass


class Handle(structref.StructRefProxy, Generic[Value]):  # type: ignore[misc]
    value: Value
    """For kernels only."""


structref.define_proxy(Handle, _HandleType, ["value"])


@kernel
def handle_for(value: Any) -> Handle[Any]:
    """The arrays are shared, not copied."""
    return Handle(value)
