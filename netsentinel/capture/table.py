"""Where live flows are kept: a hash table of fixed size, with every flow in one queue.

A flow waits in the SLICING queue while it has packets to report, and otherwise in the queue of its timeout.
Flows join a queue in about the order in which they fall due, so only its head needs watching.
"""

import secrets
from typing import NamedTuple

import numpy as np

from netsentinel.capture.flow import FLOW
from netsentinel.compiled import Array, Record, copy_record, helper, prefetch, record, record_type, table_of
from netsentinel.compiled.hashing import mix, pick
from netsentinel.flows.records import ORIG, RESP

NONE = 0  # flow 0 is never used: it stays blank, and new flows are copied from it
SLICING, ENDING, DNS_IDLE, DATAGRAM_IDLE, TCP_IDLE, LOGIN_IDLE = QUEUES = range(6)

LEAD = 8  # flows; while these leave a queue, memory has time to answer for the next

QUEUE = record_type(head="u4", tail="u4", length="i8", joined="u4", newest=("u4", LEAD))
SPACE = record_type(seed="i8", free="u4", used="u4")


class Table(NamedTuple):
    flows: Array
    buckets: Array
    queues: Array
    space: Record


def new_table(capacity: int) -> Table:
    # A secret seed keeps crafted traffic from piling into one bucket. No result depends on it.
    return Table(
        table_of(capacity + 1, FLOW),
        table_of(2 * capacity, np.dtype(np.uint32), in_order=False),
        np.zeros(len(QUEUES), QUEUE),
        record(SPACE, seed=secrets.randbits(63)),
    )


@helper
def bucket_of(table: Table, ends: Record) -> int:
    """The same for both directions."""
    seed = table.space.seed
    source = mix(mix(seed ^ ends.src_port, ends.src_hi), ends.src_lo)
    destination = mix(mix(seed ^ ends.dst_port, ends.dst_hi), ends.dst_lo)
    return pick((source >> 1) + (destination >> 1) + (ends.proto << 24), len(table.buckets))


@helper
def _is_forward(ends: Record, other: Record) -> bool:
    return (
        (ends.src_lo == other.src_lo) & (ends.dst_lo == other.dst_lo) & (ends.src_hi == other.src_hi)
        & (ends.dst_hi == other.dst_hi) & (ends.src_port == other.src_port) & (ends.dst_port == other.dst_port)
    )  # fmt: skip


@helper
def _is_backward(ends: Record, other: Record) -> bool:
    return (
        (ends.src_lo == other.dst_lo) & (ends.dst_lo == other.src_lo) & (ends.src_hi == other.dst_hi)
        & (ends.dst_hi == other.src_hi) & (ends.src_port == other.dst_port) & (ends.dst_port == other.src_port)
    )  # fmt: skip


@helper
def find(table: Table, bucket: int, packet: Record) -> tuple[int, int]:
    """A packet's flow, or NONE, and its direction in it."""
    index = table.buckets[bucket]
    while index != NONE:
        ends = table.flows[index].conn.ends
        forward, backward = _is_forward(ends, packet.ends), _is_backward(ends, packet.ends) & (not packet.one_way)
        if (ends.proto == packet.ends.proto) & (forward | backward):  # no branch on direction, which is a coin toss
            return index, ORIG if forward else RESP
        index = table.flows[index].chain
    return NONE, ORIG


@helper
def is_full(table: Table) -> bool:
    return table.space.free == NONE and table.space.used == len(table.flows) - 1


@helper
def insert(table: Table, bucket: int) -> int:
    """A blank flow, not yet in a queue. Freed ones go first, so that memory is touched only as needed."""
    space = table.space
    index = space.free
    if index == NONE:
        space.used += 1
        index = space.used
    else:
        space.free = table.flows[index].chain
    copy_record(table.flows[index], table.flows[NONE])
    flow = table.flows[index]
    flow.bucket, flow.chain = bucket, table.buckets[bucket]
    table.buckets[bucket] = index
    return index


@helper
def remove(table: Table, index: int) -> None:
    """Free a flow that is in no queue."""
    flow = table.flows[index]
    before = table.buckets[flow.bucket]
    if before == index:
        table.buckets[flow.bucket] = flow.chain
    else:
        while table.flows[before].chain != index:
            before = table.flows[before].chain
        table.flows[before].chain = flow.chain
    flow.chain, table.space.free = table.space.free, index


@helper
def enqueue(table: Table, index: int, queue_number: int, due: int) -> None:
    flow, queue = table.flows[index], table.queues[queue_number]
    flow.queue, flow.due, flow.earlier, flow.later = queue_number, due, queue.tail, NONE
    if queue.tail == NONE:
        queue.head = index
    else:
        table.flows[queue.tail].later = index
    queue.tail = index
    queue.length += 1
    leader = table.flows[queue.newest[queue.joined % LEAD]]
    leader.follower, leader.follower_bucket = index, flow.bucket
    queue.newest[queue.joined % LEAD] = index
    queue.joined += 1


@helper
def prefetch_follower(table: Table, index: int) -> None:
    """Flows leave in queue order, and by then have long left the cache."""
    prefetch(table.flows, table.flows[index].follower)
    prefetch(table.buckets, table.flows[index].follower_bucket)


@helper
def dequeue(table: Table, index: int) -> None:
    flow = table.flows[index]
    queue = table.queues[flow.queue]
    if flow.earlier == NONE:
        queue.head = flow.later
    else:
        table.flows[flow.earlier].later = flow.later
    if flow.later == NONE:
        queue.tail = flow.earlier
    else:
        table.flows[flow.later].earlier = flow.earlier
    queue.length -= 1
