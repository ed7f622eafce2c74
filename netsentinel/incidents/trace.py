"""The little that an episode keeps for its picture. None of it depends on how its events were batched."""

import math

import numpy as np

from netsentinel.compiled import Array
from netsentinel.flows.fields import Flows
from netsentinel.flows.records import SLICE
from netsentinel.incidents.dots import MAX_DOTS, NO_DOTS, sampled
from netsentinel.incidents.histogram import WIDTHS, Histogram
from netsentinel.incidents.incident import PictureKind
from netsentinel.incidents.lookback import REACH, Ring
from netsentinel.rules.model import Panel
from netsentinel.support.times import SECOND

BEFORE = 8192  # events, among which a host's earlier rate is measured
AMOUNTS = {"flows": ("opens",), "packets": ("packets",), "bytes": ("bytes", "reply_bytes")}
BY_MEASURE: dict[str, PictureKind] = {
    "dst_port": "ports", "src": "ports", "dst": "hosts", "dst_net": "hosts", "bytes": "bytes", "payload": "bytes",
    "reply_bytes": "bytes", "age": "bytes", "packets": "packets", "queries": "packets", "data_queries": "packets",
}  # fmt: skip


def kind_of(panel: Panel) -> PictureKind:
    """By what the panel's first rule measures, so that a user's own rules get pictures too."""
    measures = [rule.of for rule in panel.rules.values()] or ["flows"]
    return BY_MEASURE.get(measures[0], "gaps" if "time" in measures else "flows")


class Trace:
    KEPT = ("dots", "answers", "amounts", "calls", "usual", "usual_end", "_caller", "_events")

    def __init__(self, panel: Panel) -> None:
        self.kind = kind_of(panel)
        self.dots = NO_DOTS
        self.answers = NO_DOTS  # what a scan found matters most, and an even sample would miss it
        self.amounts = Histogram(len(AMOUNTS.get(self.kind, ())), WIDTHS[0] if self.kind == "flows" else SLICE)
        self.calls = np.empty(0, np.int64)  # the latest of its first subject
        self.usual, self.usual_end = math.nan, panel.party  # for each second before it began; and of which host
        self._caller = self._events = 0

    def look_before(self, ring: Ring, first: int, flagged: int, opening: Flows, host: int) -> None:
        """`first` and `flagged` are the positions of the first and last events of its opening."""
        oldest = max(first - BEFORE, flagged - REACH, 0)
        if self.kind not in ("flows", "packets") or oldest >= first:
            return
        if opening["src"][-1] == host:
            self.usual_end = "src"
        before = ring.flows(np.arange(oldest, first))
        if (span := int(opening["clock"][0] - before["clock"][0])) >= SECOND:
            own = before[self.usual_end] == opening[self.usual_end][0]
            self.usual = int(before[AMOUNTS[self.kind][0]][own].sum()) * SECOND / span

    def add(self, events: Array, subjects: Array) -> None:
        """`subjects` has each event's hash."""
        if self.kind in AMOUNTS:
            self.amounts.add(events["ts"], *(events[field] for field in AMOUNTS[self.kind]))
        elif self.kind == "gaps":
            self._follow_calls(events, subjects)
        else:
            self.answers = sampled(self.answers, events, only_answers=True)
        self.dots = sampled(self.dots, events, self._events)
        self._events += len(events)

    def _follow_calls(self, events: Array, subjects: Array) -> None:
        self._caller = self._caller if self._events else int(subjects[0])
        calls = events["ts"][(subjects == self._caller) & events["opens"]]
        self.calls = np.concatenate([self.calls, calls])[-MAX_DOTS:].copy()
