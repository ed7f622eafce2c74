"""The little that an episode keeps for its picture. None of it depends on how its events were batched."""

import math

import numpy as np

from netsentinel.compiled import Array, record_type
from netsentinel.compiled.hashing import hash_rows
from netsentinel.flows.fields import Flows
from netsentinel.flows.records import ENDPOINTS, SECOND, SLICE
from netsentinel.incidents.histogram import WIDTHS, Histogram
from netsentinel.incidents.incident import PictureKind
from netsentinel.incidents.lookback import REACH, Ring
from netsentinel.rules.model import Panel

MAX_DOTS = 256
BEFORE = 8192  # events, among which a host's earlier rate is measured
AMOUNTS = {"flows": ("opens",), "packets": ("packets",), "bytes": ("bytes", "reply_bytes")}
BY_MEASURE: dict[str, PictureKind] = {
    "dst_port": "ports", "src": "ports", "dst": "hosts", "dst_net": "hosts", "bytes": "bytes", "payload": "bytes",
    "reply_bytes": "bytes", "age": "bytes", "packets": "packets", "queries": "packets", "data_queries": "packets",
}  # fmt: skip

DOT = record_type(ends=ENDPOINTS, ts="i8", key="i8", answered="?")


def kind_of(panel: Panel) -> PictureKind:
    """By what the panel's first rule measures, so that a user's own rules get pictures too."""
    measures = [rule.of for rule in panel.rules.values()] or ["flows"]
    return BY_MEASURE.get(measures[0], "gaps" if "time" in measures else "flows")


def fairest(dots: Array) -> Array:
    """Those with the lowest keys are an even sample, however the rest were divided."""
    return dots[np.argsort(dots["key"], kind="stable")[:MAX_DOTS]]


class Trace:
    KEPT = ("dots", "amounts", "calls", "usual", "usual_end", "_caller", "_events")

    def __init__(self, panel: Panel) -> None:
        self.kind, self._subject = kind_of(panel), panel.subject
        self.dots = np.empty(0, DOT)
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

    def add(self, claimed: Flows, answered: Array) -> None:
        if self.kind in AMOUNTS:
            self.amounts.add(claimed["ts"], *(claimed[field] for field in AMOUNTS[self.kind]))
        elif self.kind == "gaps":
            self._follow_calls(claimed)
        self._sample(claimed, answered)
        self._events += len(claimed)

    def _follow_calls(self, claimed: Flows) -> None:
        subjects = claimed.key(self._subject)
        self._caller = self._caller if self._events else int(subjects[0])
        calls = claimed["ts"][(subjects == self._caller) & claimed["opens"]]
        self.calls = np.concatenate([self.calls, calls])[-MAX_DOTS:].copy()

    def _sample(self, claimed: Flows, answered: Array) -> None:
        keys = hash_rows(claimed["ts"] + np.arange(self._events, self._events + len(claimed)))
        rows = np.flatnonzero(keys < self.dots["key"][-1]) if len(self.dots) == MAX_DOTS else np.arange(len(keys))
        rows = rows[np.argsort(keys[rows], kind="stable")[:MAX_DOTS]]
        if len(rows):
            dots, chosen = np.zeros(len(rows), DOT), claimed.take(rows)
            for field in ENDPOINTS.names or ():
                dots["ends"][field] = chosen[field]
            dots["ts"], dots["key"], dots["answered"] = chosen["ts"], keys[rows], answered[rows]
            self.dots = fairest(np.concatenate([self.dots, dots], dtype=DOT))
