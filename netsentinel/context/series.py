"""The flows from one client to one service, as a series: whether each has the usual size, and keeps the beat."""

import math
from typing import NamedTuple

import numpy as np

from netsentinel.compiled import Array, Record, helper, kernel, prefetch, record_type
from netsentinel.flows.fields import Flows
from netsentinel.flows.records import Trait
from netsentinel.support.times import DAY, SECOND
from netsentinel.tallies.subjects import LOOK_AHEAD, Cells, Places, Subjects

SERIES = ("src", "dst", "proto", "dst_port")
JITTER = math.log(1.5)  # takes in an implant's usual jitter, and only a quarter of the gaps between random arrivals
SIZE_SPREAD, TWO_ACKS = math.log(1.15), 120
MEMORY, LOST_AFTER = 8, 3  # values in the running mean; misses in a row after which it starts again
SAME_CALL = 10  # a flow this many times sooner than usual, or within a second, belongs to the last call

NORM = record_type(log="f4", seen="u2", misses="u2")
CELL = record_type(first_call="i8", last_call="i8", birth="i4", on_beat="?", gap=NORM, size=NORM, odd_size="f4")


class Calls(NamedTuple):
    traits: Array
    intervals: Array  # the series' usual gap, in seconds
    firsts: Array  # the clock of its first call


@helper
def _fits(norm: Record, value: float, tolerance: float) -> bool:
    """Whether a value is within a factor of the norm, which then moves toward it."""
    off = math.log(value) - norm.log
    fits = norm.seen > 0 and abs(off) <= tolerance
    norm.misses = 0 if fits else norm.misses + 1
    if not norm.seen or norm.misses >= LOST_AFTER:
        norm.log, norm.seen, norm.misses = math.log(value), 1, 0
    elif fits:
        norm.seen = min(norm.seen + 1, MEMORY)
        norm.log += off / norm.seen
    return fits


@helper
def _keep_time(cell: Record, clock: int) -> None:
    gap, usual = (clock - cell.last_call) / SECOND, math.exp(cell.gap.log) if cell.gap.seen else 0.0
    if gap >= max(1, usual / SAME_CALL):
        if cell.gap.seen < LOST_AFTER and gap > SAME_CALL * usual:  # the first gaps lay inside one call
            cell.gap.seen = 0
        cell.last_call, cell.on_beat = clock, _fits(cell.gap, gap, JITTER)


@helper
def _is_alike(cell: Record, size: int) -> bool:
    """A call may be two flows, such as a GET and a POST, so the last size that did not fit is a norm too."""
    tolerance = max(SIZE_SPREAD, TWO_ACKS / size)
    if _fits(cell.size, size, tolerance):
        return True
    odd_size, cell.odd_size = cell.odd_size, math.log(size)
    return abs(cell.odd_size - odd_size) <= tolerance / 2


@kernel
def _follow(cells: Array, places: Places, clocks: Array, sizes: Array, calls: Calls) -> None:
    for event in range(len(clocks)):
        prefetch(cells, places.rows[min(event + LOOK_AHEAD, len(clocks) - 1)])
        cell = cells[places.rows[event]]
        if cell.birth != places.births[event]:
            cell.birth, cell.first_call, cell.last_call = places.births[event], clocks[event], clocks[event]
            cell.on_beat, cell.gap.seen, cell.size.seen, cell.odd_size = False, 0, 0, -math.inf
        _keep_time(cell, clocks[event])
        alike = sizes[event] > 0 and _is_alike(cell, sizes[event])
        calls.traits[event] = alike * Trait.ALIKE.value | cell.on_beat * Trait.ON_BEAT.value
        calls.intervals[event] = math.exp(cell.gap.log) if cell.gap.seen else 0
        calls.firsts[event] = cell.first_call


class Series:
    KEPT = ("subjects", "_cells")

    def __init__(self) -> None:
        self.subjects, self._cells = Subjects(DAY), Cells(CELL)

    def follow(self, flows: Flows) -> Calls:
        calls = Calls(*(np.empty(len(flows), kind) for kind in (np.uint8, np.float32, np.int64)))
        places = self.subjects.locate(flows.key(SERIES), flows["clock"])
        _follow(self._cells.at(places), places, flows["clock"], flows["bytes"], calls)
        return calls
