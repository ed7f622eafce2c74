"""The copies that a mirror port makes of a packet as it comes in and goes out.

A copy may have another link header, hop count or class of service, so a packet is known by its addresses, its IP
identifier, its length and both ends of the start of its payload.
"""

import hashlib
from typing import NamedTuple

import numpy as np

from netsentinel.capture.ip import Payload
from netsentinel.capture.packets import SYN
from netsentinel.compiled import Array, Record, helper, prefetch, record, record_type
from netsentinel.compiled.hashing import mix, pick
from netsentinel.compiled.intrinsics import CACHE_LINE
from netsentinel.compiled.octets import be32, byte
from netsentinel.flows.records import TCP
from netsentinel.support.times import SECOND

WINDOW = SECOND // 200  # a router's queue may hold the second copy this long
SWITCHING = SECOND // 2000  # a switch that adds or strips a tag is quicker than this
MAX_COPIES = 4  # in and out, on both sides of a router; more are a flood of identical packets
FLOOD_GAP = SECOND // 10  # half of TCP's shortest timeout, so that retransmissions never add up to a flood

TRIAL = 1 << 16  # TCP segments; if no copy of one has shown by then, only SYNs are checked until one does
FOR_GOOD = 1 << 62

RECENT_BITS = 12
SIGHTING = record_type(ts="i8", tag="i4", framing="u2", copies="u1", dropped="u1")
SIGHTING_BYTES = SIGHTING.itemsize
STATE = record_type(segments_to_check="i8", salt="i8")  # a new salt makes every packet look new
COMPARED = 80  # bytes after the IP headers; a tap keeps no more of bulk data
HEAD_WORDS = 5  # through TCP's checksum
WEIGHTS = np.frombuffer(hashlib.shake_128().digest(8 * (8 + HEAD_WORDS)), "<i8") | 1


class Sightings(NamedTuple):
    recent: Array
    doubled: Array  # hashes of the pairs of hosts whose packets were seen to be copied
    state: Record


def new_sightings() -> Sightings:
    return Sightings(
        np.zeros(1 << RECENT_BITS, SIGHTING), np.zeros(1 << 16, np.int64), record(STATE, segments_to_check=TRIAL)
    )


@helper
def warm(sightings: Sightings) -> None:
    """Reading a file sweeps the table out of the processor's cache. It comes back far faster in order."""
    for row in range(0, len(sightings.recent), CACHE_LINE // SIGHTING_BYTES):
        prefetch(sightings.recent, row)


@helper
def forget(sightings: Sightings) -> None:
    sightings.state.salt = mix(sightings.state.salt, 1)


@helper
def _fingerprint(segment: Array, payload: Payload, packet: Record) -> int:
    """A weighted sum, whose upper bits are a good hash at a fraction of the cost of `mix`."""
    ends = packet.ends
    total = ends.src_hi * WEIGHTS[0] + ends.src_lo * WEIGHTS[1] + ends.dst_hi * WEIGHTS[2] + ends.dst_lo * WEIGHTS[3]
    total += (payload.ident << 8 | ends.proto) * WEIGHTS[4] + (packet.ip_bytes << 16 | payload.fragment) * WEIGHTS[5]
    if len(segment) < 4 * HEAD_WORDS:
        for at in range(len(segment)):
            total = (total + byte(segment, at)) * WEIGHTS[6]
        return total
    for word in range(HEAD_WORDS):
        total += be32(segment, 4 * word) * WEIGHTS[8 + word]
    return total + be32(segment, len(segment) - 8) * WEIGHTS[6] + be32(segment, len(segment) - 4) * WEIGHTS[7]


@helper
def _is_copy(sightings: Sightings, last: Record, framing: int, payload: Payload, packet: Record) -> bool:
    """TCP without an IP identifier does repeat itself exactly, in duplicate ACKs and fast retransmissions.

    So such a packet, or a late one with other framing, is a copy only between hosts that have had surer ones.
    """
    ends, gap = packet.ends, abs(packet.ts - last.ts)
    if gap > WINDOW:
        return False
    pair = mix(ends.src_hi, ends.src_lo) + mix(ends.dst_hi, ends.dst_lo)
    may_repeat = ends.proto == TCP and not (payload.ident or payload.fragment or packet.flags & SYN)
    if not may_repeat and (gap <= SWITCHING or framing == last.framing):
        sightings.doubled[pick(pair, len(sightings.doubled))] = pair
        if ends.proto == TCP:
            sightings.state.segments_to_check = FOR_GOOD
    return sightings.doubled[pick(pair, len(sightings.doubled))] == pair


@helper
def times_to_count(sightings: Sightings, segment: Array, payload: Payload, framing: int, packet: Record) -> int:
    """Zero for a copy, and else one; or more, to make up for supposed copies that have turned out to be a flood.

    `framing` is the length of the headers before the payload.
    """
    if packet.ends.proto == TCP and not payload.fragment and not packet.flags & SYN:
        if not sightings.state.segments_to_check:
            return 1
        sightings.state.segments_to_check -= 1
    hashed = _fingerprint(segment[:COMPARED], payload, packet) + sightings.state.salt
    last, times = sightings.recent[np.uint64(hashed) >> np.uint64(64 - RECENT_BITS)], 1
    if last.tag != np.int32(hashed >> 19) or abs(packet.ts - last.ts) > FLOOD_GAP:
        last.tag, last.copies, last.dropped = hashed >> 19, 1, 0
    elif last.copies == MAX_COPIES:
        times, last.dropped = 1 + last.dropped, 0
    else:
        times = 0 if _is_copy(sightings, last, framing & 0xFFFF, payload, packet) else 1
        last.copies, last.dropped = last.copies + 1, last.dropped + 1 - times
    last.ts, last.framing = packet.ts, framing
    return times
