"""IPv4 and IPv6 headers. numba checks no bounds, so each function checks its length first.

`data` is what was captured from the header on. `length` is how long that was on the wire, which a snap length
makes greater. Checksums are not verified, since offload leaves them wrong in good packets.
"""

from typing import NamedTuple

from netsentinel.capture.link import ANY_IP, IPV4
from netsentinel.capture.packets import Fate
from netsentinel.compiled import Array, Record, helper
from netsentinel.compiled.octets import be16, be32, be64, byte
from netsentinel.flows.records import IPV4_PREFIX, TCP, UDP

IPV6_SOURCE, IPV6_DESTINATION, IPV6_HEADER = 8, 24, 40  # where each address begins, and the header ends
MAX_EXTENSIONS = 8
HOP_BY_HOP, ROUTING, FRAGMENT, AUTHENTICATION, NO_NEXT_HEADER, DESTINATION_OPTIONS = 0, 43, 44, 51, 59, 60
HOME_ADDRESS = 0xC910  # the option's type and length
MORE_FRAGMENTS = 1


class Payload(NamedTuple):
    """What follows the IP headers."""

    begin: int
    end: int  # on the wire
    ident: int  # zero if the packet has none
    fragment: int  # its offset in bytes, plus MORE_FRAGMENTS; so zero for a whole packet
    ipv6: bool


@helper
def nothing() -> Payload:
    return Payload(0, 0, 0, 0, False)


@helper
def _ipv4(data: Array, at: int, length: int, packet: Record) -> tuple[Fate, Payload]:
    header_length = 4 * (byte(data, at) & 0xF)
    total = be16(data, at + 2) or length - at  # zero when the network card does the segmenting
    if not 20 <= header_length <= total <= length - at:
        return Fate.BAD_IP_LENGTH, nothing()
    packet.ip_bytes = total
    packet.ends.proto = byte(data, at + 9)
    packet.ends.src_hi, packet.ends.src_lo = 0, IPV4_PREFIX | be32(data, at + 12)
    packet.ends.dst_hi, packet.ends.dst_lo = 0, IPV4_PREFIX | be32(data, at + 16)
    fragment = (be16(data, at + 6) & 0x1FFF) << 3 | be16(data, at + 6) >> 13 & MORE_FRAGMENTS
    return Fate.DECODED, Payload(at + header_length, at + total, be16(data, at + 4), fragment, False)


@helper
def _ipv6(data: Array, at: int, length: int, packet: Record) -> tuple[Fate, Payload]:
    if len(data) < at + IPV6_HEADER:
        return Fate.SHORT_IP_HEADER, nothing()
    declared, proto = be16(data, at + 4), byte(data, at + 6)
    unstated = not declared and proto in (TCP, UDP, HOP_BY_HOP)  # offloaded, or jumbo
    total = length - at if unstated else IPV6_HEADER + declared
    if total > length - at:
        return Fate.BAD_IP_LENGTH, nothing()
    packet.ip_bytes, packet.ends.proto = total, proto
    packet.ends.src_hi, packet.ends.src_lo = be64(data, at + IPV6_SOURCE), be64(data, at + IPV6_SOURCE + 8)
    packet.ends.dst_hi, packet.ends.dst_lo = be64(data, at + IPV6_DESTINATION), be64(data, at + IPV6_DESTINATION + 8)
    return Fate.DECODED, Payload(at + IPV6_HEADER, at + total, 0, 0, True)


@helper
def read_ip(data: Array, at: int, length: int, promised: int, packet: Record) -> tuple[Fate, Payload]:
    """The fixed header at `at`."""
    if len(data) < at + 20:
        return Fate.SHORT_IP_HEADER, nothing()
    version = byte(data, at) >> 4
    if version == 4 and (promised == IPV4 or promised == ANY_IP):  # noqa: SIM109
        return _ipv4(data, at, length, packet)
    if version == 6 and promised != IPV4:
        return _ipv6(data, at, length, packet)
    return Fate.BAD_IP_VERSION, nothing()


@helper
def _take_true_address(header: Array, proto: int, ends: Record) -> None:
    """A packet that is routed by its source, or is from a mobile host, names one of its ends here."""
    if proto == ROUTING and byte(header, 2) in (0, 2) and byte(header, 3) and len(header) % 16 == 8 < len(header):
        ends.dst_hi, ends.dst_lo = be64(header, len(header) - 16), be64(header, len(header) - 8)
    at = 2
    while proto == DESTINATION_OPTIONS and at + 18 <= len(header):
        if be16(header, at) == HOME_ADDRESS:
            ends.src_hi, ends.src_lo = be64(header, at + 2), be64(header, at + 10)
        at += 2 + byte(header, at + 1) if byte(header, at) else 1


@helper
def pass_extensions(data: Array, payload: Payload, packet: Record) -> tuple[Fate, Payload]:
    """IPv6's extension headers, as far as the transport or a fragment's own bytes."""
    at, ident, fragment = payload.begin, 0, 0
    for _ in range(MAX_EXTENSIONS + 1):
        proto = packet.ends.proto
        if fragment or proto not in (HOP_BY_HOP, ROUTING, FRAGMENT, AUTHENTICATION, DESTINATION_OPTIONS):
            fate = Fate.DECODED if at <= payload.end else Fate.BAD_IP_LENGTH
            return fate, Payload(at, payload.end, ident, fragment, True)
        if len(data) < at + 8:
            return Fate.SHORT_IP_HEADER, nothing()
        size = 8 + (0 if proto == FRAGMENT else 4 if proto == AUTHENTICATION else 8) * byte(data, at + 1)
        if proto == FRAGMENT:
            ident, fragment = be32(data, at + 4), be16(data, at + 2) & (0xFFF8 | MORE_FRAGMENTS)
            packet.ip_bytes -= size  # it is no part of the whole
        elif at + size <= len(data):
            _take_true_address(data[at : at + size], proto, packet.ends)
        packet.ends.proto, at = byte(data, at), at + size
    return Fate.TOO_MANY_HEADERS, nothing()
