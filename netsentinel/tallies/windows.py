"""Sums, maxima and distinct counts for each subject over a sliding window.

A window is five steps, the newest still filling, so a value is the exact count over the last 80% to 100% of it.
When a table is full a value can fall short, but it is never too high.
"""

from typing import NamedTuple

import numpy as np

from netsentinel.compiled import Array, Record, helper, kernel, prefetch, record_type, widen
from netsentinel.compiled.hashing import mix
from netsentinel.tallies.subjects import LOOK_AHEAD, Cells, Places, row_of
from netsentinel.tallies.table import ABSENT, Table, admit, draw_lot, expect, is_crowded, look_up, new_table, reindex

STEPS = 5
SIGHTINGS_PER_SUBJECT = 4

CELL = record_type(step="i8", birth="i4", counts=("f4", STEPS))  # counts[0] is the newest step's
SIGHTING = record_type(key="i8", step="i4", birth="i4")  # when a subject last met a value


class Feed(NamedTuple):
    """A batch as a tally reads it. Every event gets a value, but only those that are `counted` add to it."""

    places: Places
    steps: Array
    counted: Array
    values: Array


@helper
def _roll(cell: Record, birth: int, step: int) -> None:
    """Slide a subject's window on to this step."""
    shift = step - cell.step if cell.birth == birth else STEPS
    cell.birth, cell.step = birth, step
    if shift >= STEPS:
        for age in range(STEPS):
            cell.counts[age] = 0
    elif shift:
        for age in range(STEPS - 1, -1, -1):
            cell.counts[age] = cell.counts[age - shift] if age >= shift else 0


@helper
def _total(cell: Record) -> float:
    total = cell.counts[0]
    for age in range(1, STEPS):
        total += cell.counts[age]
    return total


@kernel
def _sum(cells: Array, feed: Feed, totals: Array) -> None:
    for event in range(len(totals)):
        prefetch(cells, feed.places.rows[min(event + LOOK_AHEAD, len(totals) - 1)])
        cell, birth = cells[feed.places.rows[event]], feed.places.births[event]
        totals[event] = 0
        if feed.counted[event] or cell.birth == birth:  # a cell that is never written takes no memory
            _roll(cell, birth, feed.steps[event])
            cell.counts[0] += feed.values[event] * feed.counted[event]
            totals[event] = _total(cell)


@kernel
def _highest(cells: Array, feed: Feed, highest: Array) -> None:
    for event in range(len(highest)):
        cell = cells[feed.places.rows[event]]
        _roll(cell, feed.places.births[event], feed.steps[event])
        highest[event] = cell.counts[0] = max(cell.counts[0], feed.values[event] * feed.counted[event])
        for age in range(1, STEPS):
            highest[event] = max(highest[event], cell.counts[age])


@helper
def _is_recent(sighting: Record, step: int) -> bool:
    return widen(np.uint32(step - sighting.step)) < STEPS


@helper
def _counts(cells: Array, sighting: Record, step: int) -> bool:
    return _is_recent(sighting, step) and cells[row_of(sighting.birth)].birth == sighting.birth


@helper
def _forget(cells: Array, sighting: Record) -> None:
    """Take a sighting that counts out of its subject's count."""
    owner = cells[row_of(sighting.birth)]
    owner.counts[np.uint32(owner.step - sighting.step)] -= 1


@helper
def _sweep(cells: Array, shared: Table, step: int) -> int:
    """Return how many values were forgotten early. The highest counts lose theirs, so that a storm hides no other."""
    sightings, kept, turn = shared.entries[: shared.use.size], 0, 0
    for sighting in sightings:
        sighting.key *= _counts(cells, sighting, step)
        kept += sighting.key != 0
    alive = kept
    while is_crowded(shared, kept):
        high = len(sightings) >> min(3 * turn + 3, 32)
        for sighting in sightings:
            if sighting.key and draw_lot(shared, sighting.key, turn) and _total(cells[row_of(sighting.birth)]) > high:
                _forget(cells, sighting)
                sighting.key, kept = 0, kept - 1
        turn += 1
    reindex(shared, kept)
    return alive - kept


@helper
def _place_for(own: Record, shared: Table, key: int, step: int) -> Record:
    """Where a value was last noted, or else where to note it."""
    row, slot = look_up(shared, key)
    if row == ABSENT:
        if not _is_recent(own, step):
            return own
        row = admit(shared, key, slot)
        shared.entries[np.uint64(row)].birth = 0
    return shared.entries[np.uint64(row)]


@kernel
def _count_distinct(cells: Array, owned: Array, shared: Table, feed: Feed, totals: Array) -> int:
    """Return how many values were forgotten early.

    Each subject owns one place, so that those which meet one value, as forged sources do, share none.
    """
    evictions = 0
    for event in range(len(totals)):
        coming = min(event + LOOK_AHEAD, len(totals) - 1)
        prefetch(cells, feed.places.rows[coming])
        prefetch(owned, feed.places.rows[coming])
        row, birth, step = feed.places.rows[event], feed.places.births[event], feed.steps[event]
        cell, sighting = cells[row], owned[row]
        _roll(cell, birth, step)
        if feed.counted[event]:
            key = mix(birth, feed.values[event]) | 1
            if sighting.birth == birth and sighting.key != key:
                expect(shared, mix(feed.places.births[coming], feed.values[coming]) | 1)
                if not shared.use.free:
                    evictions += _sweep(cells, shared, step)
                sighting = _place_for(sighting, shared, key, step)
            if sighting.birth == birth and _is_recent(sighting, step):
                _forget(cells, sighting)
            sighting.key, sighting.step, sighting.birth = key, step, birth
            cell.counts[0] += 1
        totals[event] = _total(cell)
    return evictions


class Sum:
    KEPT = ("_cells",)

    evictions = 0

    def __init__(self, capacity: int) -> None:
        self._cells = Cells(CELL, capacity)

    def update(self, feed: Feed) -> Array:
        totals = np.empty(len(feed.steps), np.float32)
        _sum(self._cells.at(feed.places), feed, totals)
        return totals


class Highest(Sum):
    def update(self, feed: Feed) -> Array:
        highest = np.empty(len(feed.steps), np.float32)
        _highest(self._cells.at(feed.places), feed, highest)
        return highest


class Distinct:
    KEPT = ("_cells", "_owned", "_shared")

    def __init__(self, capacity: int) -> None:
        self._cells = Cells(CELL, capacity)
        self._owned = Cells(SIGHTING, capacity)
        self._shared = new_table(SIGHTINGS_PER_SUBJECT * capacity, SIGHTING)
        self.evictions = 0

    def update(self, feed: Feed) -> Array:
        totals = np.empty(len(feed.steps), np.float32)
        cells, owned = self._cells.at(feed.places), self._owned.at(feed.places)
        self.evictions += _count_distinct(cells, owned, self._shared, feed, totals)
        return totals


def steps_of(clocks: Array, window: int) -> Array:
    return clocks // (window // STEPS)
