"""A table of fixed size that gives each subject a row, in which others keep what they know of it."""

from typing import NamedTuple

import numpy as np

from netsentinel.compiled import Array, Record, helper, kernel, prefetch, record, record_type, table_of
from netsentinel.compiled.hashing import pick
from netsentinel.flows.records import SECOND

CAPACITY = 1 << 17
WAYS = 4  # the rows that a key may use; together they fill one cache line
LOOK_AHEAD = 16

# A birth is a row, with the number of its owners so far in the bits above it. Rows are given out in order, so
# tables with few subjects take little memory.
ENTRY = record_type(tag="i4", birth="i4", second="i4", hits="i4")
STATE = record_type(births="i8", rows="i8", evictions="i8")


class Places(NamedTuple):
    """For each event, its subject's row, and a serial number that changes whenever the row changes hands."""

    rows: Array
    births: Array


@helper
def first_way(key: int, size: int) -> int:
    return pick(key, size // WAYS) * WAYS


@helper
def _worth(entry: Record, second: int, patience: int) -> int:
    return entry.hits if 0 <= np.int32(second - entry.second) <= patience else 0


@helper
def _next_birth(birth: int, capacity: int) -> int:
    return birth + capacity if birth + capacity < 1 << 31 else (birth & (capacity - 1)) + capacity


@helper
def _find_or_admit(entries: Array, state: Record, key: int, second: int, patience: int) -> int:
    """A newcomer displaces the least seen. So a flood of forged sources, each seen once, displaces itself."""
    first, tag = first_way(key, len(entries)), np.int32(key >> 32)
    for way in range(WAYS):
        entry = entries[np.uint64(first + way)]
        if entry.tag == tag and _worth(entry, second, patience):
            return first + way
    # Ties fall at random, not on the oldest, so that a slow newcomer has a chance to be seen twice.
    cheapest = 1 << 62
    for turn in range(WAYS):
        way = (turn + state.births) & (WAYS - 1)
        cheapest = min(cheapest, _worth(entries[np.uint64(first + way)], second, patience) << 8 | turn << 4 | way)
    state.evictions += cheapest >> 8 > 1  # a subject seen once had no history to lose
    state.births += 1
    entry = entries[np.uint64(first + (cheapest & 0xF))]
    if not entry.birth:
        entry.birth, state.rows = state.rows, state.rows + 1
    entry.tag, entry.birth, entry.hits = tag, _next_birth(entry.birth, len(entries)), 0
    return first + (cheapest & 0xF)


@kernel
def _locate(entries: Array, state: Record, patience: int, keys: Array, clocks: Array, places: Places) -> None:
    for event in range(len(keys)):
        prefetch(entries, first_way(keys[min(event + LOOK_AHEAD, len(keys) - 1)], len(entries)))
        second = clocks[event] // SECOND
        entry = entries[np.uint64(_find_or_admit(entries, state, keys[event], second, patience))]
        entry.second, entry.hits = second, min(entry.hits + 1, 1 << 30)
        places.rows[event], places.births[event] = entry.birth & (len(entries) - 1), entry.birth


class Subjects:
    """A subject that is silent for longer than `patience` loses its row. The capacity is a power of two."""

    KEPT = ("_entries", "_state")

    def __init__(self, patience: int, capacity: int = CAPACITY) -> None:
        self._entries = table_of(capacity, ENTRY, in_order=False)
        self._state = record(STATE)
        self._patience = patience // SECOND
        self.evictions = 0

    def locate(self, keys: Array, clocks: Array) -> Places:
        places = Places(np.empty(len(keys), np.uint32), np.empty(len(keys), np.int32))
        _locate(self._entries, self._state, self._patience, keys, clocks, places)
        self.evictions, self._state["evictions"] = self.evictions + int(self._state["evictions"]), 0
        return places
