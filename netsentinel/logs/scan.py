"""What the kernels that read text share. The text begins and ends with a line feed, which stops every scan."""

import numpy as np

from netsentinel.compiled import Array, helper
from netsentinel.compiled.octets import byte

LF, TAB, SPACE, QUOTE, COMMA, DOT, COLON, MINUS, PLUS, BACKSLASH, ZERO = b'\n\t ",.:-+\\0'
FNV_BASIS, FNV_PRIME = 0x4BF29CE484222325, 0x100000001B3


def byte_set(members: bytes) -> Array:
    return np.isin(np.arange(256), list(members))


@helper
def is_digit(code: int) -> bool:
    return ZERO <= code <= ZERO + 9


@helper
def skip(data: Array, at: int, members: Array) -> int:
    while members[np.uint64(byte(data, at))]:
        at += 1
    return at


@helper
def fold(hashed: int, code: int) -> int:
    """One step of the FNV-1a hash."""
    return (hashed ^ code) * FNV_PRIME
