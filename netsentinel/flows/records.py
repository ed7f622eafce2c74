"""Connections and flow events, each declared once.

Times are microseconds. An address is two big-endian 64-bit halves, with IPv4 mapped into ::ffff:0:0/96.
For ICMP the source port is the type, and the destination port is the partner type or the code.
"""

from collections.abc import Iterable
from enum import IntEnum, IntFlag

import numpy as np

from netsentinel.compiled import Array, record_type
from netsentinel.support.times import SECOND

ICMP, TCP, UDP, ICMPV6, SCTP = 1, 6, 17, 58, 132
PROTOCOL_NAMES = {ICMP: "icmp", TCP: "tcp", UDP: "udp", ICMPV6: "icmp"}
IPV4_PREFIX = 0xFFFF << 32
ORIG, RESP = 0, 1

SLICE = 5 * SECOND  # as long as Zeek waits before it calls a SYN unanswered
MAX_HISTORY = 31
MAX_UID = 36  # room for a UUID

# The ICMP types that have a partner: both directions share a flow.
ICMP_PAIRS = {
    ICMP: {8: 0, 13: 14, 15: 16, 10: 9, 17: 18},
    ICMPV6: {128: 129, 133: 134, 135: 136, 130: 131, 139: 140, 144: 145},
}


def _icmp_partners(proto: int) -> list[int]:
    pairs = ICMP_PAIRS[proto]
    both_ways = pairs | {reply: request for request, reply in pairs.items()}
    return [both_ways.get(icmp_type, -1) for icmp_type in range(256)]


ICMP_PARTNERS = np.array([_icmp_partners(ICMP), _icmp_partners(ICMPV6)], np.int16)  # -1 for a one-way type


class State(IntEnum):
    """Zeek's `conn_state`."""

    OTH = 0
    S0 = 1
    S1 = 2
    S2 = 3
    S3 = 4
    SF = 5
    REJ = 6
    RSTO = 7
    RSTR = 8
    RSTOS0 = 9
    RSTRH = 10
    SH = 11
    SHR = 12


class Outcome(IntEnum):
    """What came of a flow so far."""

    COMPLETED = 0  # the other side took part, or nothing says that it did not
    UNANSWERED = 1
    REFUSED = 2  # answered with a reset and nothing else
    HALF_OPEN = 3  # a SYN was accepted, and the client never went on
    REPLY = 4  # an answer without its question: an ICMP error, a stray reset or SYN-ACK, a reflected response
    BROADCAST = 5  # sent to a group, which owes no answer
    UNKNOWN = 6  # no answer was seen, by a tap that sees no answers


class Locality(IntFlag):
    """Which of an event's hosts are at home. A source gives Zeek's `local_orig` and `local_resp`, or else zero."""

    KNOWN = 1
    SRC = 2
    DST = 4


class Direction(IntEnum):
    """A `Locality` without its lowest bit."""

    EXTERNAL = 0  # neither host is known to be at home
    OUTBOUND = 1
    INBOUND = 2
    INTERNAL = 3


class Trait(IntFlag):
    """What sets an event apart. A source marks the first, and the context stage the rest."""

    MIDSTREAM = 1  # TCP whose handshake was not seen
    ALIKE = 2  # about the size of the earlier flows from this client to this service
    ON_BEAT = 4  # as long after the last of those as is usual
    EXPOSED = 8  # inbound, where the Internet's probes arrive all day
    BUSIER_DST = 16  # the destination has had more flows of late than the source


ENDPOINTS = record_type(
    src_hi="i8", src_lo="i8", dst_hi="i8", dst_lo="i8", src_port="u2", dst_port="u2", proto="u1",
)  # fmt: skip

# A row of conn.log. `ends` runs from originator to responder, and pairs are indexed by ORIG and RESP.
CONNECTION = record_type(
    ends=ENDPOINTS,
    id="i8",
    start="i8",
    duration="i8",
    packets=("i8", 2),
    ip_bytes=("i8", 2),
    payload_bytes=("i8", 2),  # for TCP, from sequence numbers: one stray number can make it gigabytes
    missed_bytes="i8",
    letters="i8",  # the history as a set: see `letter_bits`
    history=("u1", MAX_HISTORY),  # ASCII, padded with zeros
    state="u1",
)

# What a flow did in one slice of its life. Most flows fit in one slice, which then opens and closes them.
EVENT = record_type(
    ends=ENDPOINTS,
    flow="i8",  # the connection's id
    start="i8",  # the flow's first packet
    ts="i8",  # the slice's first packet
    clock="i8",  # when it counts, on a clock that never steps back: for windows, not for people
    span="i8",  # from the slice's first packet to its last
    packets="i8",  # these four count the slice alone, and bytes are IP bytes
    bytes="i8",
    reply_packets="i8",
    reply_bytes="i8",
    outcome="u1",
    opens="?",
    closes="?",
    turned="?",  # only Zeek's responder ever sent, so here it is the source
    locality="u1",
    traits="u1",
    signature="?",  # Suricata raised an alert on the flow
    uid=f"S{MAX_UID}",  # the input's own; empty when it has none
)
OPAQUE_EVENT = np.dtype(f"V{EVENT.itemsize}")  # NumPy copies records faster when it cannot see their fields


def join_events(parts: Iterable[Array]) -> Array:
    return np.concatenate([part.view(OPAQUE_EVENT) for part in parts]).view(EVENT)


def letter_bits(letters: str) -> int:
    """History letters as a bit set."""
    return sum(1 << (ord(letter) & 63) for letter in set(letters))
