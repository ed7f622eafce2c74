"""Sums, maxima and distinct counts for each subject over a sliding window.

A window is five steps, the newest still filling, so a value is the exact count over the last 80% to 100% of it.
When a table is full a value can fall short, but it is never too high.
"""

from typing import NamedTuple

import numpy as np

from netsentinel.compiled import Array, Record, helper, kernel, prefetch, record_type, table_of, widen
from netsentinel.compiled.hashing import mix
from netsentinel.tallies.subjects import LOOK_AHEAD, WAYS, Places, first_way

STEPS = 5
SIGHTINGS_PER_SUBJECT = 4

CELL = record_type(step="i8", birth="i4", counts=("f4", STEPS))  # counts[0] is the newest step's
SIGHTING = record_type(tag="i4", step="i4", row="u4", birth="i4")  # when a subject last met a value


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
        cell = cells[feed.places.rows[event]]
        _roll(cell, feed.places.births[event], feed.steps[event])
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
def _age(sighting: Record, step: int) -> int:
    """In steps, and at most STEPS, which means that it counts no more."""
    return min(widen(np.uint32(step - sighting.step)), STEPS) if sighting.birth else STEPS


@helper
def _forget(cells: Array, sighting: Record, step: int) -> bool:
    """Take a sighting out of its subject's count. Return whether it was in it."""
    if _age(sighting, step) == STEPS or cells[sighting.row].birth != sighting.birth:
        return False
    owner = cells[sighting.row]
    owner.counts[_age(sighting, owner.step)] -= 1
    return True


@helper
def _shared_place(shared: Array, own: Record, key: int, birth: int, step: int) -> Record:
    """Where a value was last noted, or else where to note it.

    Expired places go first, and then the newest, so that old state outlasts a storm.
    """
    first = first_way(key, len(shared))
    best = 0
    for way in range(WAYS):
        sighting = shared[np.uint64(first + way)]
        if sighting.tag == np.int32(key >> 32) and sighting.birth == birth:
            return sighting
        age = _age(sighting, step)
        best = max(best, (STEPS + 1 if age == STEPS else STEPS - age) * WAYS + way)
    return own if _age(own, step) == STEPS else shared[first + best % WAYS]


@kernel
def _count_distinct(cells: Array, owned: Array, shared: Array, feed: Feed, totals: Array) -> int:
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
            key = mix(birth, feed.values[event])
            tag = np.int32(key >> 32)
            if sighting.birth == birth:
                if sighting.tag != tag:
                    prefetch(shared, first_way(mix(feed.places.births[coming], feed.values[coming]), len(shared)))
                    sighting = _shared_place(shared, sighting, key, birth, step)
                evictions += _forget(cells, sighting, step) and sighting.tag != tag
            sighting.tag, sighting.step, sighting.row, sighting.birth = tag, step, row, birth
            cell.counts[0] += 1
        totals[event] = _total(cell)
    return evictions


class Sum:
    KEPT = ("_cells",)

    evictions = 0

    def __init__(self, capacity: int) -> None:
        self._cells = table_of(capacity, CELL)

    def update(self, feed: Feed) -> Array:
        totals = np.empty(len(feed.steps), np.float32)
        _sum(self._cells, feed, totals)
        return totals


class Highest(Sum):
    def update(self, feed: Feed) -> Array:
        highest = np.empty(len(feed.steps), np.float32)
        _highest(self._cells, feed, highest)
        return highest


class Distinct:
    KEPT = ("_cells", "_owned", "_shared")

    def __init__(self, capacity: int) -> None:
        self._cells = table_of(capacity, CELL)
        self._owned = table_of(capacity, SIGHTING)
        self._shared = table_of(SIGHTINGS_PER_SUBJECT * capacity, SIGHTING, in_order=False)
        self.evictions = 0

    def update(self, feed: Feed) -> Array:
        totals = np.empty(len(feed.steps), np.float32)
        self.evictions += _count_distinct(self._cells, self._owned, self._shared, feed, totals)
        return totals


def steps_of(clocks: Array, window: int) -> Array:
    return clocks // (window // STEPS)
