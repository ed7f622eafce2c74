"""A vector against every column of a matrix, many columns at a time.

The matrix is kept in blocks of `LANES` columns, so that a block's sums stay in vector registers, which numba does
not arrange by itself. Each column is summed from the top, one term after another. Unlike a BLAS product, the result
therefore depends on neither the batch nor the processor.
"""

from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic

from netsentinel.compiled import Array
from netsentinel.compiled.intrinsics import CACHE_LINE

LANES = 32
_VECTOR = ir.VectorType(ir.FloatType(), LANES)
_ROW, _BLOCK = numba.float32[::1], numba.float32[:, ::1]


def in_blocks(matrix: Array, padding: float = 0.0) -> Array:
    """A [row, column] matrix as [block, row, lane]."""
    rows, columns = matrix.shape
    blocks = -(-columns // LANES)
    padded = np.full((rows, blocks * LANES), padding, np.float32)
    padded[:, :columns] = matrix
    blocked = _aligned(padded.size).reshape(blocks, rows, LANES)
    blocked[...] = padded.reshape(rows, blocks, LANES).transpose(1, 0, 2)
    return blocked


def _aligned(size: int) -> Array:
    """Loads that straddle two cache lines take twice as long."""
    room = np.empty(size + CACHE_LINE, np.float32)
    return room[-room.ctypes.data % CACHE_LINE // room.itemsize :][:size]


def _call(builder: Any, name: str, returns: Any, argument: Any, flags: tuple[str, ...] = ()) -> Any:
    signature = ir.FunctionType(returns, [_VECTOR])
    function = cgutils.get_or_insert_function(builder.module, signature, f"llvm.{name}.v{LANES}f32")
    return builder.call(function, [argument], fastmath=flags)


def _lanes_at(builder: Any, array: Any, index: Any) -> Any:
    return builder.gep(builder.bitcast(array.data, _VECTOR.as_pointer()), [index])


def _in_every_lane(builder: Any, value: Any) -> Any:
    first = builder.insert_element(_VECTOR(None), value, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), LANES)(None))


def _column_sums(term: Callable[[Any, Any, Any], Any]) -> Callable[[Array, Array, Array], None]:
    """Make a function that sets `sums[lane]` to the sum over rows of `term(block[row, lane], vector[row])`."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        sums, block, vector = (
            context.make_array(kind)(context, builder, arg) for kind, arg in zip(signature.args, args, strict=True)
        )
        total = cgutils.alloca_once_value(builder, _VECTOR(None))
        with cgutils.for_range(builder, builder.extract_value(block.shape, 0)) as row:
            entries = builder.load(_lanes_at(builder, block, row.index), align=4)
            value = _in_every_lane(builder, builder.load(builder.gep(vector.data, [row.index])))
            builder.store(builder.fadd(builder.load(total), term(builder, entries, value)), total)
        builder.store(builder.load(total), _lanes_at(builder, sums, cgutils.intp_t(0)), align=4)

    return intrinsic(lambda _context, sums, block, vector: (numba.void(_ROW, _BLOCK, _ROW), generate))


def _lowest(_context: Any, lanes: Any) -> Any:
    """`lowest(lanes)` is the least of `LANES` numbers, none of which may be NaN."""

    def generate(context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        address = _lanes_at(builder, context.make_array(_ROW)(context, builder, args[0]), cgutils.intp_t(0))
        return _call(builder, "vector.reduce.fmin", ir.FloatType(), builder.load(address, align=4), ("nnan", "nsz"))

    return numba.float32(_ROW), generate


sum_products = _column_sums(lambda builder, entries, value: builder.fmul(entries, value))
sum_gaps = _column_sums(lambda builder, entries, value: _call(builder, "fabs", _VECTOR, builder.fsub(entries, value)))
lowest: Callable[[Array], float] = intrinsic(_lowest)
