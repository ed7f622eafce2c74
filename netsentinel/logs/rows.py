"""A flow as a log gives it, whichever tool wrote the log."""

import socket
from enum import IntEnum

import numpy as np

from netsentinel.compiled import Array, record_type
from netsentinel.flows.records import CONNECTION, ICMP, ICMP_PARTNERS, ICMPV6, MAX_UID, SCTP, TCP, UDP
from netsentinel.logs.fields import Fields

LINK_HEADER = 14  # Suricata and Argus count whole frames, and do not say of which link: take it for Ethernet
SHORTEST_PACKET = 20
UNKNOWN_TRANSPORT = 255
# The system's list has the rest, where there is one.
PROTOCOLS = {
    "icmp": ICMP, "igmp": 2, "ipnip": 4, "tcp": TCP, "udp": UDP, "rtp": UDP, "rtcp": UDP, "udt": UDP, "ipv6": 41,
    "gre": 47, "esp": 50, "ipv6-icmp": ICMPV6, "icmp6": ICMPV6, "sctp": SCTP, "unknown_transport": UNKNOWN_TRANSPORT,
}  # fmt: skip


class Origin(IntEnum):
    """Where two report the same flow, the first of these is believed."""

    ZEEK = 0
    EVE_FLOW = 1
    EVE_NETFLOW = 2  # one direction
    ARGUS = 3
    ALERT = 4  # no flow: only the ends and the start are set


ROW = record_type(
    conn=CONNECTION,
    pair="i8",  # these three are the order in which rows are matched
    time="i8",
    number="i8",
    file="i8",
    uid=("u1", MAX_UID),
    origin="u1",
    flags=("u1", 2),  # all the TCP flags that each side sent, where there is no history
    locality="u1",
    signature="?",
    uncounted="?",  # the log has no packet counts, so `packets` says only whether each side sent any
    one_way="?",  # whatever came back was an ICMP error
)


def new_rows(fields: Fields, origin: Origin, src: str, dst: str) -> Array:
    rows = np.zeros(len(fields), ROW)
    rows["origin"] = origin
    ends = rows["conn"]["ends"]
    ends["src_hi"], ends["src_lo"] = fields.addresses(src)
    ends["dst_hi"], ends["dst_lo"] = fields.addresses(dst)
    return rows


def good_rows(rows: Array, fields: Fields) -> Array:
    return rows if fields.good.all() else rows.compress(fields.good)


def set_icmp_ports(ends: Array, types: Array, codes: Array) -> None:
    """As Zeek does: the type, and then its partner or else the code."""
    for proto, partners in zip((ICMP, ICMPV6), ICMP_PARTNERS, strict=True):
        chosen = ends["proto"] == proto
        ends["src_port"][chosen] = types[chosen]
        ends["dst_port"][chosen] = np.where(partners[types] >= 0, partners[types], codes)[chosen]


def set_volume(rows: Array, side: int, packets: Array, frame_bytes: Array, link_header: Array | int) -> None:
    rows["conn"]["packets"][:, side] = packets
    ip_bytes = np.maximum(frame_bytes - link_header * packets, SHORTEST_PACKET * packets)
    rows["conn"]["ip_bytes"][:, side] = np.minimum(ip_bytes, frame_bytes)


def protocol_number(word: str) -> int | None:
    """From a number, or a name of Zeek's, Suricata's or Argus's."""
    try:
        number = int(word) if word.isdecimal() else PROTOCOLS.get(word.lower()) or socket.getprotobyname(word.lower())
    except (OSError, ValueError):
        return None
    return number if number < 256 else None
