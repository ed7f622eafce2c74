"""A clock for live packets. Their timestamps follow the wall clock, which can be set; this one only passes."""

import time
from collections.abc import Callable

import numpy as np

from netsentinel.capture.clock import MAX_GAP
from netsentinel.compiled import Array, kernel
from netsentinel.support.times import SECOND

SLACK = SECOND  # a timestamp that is out by more shows a step


def wall_time() -> int:
    return time.time_ns() // 1000


def uptime() -> int:
    return time.clock_gettime_ns(time.CLOCK_BOOTTIME) // 1000


@kernel
def _never_back(stamps: Array, ahead: int, latest: int, now: int, clocks: Array) -> None:
    for row in range(len(stamps)):
        clocks[row] = latest = min(max(stamps[row] - ahead, latest), now)


class SteadyClock:
    """`earlier` is a last run's `mark()`. The time between runs counts, as far as the wall clock can tell it."""

    def __init__(
        self,
        earlier: tuple[int, int] | None = None,
        wall: Callable[[], int] = wall_time,
        up: Callable[[], int] = uptime,
    ) -> None:
        clock, then = earlier or (wall(), wall())
        self.latest = clock + min(max(wall() - then, 0), MAX_GAP)  # no packet is given an earlier time
        self.ahead = wall() - self.latest  # how far timestamps are ahead of this clock
        self.steps = 0
        self._wall, self._up, self._origin = wall, up, self.latest - up()

    def now(self) -> int:
        return self._origin + self._up()

    def mark(self) -> tuple[int, int]:
        return self.now(), self._wall()

    def place(self, stamps: Array, fresh: bool) -> Array:
        """A clock for each timestamp. They are `fresh` if no later packet is waiting."""
        if not len(stamps):
            return np.empty(0, np.int64)
        now, last = self.now(), int(stamps[-1])
        if not self.latest - SLACK <= last - self.ahead <= now + SLACK:
            self.ahead = last - (now if fresh else self.latest)
            self.steps += 1
        clocks = np.empty(len(stamps), np.int64)
        _never_back(stamps, self.ahead, self.latest, now, clocks)
        self.latest = int(clocks[-1])
        return clocks

    def pass_until(self, clock: int) -> int:
        """Promise that no packet will be given an earlier time."""
        self.latest = max(self.latest, clock)
        return self.latest
