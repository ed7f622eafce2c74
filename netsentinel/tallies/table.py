"""A hash table that takes memory in step with what is alive in it, up to a capacity.

Nothing is removed one row at a time. When no row is free, the owner sweeps the table: it zeroes the keys of the rows
that it no longer wants, and calls `reindex`. Rows never move, so other arrays can have a cell for each.
"""

from typing import Any, NamedTuple

import numpy as np

from netsentinel.compiled import Array, Record, helper, prefetch, record, record_type, table_of, widen
from netsentinel.compiled.hashing import mix, pick
from netsentinel.compiled.state import refill

FIRST_SIZE = 256
ROW_MASK = (1 << 20) - 1  # a slot holds its row plus one, and above that a few bits of the key
ABSENT = -1

USE = record_type(size="i8", free="i8", hand="i8", sweeps="i8")  # no row before the hand is free


class Table(NamedTuple):
    entries: Array  # records with a `key`, which is zero in a free row; only the first `size` are in use
    slots: Array  # two for each of those, probed in turn
    use: Record

    def state(self) -> dict[str, Any]:
        size = self.use["size"]
        return {"entries": self.entries[:size], "slots": self.slots[: 2 * size], "use": self.use}

    def restore(self, state: dict[str, Array]) -> None:
        refill(self.entries, state["entries"])
        refill(self.slots, state["slots"])
        for field in USE.names or ():
            self.use[field] = state["use"][field][0]


def new_table(capacity: int, entry: np.dtype[Any]) -> Table:
    size = min(FIRST_SIZE, capacity)
    slots = table_of(2 * capacity, np.dtype(np.uint32))
    return Table(table_of(capacity, entry), slots, record(USE, size=size, free=size))


@helper
def _tag(key: int) -> int:
    return key >> 32 & 0xFFFFFFFF & ~ROW_MASK


@helper
def _first_slot(table: Table, key: int) -> int:
    return pick(key, 2 * table.use.size)


@helper
def _next_slot(table: Table, slot: int) -> int:
    return slot + 1 if slot + 1 < 2 * table.use.size else 0


@helper
def expect(table: Table, key: int) -> None:
    """Start to load what a later `look_up` needs."""
    prefetch(table.slots, _first_slot(table, key))


@helper
def look_up(table: Table, key: int) -> tuple[int, int]:
    """A key's row or ABSENT, and the slot that it has or would have. No key may be zero."""
    slot = _first_slot(table, key)
    while table.slots[np.uint64(slot)]:
        held = widen(table.slots[np.uint64(slot)])
        row = (held & ROW_MASK) - 1
        if held & ~ROW_MASK == _tag(key) and table.entries[np.uint64(row)].key == key:
            return row, slot
        slot = _next_slot(table, slot)
    return ABSENT, slot


@helper
def admit(table: Table, key: int, slot: int) -> int:
    """Give an absent key a row. One must be free."""
    row = table.use.hand
    while table.entries[np.uint64(row)].key:
        row += 1
    table.entries[np.uint64(row)].key, table.slots[np.uint64(slot)] = key, _tag(key) | row + 1
    table.use.hand, table.use.free = row + 1, table.use.free - 1
    return row


@helper
def is_crowded(table: Table, kept: int) -> bool:
    """Whether a sweep must drop living rows too, or else come round again too soon."""
    return kept >= len(table.entries) - len(table.entries) // 8


@helper
def draw_lot(table: Table, key: int, turn: int) -> bool:
    """True for a random third of the keys, and another third at each sweep and turn."""
    return pick(mix(table.use.sweeps << 8 | turn, key), 3) == 0


@helper
def reindex(table: Table, kept: int) -> None:
    """End a sweep that left `kept` rows. The table grows until they are half of it."""
    use, swept = table.use, table.use.size
    use.size = min(max(swept, 2 * kept), len(table.entries))
    use.free, use.hand, use.sweeps = use.size - kept, 0, use.sweeps + 1
    for slot in range(2 * swept):
        table.slots[slot] = 0
    for row in range(swept):
        key = table.entries[row].key
        if key:
            slot = _first_slot(table, key)
            while table.slots[np.uint64(slot)]:
                slot = _next_slot(table, slot)
            table.slots[np.uint64(slot)] = _tag(key) | row + 1
