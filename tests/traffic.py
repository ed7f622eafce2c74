"""Quickly built test traffic. A packet is (seconds, frame); nothing is ever sent."""

import ipaddress
import random
import struct

from netsentinel import analyze

START = 1_700_000_000
FLAGS = {"F": 1, "S": 2, "R": 4, "P": 8, "A": 16, "U": 32}
CLIENT, SERVER = "10.0.0.1", "10.0.1.1"


def host(number, network="100.64.0.0"):
    return str(ipaddress.ip_address(network) + number)


def ip(src, dst, proto, payload):
    source, destination = ipaddress.ip_address(src).packed, ipaddress.ip_address(dst).packed
    if len(source) == 16:
        header = b"\x86\xdd" + struct.pack(">IHBB", 6 << 28, len(payload), proto, 64)
    else:
        header = b"\x08\x00" + struct.pack(">BBHIBBH", 0x45, 0, 20 + len(payload), 0, 64, proto, 0)
    return bytes(12) + header + source + destination + payload


def tcp(src, sport, dst, dport, flags, seq=1000, ack=0, size=0, window=8192):
    bits = sum(FLAGS[flag] for flag in flags)
    header = struct.pack(">HHIIBBHI", sport, dport, seq % 2**32, ack % 2**32, 0x50, bits, window, 0)
    return ip(src, dst, 6, header + bytes(size))


def udp(src, sport, dst, dport, payload=bytes(20)):
    return ip(src, dst, 17, struct.pack(">HHHH", sport, dport, 8 + len(payload), 0) + payload)


def icmp(src, dst, kind, code=0):
    return ip(src, dst, 58 if ":" in src else 1, bytes([kind, code]) + bytes(14))


def exchange(script, time=0.0, client=CLIENT, server=SERVER, port=80, sport=40000, initial=1000):
    """TCP from a script such as ">S <SA >A >PA:100": direction, flags, payload size. Segments are 1 ms apart."""
    ends, seq, packets = {">": (client, sport), "<": (server, port)}, {">": initial, "<": 5000}, []
    for number, step in enumerate(script.split()):
        side, other = step[0], "<" if step[0] == ">" else ">"
        flags, _, size = step[1:].partition(":")
        frame = tcp(*ends[side], *ends[other], flags, seq[side], seq[other] * ("A" in flags), int(size or 0))
        packets.append((time + number / 1000, frame))
        seq[side] += int(size or 0) + ("S" in flags or "F" in flags)
    return packets


SESSION = ">S <SA >A >PA:100 <PA:500 >FA <FA >A"


def scan(ports, time=0.0, pace=0.01, script=">S <RA", **who):
    return [p for n, port in enumerate(ports) for p in exchange(script, time + n * pace, port=port, **who)]


def syn_flood(count, time=0.0, rate=1000, script=">S", **who):
    return [p for n in range(count) for p in exchange(script, time + n / rate, client=host(n), **who)]


def browsing(seconds, time=0.0):
    """A few sessions a second, from thirty desktops."""
    draw = random.Random(1).randrange
    return [
        packet
        for n in range(3 * seconds)
        for packet in exchange(
            SESSION, time + n / 3, host(draw(30), "10.9.0.0"), host(draw(50), "192.0.2.0"), 443, 1024 + n
        )
    ]


def pcap(packets, link_type=1, sort=True):
    parts = [struct.pack("<IHHiIII", 0xA1B2C3D4, 2, 4, 0, 0, 65535, link_type)]
    for time, frame in sorted(packets, key=lambda packet: packet[0]) if sort else packets:
        parts += [
            struct.pack("<IIII", *divmod(round(time * 1e6) + START * 10**6, 10**6), len(frame), len(frame)),
            frame,
        ]
    return b"".join(parts)


def read_log(path):
    """The rows of a Zeek log, as dictionaries."""
    lines = path.read_text().splitlines()
    names = next(line for line in lines if line.startswith("#fields")).split("\t")[1:]
    return [dict(zip(names, line.split("\t"), strict=True)) for line in lines if not line.startswith("#")]


class Lab:
    """Analyses traffic in a folder of its own."""

    def __init__(self, folder):
        self.input, self.out = folder / "input", folder / "out"

    def analyze(self, traffic, **options):
        self.input.write_bytes(traffic if isinstance(traffic, bytes) else pcap(traffic))
        return analyze(self.input, self.out, overwrite=True, **options)

    def connections(self, traffic):
        self.analyze(traffic)
        return sorted(read_log(self.out / "conn.log"), key=lambda row: row["ts"])
