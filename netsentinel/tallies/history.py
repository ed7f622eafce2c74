"""Tallies that compare an event with its subject's earlier ones."""

import numpy as np

from netsentinel.compiled import Array, Record, helper, kernel, record_type
from netsentinel.support.times import DAY, HOUR
from netsentinel.tallies.subjects import Cells, Places
from netsentinel.tallies.windows import Feed

MEMORY = 7 * DAY + 12 * HOUR  # a weekly job is usual
READY_AFTER = 2 * HOUR
FADE = 0.5 ** (HOUR / (14 * DAY))  # for each hour

LAST = record_type(birth="i8", value="i8")
PEAKS = record_type(birth="i4", hour="i4", this_hour="f4", last_hour="f4", before="f4")


@kernel
def _previous(cells: Array, feed: Feed, found: Array) -> None:
    for event in range(len(found)):
        cell, birth = cells[feed.places.rows[event]], feed.places.births[event]
        found[event] = cell.value if cell.birth == birth else feed.values[event]
        if feed.counted[event]:
            cell.birth, cell.value = birth, feed.values[event]


@helper
def _pass_hours(cell: Record, hours: int) -> None:
    cell.before = max(cell.before * FADE**hours, cell.last_hour, cell.this_hour if hours > 1 else 0)
    cell.last_hour = cell.this_hour if hours == 1 else 0
    cell.hour, cell.this_hour = cell.hour + hours, 0


@kernel
def _usual(cells: Array, places: Places, hours: Array, totals: Array, usual: Array) -> None:
    for event in range(len(totals)):
        cell = cells[places.rows[event]]
        if cell.birth != places.births[event]:
            cell.birth, cell.hour = places.births[event], hours[event]
            cell.this_hour = cell.last_hour = cell.before = 0
        if hours[event] != cell.hour:
            _pass_hours(cell, hours[event] - cell.hour)
        cell.this_hour = max(cell.this_hour, totals[event])
        usual[event] = cell.before


class Previous:
    """The value of each event's subject's last counted event, or the event's own if there was none."""

    KEPT = ("_cells",)

    def __init__(self, capacity: int) -> None:
        self._cells = Cells(LAST, capacity)

    def update(self, feed: Feed) -> Array:
        found = np.empty(len(feed.values), np.int64)
        _previous(self._cells.at(feed.places), feed, found)
        return found


class Usual:
    """A subject's highest total before the last hour or two, so that an attack is not compared with its own start."""

    KEPT = ("_cells",)

    def __init__(self, capacity: int) -> None:
        self._cells = Cells(PEAKS, capacity)

    def update(self, places: Places, clocks: Array, totals: Array) -> Array:
        usual = np.empty_like(totals)
        _usual(self._cells.at(places), places, clocks // HOUR, totals, usual)
        return usual
