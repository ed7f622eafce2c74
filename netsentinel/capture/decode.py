"""IP and transport headers. numba checks no bounds, so each function checks its length first.

`data` is what was captured from the header on. `length` is how long that was on the wire, which a snap length
makes greater. Checksums are not verified, since offload leaves them wrong in good packets.
"""

from netsentinel.capture.link import find_ip
from netsentinel.capture.naming import MAX_NAMES, read_names
from netsentinel.capture.packets import Fate, be16, be32, be64, byte
from netsentinel.compiled import Array, Record, helper, kernel
from netsentinel.flows.records import ICMP, ICMP_PARTNERS, ICMPV6, IPV4_PREFIX, SCTP, TCP, UDP

MAX_EXTENSIONS = 8
HOP_BY_HOP, ROUTING, FRAGMENT, AUTHENTICATION, DESTINATION_OPTIONS = 0, 43, 44, 51, 60
DNS_PORTS = (53, 137, 5353, 5355)
NTP_PORT, NTP_SERVER_MODE = 123, 4


@helper
def _tcp(data: Array, length: int, packet: Record) -> Fate:
    if len(data) < 20:
        return Fate.SHORT_TCP_HEADER
    header_length = 4 * (byte(data, 12) >> 4)
    if not 20 <= header_length <= length:
        return Fate.BAD_TCP_LENGTH
    packet.ends.src_port, packet.ends.dst_port = be16(data, 0), be16(data, 2)
    packet.seq, packet.ack = be32(data, 4), be32(data, 8)
    packet.flags = byte(data, 13)
    packet.zero_window = be16(data, 14) == 0
    packet.payload_bytes = length - header_length
    return Fate.DECODED


@helper
def _is_response(payload: Array, src_port: int, dst_port: int) -> bool:
    if len(payload) < 12:
        return False
    if dst_port in DNS_PORTS:
        return byte(payload, 2) >= 0x80
    return (dst_port == NTP_PORT or src_port == NTP_PORT) and byte(payload, 0) & 7 == NTP_SERVER_MODE


@helper
def _udp(data: Array, length: int, fragmented: bool, packet: Record) -> Fate:
    if len(data) < 8:
        return Fate.SHORT_UDP_HEADER
    declared = be16(data, 4)
    if declared < 8 or (declared > length and not fragmented):
        return Fate.BAD_UDP_LENGTH
    src_port, dst_port = be16(data, 0), be16(data, 2)
    packet.ends.src_port, packet.ends.dst_port = src_port, dst_port
    packet.payload_bytes = declared - 8
    packet.from_server = _is_response(data[8:], src_port, dst_port)
    return Fate.DECODED


@helper
def _icmp(data: Array, length: int, packet: Record) -> Fate:
    if len(data) < 8:
        return Fate.SHORT_ICMP_HEADER
    partner = ICMP_PARTNERS[int(packet.ends.proto == ICMPV6), byte(data, 0)]
    packet.one_way = partner < 0
    packet.ends.src_port = byte(data, 0)
    packet.ends.dst_port = byte(data, 1) if packet.one_way else partner
    packet.payload_bytes = length - 8
    return Fate.DECODED


@helper
def _transport(data: Array, length: int, fragmented: bool, packet: Record) -> Fate:
    packet.one_way = packet.from_server = False
    packet.ends.src_port = packet.ends.dst_port = packet.payload_bytes = packet.flags = 0
    proto = packet.ends.proto
    if proto == TCP:
        return _tcp(data, length, packet)
    if proto == UDP:
        return _udp(data, length, fragmented, packet)
    if proto in (ICMP, ICMPV6):
        return _icmp(data, length, packet)
    if proto == SCTP and len(data) >= 4:  # its Community ID includes the ports
        packet.ends.src_port, packet.ends.dst_port = be16(data, 0), be16(data, 2)
    return Fate.DECODED


@helper
def _ipv4(data: Array, length: int, packet: Record) -> tuple[Fate, int, bool]:
    """The fate so far, the length of the IP headers, and whether more fragments follow."""
    if len(data) < 20:
        return Fate.SHORT_IP_HEADER, 0, False
    header_length = 4 * (byte(data, 0) & 0xF)
    total = be16(data, 2) or length  # zero when the network card does the segmenting
    if not 20 <= header_length <= total <= length:
        return Fate.BAD_IP_LENGTH, 0, False
    if be16(data, 6) & 0x1FFF:
        return Fate.LATER_FRAGMENT, 0, False
    packet.ip_bytes = total
    packet.ends.proto = byte(data, 9)
    packet.ends.src_hi, packet.ends.src_lo = 0, IPV4_PREFIX | be32(data, 12)
    packet.ends.dst_hi, packet.ends.dst_lo = 0, IPV4_PREFIX | be32(data, 16)
    return Fate.DECODED, header_length, be16(data, 6) & 0x2000 != 0


@helper
def _ipv6(data: Array, length: int, packet: Record) -> tuple[Fate, int, bool]:
    if len(data) < 40:
        return Fate.SHORT_IP_HEADER, 0, False
    total = 40 + be16(data, 4) if be16(data, 4) else length
    if total > length:
        return Fate.BAD_IP_LENGTH, 0, False
    packet.ip_bytes = total
    packet.ends.src_hi, packet.ends.src_lo = be64(data, 8), be64(data, 16)
    packet.ends.dst_hi, packet.ends.dst_lo = be64(data, 24), be64(data, 32)
    proto, at, fragmented = byte(data, 6), 40, False
    for _ in range(MAX_EXTENSIONS + 1):
        if proto not in (HOP_BY_HOP, ROUTING, FRAGMENT, AUTHENTICATION, DESTINATION_OPTIONS):
            packet.ends.proto = proto
            return Fate.DECODED if at <= total else Fate.BAD_IP_LENGTH, at, fragmented
        if len(data) < at + 8:
            return Fate.SHORT_IP_HEADER, 0, False
        if proto == FRAGMENT and be16(data, at + 2) >> 3:
            return Fate.LATER_FRAGMENT, 0, False
        fragmented |= proto == FRAGMENT
        unit = 0 if proto == FRAGMENT else 4 if proto == AUTHENTICATION else 8
        proto, at = byte(data, at), at + 8 + unit * byte(data, at + 1)
    return Fate.TOO_MANY_HEADERS, 0, False


@helper
def _decode(frame: Array, wire_length: int, link: int, packet: Record, names: Array) -> Fate:
    fate, at, version = find_ip(frame, link)
    if fate != Fate.DECODED:
        return fate
    data, length = frame[at:], wire_length - at
    if version not in (4, 6) or (len(data) and byte(data, 0) >> 4 != version):
        return Fate.BAD_IP_VERSION
    fate, at, fragmented = _ipv4(data, length, packet) if version == 4 else _ipv6(data, length, packet)
    if fate != Fate.DECODED:
        return fate
    segment = data[at : packet.ip_bytes]
    fate = _transport(segment, packet.ip_bytes - at, fragmented, packet)
    if fate == Fate.DECODED and packet.payload_bytes:
        header_length = 4 * (byte(segment, 12) >> 4) if packet.ends.proto == TCP else 8
        packet.names = read_names(segment[header_length:], packet.ends, names)
    return fate


@kernel
def decode(buffer: Array, frames: Array, packets: Array, names: Array, fates: Array) -> tuple[int, int, int]:
    """Decode frames, and count each fate, until `names` is full. Return the frames used, and the packets and names."""
    used = count = named = 0
    while used < len(frames) and named + MAX_NAMES <= len(names):
        frame, packet = frames[used], packets[count]
        packet.ts, packet.names = frame.ts, 0
        fate = _decode(buffer[frame.begin : frame.end], frame.wire_length, frame.link, packet, names[named:])
        fates[fate.value] += 1
        used, count, named = used + 1, count + (fate == Fate.DECODED), named + packet.names
    return used, count, named
