"""Link layers: from the start of a frame, or of a tunnel's payload, to its IP header.

Each layer is known by its EtherType or, if it has none, by a number above them all.
"""

import numpy as np

from netsentinel.capture.packets import Fate
from netsentinel.compiled import Array, helper, widen
from netsentinel.compiled.octets import be16, be32, byte

MAX_LAYERS = 12
IPV4, IPV6, ETHERNET, PPP, MPLS, ERSPAN_2, ERSPAN_3 = 0x0800, 0x86DD, 0x6558, 0x880B, 0x8847, 0x88BE, 0x22EB
LLC = 1500  # up to here an EtherType is a length, and LLC follows
ANY_IP, LOOPBACK, COOKED, COOKED_2, HDLC, FDDI, PREAMBLE, INFINIBAND, NFLOG, RADIOTAP, WIFI = range(0x10000, 0x1000B)
OTHER, CLOSED_WIFI, UNSUPPORTED = range(WIFI + 1, WIFI + 4)  # nothing more is read
DEAD_ENDS = (Fate.NOT_IP, Fate.ENCRYPTED_OR_AGGREGATED_WIFI, Fate.UNSUPPORTED_LINK_TYPE)

# The first layer, by LINKTYPE number.
LINKS = {
    0: LOOPBACK, 1: ETHERNET, 9: PPP, 10: FDDI, 12: ANY_IP, 14: ANY_IP, 50: PPP, 101: ANY_IP, 104: HDLC, 105: WIFI,
    108: LOOPBACK, 113: COOKED, 127: RADIOTAP, 228: ANY_IP, 229: ANY_IP, 239: NFLOG, 242: INFINIBAND, 274: PREAMBLE,
    276: COOKED_2,
}  # fmt: skip
FIRST_LAYERS = np.array([LINKS.get(link_type, UNSUPPORTED) for link_type in range(max(LINKS) + 2)])

# Others that people meet, so that a refusal can name them.
OTHER_LINKS = {
    6: "Token Ring", 8: "SLIP", 100: "ATM", 107: "Frame Relay", 117: "pflog", 119: "802.11 with Prism", 123: "SunATM",
    163: "802.11 with AVS", 178: "Juniper Ethernet", 187: "Bluetooth", 189: "USB", 192: "PPI", 195: "802.15.4",
    197: "ERF", 201: "Bluetooth", 204: "PPP with direction", 215: "802.15.4", 220: "USB", 227: "SocketCAN",
    230: "802.15.4", 231: "D-Bus", 249: "USB", 251: "Bluetooth", 252: "Wireshark upper PDU", 253: "Netlink",
    258: "Apple PKTAP", 271: "vsock", **dict.fromkeys(range(147, 163), "private use"),
}  # fmt: skip

# Headers of one length: that length, and the next layer or, if negative, how far from their end its EtherType lies.
FIXED = {
    ETHERNET: (14, -2),
    **dict.fromkeys((0x8100, 0x88A8, 0x9100), (4, -2)),  # VLAN tags
    0x8926: (6, -2),  # VN-Tag
    0x88E7: (4, ETHERNET),  # provider backbone bridging
    0x8903: (2, ETHERNET),  # FabricPath
    0x8864: (6, PPP),  # PPPoE
    ERSPAN_2: (8, ETHERNET),
    COOKED: (16, -2),
    COOKED_2: (20, -20),
    HDLC: (4, -2),
    FDDI: (13, LLC),
    PREAMBLE: (8, ETHERNET),
    INFINIBAND: (44, -4),
}
HEADERS = np.array([(0, 0), *FIXED.values()])
HEADER_ROWS = np.zeros(UNSUPPORTED + 1, np.uint8)
HEADER_ROWS[list(FIXED)] = range(1, len(HEADERS))

IP_FAMILIES = (2, 10, 23, 24, 28, 30)  # AF_INET, and AF_INET6 on Linux, Windows and the BSDs
NFLOG_PAYLOAD = 9
SHORTEST = 8  # bytes that a layer of varying length may read unchecked; with less there is no room for IP anyway


def link_name(link_type: int) -> str:
    return f"{link_type} ({OTHER_LINKS[link_type]})" if link_type in OTHER_LINKS else str(link_type)


@helper
def first_layer(link_type: int) -> int:
    return FIRST_LAYERS[np.uint64(min(link_type, len(FIRST_LAYERS) - 1))]


@helper
def _mpls(data: Array) -> tuple[int, int]:
    if not byte(data, 2) & 1:
        return MPLS, 4
    return (ETHERNET, 8) if byte(data, 4) >> 4 == 0 else (ANY_IP, 4)  # a pseudowire starts with a control word


@helper
def _ppp(data: Array) -> tuple[int, int]:
    at = 2 if be16(data, 0) == 0xFF03 else 0
    protocol, at = (byte(data, at), at + 1) if byte(data, at) & 1 else (be16(data, at), at + 2)
    return IPV4 if protocol == 0x21 else IPV6 if protocol == 0x57 else MPLS if protocol == 0x281 else OTHER, at


@helper
def _wifi(data: Array) -> tuple[int, int]:
    kind, flags = byte(data, 0), byte(data, 1)
    if kind & 0x4C != 0x08:  # it carries no data
        return OTHER, 0
    four_addresses, quality_of_service = flags & 3 == 3, kind & 0x80 != 0
    length = 24 + 6 * four_addresses + quality_of_service * (6 if flags & 0x80 else 2)
    for at in (length, length + 3 & ~3):  # some drivers pad the header
        if at + 2 > len(data) or be16(data, at) == 0xAAAA:
            return LLC, at
    return CLOSED_WIFI, 0


@helper
def _nflog(data: Array) -> tuple[int, int]:
    """Attributes are in the byte order of the machine that captured. A type is small, so it tells which."""
    at = 4
    while byte(data, 0) in IP_FAMILIES and at + 4 <= len(data):
        low = int(byte(data, at + 2) == 0)
        length = byte(data, at + low) | byte(data, at + 1 - low) << 8
        if byte(data, at + 2 + low) == NFLOG_PAYLOAD:
            return ANY_IP, at + 4
        at += max(length + 3 & ~3, 4)
    return OTHER, 0


@helper
def _varying(data: Array, layer: int) -> tuple[int, int]:
    """The next layer, and this one's length."""
    if layer <= LLC:
        return be16(data, 6) if be32(data, 0) == 0xAAAA0300 and be16(data, 4) == 0 else OTHER, 8
    if layer in (MPLS, MPLS + 1):
        return _mpls(data)
    if layer == PPP:
        return _ppp(data)
    if layer == LOOPBACK:  # in either byte order
        return ANY_IP if byte(data, 0) | byte(data, 3) in IP_FAMILIES else OTHER, 4
    if layer == ERSPAN_3 and len(data) >= 12:
        return ANY_IP if byte(data, 10) >> 2 & 0x1F == 2 else ETHERNET, 20 if byte(data, 11) & 1 else 12
    if layer == RADIOTAP:
        return WIFI, byte(data, 2) | byte(data, 3) << 8
    if layer == WIFI:
        return _wifi(data)
    return _nflog(data) if layer == NFLOG else (OTHER, 0)


@helper
def find_ip(data: Array, layer: int) -> tuple[Fate, int, int]:
    """The fate so far, where the IP header starts, and the layer that promises it: IPV4, IPV6 or ANY_IP."""
    at = 0
    if layer == ETHERNET and len(data) >= 14 and be16(data, 12) == IPV4:  # most frames, without the tables
        return Fate.DECODED, 14, IPV4
    for _ in range(MAX_LAYERS + 1):
        if layer == IPV4 or layer == IPV6 or layer == ANY_IP:  # noqa: SIM109 (numba makes a loop of `in`)
            return Fate.DECODED, at, layer
        if layer >= OTHER:
            return DEAD_ENDS[layer - OTHER], 0, 0
        row = HEADER_ROWS[np.uint64(layer)]
        length, following = widen(HEADERS[row, 0]), widen(HEADERS[row, 1])
        if at + (length if row else SHORTEST) > len(data):
            return Fate.SHORT_LINK_HEADER, 0, 0
        if not row:
            following, length = _varying(data[at:], layer)
        at += length
        layer = be16(data, at + following) if following < 0 else following
    return Fate.TOO_MANY_HEADERS, 0, 0
