"""A fast 64-bit hash. Values stay signed, because numba makes a float of signed plus unsigned."""

import numpy as np

from netsentinel.compiled.jit import Array, helper, kernel

_ODD_A, _ODD_B = np.uint64(0xBF58476D1CE4E5B9), np.uint64(0x94D049BB133111EB)
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


@helper
def mix(seed: int, value: int) -> int:
    """Fold a value into a hash, with SplitMix64's finaliser."""
    bits = np.uint64(seed) * _GOLDEN + np.uint64(value) + _GOLDEN
    bits = (bits ^ bits >> np.uint64(30)) * _ODD_A
    bits = (bits ^ bits >> np.uint64(27)) * _ODD_B
    return np.int64(bits ^ bits >> np.uint64(31))  # type: ignore[return-value]


@helper
def pick(hashed: int, choices: int) -> int:
    """A number below `choices`, from the low half of a hash."""
    return (hashed & 0xFFFFFFFF) * choices >> 32


@kernel
def _mix_into(hashes: Array, values: Array) -> None:
    for row in range(len(hashes)):
        hashes[row] = mix(hashes[row], values[row])


def hash_rows(*columns: Array) -> Array:
    """One hash for each row of these integer columns."""
    hashes = np.zeros(len(columns[0]), np.int64)
    for column in columns:
        _mix_into(hashes, np.ascontiguousarray(column, np.int64))
    return hashes
