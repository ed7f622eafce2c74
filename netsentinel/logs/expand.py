"""A logged connection as the events that it would have sent while it was open.

A log gives totals only, so they are spread evenly over the connection's life.
"""

import math
from collections.abc import Iterator

import numpy as np

from netsentinel.compiled import Array, Record, helper, kernel
from netsentinel.compiled.hashing import mix
from netsentinel.flows.events import describe
from netsentinel.flows.records import EVENT, MAX_UID, ORIG, RESP, SLICE, Locality
from netsentinel.flows.source import BATCH
from netsentinel.support.times import MINUTE

MAX_LATER_SLICES = 288  # a minute each, or five for a connection that lasts a day
KNOWN, SRC, DST = (flag.value for flag in Locality)
# An event whose uid a kernel can copy.
RAW_EVENT = np.dtype(
    [(name, ("u1", MAX_UID) if name == "uid" else EVENT[name]) for name in EVENT.names or ()], align=True
)


@helper
def _flow_id(row: Record) -> int:
    """Ids order events with the same clock. The row's number keeps twins apart, and is too small to alter it."""
    ends = row.conn.ends
    hashed = mix(mix(mix(row.conn.start, ends.src_lo), ends.dst_lo), ends.src_port << 16 | ends.dst_port)
    return hashed + row.number


@helper
def _part(total: int, begin: float, end: float) -> int:
    """Rounds so that the parts add up to the total, and the first is not empty."""
    return math.ceil(total * end) - math.ceil(total * begin)


@helper
def _fill(event: Record, row: Record, since: float, until: float) -> None:
    conn = row.conn
    if not row.uncounted:
        event.packets = _part(conn.packets[ORIG], since, until)
        event.reply_packets = _part(conn.packets[RESP], since, until)
    event.bytes = _part(conn.ip_bytes[ORIG], since, until)
    event.reply_bytes = _part(conn.ip_bytes[RESP], since, until)
    describe(event, conn)
    event.signature, event.locality = row.signature, row.locality
    if event.turned:
        event.locality = row.locality & KNOWN | (DST if row.locality & SRC else 0) | (SRC if row.locality & DST else 0)
    uid = event.uid
    for place, code in enumerate(row.uid):
        uid[place] = code


@helper
def _slices(conn: Record) -> int:
    later = -((SLICE - conn.duration) // MINUTE)
    return 1 + max(min(later, conn.packets[ORIG] + conn.packets[RESP] - 1, MAX_LATER_SLICES), 0)


@kernel
def _expand(rows: Array, events: Array) -> tuple[int, int]:
    """Returns how many rows fitted, and their number of events."""
    filled = 0
    for index in range(len(rows)):
        row = rows[index]
        conn, count, begin = row.conn, _slices(row.conn), 0
        if filled + count > len(events):
            return index, filled
        conn.id = _flow_id(row)
        for number in range(count):
            last = number == count - 1
            end = conn.duration if last else SLICE + (conn.duration - SLICE) * number // (count - 1)
            event = events[filled + number]
            event.ts = conn.start + begin
            # A long slice counts when it ends, or its volume would share a window with the first slice's.
            event.clock = conn.start + (end if number else 0)
            event.span, event.opens, event.closes = end - begin, number == 0, last
            _fill(event, row, begin / max(conn.duration, 1), 1.0 if last else end / conn.duration)
            begin = end
        filled += count
    return len(rows), filled


def expand(rows: Array) -> Iterator[Array]:
    """The events, a bounded number at a time, and not yet in time order."""
    while len(rows):
        events = np.zeros(min(len(rows) * 5 // 4, BATCH) + MAX_LATER_SLICES, EVENT)
        used, count = _expand(rows, events.view(RAW_EVENT))
        yield events[:count]
        rows = rows[used:]
