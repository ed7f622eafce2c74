"""What every numba kernel stands on: compilation, its cache, and hashing."""

from netsentinel.compiled.intrinsics import copy_record, prefetch, widen
from netsentinel.compiled.jit import Array, Record, aligned_zeros, helper, kernel, record, record_type

__all__ = [
    "Array",
    "Record",
    "aligned_zeros",
    "copy_record",
    "helper",
    "kernel",
    "prefetch",
    "record",
    "record_type",
    "widen",
]
