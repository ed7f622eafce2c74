"""A logged connection as the events that it would have sent while it was open.

A log gives totals only, so they are spread evenly over the connection's life.
"""

import math
from collections.abc import Iterator

import numpy as np

from netsentinel.compiled import Array, helper, kernel
from netsentinel.flows.events import describe
from netsentinel.flows.records import EVENT, MINUTE, ORIG, RESP, SLICE
from netsentinel.flows.source import BATCH

MAX_LATER_SLICES = 288  # a minute each, or five for a connection that lasts a day


@helper
def _part(total: int, begin: float, end: float) -> int:
    """Rounds so that the parts add up to the total, and the first is not empty."""
    return math.ceil(total * end) - math.ceil(total * begin)


@kernel
def _expand(connections: Array, slices: Array, events: Array) -> None:
    row = 0
    for index in range(len(connections)):
        conn, count = connections[index], slices[index]
        begin = 0
        for number in range(count):
            last = number == count - 1
            end = conn.duration if last else SLICE + (conn.duration - SLICE) * number // (count - 1)
            since, until = begin / max(conn.duration, 1), 1.0 if last else end / conn.duration
            event = events[row]
            event.ts = conn.start + begin
            # A long slice counts when it ends, or its volume would share a window with the first slice's.
            event.clock = conn.start + (end if number else 0)
            event.span, event.opens, event.closes = end - begin, number == 0, last
            event.packets = _part(conn.packets[ORIG], since, until)
            event.reply_packets = _part(conn.packets[RESP], since, until)
            event.bytes = _part(conn.ip_bytes[ORIG], since, until)
            event.reply_bytes = _part(conn.ip_bytes[RESP], since, until)
            describe(event, conn)
            row, begin = row + 1, end


def expand(connections: Array, uids: Array, locality: Array) -> Iterator[Array]:
    """The events, a bounded number at a time, and not yet in time order."""
    later = np.ceil((connections["duration"] - SLICE) / MINUTE).astype(np.int64)
    slices = 1 + np.minimum(later, connections["packets"].sum(axis=1) - 1).clip(0, MAX_LATER_SLICES)
    cuts = np.flatnonzero(np.diff(np.cumsum(slices) // BATCH)) + 1
    parts = (np.split(each, cuts) for each in (connections, slices, uids, locality))
    for some, counts, their_uids, places in zip(*parts, strict=True):
        events = np.zeros(counts.sum(), EVENT)
        _expand(some, counts, events)
        events["uid"] = np.repeat(their_uids, counts)
        places = np.repeat(places, counts)
        events["locality"] = np.where(events["turned"], places & 1 | places >> 1 & 2 | places << 1 & 4, places)
        yield events
