"""A float32 matrix product that a kernel can call on a few rows at a time.

BLAS would repack the right-hand matrix and clear the result at every call, so it needs blocks too
large for the cache. Here that matrix is packed once, into panels that are a tile wide.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, codegen, types
from numba.extending import intrinsic

from supervox.compute.simd import aligned, kernel

# A tile's sums fill most of the vector registers: 12 of AVX2's 16, 24 of AVX-512's or NEON's 32.
ROWS = 6
WIDTH = 64 if "+avx512f" in codegen.get_host_cpu_features() else 16


def pack(matrix: np.ndarray) -> np.ndarray:
    """(terms, columns) → (panels, terms, WIDTH). The columns must fill whole panels."""
    panels = aligned(matrix.shape[1] // WIDTH, len(matrix), WIDTH)
    panels[:] = matrix.reshape(len(matrix), -1, WIDTH).transpose(1, 0, 2)
    return panels


@intrinsic
def _tile(_: Any, left: Any, panels: Any, out: Any, first: Any, panel: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        left, panels, out = (
            context.make_array(kind)(context, builder, value)
            for kind, value in zip(signature.args[:3], values, strict=False)
        )
        (count, stride), (_, terms, _), (_, columns) = (
            cgutils.unpack_tuple(builder, array.shape) for array in (left, panels, out)
        )
        first, panel = values[3:]
        vector, index = ir.VectorType(ir.FloatType(), WIDTH), first.type
        fma = cgutils.get_or_insert_function(
            builder.module, ir.FunctionType(vector, [vector] * 3), f"llvm.fmuladd.v{WIDTH}f32"
        )

        def at(array: Any, row: Any, width: Any, column: Any, kind: Any) -> Any:
            element = builder.gep(array.data, [builder.add(builder.mul(row, width), column)])
            return builder.bitcast(element, kind.as_pointer())

        # Rows beyond the end repeat the tile's first.
        rows = [builder.add(first, index(row)) for row in range(ROWS)]
        rows = [builder.select(builder.icmp_signed("<", row, count), row, first) for row in rows]
        sums = [cgutils.alloca_once_value(builder, vector(None)) for _ in rows]
        everywhere = ir.VectorType(ir.IntType(32), WIDTH)(None)
        with cgutils.for_range(builder, terms) as loop:
            term = builder.add(builder.mul(panel, terms), loop.index)
            right = builder.load(at(panels, term, index(WIDTH), index(0), vector), align=4)
            for row, total in zip(rows, sums, strict=True):
                value = builder.load(at(left, row, stride, loop.index, ir.FloatType()))
                value = builder.insert_element(vector(ir.Undefined), value, index(0))
                value = builder.shuffle_vector(value, value, everywhere)
                builder.store(builder.call(fma, [value, right, builder.load(total)]), total)
        for row, total in zip(rows, sums, strict=True):
            place = at(out, row, columns, builder.mul(panel, index(WIDTH)), vector)
            builder.store(builder.load(total), place, align=4)
        return context.get_dummy_value()

    return types.void(left, panels, out, types.intp, types.intp), generate


@kernel
def product(left: np.ndarray, panels: np.ndarray, out: np.ndarray) -> None:
    """out[: len(left)] = left[:, :terms] @ matrix. All three are C-contiguous float32."""
    for panel in range(len(panels)):
        for first in range(0, len(left), ROWS):
            _tile(left, panels, out, first, panel)  # type: ignore[call-arg]
