"""Frames in every wrapping that the decoder knows, for tests and for the fuzzer. A wrapper takes an Ethernet frame."""

import ipaddress
import ssl
import struct
from contextlib import suppress

from traffic import CLIENT, SERVER, ip, tcp, udp

RESOLVER, NEAR, FAR = "10.0.0.53", "172.16.0.1", "172.16.0.2"
A = 1
SYN, SYN6 = tcp(CLIENT, 40000, SERVER, 80, "S"), tcp("2001:db8::1", 40000, "2001:db8::2", 80, "S")
DATAGRAM = udp(CLIENT, 5000, SERVER, 6000)


def patched(frame, at, data):
    return frame[:at] + data + frame[at + len(data) :]


def block(kind, body, order="<"):
    body += bytes(-len(body) % 4)
    return struct.pack(order + "II", kind, len(body) + 12) + body + struct.pack(order + "I", len(body) + 12)


def pcapng(frames, order="<", link_types=(1,)):
    """In nanoseconds, a second apart, taking the interfaces in turn."""
    parts = [block(0x0A0D0D0A, struct.pack(order + "IHHq", 0x1A2B3C4D, 1, 0, -1), order)]
    parts += [block(1, struct.pack(order + "HHIHHB", kind, 0, 0, 9, 1, 9), order) for kind in link_types]
    for n, frame in enumerate(frames):
        header = struct.pack(order + "5I", n % len(link_types), *divmod(n * 10**9, 2**32), len(frame), len(frame))
        parts.append(block(6, header + frame, order))
    return b"".join(parts)


def ppp(frame):
    return (b"\x21" if frame[12] == 8 else b"\x57") + frame[14:]


def llc(frame):
    return b"\xaa\xaa\3\0\0\0" + frame[12:]


def tagged(tag):
    return lambda frame: frame[:12] + tag + frame[12:]


LINKS = {
    "ethernet": (1, lambda frame: frame),
    "vlan": (1, tagged(b"\x81\0\0\5")),
    "qinq": (1, tagged(b"\x88\xa8\0\5\x81\0\0\6")),
    "vn-tag": (1, tagged(b"\x89\x26" + bytes(4))),
    "backbone": (1, tagged(b"\x88\xe7" + bytes(16))),
    "fabricpath": (1, tagged(b"\x89\x03" + bytes(14))),
    "snap": (1, lambda frame: frame[:12] + b"\0\x60" + llc(frame)),
    "mpls": (1, lambda frame: frame[:12] + b"\x88\x47\0\1\0\x40\0\1\1\x40" + frame[14:]),
    "pseudowire": (1, lambda frame: frame[:12] + b"\x88\x47\0\1\1\x40" + bytes(4) + frame),
    "pppoe": (1, lambda frame: frame[:12] + b"\x88\x64" + bytes(7) + ppp(frame)),
    "cooked": (113, lambda frame: bytes(2) + frame),
    "cooked 2": (276, lambda frame: frame[12:14] + bytes(18) + frame[14:]),
    "raw": (101, lambda frame: frame[14:]),
    "loopback": (0, lambda frame: (b"\2" if frame[12] == 8 else b"\x1e") + bytes(3) + frame[14:]),
    "openbsd loopback": (108, lambda frame: bytes(3) + (b"\2" if frame[12] == 8 else b"\x18") + frame[14:]),
    "ppp": (9, ppp),
    "ppp in hdlc": (50, lambda frame: b"\xff\3\0" + ppp(frame)),
    "cisco hdlc": (104, lambda frame: b"\x0f\0" + frame[12:]),
    "fddi": (10, lambda frame: bytes(13) + llc(frame)),
    "preamble": (274, lambda frame: bytes(8) + frame),
    "infiniband": (242, lambda frame: bytes(40) + frame[12:14] + bytes(2) + frame[14:]),
    "nflog": (239, lambda frame: b"\2\0\0\0\5\0\x0a\0x\0\0\0\x40\0\x09\0" + frame[14:]),
    "big-endian nflog": (239, lambda frame: b"\2\0\0\0\0\5\0\x0ax\0\0\0\0\x40\0\x09" + frame[14:]),
    "wifi": (105, lambda frame: b"\x08\3" + bytes(28) + llc(frame)),
    "padded wifi in radiotap": (127, lambda frame: b"\0\0\x08\0\0\0\0\0\x88\1" + bytes(26) + llc(frame)),
}


def gre(header):
    return lambda frame: ip(NEAR, FAR, 47, header + frame)


def over_udp(port, payload):
    return udp(NEAR, 50000, FAR, port, payload)


TUNNELS = {
    "ip in ip": lambda frame: ip(NEAR, FAR, 4 if frame[12] == 8 else 41, frame[14:]),
    "ip in ipv6": lambda frame: ip("fd00::1", "fd00::2", 4 if frame[12] == 8 else 41, frame[14:]),
    "gre": lambda frame: ip(NEAR, FAR, 47, b"\xa0\0" + frame[12:14] + bytes(8) + frame[14:]),
    "gre bridge": gre(b"\0\0\x65\x58"),
    "pptp": lambda frame: gre(b"\x30\x81\x88\x0b" + bytes(12))(ppp(frame)),
    "erspan 1": gre(b"\0\0\x88\xbe"),
    "erspan 2": gre(b"\x10\0\x88\xbe" + bytes(12)),
    "erspan 3": gre(b"\0\0\x22\xeb" + bytes(11) + b"\1" + bytes(8)),
    "aruba": lambda frame: gre(b"\0\0\x82\0")(LINKS["wifi"][1](frame)),
    "udp vxlan": lambda frame: over_udp(4789, b"\x08" + bytes(7) + frame),
    "udp geneve": lambda frame: over_udp(6081, b"\2\0\x65\x58" + bytes(12) + frame),
    "udp gre": lambda frame: over_udp(4754, bytes(2) + frame[12:]),
    "udp mpls": lambda frame: over_udp(6635, b"\0\1\1\x40" + frame[14:]),
    "udp gtp": lambda frame: over_udp(2152, b"\x34\xff" + bytes(9) + b"\x85\1\0\0\0" + frame[14:]),
    "udp ayiya": lambda frame: over_udp(5072, b"\x41\x52\x11\x29" + bytes(40) + frame[14:]),
    "udp teredo": lambda frame: over_udp(3544, b"\0\1" + bytes(19) + frame[14:]),  # for IPv6 only
}


def fragments(frame, size, ident=7):
    """Of an Ethernet frame with no IP options."""
    header, pieces = 34 if frame[12] == 8 else 54, []
    for at in range(0, len(frame) - header, size):
        data, more = frame[header + at : header + at + size], header + at + size < len(frame)
        if header == 34:
            fields = struct.pack(">HHH", 20 + len(data), ident, at // 8 | more << 13)
            pieces.append(patched(frame[:34], 16, fields) + data)
        else:
            fields = struct.pack(">BxHI", frame[20], at | more, ident)
            pieces.append(patched(frame[:54], 18, struct.pack(">HB", 8 + len(data), 44)) + fields + data)
    return pieces


def snapped(frames, snap_length):
    """The records of a pcap file, a second apart."""
    cut = (struct.pack("<4I", n, 0, len(f[:snap_length]), len(f)) + f[:snap_length] for n, f in enumerate(frames))
    return b"".join(cut)


def message(name, kind=A, addresses=None):
    """A query, or with addresses a response, which leads to them through a CNAME."""
    question = b"".join(bytes([len(label)]) + label for label in name.split(b".")) + struct.pack(">BHH", 0, kind, 1)
    if addresses is None:
        return struct.pack(">6H", 7, 0x100, 1, 0, 0, 0) + question
    records = [(5, b"\4edge\xc0\x0c")]
    records += [(28 if ":" in address else A, ipaddress.ip_address(address).packed) for address in addresses]
    answers = b"".join(struct.pack(">HHHIH", 0xC00C, kind, 1, 60, len(data)) + data for kind, data in records)
    return struct.pack(">6H", 7, 0x8180, 1, len(records), 0, 0) + question + answers


def query(name, kind=A, client=CLIENT, sport=5000):
    return udp(client, sport, RESOLVER, 53, message(name, kind))


def answer(name, *addresses, client=CLIENT):
    return udp(RESOLVER, 53, client, 5000, message(name, A, addresses))


def segment(payload, client=CLIENT, port=8443):
    return tcp(client, 40000, SERVER, port, "PA", 1001, size=len(payload))[: -len(payload)] + payload


def hello(name):
    sent = ssl.MemoryBIO()
    with suppress(ssl.SSLWantReadError):
        ssl.create_default_context().wrap_bio(ssl.MemoryBIO(), sent, server_hostname=name).do_handshake()
    return sent.read()


def request(host):
    return b"GET / HTTP/1.1\r\nAccept: */*\r\nhOsT: " + host + b"\r\n\r\n"
