"""Logs that are being written, as a live source. Each file or connection is a feed."""

import time
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from netsentinel.compiled import Array
from netsentinel.flows.names import join_names
from netsentinel.flows.source import Batch, Intake
from netsentinel.live.logs.timeline import Timeline, ends_of
from netsentinel.live.source import PATIENCE, LiveSource
from netsentinel.live.steady import uptime
from netsentinel.logs.kinds import by_kind
from netsentinel.logs.lines import MAX_LINE
from netsentinel.logs.rows import ROW, Origin
from netsentinel.logs.splitter import Splitter
from netsentinel.support.times import END_OF_TIME

INTERVAL = 1.0  # seconds between looks at feeds that had no more to give
BACKLOG = MAX_LINE // 2  # bytes
PREAMBLE = 100  # lines that may come before the first flow
NO_FLOWS = "no line so far is a flow; it needs Zeek's conn log, or flow among the types of Suricata's eve-log"
PAIR_GAP = 32  # rows; other threads may write this many between a flow's two directions
NO_ROWS = np.empty(0, ROW)
RECENT = 9  # records; their median time is not swayed by a wild one

EVERY_FORMAT = b"""
#fields ts uid id.orig_h id.orig_p id.resp_h id.resp_p proto duration conn_state history orig_pkts resp_pkts service
1.0 C1 10.0.0.1 1 10.0.0.2 1 tcp 1.0 S0 S 1 0 -
{"ts":1.0,"id.orig_h":"::1","id.orig_p":1,"id.resp_h":"::2","id.resp_p":53,"query":"a","answers":["10.0.0.2"]}
{"event_type":"flow","src_ip":"::1","dest_ip":"::2","proto":"TCP","flow":{"start":1,"end":1,"pkts_toserver":1,\
"pkts_toclient":0,"bytes_toserver":60,"bytes_toclient":0}}
"""


class Feed:
    def __init__(self, intake: Intake) -> None:
        self._intake = intake
        self.splitter = Splitter("", intake.skipped)
        self.reached = 0  # about when its latest record was written, by the log's time
        self.waiting: list[Array] = []  # arrays of rows or of names, each in the order of writing
        self.halves = NO_ROWS  # netflow rows whose other direction may be the next line

    def next_piece(self) -> bytearray | None:
        """Whole lines, as `Lines` gives them."""
        raise NotImplementedError

    def has_backlog(self) -> bool:
        """Whether more than the next piece may be waiting."""
        raise NotImplementedError

    def take_in(self, piece: bytearray) -> None:
        batches = (each for batch in self.splitter.split(piece) for each in by_kind(batch))
        parts = [records for kind, fields in batches if kind for records in kind.read(fields) if len(records)]
        self._intake.skipped.update(self.splitter.faults)
        self.splitter.faults.clear()
        if parts:
            self.reached = max(int(np.median(_times(records[-RECENT:]))) for records in parts)
        self.waiting += parts

    def release(self, horizon: int) -> Iterator[Array]:
        waiting, self.waiting = self.waiting, []
        for records in waiting:
            count = len(records) if self.reached <= horizon else np.count_nonzero(_times(records) <= horizon)
            self.waiting += [records[count:]] if count < len(records) else []
            yield records[:count]

    def in_pairs(self, rows: Array, horizon: int) -> Array:
        """Netflow rows, less any at the end that are alone. Those wait until the feed has been read once more."""
        rows = np.concatenate([self.halves, rows], dtype=ROW)
        newest = np.arange(len(self.halves) * (self.reached <= horizon), len(rows))[-PAIR_GAP:]
        uids = rows["uid"][-2 * PAIR_GAP :]
        alone = newest[(rows["uid"][newest, None] == uids).all(axis=2).sum(axis=1) == 1]
        self.halves = rows[alone]
        return np.delete(rows, alone)


class FeedSource(LiveSource):
    """While feeds have a backlog they are read in step, so that no feed makes another's rows late."""

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self._is_behind = self._has_flows = False

    def rehearse(self) -> None:
        feed = Feed(intake := Intake(self.name))
        feed.take_in(bytearray(EVERY_FORMAT))
        list(_place([feed], END_OF_TIME, Timeline(intake, {})))

    def start(self, position: dict[str, Any], watermark: int = 0) -> None:
        self._timeline = Timeline(self.intake, position.get("timeline", {"watermark": watermark, "latest": watermark}))
        self._caught_up, self._is_behind = time.monotonic(), True

    def feeds(self) -> Sequence[Feed]:
        raise NotImplementedError

    def poll(self) -> Iterator[Batch]:
        if not self._is_behind and time.monotonic() < self._caught_up + INTERVAL:
            time.sleep(PATIENCE)
            return
        yield from self._read()

    def flush(self) -> Iterator[Batch]:
        for _ in range(2):  # the second lets go of what waits for its other half
            yield from _place(self.feeds(), END_OF_TIME, self._timeline)

    def position(self) -> dict[str, Any]:
        return {"timeline": self._timeline.position()}

    def lag(self) -> float:
        return time.monotonic() - self._caught_up if self._is_behind else 0

    def pulses(self) -> dict[str, int]:
        """Flows and not lines, since a Suricata that sees nothing still writes its statistics."""
        stalled = f"no flows are coming from {self.name}; check the program that logs them"
        return {} if self.troubles else {stalled: self.intake.flows}

    def _read(self) -> Iterator[Batch]:
        feeds, horizon = sorted(self.feeds(), key=lambda feed: feed.reached), END_OF_TIME
        for feed in feeds:
            has_backlog = feed.has_backlog()
            if feed.reached <= horizon and (piece := feed.next_piece()):
                self.received += piece.count(b"\n") - 1
                feed.take_in(piece)
                if has_backlog:
                    horizon = min(horizon, feed.reached)
                self._has_flows |= any(
                    records.dtype == ROW and records["origin"][0] != Origin.ALERT for records in feed.waiting
                )
            if (layout := feed.splitter.layout) and layout.complaint:
                self.troubles["header"] = layout.complaint
        if not self._has_flows and (self.received > PREAMBLE or self.intake.skipped.total()):
            self.troubles["flows"] = NO_FLOWS
        self._is_behind = horizon < END_OF_TIME
        if not self._is_behind:
            self._caught_up = time.monotonic()
        yield from _place(feeds, horizon, self._timeline)


def _place(feeds: Sequence[Feed], horizon: int, timeline: Timeline) -> Iterator[Batch]:
    rows: list[Array] = []
    names: list[Array] = []
    for feed in feeds:
        parts = [records for records in feed.release(horizon) if len(records)]
        origins = _by_origin([records for records in parts if records.dtype == ROW])
        if len(feed.halves) or Origin.EVE_NETFLOW in origins:
            origins[Origin.EVE_NETFLOW] = feed.in_pairs(origins.get(Origin.EVE_NETFLOW, NO_ROWS), horizon)
        rows += filter(len, origins.values())
        names += [records["name"] for records in parts if records.dtype != ROW]
    if rows or names:
        yield from timeline.place(_shuffle_together(rows), join_names(names), uptime())


def _times(records: Array) -> Array:
    return ends_of(records) if records.dtype == ROW else records["clock"]


def _by_origin(parts: list[Array]) -> dict[int, Array]:
    origins = dict.fromkeys(int(rows["origin"][0]) for rows in parts)
    return {each: np.concatenate([rows for rows in parts if rows["origin"][0] == each], dtype=ROW) for each in origins}


def _shuffle_together(parts: list[Array]) -> Array:
    """Lists of rows that were written side by side, as one. Each keeps its own order."""
    if len(parts) < 2:
        return parts[0] if parts else NO_ROWS
    shares = np.concatenate([np.linspace(0, 1, len(rows) + 1)[1:] for rows in parts])
    return np.concatenate(parts, dtype=ROW).take(np.argsort(shares, kind="stable"))
