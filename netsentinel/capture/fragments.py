"""Fragments joined into one packet. Only its start is kept, as if a snap length had cut it.

Datagrams wait in a ring, oldest first. One that never becomes whole is passed on as it is, so that a flood of
fragments is still seen.
"""

from typing import NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from netsentinel.capture.ip import FRAGMENT, MORE_FRAGMENTS, Payload
from netsentinel.capture.packets import PACKET
from netsentinel.compiled import Array, Record, copy_record, helper, record, record_type
from netsentinel.compiled.hashing import mix
from netsentinel.support.times import SECOND
from netsentinel.tallies.cache import Cache, claim, new_cache

MAX_WAITING = 4096
PATIENCE = 30 * SECOND  # as in Linux
KEPT = 2048  # bytes: enough for tunnel headers and the names inside them
UNIT, MAX_DATAGRAM = 8, 1 << 16
WORD = 64  # bits
MAX_BYTES = 1 << 30
NONE = -1

DATAGRAM = record_type(
    packet=PACKET,  # its addresses and first time; the frames and bytes that have come
    key="i8",
    header_bytes="i8",
    extent="i8",  # the furthest that a fragment reaches
    whole_units="i8",  # nothing before this is missing
    readable="i8",  # nothing before this was cut off
    has_end="?",
    ipv6="?",
    waiting="?",
    units=("i8", MAX_DATAGRAM // UNIT // WORD + 1),  # a bit for each that has come
)
RING = record_type(
    first="i8",  # serial numbers: the oldest datagram in the ring, and the next to begin
    next="i8",
    whole="i8",  # the row of one that the last fragment completed, or NONE
    latest="i8",  # the time of the last frame
    incomplete="i8",  # how many were given up
)


class Fragments(NamedTuple):
    datagrams: Array
    heads: Array  # KEPT bytes for each
    serials: Cache
    ring: Record


def new_fragments() -> Fragments:
    ring = record(RING, whole=NONE)
    return Fragments(
        np.zeros(MAX_WAITING, DATAGRAM), np.empty(MAX_WAITING * KEPT, np.uint8), new_cache(8 * MAX_WAITING), ring
    )


@helper
def _row_for(fragments: Fragments, payload: Payload, packet: Record) -> int:
    """Of the datagram that a fragment belongs to, which is begun if need be."""
    ends, ring = packet.ends, fragments.ring
    key = mix(mix(mix(mix(payload.ident, ends.src_hi), ends.src_lo), ends.dst_hi), ends.dst_lo)
    key = mix(key, -1 if payload.ipv6 else ends.proto)
    entry = claim(fragments.serials, key, packet.ts)
    datagram = fragments.datagrams[entry.value % MAX_WAITING]
    if not datagram.waiting or datagram.key != key:
        entry.value, ring.next = ring.next, ring.next + 1
        datagram = fragments.datagrams[entry.value % MAX_WAITING]
        copy_record(datagram.packet, packet)
        datagram.key, datagram.readable, datagram.waiting, datagram.ipv6 = key, KEPT, True, payload.ipv6
        for word in range(datagram.extent // UNIT // WORD + 1):
            datagram.units[word] = 0
        datagram.packet.frames = datagram.packet.ip_bytes = datagram.extent = datagram.whole_units = 0
        datagram.has_end = False
    return entry.value % MAX_WAITING


@helper
def _bits_below(place: int) -> int:
    return -1 if place >= WORD else ~(-1 << max(place, 0))


@helper
def _copy(target: Array, source: Array) -> None:
    for at in range(min(len(target), len(source))):
        target[at] = source[at]


@helper
def _fill(datagram: Record, head: Array, data: Array, begin: int, end: int) -> None:
    """Where fragments overlap, the first to come wins."""
    first, last = begin // UNIT, (end + UNIT - 1) // UNIT
    for base in range(first & -WORD, last, WORD):
        new = _bits_below(last - base) & ~_bits_below(first - base) & ~datagram.units[base // WORD]
        datagram.units[base // WORD] |= new
        while new and base * UNIT < KEPT:  # for each run of them
            low = trailing_zeros(new)
            high = trailing_zeros(~(new | _bits_below(low)))
            _copy(head[(base + low) * UNIT : (base + high) * UNIT], data[(base + low) * UNIT - begin :])
            new &= ~_bits_below(high)
    word = datagram.whole_units // WORD
    while datagram.units[word] == -1:
        word += 1
    datagram.whole_units = word * WORD + trailing_zeros(~datagram.units[word])


@helper
def add_fragment(fragments: Fragments, data: Array, payload: Payload, packet: Record, times: int) -> None:
    """`data` is what was captured of its payload."""
    row, size = _row_for(fragments, payload, packet), payload.end - payload.begin
    datagram, begin, more = fragments.datagrams[row], payload.fragment & -UNIT, payload.fragment & MORE_FRAGMENTS
    if begin == 0 and not datagram.whole_units:
        datagram.header_bytes, datagram.packet.ends.proto = packet.ip_bytes - size, packet.ends.proto
    if len(data) < size or size % UNIT:
        datagram.readable = min(datagram.readable, begin + len(data))
    _fill(datagram, fragments.heads[row * KEPT : (row + 1) * KEPT], data, begin, begin + size)
    datagram.packet.frames += packet.frames + times - 1
    datagram.packet.ip_bytes += times * packet.ip_bytes
    datagram.extent, datagram.has_end = max(datagram.extent, begin + size), datagram.has_end or not more
    if is_whole(datagram) or datagram.packet.ip_bytes > MAX_BYTES:
        fragments.ring.whole = row


@helper
def fits(payload: Payload) -> bool:
    return (payload.fragment & -UNIT) + payload.end - payload.begin < MAX_DATAGRAM


@helper
def is_whole(datagram: Record) -> bool:
    return datagram.has_end and datagram.whole_units * UNIT >= datagram.extent


@helper
def next_done(fragments: Fragments, now: int) -> int:
    """The row of a datagram that is whole, or has waited too long, or is in the way; or NONE."""
    ring = fragments.ring
    if ring.whole != NONE:
        row, ring.whole = ring.whole, NONE
        return row
    while ring.first < ring.next:
        oldest = fragments.datagrams[ring.first % MAX_WAITING]
        if oldest.waiting:
            # One row is kept free, for a fragment inside the datagram that is given up.
            due = abs(now - oldest.packet.ts) > PATIENCE or ring.next - ring.first >= MAX_WAITING - 1
            return ring.first % MAX_WAITING if due else NONE
        ring.first += 1
    return NONE


@helper
def take_done(fragments: Fragments, row: int, packet: Record) -> tuple[int, int, Payload]:
    """Make a datagram a packet, at the time of the last frame. Return where its head lies, and its payload."""
    datagram = fragments.datagrams[row]
    copy_record(packet, datagram.packet)
    datagram.waiting, packet.ts = False, fragments.ring.latest
    if is_whole(datagram):
        packet.ip_bytes = datagram.header_bytes + datagram.extent
    else:
        fragments.ring.incomplete += 1
    if not datagram.whole_units:
        packet.ends.proto = FRAGMENT
    readable = min(datagram.readable, datagram.whole_units * UNIT, datagram.extent)
    payload = Payload(0, datagram.extent, 0, 0, datagram.ipv6 and datagram.whole_units > 0)
    return row * KEPT, row * KEPT + readable, payload
