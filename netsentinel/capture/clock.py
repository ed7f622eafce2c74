"""A clock that follows the packets' timestamps, but that neither a wild one nor a step back can upset."""

import numpy as np

from netsentinel.compiled import Array, Record, kernel, record, record_type
from netsentinel.support.times import DAY, SECOND

MAX_DISORDER = 10 * SECOND  # queues and interfaces reorder by less; more is a step of the clock
MAX_GAP = 7 * DAY  # longer than any timeout or window, so a longer one would change nothing
NEVER = 2**62

STATE = record_type(clock="i8", latest="i8", started="?", wild="i8", steps_back="i8")


@kernel
def _follow(state: Record, packets: Array, clocks: Array) -> None:
    """Give a clock to the first `len(clocks)` packets. The one after them, if any, is only looked at."""
    for row in range(len(clocks)):
        packet = packets[row]
        if not state.started:
            state.clock = state.latest = packet.ts
            state.started = True
        if abs(packet.ts - state.latest) > MAX_DISORDER and row + 1 < len(packets):
            following = packets[row + 1].ts
            if packet.ts - max(state.latest, following) > MAX_DISORDER or (
                min(state.latest, following) - packet.ts > MAX_DISORDER
            ):
                packet.ts = state.latest
                state.wild += 1
        step = packet.ts - state.latest
        if step > 0 or step < -MAX_DISORDER:
            state.clock += min(max(step, 0), MAX_GAP)
            state.latest = packet.ts
            state.steps_back += step < 0
        clocks[row] = state.clock


class Clock:
    """A timestamp is wild when it is far from those on both sides of it, so each packet waits for the next."""

    def __init__(self) -> None:
        self.state = record(STATE)
        self._waiting: Array | None = None

    def feed(self, packets: Array) -> list[tuple[Array, Array]]:
        """Runs of packets with their clocks."""
        if not len(packets):
            return []
        runs = [] if self._waiting is None else [self._timed(np.concatenate([self._waiting, packets[:1]]), 1)]
        self._waiting = packets[-1:].copy()
        return [*runs, self._timed(packets, len(packets) - 1)]

    def finish(self) -> list[tuple[Array, Array]]:
        waiting, self._waiting = self._waiting, None
        return [] if waiting is None else [self._timed(waiting, 1)]

    def _timed(self, packets: Array, count: int) -> tuple[Array, Array]:
        clocks = np.empty(count, np.int64)
        _follow(self.state, packets, clocks)
        return packets[:count], clocks
