"""The flows from one client to one service, as a series: whether each has the usual size, and keeps the beat."""

import math

import numpy as np

from netsentinel.compiled import Array, Record, helper, kernel, prefetch, record_type, table_of
from netsentinel.flows.fields import Flows
from netsentinel.flows.records import DAY, SECOND, Trait
from netsentinel.rules.subjects import CAPACITY, LOOK_AHEAD, Places, Subjects

SERIES = ("src", "dst", "proto", "dst_port")
JITTER = math.log(1.5)  # takes in an implant's usual jitter, and only a quarter of the gaps between random arrivals
SIZE_SPREAD, TWO_ACKS = math.log(1.15), 120
MEMORY, LOST_AFTER = 8, 3  # values in the running mean; misses in a row after which it starts again
SAME_CALL = 10  # a flow this many times sooner than usual, or within a second, belongs to the last call

NORM = record_type(log="f4", seen="u2", misses="u2")
CELL = record_type(last_call="i8", birth="i4", on_beat="?", gap=NORM, size=NORM)


@helper
def _fits(norm: Record, value: float, tolerance: float) -> bool:
    """Whether a value is within a factor of the norm, which then moves toward it. An outlier moves it little."""
    off = math.log(value) - norm.log
    fits = norm.seen > 0 and abs(off) <= tolerance
    norm.misses = 0 if fits else norm.misses + 1
    if not norm.seen or norm.misses >= LOST_AFTER:
        norm.log, norm.seen, norm.misses = math.log(value), 1, 0
    else:
        norm.seen = min(norm.seen + 1, MEMORY)
        norm.log += min(max(off, -tolerance), tolerance) / norm.seen
    return fits


@helper
def _keep_time(cell: Record, clock: int) -> None:
    gap, usual = (clock - cell.last_call) / SECOND, math.exp(cell.gap.log) if cell.gap.seen else 0.0
    if gap >= max(1, usual / SAME_CALL):
        if cell.gap.seen < LOST_AFTER and gap > SAME_CALL * usual:  # the first gaps lay inside one call
            cell.gap.seen = 0
        cell.last_call, cell.on_beat = clock, _fits(cell.gap, gap, JITTER)


@kernel
def _follow(cells: Array, places: Places, clocks: Array, sizes: Array, traits: Array, intervals: Array) -> None:
    for event in range(len(clocks)):
        prefetch(cells, places.rows[min(event + LOOK_AHEAD, len(clocks) - 1)])
        cell = cells[places.rows[event]]
        if cell.birth != places.births[event]:
            cell.birth, cell.last_call, cell.on_beat = places.births[event], clocks[event], False
            cell.gap.seen = cell.size.seen = 0
        _keep_time(cell, clocks[event])
        alike = sizes[event] > 0 and _fits(cell.size, sizes[event], max(SIZE_SPREAD, TWO_ACKS / sizes[event]))
        traits[event] = alike * Trait.ALIKE.value | cell.on_beat * Trait.ON_BEAT.value
        intervals[event] = math.exp(cell.gap.log) if cell.gap.seen else 0


class Series:
    KEPT = ("subjects", "_cells")

    def __init__(self) -> None:
        self.subjects, self._cells = Subjects(DAY), table_of(CAPACITY, CELL)

    def follow(self, calls: Flows) -> tuple[Array, Array]:
        """Each call's traits, and its series' usual interval in seconds."""
        traits, intervals = np.empty(len(calls), np.uint8), np.empty(len(calls), np.float32)
        places = self.subjects.locate(calls.key(SERIES), calls["clock"])
        _follow(self._cells, places, calls["clock"], calls["bytes"], traits, intervals)
        return traits, intervals
