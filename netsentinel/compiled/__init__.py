"""What every numba kernel stands on: compilation, its cache, and hashing."""

from netsentinel.compiled.jit import Array, Record, helper, kernel, prefetch, record, record_type

__all__ = ["Array", "Record", "helper", "kernel", "prefetch", "record", "record_type"]
