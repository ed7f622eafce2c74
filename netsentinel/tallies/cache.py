"""A table of fixed size from a hash to a number. A new key displaces the least recently used of four."""

from typing import NamedTuple

import numpy as np

from netsentinel.compiled import Array, Record, helper, record_type, widen
from netsentinel.compiled.hashing import pick
from netsentinel.support.times import DAY, SECOND
from netsentinel.tallies.table import ABSENT

WAYS = 4  # the rows that a key may use; together they fill one cache line
ENTRY = record_type(tag="i4", used="u4", value="i8")  # `used` is in seconds, and a free entry's tag is zero


class Cache(NamedTuple):
    entries: Array
    evictions: Array  # one count, of the entries displaced within a day of their last use


def new_cache(capacity: int) -> Cache:
    return Cache(np.zeros(capacity, ENTRY), np.zeros(1, np.int64))


@helper
def first_way(key: int, size: int) -> int:
    return pick(key, size // WAYS) * WAYS


@helper
def _tag(key: int) -> int:
    return key >> 32 | 1


@helper
def find(cache: Cache, key: int) -> int:
    """A key's row, or ABSENT."""
    first = first_way(key, len(cache.entries))
    for row in range(first, first + WAYS):
        if cache.entries[row].tag == _tag(key):
            return row
    return ABSENT


@helper
def recall(cache: Cache, key: int, clock: int) -> int:
    """A key's value, or zero. This counts as a use."""
    row = find(cache, key)
    if row == ABSENT:
        return 0
    cache.entries[row].used = clock // SECOND
    return cache.entries[row].value


@helper
def _idle(entry: Record, clock: int) -> int:
    return widen(np.int32(clock // SECOND - entry.used)) * SECOND if entry.tag else 1 << 62


@helper
def claim(cache: Cache, key: int, clock: int) -> Record:
    """A key's entry, whose value is zero if it is new."""
    entries, row = cache.entries, find(cache, key)
    if row == ABSENT:
        row = first = first_way(key, len(cache.entries))
        for other in range(first + 1, first + WAYS):
            if _idle(entries[other], clock) > _idle(entries[row], clock):
                row = other
        cache.evictions[0] += _idle(entries[row], clock) < DAY
        entries[row].tag, entries[row].value = _tag(key), 0
    entries[row].used = clock // SECOND
    return entries[row]
