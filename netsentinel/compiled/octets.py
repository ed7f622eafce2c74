"""Reading numbers out of an array of bytes. The caller checks the bounds."""

import numpy as np

from netsentinel.compiled import Array, helper, widen


@helper
def byte(data: Array, at: int) -> int:
    return widen(data[np.uint64(at)])  # unsigned, or numba tests every index for counting from the end


@helper
def be16(data: Array, at: int) -> int:
    return byte(data, at) << 8 | byte(data, at + 1)


@helper
def be32(data: Array, at: int) -> int:
    return be16(data, at) << 16 | be16(data, at + 2)


@helper
def be64(data: Array, at: int) -> int:
    return be32(data, at) << 32 | be32(data, at + 4)


@helper
def word(data: Array, at: int, big_endian: bool) -> int:
    """Four bytes in either order."""
    if big_endian:
        return be32(data, at)
    return byte(data, at) | byte(data, at + 1) << 8 | byte(data, at + 2) << 16 | byte(data, at + 3) << 24
