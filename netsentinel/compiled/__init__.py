"""What every numba kernel stands on: compilation, its cache, and hashing."""

from netsentinel.compiled.intrinsics import copy_record, prefetch, widen
from netsentinel.compiled.jit import Array, Record, helper, kernel, record, record_type
from netsentinel.compiled.tables import table_of

__all__ = [
    "Array",
    "Record",
    "copy_record",
    "helper",
    "kernel",
    "prefetch",
    "record",
    "record_type",
    "table_of",
    "widen",
]
