"""Vectors of 64 bytes for kernels: 16 floats or 64 bytes.

The kernels' loops are too short for the compiler to vectorise well by itself. These operations
become generic LLVM vector code, which runs on any CPU at the width that it has. Where a vector
meets a number, the number stands in every lane.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

FLOATS = 16
BYTES = 64

Lanes = Any
"""A vector. It exists only inside kernels."""

_FLOAT_VECTOR = ir.VectorType(ir.FloatType(), FLOATS)
_INT_VECTOR = ir.VectorType(ir.IntType(32), FLOATS)
_BYTE_VECTOR = ir.VectorType(ir.IntType(8), BYTES)


def _vector_type(dtype: Any) -> Any:
    return {types.float32: _FLOAT_VECTOR, types.uint8: _BYTE_VECTOR}[dtype]


class _Vector(types.Type):  # type: ignore[misc]
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"Lanes({dtype})")


def _model(manager: Any, vector: _Vector) -> Any:
    return models.PrimitiveModel(manager, vector, _vector_type(vector.dtype))


register_model(_Vector)(_model)


def _operation(emit: Callable[..., Any], result: Any = None) -> Any:
    """Make a kernel function of `emit(builder, *vectors)`; its result is a vector by default."""

    def typer(_typing: Any, *given: Any) -> Any:
        (operands,) = given
        vector = next(kind for kind in operands if isinstance(kind, _Vector))

        def generate(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
            pairs = zip(cgutils.unpack_tuple(builder, values[0]), operands, strict=True)
            return emit(builder, *(_spread(context, builder, *pair, vector) for pair in pairs))

        return (result or vector)(operands), generate

    return intrinsic(lambda _typing, *operands: typer(_typing, types.StarArgTuple(operands)))


def _spread(context: Any, builder: Any, value: Any, kind: Any, vector: _Vector) -> Any:
    if kind == vector:
        return value
    target = _vector_type(vector.dtype)
    number = context.cast(builder, value, kind, vector.dtype)
    first = builder.insert_element(target(None), number, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), target.count)(None))


def _call(builder: Any, name: str, result: Any, *values: Any, **flags: Any) -> Any:
    signature = ir.FunctionType(result, [value.type for value in values])
    function = cgutils.get_or_insert_function(builder.module, signature, name)
    return builder.call(function, values, **flags)


def _less(builder: Any, a: Any, b: Any) -> Any:
    compare = builder.fcmp_ordered if a.type == _FLOAT_VECTOR else builder.icmp_unsigned
    return compare("<", a, b)


def _add(builder: Any, a: Any, b: Any) -> Any:
    """Bytes stop at 255."""
    if a.type == _FLOAT_VECTOR:
        return builder.fadd(a, b)
    return _call(builder, "llvm.uadd.sat.v64i8", a.type, a, b)


def _apart(builder: Any, a: Any, b: Any) -> Any:
    """How far apart two bytes are, taken as signed; 128 at most."""
    difference = _call(builder, "llvm.ssub.sat.v64i8", a.type, a, b)
    return _call(builder, "llvm.abs.v64i8", a.type, difference, ir.IntType(1)(0))


def _pair_sums(builder: Any, a: Any, b: Any) -> Any:
    """Each two neighbouring lanes added up: those of `a`, then those of `b`."""
    halves = (_INT_VECTOR(list(range(first, 2 * FLOATS, 2))) for first in (0, 1))
    return builder.fadd(*(builder.shuffle_vector(a, b, half) for half in halves))


def _total(builder: Any, a: Any) -> Any:
    zero = ir.FloatType()(-0.0)
    return _call(
        builder, "llvm.vector.reduce.fadd.v16f32", zero.type, zero, a, fastmath=["reassoc"]
    )


def _overload(python_operator: Any, emit: Callable[..., Any]) -> None:
    operation = _operation(emit)

    def choose(a: Any, b: Any) -> Any:
        def apply(a: Any, b: Any) -> Any:
            return operation(a, b)

        return apply if isinstance(a, _Vector) or isinstance(b, _Vector) else None

    overload(python_operator, jit_options={"forceinline": True})(choose)


for _operator in (operator.add, operator.iadd):
    _overload(_operator, _add)
_overload(operator.sub, ir.IRBuilder.fsub)
_overload(operator.mul, ir.IRBuilder.fmul)

where_less = _operation(lambda ir_, a, b, yes, no: ir_.select(_less(ir_, a, b), yes, no))
minimum = _operation(lambda ir_, a, b: ir_.select(_less(ir_, a, b), a, b))
maximum = _operation(lambda ir_, a, b: ir_.select(_less(ir_, b, a), a, b))
floor = _operation(lambda ir_, a: _call(ir_, "llvm.floor.v16f32", a.type, a))
apart = _operation(_apart)
pair_sums = _operation(_pair_sums)
total = _operation(_total, types.float32)
largest = _operation(
    lambda ir_, a: _call(
        ir_, "llvm.vector.reduce.fmax.v16f32", ir.FloatType(), a, fastmath=["nnan"]
    ),
    types.float32,
)
bits_as_number = _operation(lambda ir_, a: ir_.sitofp(ir_.bitcast(a, _INT_VECTOR), a.type))
number_as_bits = _operation(lambda ir_, a: ir_.bitcast(ir_.fptosi(a, _INT_VECTOR), a.type))


def _item(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    kind = signature.args[0]
    array = context.make_array(kind)(context, builder, values[0])
    indices = cgutils.unpack_tuple(builder, values[1])
    return cgutils.get_item_pointer(context, builder, kind, array, indices)


def _address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    vector = _vector_type(signature.args[0].dtype)
    return builder.bitcast(_item(context, builder, signature, values), vector.as_pointer())


def _load(_typing: Any, array: Any, index: Any) -> Any:
    """`load(array, (row, column))`: the vector that starts there. Bounds are not checked."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, signature, values), align=1)

    return _Vector(array.dtype)(array, types.UniTuple(types.intp, array.ndim)), generate


def _store(_typing: Any, array: Any, index: Any, vector: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        builder.store(values[2], _address(context, builder, signature, values), align=1)

    return types.void(array, types.UniTuple(types.intp, array.ndim), vector), generate


def _prefetch(_typing: Any, array: Any, index: Any) -> Any:
    """`prefetch(array, (row, column))`: start to bring that item into the cache, and go on."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        item = builder.bitcast(_item(context, builder, signature, values), cgutils.voidptr_t)
        to_read, to_keep, as_data = map(ir.IntType(32), (0, 3, 1))
        _call(builder, "llvm.prefetch.p0", ir.VoidType(), item, to_read, to_keep, as_data)

    return types.void(array, types.UniTuple(types.intp, array.ndim)), generate


def _fill(_typing: Any, number: Any) -> Any:
    """`fill(np.float32(0))` or `fill(np.uint8(0))`: that number in every lane."""

    def generate(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        return _spread(context, builder, values[0], number, _Vector(number))

    return _Vector(number)(number), generate


load, store, prefetch, fill = map(intrinsic, (_load, _store, _prefetch, _fill))
