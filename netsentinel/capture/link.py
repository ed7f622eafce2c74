"""Link layers: from the start of a frame to its IP header."""

from typing import NamedTuple

import numpy as np

from netsentinel.capture.packets import Fate, be16, byte
from netsentinel.compiled import Array, helper

MAX_TAGS = 8
IPV4, IPV6 = 0x0800, 0x86DD
VLAN_TAGS = (0x8100, 0x88A8, 0x9100)
MPLS = (0x8847, 0x8848)
PPPOE, PPP_IPV4, PPP_IPV6 = 0x8864, 0x21, 0x57
NO_ETHERTYPE = -1  # IP follows, and only its own first byte tells the version
UNSUPPORTED = -1


class Link(NamedTuple):
    header_length: int
    ethertype_at: int


# By LINKTYPE number.
LINKS = {
    1: Link(14, 12),  # Ethernet
    113: Link(16, 14),  # Linux cooked
    276: Link(20, 0),  # Linux cooked, version 2
    **dict.fromkeys((12, 14, 101, 228, 229), Link(0, NO_ETHERTYPE)),  # raw IP
}
HEADER_LENGTHS, ETHERTYPE_OFFSETS = np.array(list(LINKS.values())).T.copy()

# The others that people meet, so that a refusal can name them.
OTHER_LINKS = {
    0: "BSD loopback", 9: "PPP", 10: "FDDI", 104: "Cisco HDLC", 105: "802.11", 107: "Frame Relay",
    108: "OpenBSD loopback", 117: "pflog", 127: "802.11 with radiotap", 189: "USB", 195: "802.15.4",
    220: "USB", 230: "802.15.4", 231: "D-Bus", 239: "NFLOG", 242: "IP over InfiniBand", 249: "USB",
    258: "Apple PKTAP", 271: "vsock",
}  # fmt: skip


def link_index(link_type: int) -> int:
    """The row of a link type in the tables above."""
    return list(LINKS).index(link_type) if link_type in LINKS else UNSUPPORTED


def link_name(link_type: int) -> str:
    return f"{link_type} ({OTHER_LINKS[link_type]})" if link_type in OTHER_LINKS else str(link_type)


@helper
def _unwrap(tag: Array, ethertype: int) -> tuple[int, int]:
    """The EtherType inside a tag, and the tag's length. `tag` holds at least eight bytes."""
    if ethertype in VLAN_TAGS:
        return be16(tag, 2), 4
    if ethertype in MPLS:
        return NO_ETHERTYPE if byte(tag, 2) & 1 else ethertype, 4
    return IPV4 if be16(tag, 6) == PPP_IPV4 else IPV6 if be16(tag, 6) == PPP_IPV6 else 0, 8


@helper
def find_ip(frame: Array, link: int) -> tuple[Fate, int, int]:
    """The fate so far, where the IP header starts, and the IP version that the link layer promises."""
    if link == UNSUPPORTED:
        return Fate.UNSUPPORTED_LINK_TYPE, 0, 0
    at, ethertype = HEADER_LENGTHS[link], NO_ETHERTYPE
    if len(frame) < max(at, 1):
        return Fate.SHORT_LINK_HEADER, 0, 0
    if ETHERTYPE_OFFSETS[link] != NO_ETHERTYPE:
        ethertype = be16(frame, ETHERTYPE_OFFSETS[link])
    for _ in range(MAX_TAGS + 1):
        if ethertype in (IPV4, IPV6):
            return Fate.DECODED, at, 4 if ethertype == IPV4 else 6
        if ethertype == NO_ETHERTYPE:
            return Fate.DECODED, at, byte(frame, at) >> 4
        if not (ethertype in VLAN_TAGS or ethertype in MPLS or ethertype == PPPOE):
            return Fate.NOT_IP, 0, 0
        if len(frame) < at + 8:
            return Fate.SHORT_LINK_HEADER, 0, 0
        ethertype, length = _unwrap(frame[at:], ethertype)
        at += length
    return Fate.TOO_MANY_HEADERS, 0, 0
