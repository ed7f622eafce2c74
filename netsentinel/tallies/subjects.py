"""A table that gives each subject a row, in which others keep what they know of it."""

from typing import Any, NamedTuple

import numpy as np

from netsentinel.compiled import Array, Record, helper, kernel, record_type, table_of, widen
from netsentinel.compiled.state import refill
from netsentinel.support.times import SECOND
from netsentinel.tallies.table import ABSENT, Table, admit, draw_lot, expect, is_crowded, look_up, new_table, reindex

ROW_BITS = 17
CAPACITY = 1 << ROW_BITS
MOST_OWNERS = (1 << 31 - ROW_BITS) - 1  # of one row, before the count begins again
MOST_HITS = 0xFFFF
LOOK_AHEAD = 16

ENTRY = record_type(key="i8", second="i4", hits="u2", owners="u2")


class Places(NamedTuple):
    """For each event, its subject's row, and a serial number that changes whenever the row changes hands."""

    rows: Array
    births: Array
    size: int  # every row is below it


@helper
def row_of(birth: int) -> int:
    return birth & (CAPACITY - 1)


@helper
def _is_alive(entry: Record, second: int, patience: int) -> bool:
    return 0 <= widen(np.int32(second - entry.second)) <= patience


@helper
def _sweep(table: Table, second: int, patience: int) -> int:
    """Return how many subjects lost a history. The least seen go first, so a flood of forged sources displaces itself.

    Among equals it is by lot and not by age, so that a slow newcomer has a chance to be seen twice.
    """
    entries, kept, evictions, turn = table.entries[: table.use.size], 0, 0, 0
    for entry in entries:
        entry.key *= _is_alive(entry, second, patience)
        kept += entry.key != 0
    while is_crowded(table, kept):
        most_hits = 1 << min(turn, 16)
        for entry in entries:
            goes = (entry.key != 0) & (entry.hits <= most_hits) & draw_lot(table, entry.key, turn)
            entry.key *= not goes
            kept, evictions = kept - goes, evictions + (goes & (entry.hits > 1))
        turn += 1
    reindex(table, kept)
    return evictions


@kernel
def _locate(table: Table, patience: int, keys: Array, clocks: Array, rows: Array, births: Array) -> int:
    evictions = 0
    for event in range(len(keys)):
        expect(table, keys[min(event + LOOK_AHEAD, len(keys) - 1)] | 1)
        key, second = keys[event] | 1, clocks[event] // SECOND
        if not table.use.free:
            evictions += _sweep(table, second, patience)
        row, slot = look_up(table, key)
        is_new = row == ABSENT
        if is_new:
            row = admit(table, key, slot)
        entry = table.entries[np.uint64(row)]
        if is_new or not _is_alive(entry, second, patience):
            entry.hits, entry.owners = 0, entry.owners + 1 if entry.owners < MOST_OWNERS else 1
        entry.second, entry.hits = second, min(widen(entry.hits) + 1, MOST_HITS)
        rows[event], births[event] = row, widen(entry.owners) << ROW_BITS | row
    return evictions


class Subjects:
    """A subject that is silent for longer than `patience` loses its row. Keys are hashes."""

    KEPT = ("_table",)

    def __init__(self, patience: int, capacity: int = CAPACITY) -> None:
        self._table, self._patience = new_table(capacity, ENTRY), patience // SECOND
        self.evictions = 0

    def locate(self, keys: Array, clocks: Array) -> Places:
        rows, births = np.empty(len(keys), np.uint32), np.empty(len(keys), np.int32)
        self.evictions += _locate(self._table, self._patience, keys, clocks, rows, births)
        return Places(rows, births, int(self._table.use["size"]))


class Cells:
    """A cell for each row of a `Subjects`. A checkpoint reads only those that can be in use."""

    def __init__(self, cell: np.dtype[Any], capacity: int = CAPACITY) -> None:
        self._cells, self._size = table_of(capacity, cell), 0

    def at(self, places: Places) -> Array:
        self._size = max(self._size, places.size)
        return self._cells

    def state(self) -> Array:
        return self._cells[: self._size]

    def restore(self, saved: Array) -> None:
        refill(self._cells, saved)
        self._size = len(saved)
