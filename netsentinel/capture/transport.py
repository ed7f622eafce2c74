"""Transport headers. `data` and `length` are as in ip.py."""

from netsentinel.capture.packets import Fate
from netsentinel.compiled import Array, Record, helper
from netsentinel.compiled.octets import be16, be32, byte
from netsentinel.flows.records import ICMP, ICMP_PARTNERS, ICMPV6, SCTP, TCP, UDP

DNS_PORTS = (53, 137, 5353, 5355)
NTP_PORT, NTP_SERVER_MODE = 123, 4
PORTS, TCP_FLAGS, TCP_WINDOW = 4, 14, 16  # the bytes that a snap length must leave for each
TCP_HEADER, UDP_HEADER, ICMP_HEADER = 20, 8, 8


@helper
def _tcp(data: Array, length: int, packet: Record) -> tuple[Fate, int]:
    if len(data) < PORTS or length < TCP_HEADER:
        return Fate.SHORT_TCP_HEADER, 0
    packet.ends.src_port, packet.ends.dst_port = be16(data, 0), be16(data, 2)
    if len(data) < TCP_FLAGS:
        packet.ports_only = True
        return Fate.DECODED, TCP_HEADER
    header_length = 4 * (byte(data, 12) >> 4)
    if not TCP_HEADER <= header_length <= length:
        return Fate.BAD_TCP_LENGTH, 0
    packet.seq, packet.ack = be32(data, 4), be32(data, 8)
    packet.flags = byte(data, 13)
    packet.zero_window = len(data) >= TCP_WINDOW and be16(data, 14) == 0
    packet.payload_bytes = length - header_length
    return Fate.DECODED, header_length


@helper
def _is_response(payload: Array, src_port: int, dst_port: int) -> bool:
    if len(payload) < 12:
        return False
    if dst_port in DNS_PORTS:
        return byte(payload, 2) >= 0x80
    return (dst_port == NTP_PORT or src_port == NTP_PORT) and byte(payload, 0) & 7 == NTP_SERVER_MODE


@helper
def _udp(data: Array, length: int, partial: bool, packet: Record) -> tuple[Fate, int]:
    if len(data) < PORTS or length < UDP_HEADER:
        return Fate.SHORT_UDP_HEADER, 0
    declared = be16(data, 4) if len(data) >= UDP_HEADER and length <= 0xFFFF else length
    if declared < UDP_HEADER or (declared > length and not partial):
        return Fate.BAD_UDP_LENGTH, 0
    src_port, dst_port = be16(data, 0), be16(data, 2)
    packet.ends.src_port, packet.ends.dst_port = src_port, dst_port
    packet.payload_bytes = declared - UDP_HEADER
    packet.from_server = _is_response(data[UDP_HEADER:], src_port, dst_port)
    return Fate.DECODED, UDP_HEADER


@helper
def _icmp(data: Array, length: int, packet: Record) -> tuple[Fate, int]:
    if len(data) < 2 or length < ICMP_HEADER:
        return Fate.SHORT_ICMP_HEADER, 0
    partner = ICMP_PARTNERS[int(packet.ends.proto == ICMPV6), byte(data, 0)]
    packet.one_way = partner < 0
    packet.ends.src_port = byte(data, 0)
    packet.ends.dst_port = byte(data, 1) if packet.one_way else partner
    packet.payload_bytes = length - ICMP_HEADER
    return Fate.DECODED, ICMP_HEADER


@helper
def read_transport(data: Array, length: int, partial: bool, packet: Record) -> tuple[Fate, int]:
    """The fate, and the header's length. A `partial` packet lacks some of its fragments."""
    packet.one_way = packet.from_server = packet.ports_only = False
    packet.ends.src_port = packet.ends.dst_port = packet.payload_bytes = packet.flags = 0
    proto = packet.ends.proto
    if proto == TCP:
        return _tcp(data, length, packet)
    if proto == UDP:
        return _udp(data, length, partial, packet)
    if proto in (ICMP, ICMPV6):
        return _icmp(data, length, packet)
    if proto == SCTP and len(data) >= PORTS:  # its Community ID includes them
        packet.ends.src_port, packet.ends.dst_port = be16(data, 0), be16(data, 2)
    return Fate.DECODED, 0
