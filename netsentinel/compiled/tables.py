"""Large arrays of zeros, which take memory only as they are used."""

import contextlib
import mmap
from typing import Any

import numpy as np

from netsentinel.compiled.jit import Array

HUGE_PAGE = 1 << 21
QUIET_START = 1 << 20  # bytes; enough rows for most networks


def table_of(count: int, dtype: np.dtype[Any], in_order: bool = True) -> Array:
    """Huge pages save thousands of page faults, but a rule set has a hundred tables, most of them nearly empty.

    So a table whose rows are taken `in_order` begins with small pages.
    """
    size, head = count * dtype.itemsize, QUIET_START * in_order
    if size < HUGE_PAGE:
        return np.zeros(count, dtype)
    private = {"flags": mmap.MAP_PRIVATE} if hasattr(mmap, "MAP_PRIVATE") else {}
    memory = mmap.mmap(-1, size + HUGE_PAGE, **private)
    start = -(np.frombuffer(memory, np.uint8).ctypes.data + head) % HUGE_PAGE
    if (whole_pages := (size - head) // HUGE_PAGE * HUGE_PAGE) and hasattr(mmap, "MADV_HUGEPAGE"):
        with contextlib.suppress(OSError):  # the kernel has none
            memory.madvise(mmap.MADV_HUGEPAGE, start + head, whole_pages)
    return np.frombuffer(memory, dtype, count, start)


def occupy(table: Array) -> None:
    """Take all its memory now, and change nothing in it."""
    table.view(np.uint8)[:: mmap.PAGESIZE] |= 0
