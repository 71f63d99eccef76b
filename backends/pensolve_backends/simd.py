"""Vectors that kernels hold in registers, with a lane for each of several path points.

Numba vectorizes only long inner loops: one over a few points is unrolled, and runs a number at a time. Here the length
of a tuple, which is part of its type, gives the number of lanes. A vector of one lane is a plain number.
"""

import operator
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from pensolve_backends.arrays import Floats

Vector: TypeAlias = Any
Lanes: TypeAlias = tuple[int, ...]

# Eight doubles fill one line of the cache.
LANES = 8
EVERY_LANE = tuple(range(LANES))


def aligned_zeros(*shape: int) -> Floats:
    """Return an array that starts on a line of the cache, so that no vector in it straddles two."""
    spare = np.zeros(np.prod(shape) + LANES)
    return spare[-spare.ctypes.data // spare.itemsize % LANES :][: len(spare) - LANES].reshape(shape)


class _VectorType(types.Type):  # type: ignore[misc]
    def __init__(self, lanes: int) -> None:
        self.lanes = lanes
        super().__init__(f"Vector({lanes})")


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, vector: _VectorType) -> None:
        super().__init__(manager, vector, ir.VectorType(ir.DoubleType(), vector.lanes))


def _type_of(lanes: Any) -> Any:
    return _VectorType(len(lanes)) if len(lanes) > 1 else types.float64


def _address(vector: Any, context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    if signature.args[0].dtype != types.float64 or signature.args[0].layout != "C":
        raise TypeError(f"vectors need a contiguous array of doubles, not {signature.args[0]}")
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    first = builder.bitcast(array.data, context.get_value_type(vector).as_pointer())
    return builder.gep(first, [context.cast(builder, arguments[1], signature.args[1], types.intp)], inbounds=True)


@intrinsic  # type: ignore[untyped-decorator]
def load(typing: Any, array: Any, slot: Any, lanes: Any) -> Any:
    """`load(array, slot, lanes)` reads a contiguous array of doubles as a list of vectors."""
    vector = _type_of(lanes)
    return vector(array, slot, lanes), lambda *call: call[1].load(_address(vector, *call), align=8)


@intrinsic  # type: ignore[untyped-decorator]
def store(typing: Any, array: Any, slot: Any, vector: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _address(vector, context, builder, signature, arguments), align=8)

    return types.none(array, slot, vector), build


@intrinsic  # type: ignore[untyped-decorator]
def zero(typing: Any, lanes: Any) -> Any:
    vector = _type_of(lanes)
    return vector(lanes), lambda context, *_: ir.Constant(context.get_value_type(vector), None)


def _define(function: Any, instruction: Callable[[Any, Any, Any], Any]) -> None:
    """Let a function of two numbers take a vector first, and then a vector or a double."""
    type_callable(function)(lambda _: lambda first, second: first if isinstance(first, _VectorType) else None)

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        (first, second), lane = arguments, ir.IntType(32)
        if first.type != second.type:
            second = builder.insert_element(first, second, lane(0))
            second = builder.shuffle_vector(second, second, ir.Constant(ir.VectorType(lane, first.type.count), None))
        return instruction(builder, first, second)

    lower_builtin(function, _VectorType, types.Any)(build)


_define(operator.add, ir.IRBuilder.fadd)
_define(operator.sub, ir.IRBuilder.fsub)
_define(operator.mul, ir.IRBuilder.fmul)
_define(min, lambda builder, a, b: builder.select(builder.fcmp_ordered("<", b, a), b, a))
_define(max, lambda builder, a, b: builder.select(builder.fcmp_ordered(">", b, a), b, a))
