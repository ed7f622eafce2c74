"""When an episode began and ended."""

import numpy as np

from netsentinel.flows.fields import Flows
from netsentinel.flows.records import END_OF_TIME, MINUTE

STRAGGLERS, SLOWDOWN = 0.2, 100  # at most this share of the events, at a rate this many times lower
MAX_PAUSES = 64


class Span:
    KEPT = ("start", "end", "_events", "_pauses")

    def __init__(self) -> None:
        self.start, self.end = END_OF_TIME, 0
        self._events = 0
        self._pauses: list[tuple[int, int]] = []  # the end and the count of events, before each recent pause

    def add(self, flows: Flows) -> None:
        ends = np.maximum.accumulate(np.concatenate([[self.end], flows["ts"] + flows["span"]]))
        rows = np.flatnonzero(flows["ts"] - ends[:-1] > MINUTE)[-MAX_PAUSES:]
        self._pauses += [(int(ends[row]), self._events + int(row)) for row in rows]
        del self._pauses[:-MAX_PAUSES]
        self.start, self.end = min(self.start, int(flows["ts"].min())), int(ends[-1])
        self._events += len(flows)

    @property
    def main_end(self) -> int:
        """The end without stragglers. A few failed look-ups after a two-second scan do not make it last an hour."""
        for end, events in self._pauses:
            rest = self._events - events
            if rest <= STRAGGLERS * self._events and events * (self.end - end) > SLOWDOWN * rest * (end - self.start):
                return end
        return self.end
