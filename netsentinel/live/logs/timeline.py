"""Giving live log rows their place on the clock.

A row is written when its flow ends, and cannot be held until every older flow has ended. So a row that is late counts
at the watermark: the latest clock so far. Silence does not move the watermark, or a writer that stalled for an hour
would then seem to have seen that hour's traffic in an instant.
"""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import asdict
from typing import Any

import numpy as np

from netsentinel.compiled import Array
from netsentinel.flows.names import NAME_LEAD
from netsentinel.flows.records import EVENT, join_events
from netsentinel.flows.source import BATCH, Batch, Intake
from netsentinel.live.steady import wall_time
from netsentinel.logs.expand import expand
from netsentinel.logs.matching import Carried, Matcher
from netsentinel.logs.rows import Origin
from netsentinel.support.times import DAY, HOUR, MINUTE, SECOND

WILD = 15 * MINUTE  # a row that ends this long after both its neighbours is not believed
STEP_BACK, WITNESSES = 2 * HOUR, 20  # no timeout delays this many rows in a row by this much
MAX_CREEP = 10 * SECOND
NO_EVENTS = np.empty(0, EVENT)
VOLUMES = ("span", "packets", "bytes", "reply_packets", "reply_bytes")


def ends_of(rows: Array) -> Array:
    return rows["conn"]["start"] + rows["conn"]["duration"]


class Timeline:
    def __init__(self, intake: Intake, position: dict[str, Any]) -> None:
        self._intake = intake
        self._watermark: int = position.get("watermark", 0)
        self._latest: int = position.get("latest", 0)  # the latest end of a flow, by the log's own time
        self._shift: int = position.get("shift", 0)  # from that time to the clock
        self._matching = Carried(**position.get("matching", {}))
        self._matching.alerts = [(time, pair) for time, pair in self._matching.alerts]
        self._rows = self._far_behind = self._arrival = 0

    def position(self) -> dict[str, Any]:
        times = {"watermark": self._watermark, "latest": self._latest, "shift": self._shift}
        return times | {"matching": asdict(self._matching)}

    def place(self, rows: Array, names: Array, now: int) -> Iterator[Batch]:
        """`rows` are in the order of writing, and `now` is by any steady clock."""
        floor, events = self._watermark, [NO_EVENTS]
        rows["number"], self._rows = np.arange(self._rows, self._rows + len(rows)), self._rows + len(rows)
        while len(rows):
            ends = self._believed(ends_of(rows))
            count = _before_step_back(ends)
            self._follow(ends[:count], now)
            events.append(self._events(rows[:count]))
            rows = rows[count:]
        clocks = np.clip(names["clock"] + self._shift, floor, self._watermark)
        names["clock"] = clocks
        yield from _batches(join_events(events), names[np.argsort(clocks, kind="stable")])

    def _believed(self, ends: Array) -> Array:
        """The ends, with each wild one replaced. Only the wall clock can speak against the last row."""
        before = np.append(self._latest, ends[:-1])
        after = np.append(ends[1:], max(wall_time(), self._latest + DAY))
        neighbours = np.maximum(np.maximum(before, after), self._latest)
        wild = ends > neighbours + WILD
        self._intake.noted["wild timestamps replaced"] += int(wild.sum())
        return np.where(wild, np.maximum(np.minimum(before, after), self._latest), ends)

    def _follow(self, ends: Array, now: int) -> None:
        newest = int(ends.max())
        self._far_behind = self._far_behind + len(ends) if newest < self._latest - STEP_BACK else 0
        if self._far_behind >= WITNESSES:
            self._shift = self._watermark - int(ends[:WITNESSES].max())
            self._latest = self._far_behind = 0
            self._intake.noted["steps back in time"] += 1
        elif newest + self._shift <= self._watermark:  # as after a small step back: time must not stand still
            self._watermark += min(now - (self._arrival or now), MAX_CREEP)
        self._latest, self._arrival = max(self._latest, newest), now

    def _events(self, rows: Array) -> Array:
        floor = self._watermark - self._shift
        parts = [_fold_late(events, floor) for some in self._matched(rows) for events in expand(some)]
        events = join_events([NO_EVENTS, *parts])
        self._intake.noted["late flows"] += int(np.count_nonzero(events["opens"] & (events["clock"] < floor)))
        clocks = np.minimum(events["clock"], self._latest)
        events["clock"] = np.maximum(clocks, floor) + self._shift
        self._watermark = int(events["clock"].max(initial=self._watermark))
        return events.take(np.lexsort([~events["opens"], clocks]))

    def _matched(self, rows: Array) -> Iterator[Array]:
        self._matching.note(best := rows.compress(rows["origin"] == rows["origin"].min()))
        self._matching.best_until = min(self._matching.best_until, self._latest)  # not a wild time
        if len(best) == len(rows) and rows["origin"][0] == Origin.ZEEK:
            yield rows
            return
        with closing(Matcher(self._intake.skipped, self._matching, one_tool=True)) as matcher:
            matcher.add(rows)
            yield from matcher


def _before_step_back(ends: Array) -> int:
    """How many rows come before the log's time steps back, if it does."""
    so_far, to_come = np.maximum.accumulate(ends), np.maximum.accumulate(ends[::-1])[::-1]
    stepped = np.flatnonzero(to_come[1:] < so_far[:-1] - STEP_BACK)
    return int(stepped[0]) + 1 if len(stepped) else len(ends)


def _fold_late(events: Array, floor: int) -> Array:
    """Make one event of a long flow's late slices. Counted at one instant, each would add to its rate."""
    late = ~events["opens"] & (events["clock"] < floor)
    firsts = np.flatnonzero(~(late & np.append(False, late[:-1])))
    if len(firsts) == len(events):
        return events
    folded = events.take(np.append(firsts[1:], len(events)) - 1)
    folded["ts"] = events["ts"][firsts]
    for volume in VOLUMES:
        folded[volume] = np.add.reduceat(events[volume], firsts)
    return folded


def _batches(events: Array, names: Array) -> Iterator[Batch]:
    while len(events) > BATCH:
        some, events = np.split(events, [BATCH])
        due, names = np.split(names, [names["clock"].searchsorted(some["clock"][-1] + NAME_LEAD)])
        yield Batch(some, names=due)
    if len(events) or len(names):
        yield Batch(events, names=names)
