"""Tunnel headers. Each function gives the layer inside and the header's length, or OTHER if this is no such tunnel."""

from netsentinel.capture.ip import IPV6_DESTINATION, IPV6_HEADER, IPV6_SOURCE
from netsentinel.capture.link import ANY_IP, ERSPAN_2, ERSPAN_3, ETHERNET, IPV4, IPV6, MPLS, OTHER, PPP, WIFI
from netsentinel.compiled import Array, Record, helper
from netsentinel.compiled.hashing import mix
from netsentinel.compiled.octets import be16, be32, byte
from netsentinel.flows.names import DNS_PORT
from netsentinel.flows.records import UDP

MAX_TUNNELS = 4  # as in Zeek
IP_IN_IP, IPV6_IN_IP, GRE = 4, 41, 47
VXLAN_PORTS = (4789, 8472)  # Linux's default is the second
GENEVE_PORT, GRE_PORT, MPLS_PORT, GTP_PORT, TEREDO_PORT, AYIYA_PORT = 6081, 4754, 6635, 2152, 3544, 5072
TUNNEL_PORTS = (*VXLAN_PORTS, GENEVE_PORT, GRE_PORT, MPLS_PORT, GTP_PORT, TEREDO_PORT, AYIYA_PORT)
GRE_CHECKSUM, GRE_ROUTING, GRE_KEY, GRE_SEQUENCE, GRE_ACK, GRE_UNKNOWN = 0x8000, 0x4000, 0x2000, 0x1000, 0x80, 0x7E
GTP_USER_DATA = 0xFF
TEREDO_PREFIX = 0x20010000
SHORTEST = 8  # bytes that each function may read unchecked


@helper
def _gre(data: Array) -> tuple[int, int]:
    flags, inside = be16(data, 0), be16(data, 2)
    length = 4
    for option in (GRE_CHECKSUM, GRE_KEY, GRE_SEQUENCE, GRE_ACK):
        length += 4 if flags & option else 0
    if flags & (GRE_ROUTING | GRE_UNKNOWN):
        return OTHER, 0
    if inside == ERSPAN_2 and not flags & GRE_SEQUENCE:  # the first type has no header of its own
        return ETHERNET, length
    if 0x8200 <= inside <= 0x8370 and inside % 16 == 0:  # Aruba's access points
        return WIFI, length
    return inside if inside in (IPV4, IPV6, ETHERNET, ERSPAN_2, ERSPAN_3, MPLS, PPP) else OTHER, length


@helper
def _vxlan(data: Array) -> tuple[int, int]:
    return ETHERNET if byte(data, 0) & 0x7F == 0x08 and byte(data, 7) == 0 else OTHER, 8


@helper
def _geneve(data: Array) -> tuple[int, int]:
    inside = be16(data, 2)
    return inside if byte(data, 0) >> 6 == 0 and inside in (ETHERNET, IPV4, IPV6) else OTHER, 8 + 4 * byte(data, 0)


@helper
def _gtp(data: Array) -> tuple[int, int]:
    flags = byte(data, 0)
    if flags >> 4 != 3 or byte(data, 1) != GTP_USER_DATA:
        return OTHER, 0
    at = 12 if flags & 7 else 8
    while flags & 4 and at < len(data) and byte(data, at - 1):  # each header ends with the next one's type
        if not byte(data, at):
            return OTHER, 0
        at += 4 * byte(data, at)
    return ANY_IP, at


@helper
def _teredo(data: Array) -> tuple[int, int]:
    at = 13 + byte(data, 2) + byte(data, 3) if be16(data, 0) == 1 else 0  # authentication
    return IPV6, at + 8 if at + 2 <= len(data) and be16(data, at) == 0 else at  # an origin indication


@helper
def _has_teredo_address(data: Array) -> bool:
    """Between its clients and relays, Teredo uses any port."""
    is_ipv6 = len(data) >= IPV6_HEADER and byte(data, 0) >> 4 == 6
    return is_ipv6 and TEREDO_PREFIX in (be32(data, IPV6_SOURCE), be32(data, IPV6_DESTINATION))


@helper
def _ayiya(data: Array) -> tuple[int, int]:
    forwards = byte(data, 2) & 0xF == 1 and byte(data, 3) in (IP_IN_IP, IPV6_IN_IP)
    return ANY_IP if forwards else OTHER, 8 + (1 << (byte(data, 0) >> 4)) + 4 * (byte(data, 1) >> 4)


@helper
def _over_udp(data: Array, src_port: int, dst_port: int) -> tuple[int, int]:
    if src_port == DNS_PORT or dst_port == DNS_PORT:  # whatever port its client happens on
        return OTHER, 0
    if dst_port in VXLAN_PORTS:
        return _vxlan(data)
    if dst_port == GENEVE_PORT:
        return _geneve(data)
    if dst_port == MPLS_PORT:
        return MPLS, 0
    if GTP_PORT in (src_port, dst_port):
        return _gtp(data)
    if AYIYA_PORT in (src_port, dst_port):
        return _ayiya(data)
    if TEREDO_PORT in (src_port, dst_port) or _has_teredo_address(data):
        return _teredo(data)
    return OTHER, 0


@helper
def open_tunnel(data: Array, ends: Record) -> tuple[int, int]:
    """`data` follows the UDP header if there is one, and else the IP headers."""
    if len(data) < SHORTEST:
        return OTHER, 0
    if ends.proto == GRE or (ends.proto == UDP and ends.dst_port == GRE_PORT):
        return _gre(data)
    if ends.proto == UDP:
        return _over_udp(data, ends.src_port, ends.dst_port)
    return IPV4 if ends.proto == IP_IN_IP else IPV6 if ends.proto == IPV6_IN_IP else OTHER, 0


@helper
def tunnel_mark(outer: Record) -> int:
    """Tells the tunnels down to this one from others. It is the same in both directions, and never zero."""
    ends = outer.ends
    ports = ends.dst_port != GRE_PORT  # Zeek knows GRE by its hosts alone
    source, destination = mix(ends.src_lo, ends.src_port * ports), mix(ends.dst_lo, ends.dst_port * ports)
    return mix(outer.tunnel, source + destination) & 0xFFFF | 1
