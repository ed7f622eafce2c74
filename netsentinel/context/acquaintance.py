"""When each subject was first seen, and how many others it has met."""

import numpy as np

from netsentinel.compiled import Array, kernel, record_type
from netsentinel.support.times import DAY
from netsentinel.tallies.subjects import CAPACITY, Cells, Places, Subjects

MEMORY = 30 * DAY  # a monthly job is not new each time
BITS = 64
CELL = record_type(birth="i8", first="i8", met="u8")  # `met` has a bit for each of the others, chosen by hash


@kernel
def _meet(cells: Array, places: Places, clocks: Array, bits: Array, firsts: Array, met: Array) -> None:
    for event in range(len(clocks)):
        cell = cells[places.rows[event]]
        if cell.birth != places.births[event]:
            cell.birth, cell.first, cell.met = places.births[event], clocks[event], 0
        cell.met |= bits[event]
        firsts[event], met[event] = cell.first, cell.met


class Acquaintance:
    KEPT = ("subjects", "_cells")

    def __init__(self, capacity: int = CAPACITY) -> None:
        self.subjects, self._cells = Subjects(MEMORY, capacity), Cells(CELL, capacity)

    def meet(self, keys: Array, clocks: Array, others: Array, counted: Array) -> tuple[Array, Array]:
        """The clock of each subject's first event, and its others so far: close up to about 100, and at most 270."""
        bits = counted.astype(np.uint64) << others.view(np.uint64) % BITS
        firsts, met = np.empty_like(clocks), np.empty_like(bits)
        places = self.subjects.locate(keys, clocks)
        _meet(self._cells.at(places), places, clocks, bits, firsts, met)
        return firsts, OTHERS_BY_BITS[np.bitwise_count(met)]


OTHERS_BY_BITS = np.round(-BITS * np.log1p(-np.arange(BITS + 1).clip(max=BITS - 1) / BITS)).astype(np.float32)
