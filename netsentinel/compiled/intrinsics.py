"""What compiled code needs and numba does not offer."""

from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic

from netsentinel.compiled.jit import Array, Record

CACHE_LINE = 64


def _prefetch(_context: Any, array: Any, index: Any) -> Any:
    """`prefetch(array, index)` starts to load an element that will be needed soon. Any index is harmless."""

    def generate(context: Any, builder: Any, _signature: Any, args: Any) -> None:
        word, byte_pointer = ir.IntType(32), cgutils.voidptr_t
        address = builder.gep(context.make_array(array)(context, builder, args[0]).data, [args[1]])
        function_type = ir.FunctionType(ir.VoidType(), [byte_pointer, word, word, word])
        function = cgutils.get_or_insert_function(builder.module, function_type, "llvm.prefetch.p0")
        for_writing, keep_close, as_data = word(1), word(3), word(1)
        for offset in range(0, context.get_abi_sizeof(context.get_data_type(array.dtype)), CACHE_LINE):
            line = builder.gep(builder.bitcast(address, byte_pointer), [word(offset)])
            builder.call(function, [line, for_writing, keep_close, as_data])

    return numba.types.void(array, numba.types.intp), generate


def _copy_record(_context: Any, target: Any, source: Any) -> Any:
    """`copy_record(target, source)`. numba compiles an assignment to a move for each byte."""

    def generate(context: Any, builder: Any, _signature: Any, args: Any) -> None:
        cgutils.raw_memcpy(builder, args[0], args[1], context.get_constant(numba.types.intp, target.size), 1)

    return numba.types.void(target, target), generate


def _load_acquire(_context: Any, array: Any, index: Any) -> Any:
    """`load_acquire(array, index)` reads a flag that another processor sets. Later reads see what it wrote before."""

    def generate(context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        address = builder.gep(context.make_array(array)(context, builder, args[0]).data, [args[1]])
        return builder.load_atomic(address, "acquire", array.dtype.bitwidth // 8)

    return array.dtype(array, numba.types.intp), generate


def _store_release(_context: Any, array: Any, index: Any, value: Any) -> Any:
    """`store_release(array, index, value)` sets a flag for another processor, after all that came before it."""

    def generate(context: Any, builder: Any, _signature: Any, args: Any) -> None:
        address = builder.gep(context.make_array(array)(context, builder, args[0]).data, [args[1]])
        builder.store_atomic(args[2], address, "release", array.dtype.bitwidth // 8)

    return numba.types.void(array, numba.types.intp, array.dtype), generate


prefetch: Callable[[Array, int], None] = intrinsic(_prefetch)
copy_record: Callable[[Record, Record], None] = intrinsic(_copy_record)
load_acquire: Callable[[Array, int], int] = intrinsic(_load_acquire)
store_release: Callable[[Array, int, int], None] = intrinsic(_store_release)
# In compiled code `int()` keeps a narrow or unsigned type, and unsigned plus signed makes a float.
widen: Callable[[Any], int] = np.int64  # type: ignore[assignment]
