"""Bringing together the rows that tell of one flow: its two directions, other tools' reports of it, and its alerts.

Rows are sorted by their pair of endpoints and then by time, so only the latest flow need be remembered.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from netsentinel.compiled import Array, Record, copy_record, helper, kernel, record, record_type
from netsentinel.flows.fields import flow_keys
from netsentinel.flows.records import ORIG, RESP
from netsentinel.logs.flags import infer_histories
from netsentinel.logs.order import Sorter
from netsentinel.logs.rows import ROW, Origin
from netsentinel.support.times import DAY, END_OF_TIME, MINUTE, SECOND

SKEW = SECOND  # between two tools' times for one packet
ALERT_DELAY = 1000  # microseconds, so that an alert on a first packet sorts after its flow
LATEST_ALERT = 11 * MINUTE  # after a flow's last packet: Suricata has a last look when the flow times out
LONGEST_SILENCE = DAY  # of the most trusted tool, before others are heard again
AT_ONCE = 16_384
MAX_WAITING = 1000  # alerts whose flows have not been logged yet

REPEATS = "reported twice"
LESSER = "from a second tool"
LATEST = record_type(row=ROW, exists="?", repeats="i8")


@helper
def _is_reply(row: Record, latest: Record) -> bool:
    ours, theirs = row.conn.ends, latest.conn.ends
    turned = ours.src_lo != theirs.src_lo or ours.src_hi != theirs.src_hi or ours.src_port != theirs.src_port
    return turned and row.origin == latest.origin == Origin.EVE_NETFLOW and not latest.conn.packets[RESP]


@helper
def _add_reply(row: Record, latest: Record) -> None:
    conn = latest.conn
    conn.packets[RESP], conn.ip_bytes[RESP] = row.conn.packets[ORIG], row.conn.ip_bytes[ORIG]
    conn.duration = max(conn.duration, row.time + row.conn.duration - conn.start)
    latest.flags[RESP] = row.flags[ORIG]


@helper
def _is_copy(row: Record, latest: Record) -> bool:
    """Within one file only Suricata is doubted, since it does log some flows twice."""
    same = row.time == latest.time
    for place in range(len(row.uid)):
        same &= row.uid[place] == latest.uid[place]
    return same and (row.file != latest.file or row.origin in (Origin.EVE_FLOW, Origin.EVE_NETFLOW))


@helper
def _absorb(row: Record, state: Record) -> bool:
    """Whether the row belongs to the latest flow, which then takes it in."""
    latest = state.row
    if not state.exists or row.pair != latest.pair:
        return False
    since_end = row.time - latest.time - latest.conn.duration
    if row.origin == Origin.ALERT:
        latest.signature |= since_end <= LATEST_ALERT
        return since_end <= LATEST_ALERT
    if since_end > SKEW:
        return False
    if _is_reply(row, latest):
        _add_reply(row, latest)
        return True
    if row.origin == latest.origin and not _is_copy(row, latest):
        return False
    if row.origin < latest.origin:
        row.signature = latest.signature
        copy_record(latest, row)
    state.repeats += 1
    return True


@kernel
def _match(rows: Array, state: Record, out: Array) -> int:
    """Puts out finished flows, and alerts that have no flow."""
    count = 0
    for index in range(len(rows)):
        row = rows[index]
        if _absorb(row, state):
            continue
        is_alert = row.origin == Origin.ALERT
        if is_alert or state.exists:
            copy_record(out[count], row if is_alert else state.row)
            count += 1
        if not is_alert:
            copy_record(state.row, row)
            state.exists = True
    return count


@dataclass
class Carried:
    """What matching hands from one run to the next."""

    alerts: list[tuple[int, int]] = field(default_factory=list)  # the time and pair of those without a flow
    best: int = Origin.ALERT.value  # the most trusted origin that has given flows
    best_until: int = END_OF_TIME  # when its latest flow began, if that is noted

    def note(self, rows: Array) -> None:
        """The rows are of one origin."""
        if len(rows) and (origin := int(rows["origin"][0])) <= self.best:
            self.best_until = max(int(rows["conn"]["start"].max()), self.best_until * (origin == self.best))
            self.best = origin


class Matcher:
    """Two tools' reports of a flow may come in different runs, so a series of runs should keep to `one_tool`."""

    def __init__(self, skipped: Counter[str], carried: Carried, one_tool: bool) -> None:
        self._sorter = Sorter(ROW, ("pair", "time", "number"))
        self._skipped, self._carried, self._one_tool = skipped, carried, one_tool
        alerts = np.zeros(len(carried.alerts), ROW)
        alerts["origin"], alerts["number"] = Origin.ALERT, -1
        alerts["time"], alerts["pair"] = np.array(carried.alerts, np.int64).reshape(-1, 2).T
        self._sorter.add(alerts)
        carried.alerts = []

    def close(self) -> None:
        self._sorter.close()

    def add(self, rows: Array) -> None:
        rows["pair"] = flow_keys(rows["conn"]["ends"])
        rows["time"] = rows["conn"]["start"] + ALERT_DELAY * (rows["origin"] == Origin.ALERT)
        self._sorter.add(rows)

    def __iter__(self) -> Iterator[Array]:
        """One row for each flow, in no useful order."""
        state = record(LATEST)
        for rows in self._sorter.pieces(AT_ONCE):
            if self._one_tool:
                rows = self._of_best_origin(rows)
            out = np.empty_like(rows)
            yield self._flows(out[: _match(rows, state, out)])
        if state["exists"]:
            yield self._flows(np.array([state["row"]], ROW))
        if state["repeats"]:
            self._skipped[REPEATS] += int(state["repeats"])

    def _of_best_origin(self, rows: Array) -> Array:
        lesser = (rows["origin"] > self._carried.best) & (rows["origin"] != Origin.ALERT)
        lesser &= rows["time"] <= self._carried.best_until + LONGEST_SILENCE
        if lesser.any():
            self._skipped[LESSER] += int(lesser.sum())
        return rows.compress(~lesser)

    def _flows(self, rows: Array) -> Array:
        if (alerts := rows["origin"] == Origin.ALERT).any():
            found = zip(rows["time"][alerts].tolist(), rows["pair"][alerts].tolist(), strict=True)
            self._carried.alerts = sorted([*self._carried.alerts, *found])[-MAX_WAITING:]
            rows = rows.compress(~alerts)
        infer_histories(rows)
        return rows
