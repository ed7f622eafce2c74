"""When an episode began and ended."""

import numpy as np

from netsentinel.compiled import Array, kernel
from netsentinel.support.times import END_OF_TIME, MINUTE

STRAGGLERS, SLOWDOWN = 0.2, 100  # at most this share of the events, at a rate this many times lower
MAX_PAUSES = 64


@kernel
def _stretch(events: Array, start: int, end: int, pauses: Array) -> tuple[int, int, int]:
    """The new start and end, and the number of pauses. Each has the end so far, and the row that follows."""
    count = 0
    for row in range(len(events)):
        event = events[row]
        if event.ts - end > MINUTE:
            pauses[count, 0], pauses[count, 1] = end, row
            count += 1
        start, end = min(start, event.ts), max(end, event.ts + event.span)
    return start, end, count


class Span:
    KEPT = ("start", "end", "_events", "_pauses")

    def __init__(self) -> None:
        self.start, self.end = END_OF_TIME, 0
        self._events = 0
        self._pauses: list[tuple[int, int]] = []  # the end and the count of events, before each recent pause

    def add(self, events: Array) -> None:
        pauses = np.empty((len(events), 2), np.int64)
        self.start, self.end, count = _stretch(events, self.start, self.end, pauses)
        self._pauses += [(end, self._events + row) for end, row in pauses[:count][-MAX_PAUSES:].tolist()]
        del self._pauses[:-MAX_PAUSES]
        self._events += len(events)

    @property
    def main_end(self) -> int:
        """The end without stragglers. A few failed look-ups after a two-second scan do not make it last an hour."""
        for end, events in self._pauses:
            rest = self._events - events
            if rest <= STRAGGLERS * self._events and events * (self.end - end) > SLOWDOWN * rest * (end - self.start):
                return end
        return self.end
