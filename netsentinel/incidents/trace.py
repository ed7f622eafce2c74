"""The little that an episode keeps for its picture. None of it depends on how its events were batched."""

import math
from collections.abc import Sequence

import numpy as np

from netsentinel.compiled import Array, record_type
from netsentinel.compiled.hashing import hash_rows
from netsentinel.flows.fields import Flows
from netsentinel.flows.records import ENDPOINTS, SECOND, SLICE
from netsentinel.incidents.histogram import WIDTHS, Histogram
from netsentinel.incidents.incident import PictureKind
from netsentinel.incidents.lookback import REACH, Ring
from netsentinel.rules.model import Panel

MAX_DOTS, MAX_ANSWERS = 256, 24
BEFORE = 8192  # events, among which a host's earlier rate is measured
ANSWERER = ("dst", "proto", "dst_port")
AMOUNTS = {"flows": ("opens",), "packets": ("packets",), "bytes": ("bytes", "reply_bytes")}
BY_MEASURE: dict[str, PictureKind] = {
    "dst_port": "ports", "src": "ports", "dst": "hosts", "dst_net": "hosts", "bytes": "bytes", "payload": "bytes",
    "reply_bytes": "bytes", "age": "bytes", "packets": "packets", "queries": "packets", "data_queries": "packets",
}  # fmt: skip

DOT = record_type(ends=ENDPOINTS, ts="i8", key="i8", answered="?")
OPAQUE_DOT = np.dtype(f"V{DOT.itemsize}")


def kind_of(panel: Panel) -> PictureKind:
    """By what the panel's first rule measures, so that a user's own rules get pictures too."""
    measures = [rule.of for rule in panel.rules.values()] or ["flows"]
    return BY_MEASURE.get(measures[0], "gaps" if "time" in measures else "flows")


def fairest(parts: Sequence[Array], most: int = MAX_DOTS) -> Array:
    """Those with the lowest keys are an even sample, however the rest were divided."""
    dots = np.concatenate([part.view(OPAQUE_DOT) for part in parts])
    return dots.take(_lowest(dots.view(DOT)["key"], most)).view(DOT)


def _lowest(keys: Array, most: int) -> Array:
    """Where each of the lowest keys first is."""
    return np.unique(keys, return_index=True)[1][:most]


def _sampled(dots: Array, most: int, flows: Flows, keys: Array, answered: Array) -> Array:
    rows = np.flatnonzero(keys < dots["key"][-1]) if len(dots) == most else np.arange(len(keys))
    if not len(rows):
        return dots
    rows = rows[_lowest(keys[rows], most)]
    new, chosen = np.zeros(len(rows), DOT), flows.take(rows)
    for field in ("src_hi", "src_lo", "dst_hi", "dst_lo", "dst_port", "proto"):
        new["ends"][field] = chosen[field]
    new["ts"], new["key"], new["answered"] = chosen["ts"], keys[rows], answered[rows]
    return fairest([dots, new], most)


class Trace:
    KEPT = ("dots", "answers", "amounts", "calls", "usual", "usual_end", "_caller", "_events")

    def __init__(self, panel: Panel) -> None:
        self.kind, self._subject = kind_of(panel), panel.subject
        self.dots = np.empty(0, DOT)
        self.answers = np.empty(0, DOT)  # what a scan found matters most, and an even sample would miss it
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
        keys = hash_rows(claimed["ts"] + np.arange(self._events, self._events + len(claimed)))
        self.dots = _sampled(self.dots, MAX_DOTS, claimed, keys, answered)
        if self.kind in ("ports", "hosts") and answered.any():
            some = claimed.where(answered)
            self.answers = _sampled(self.answers, MAX_ANSWERS, some, some.key(ANSWERER), answered[answered])
        self._events += len(claimed)

    def _follow_calls(self, claimed: Flows) -> None:
        subjects = claimed.key(self._subject)
        self._caller = self._caller if self._events else int(subjects[0])
        calls = claimed["ts"][(subjects == self._caller) & claimed["opens"]]
        self.calls = np.concatenate([self.calls, calls])[-MAX_DOTS:].copy()
