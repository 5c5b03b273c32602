"""A vector of 16 float32 lanes for Numba kernels.

Numba does not vectorise exp, reductions or sparse selection by itself. These few operations
emit portable LLVM vector code, which becomes AVX-512, AVX2 or NEON as the machine allows.
Indices count elements from the start of a C-contiguous array and are not checked.
"""

import math
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic, models, register_model

LANES = 16
_FLOATS = ir.VectorType(ir.FloatType(), LANES)
_INTS = ir.VectorType(ir.IntType(32), LANES)
_Function = TypeVar("_Function", bound=Callable[..., Any])


def kernel(function: _Function) -> _Function:
    """Compile on first use, cache on disk, and release the GIL."""
    return cast(_Function, numba.njit(nogil=True, cache=True, error_model="numpy")(function))


def padded(count: int) -> int:
    """The next multiple of the vector width."""
    return -(-count // LANES) * LANES


def aligned(*shape: int) -> np.ndarray:
    """float32 zeros that start on a cache line, so that no vector straddles two."""
    size = math.prod(shape)
    room = np.zeros(size + LANES, np.float32)
    return room[-room.ctypes.data // 4 % LANES :][:size].reshape(shape)


class _VectorType(types.Type):
    def __init__(self) -> None:
        super().__init__(name="supervox.float32x16")


_vector = _VectorType()


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _FLOATS)


def _operation(result: Any, *kinds: Any) -> Callable[[Callable[..., Any]], Any]:
    """Turn `emit(builder, *values)` into a function for kernels; None stands for an array."""

    def define(emit: Callable[..., Any]) -> Any:
        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            unpacked = [
                context.make_array(given)(context, builder, value).data if kind is None else value
                for kind, given, value in zip(kinds, signature.args, values, strict=True)
            ]
            value = emit(builder, *unpacked)
            return context.get_dummy_value() if result is types.void else value

        def typed(*given: Any) -> Any:
            pairs = list(zip(kinds, given, strict=True))
            if any(k is None and (g.dtype, g.layout) != (types.float32, "C") for k, g in pairs):
                return None
            return result(*(g if k is None else k for k, g in pairs)), generate

        # Numba reads the number of arguments from the Python signature.
        return intrinsic(
            [
                lambda context, a: typed(a),
                lambda context, a, b: typed(a, b),
                lambda context, a, b, c: typed(a, b, c),
            ][len(kinds) - 1]
        )

    return define


def _call(builder: Any, name: str, *values: Any) -> Any:
    signature = ir.FunctionType(values[0].type, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), values)


def _address(builder: Any, data: Any, index: Any) -> Any:
    return builder.bitcast(builder.gep(data, [index]), _FLOATS.as_pointer())


def _fma(builder: Any, a: Any, b: Any, c: Any) -> Any:
    return _call(builder, f"llvm.fmuladd.v{LANES}f32", a, b, c)


def _larger(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)


def _smaller(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", a, b), a, b)


def _fold(builder: Any, value: Any, combine: Callable[..., Any]) -> Any:
    for shift in (8, 4, 2, 1):
        order = _INTS([(lane + shift) % LANES for lane in range(LANES)])
        value = combine(builder, value, builder.shuffle_vector(value, value, order))
    return builder.extract_element(value, ir.IntType(32)(0))


def _all(number: float) -> Any:
    return _FLOATS([number] * LANES)


_binary = _operation(_vector, _vector, _vector)
add = _binary(lambda builder, a, b: builder.fadd(a, b))
subtract = _binary(lambda builder, a, b: builder.fsub(a, b))
multiply = _binary(lambda builder, a, b: builder.fmul(a, b))
divide = _binary(lambda builder, a, b: builder.fdiv(a, b))
maximum = _binary(_larger)
minimum = _binary(_smaller)
fma = _operation(_vector, _vector, _vector, _vector)(_fma)
_reduction = _operation(types.float32, _vector)
largest = _reduction(lambda builder, a: _fold(builder, a, _larger))
total = _reduction(lambda builder, a: _fold(builder, a, ir.IRBuilder.fadd))


@_operation(_vector, None, types.intp)
def load(builder: Any, data: Any, index: Any) -> Any:
    return builder.load(_address(builder, data, index), align=4)


@_operation(types.void, None, types.intp, _vector)
def store(builder: Any, data: Any, index: Any, value: Any) -> None:
    builder.store(value, _address(builder, data, index), align=4)


@_operation(types.float32, None, types.intp)
def peek(builder: Any, data: Any, index: Any) -> Any:
    """One element, without the test for a negative index that `array[index]` pays."""
    return builder.load(builder.gep(data, [index]))


@_operation(_vector, types.float32)
def splat(builder: Any, number: Any) -> Any:
    first = builder.insert_element(_FLOATS(ir.Undefined), number, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, _INTS([0] * LANES))


@_operation(_vector, _vector, _vector, _vector)
def tally(builder: Any, counts: Any, a: Any, b: Any) -> Any:
    """Add 1 in the lanes where a < b. The lanes of `counts` hold the bits of int32 values."""
    minus_ones = builder.sext(builder.fcmp_ordered("<", a, b), _INTS)
    return builder.bitcast(builder.sub(builder.bitcast(counts, _INTS), minus_ones), _FLOATS)


@_operation(types.int64, _vector, _vector)
def reaching(builder: Any, a: Any, b: Any) -> Any:
    """A bit for each lane where a ≥ b."""
    bits = builder.bitcast(builder.fcmp_ordered(">=", a, b), ir.IntType(LANES))
    return builder.zext(bits, ir.IntType(64))


@_operation(types.int64, types.int64)
def lowest_bit(builder: Any, bits: Any) -> Any:
    return builder.cttz(bits, ir.IntType(1)(0))


@_operation(types.int64, types.int64)
def count_bits(builder: Any, bits: Any) -> Any:
    return builder.ctpop(bits)


@_operation(_vector, _vector)
def exp(builder: Any, x: Any) -> Any:
    """exp(x) to a few parts in ten million, with x held within ±60 so that sums stay finite."""
    x = _smaller(builder, _larger(builder, x, _all(-60)), _all(60))
    # Adding 1.5 × 2²³ rounds x / ln 2 to an integer n and leaves it in the low bits.
    shifted = _fma(builder, x, _all(1.4426950408889634), _all(12582912.0))
    n = builder.fsub(shifted, _all(12582912.0))
    rest = _fma(builder, n, _all(-0.693359375), x)  # ln 2 in two parts, the first exact
    rest = _fma(builder, n, _all(2.12194440e-4), rest)
    series = _all(1 / 720)
    for coefficient in (1 / 120, 1 / 24, 1 / 6, 1 / 2, 1.0, 1.0):
        series = _fma(builder, series, rest, _all(coefficient))
    exponent = builder.shl(builder.bitcast(shifted, _INTS), _INTS([23] * LANES))
    return builder.bitcast(builder.add(builder.bitcast(series, _INTS), exponent), _FLOATS)
