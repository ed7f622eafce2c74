"""The flow meter: packets in; flow events and finished connections out.

A slice begins at a packet and ends SLICE later, when its event goes out. So events leave in the order of their
first packets, and an attack is seen within seconds however long its flows stay open.
"""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from netsentinel.capture import tcp
from netsentinel.capture.clock import NEVER, Clock
from netsentinel.capture.flow import flip, follow_datagram, follow_tunnel, starts_flipped
from netsentinel.capture.ip import FRAGMENT, NO_NEXT_HEADER
from netsentinel.capture.packets import PACKET, Decoded
from netsentinel.capture.table import (
    ENDING,
    NONE,
    SLICING,
    Table,
    bucket_of,
    dequeue,
    enqueue,
    find,
    insert,
    is_full,
    new_table,
    prefetch_follower,
    remove,
)
from netsentinel.capture.timeouts import expiry
from netsentinel.compiled import Array, Record, copy_record, helper, kernel, prefetch, record, record_type
from netsentinel.compiled.hashing import mix
from netsentinel.flows.events import CARRIER, describe
from netsentinel.flows.names import NAME_LEAD, NO_NAMES, join_names
from netsentinel.flows.records import CONNECTION, EVENT, ORIG, RESP, SLICE, TCP, UDP, State
from netsentinel.flows.source import BATCH, Batch

MAX_FLOWS = 500_000
IGMP = 2
UNLOGGED = (IGMP, FRAGMENT, NO_NEXT_HEADER)  # they make events, but Zeek gives them no row
LOOK_AHEAD = 8  # packets; about the time that memory takes to answer
UDP_STATES = np.array([[State.OTH, State.SHR], [State.S0, State.SF]])  # by [originator sent, responder sent]

PROGRESS = record_type(
    events="i8",  # waiting in the output arrays
    connections="i8",
    names="i8",  # that have their clocks
    next_due="i8",  # no flow needs attention before this
    event_clock="i8",  # of the latest event
    serial="i8",
    evictions="i8",
)


class Output(NamedTuple):
    events: Array
    connections: Array
    progress: Record


@helper
def _has_room(out: Output) -> bool:
    """For what one step can add: a slice, a close and a connection."""
    return out.progress.events + 2 <= len(out.events) and out.progress.connections < len(out.connections)


@helper
def _report(flow: Record, out: Output, closes: bool) -> None:
    """Send out the flow's slice as an event, and bring its connection up to date."""
    conn, progress = flow.conn, out.progress
    conn.duration = flow.counted_clock - flow.first_clock
    if conn.ends.proto == TCP:
        tcp.summarise_tcp(flow)
    elif conn.ends.proto == UDP:
        conn.state = UDP_STATES[int(conn.packets[ORIG] > 0), int(conn.packets[RESP] > 0)]
    if not flow.slice_packets[ORIG] + flow.slice_packets[RESP] and not (closes and flow.slices > 1):
        return  # it only carried a tunnel
    event = out.events[progress.events]
    progress.events += 1
    progress.event_clock = max(progress.event_clock, flow.slice_clock)
    event.clock, event.ts, event.span = progress.event_clock, flow.slice_ts, flow.slice_span
    event.packets, event.reply_packets = flow.slice_packets[ORIG], flow.slice_packets[RESP]
    event.bytes, event.reply_bytes = flow.slice_bytes[ORIG], flow.slice_bytes[RESP]
    event.opens, event.closes = flow.slices == 0, closes
    describe(event, conn)
    flow.slices, flow.reported_closed = min(flow.slices + 1, 2), closes
    flow.slice_ts += flow.slice_span
    flow.slice_span = 0
    for direction in range(2):
        flow.slice_packets[direction] = flow.slice_bytes[direction] = 0


@helper
def _release(table: Table, index: int, out: Output, now: int) -> None:
    """Take a flow out of its queue and report it. It goes on waiting if it outlives `now`, and else it ends."""
    flow = table.flows[index]
    prefetch_follower(table, index)
    dequeue(table, index)
    queue, deadline = expiry(flow)
    lasted_silently = flow.slices > 1 and not flow.reported_closed
    if flow.queue == SLICING or lasted_silently:
        _report(flow, out, deadline <= now or queue == ENDING)
    if deadline > now:
        enqueue(table, index, queue, deadline)
        out.progress.next_due = min(out.progress.next_due, deadline)
    else:
        flow.conn.letters |= 0 if flow.slices else CARRIER
        copy_record(out.connections[out.progress.connections], flow.conn)
        out.progress.connections += flow.conn.ends.proto not in UNLOGGED
        remove(table, index)


@helper
def _first_due(table: Table) -> tuple[int, int]:
    first, due = NONE, NEVER
    for queue in table.queues:
        if queue.head != NONE and table.flows[queue.head].due < due:
            first, due = queue.head, table.flows[queue.head].due
    return first, due


@helper
def _choose_victim(table: Table, now: int) -> tuple[int, int]:
    """The oldest flow of the longest queue, so that a flood evicts its own flows; and the time to release it at.

    A conversation that has only just begun is not ended: it merely reports early.
    """
    longest = table.queues[0]
    for queue in table.queues:
        if queue.length > longest.length:
            longest = queue
    flow = table.flows[longest.head]
    spared = flow.queue == SLICING and flow.conn.packets[ORIG] > 0 and flow.conn.packets[RESP] > 0
    return longest.head, now if spared else NEVER


@helper
def _open(table: Table, bucket: int, packet: Record, now: int, progress: Record) -> tuple[int, int]:
    index = insert(table, bucket)
    flow, ends = table.flows[index], packet.ends
    progress.serial += 1
    copy_record(flow.conn.ends, ends)
    flow.conn.id = mix(mix(mix(progress.serial, packet.ts), ends.src_lo), ends.dst_lo ^ ends.src_port << 48)
    flow.conn.start, flow.first_clock, flow.tunnel = packet.ts, now, packet.tunnel
    if not starts_flipped(packet):
        return index, ORIG
    flip(flow)
    return index, RESP


@helper
def _count(flow: Record, packet: Record, direction: int, now: int) -> None:
    follow_tunnel(flow, packet)
    if packet.ends.proto != TCP or packet.ports_only:
        flow.counted_clock = now
        direction = follow_datagram(flow, packet, direction)
    else:
        if not tcp.both_closed(flow):
            flow.counted_clock = now
        if not tcp.follow_in_order(flow, packet, direction):
            direction = tcp.follow_tcp(flow, packet, direction)
    flow.conn.packets[direction] += 1
    flow.conn.ip_bytes[direction] += packet.ip_bytes
    flow.slice_packets[direction] += packet.frames
    flow.slice_bytes[direction] += packet.ip_bytes if packet.frames else 0
    flow.slice_span = now - flow.slice_clock


@helper
def _take(table: Table, bucket: int, packet: Record, now: int, progress: Record) -> tuple[int, int]:
    """Count a packet into its flow. If another flow must be released first, return it and when, instead."""
    index, direction = find(table, bucket, packet)
    if index == NONE:
        if is_full(table):
            victim, when = _choose_victim(table, now)
            progress.evictions += when == NEVER
            return victim, when
        index, direction = _open(table, bucket, packet, now, progress)
        slicing = False
    else:
        flow = table.flows[index]
        if expiry(flow)[1] <= now or tcp.is_reuse(flow, packet):
            return index, NEVER
        slicing = flow.queue == SLICING
        if not slicing:
            dequeue(table, index)
    flow = table.flows[index]
    if not slicing:
        flow.slice_clock, flow.slice_ts = now, packet.ts
        enqueue(table, index, SLICING, now + SLICE)
        progress.next_due = min(progress.next_due, now + SLICE)
    _count(flow, packet, direction, now)
    return NONE, now


@helper
def _time_names(names: Array, count: int, now: int, progress: Record) -> None:
    """A flow that ends early sends its event out early. Names that come after it must lie beyond its sight."""
    for _ in range(count):
        names[progress.names].clock = max(now, progress.event_clock + NAME_LEAD)
        progress.names += 1


@kernel
def _meter(table: Table, packets: Array, clocks: Array, buckets: Array, names: Array, out: Output, until: int) -> int:
    """Take in the packets, then let time pass `until`. Return how many were taken before the output filled."""
    row, progress = 0, out.progress
    while _has_room(out):
        when = clocks[row] if row < len(packets) else until
        leaving = NONE
        if progress.next_due <= when:
            first, progress.next_due = _first_due(table)
            if progress.next_due <= when:
                leaving = first
        if leaving == NONE:
            if row == len(packets):
                break
            prefetch(table.buckets, buckets[min(row + 2 * LOOK_AHEAD, len(packets) - 1)])
            prefetch(table.flows, table.buckets[buckets[min(row + LOOK_AHEAD, len(packets) - 1)]])
            leaving, when = _take(table, buckets[row], packets[row], when, progress)
        if leaving == NONE:
            _time_names(names, packets[row].names, when, progress)
            row += 1
        else:
            _release(table, leaving, out, when)
    return row


@kernel
def _find_buckets(table: Table, packets: Array, buckets: Array) -> None:
    for row in range(len(packets)):
        buckets[row] = bucket_of(table, packets[row].ends)


class FlowMeter:
    def __init__(self, batch_size: int = BATCH, max_flows: int = MAX_FLOWS) -> None:
        self._size = batch_size + 1
        self._table = new_table(max_flows)
        self._clock = Clock()
        self._progress = record(PROGRESS, next_due=NEVER, event_clock=-NEVER)
        self._names = NO_NAMES  # of the packets being taken
        self._timed_names: list[Array] = []
        self._out = self._new_output()

    @property
    def evictions(self) -> int:
        return int(self._progress["evictions"])

    def feed(self, decoded: Decoded) -> Iterator[Batch]:
        """Take in packets, and yield each batch that fills."""
        self._names = join_names([self._names, decoded.names]) if len(self._names) else decoded.names
        for run, clocks in self._clock.feed(decoded.packets):
            yield from self._run(run, clocks, until=-1)
        yield from self._drain_if_full_of_names()

    def feed_timed(self, decoded: Decoded, clocks: Array, until: int = -1) -> Iterator[Batch]:
        """The same for a caller that keeps the clock, and so can let time pass `until` with no packet."""
        self._names = decoded.names
        yield from self._run(decoded.packets, clocks, until)
        yield from self._drain_if_full_of_names()

    def finish(self) -> Iterator[Batch]:
        """End every flow."""
        for run, clocks in self._clock.finish():
            yield from self._run(run, clocks, until=-1)
        yield from self._run(np.empty(0, PACKET), np.empty(0, np.int64), until=NEVER - 1)
        yield self.drain()

    def drain(self) -> Batch:
        """What has come out since the last batch."""
        out, progress = self._out, self._progress
        names = join_names(self._timed_names)
        batch = Batch(out.events[: progress["events"]], out.connections[: progress["connections"]], names)
        self._out, self._timed_names = self._new_output(), []
        return batch

    def oddities(self) -> Counter[str]:
        return Counter(
            {
                "flows ended early by a full flow table": self.evictions,
                "wild timestamps replaced": int(self._clock.state["wild"]),
                "clock steps back": int(self._clock.state["steps_back"]),
            }
        )

    def _run(self, packets: Array, clocks: Array, until: int) -> Iterator[Batch]:
        buckets = np.empty(len(packets), np.uint32)
        _find_buckets(self._table, packets, buckets)
        done = 0
        while True:
            done += _meter(self._table, packets[done:], clocks[done:], buckets[done:], self._names, self._out, until)
            if timed := self._progress["names"]:
                self._timed_names.append(self._names[:timed])
                self._names, self._progress["names"] = self._names[timed:], 0
            if done == len(packets) and self._progress["next_due"] > until:
                return
            yield self.drain()

    def _drain_if_full_of_names(self) -> Iterator[Batch]:
        if sum(map(len, self._timed_names)) >= self._size:
            yield self.drain()

    def _new_output(self) -> Output:
        self._progress["events"] = self._progress["connections"] = 0
        return Output(np.zeros(self._size, EVENT), np.empty(self._size, CONNECTION), self._progress)
