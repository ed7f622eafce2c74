"""Write office.pcap.gz: twenty synthetic minutes of a small office, with four attacks. Needs scapy.

Nothing is sent anywhere. Outside addresses come from the ranges that are kept for documentation and benchmarks.
"""

import gzip
import random
import sys
from pathlib import Path

from scapy.layers.dns import DNS, DNSQR, DNSRR
from scapy.layers.inet import IP, TCP, UDP
from scapy.layers.l2 import Ether
from scapy.utils import PcapWriter

START = 1_767_603_600  # 2026-01-05 09:00:00 UTC
MINUTE = 60
DESKTOPS = [f"10.1.1.{host}" for host in range(20, 32)]
RESOLVER, FILE_SERVER, WEB_SERVER, PRINTER = "10.1.2.53", "10.1.2.10", "10.1.2.80", "10.1.2.99"
SITES = {f"site{number}.example.com": f"203.0.113.{number}" for number in range(1, 41)}


class Wire:
    def __init__(self):
        self.random = random.Random(1)
        self.packets = []

    def send(self, time, src, dst, transport):
        packet = Ether(src="02:00:00:00:00:01", dst="02:00:00:00:00:02") / IP(src=src, dst=dst) / transport
        packet.time = round(START + time, 6)
        self.packets.append(packet)

    def connect(self, time, client, server, port, script):
        """A TCP exchange. The script lists (from the client?, flags, payload bytes)."""
        ends = {True: (client, self.random.randrange(32768, 61000)), False: (server, port)}
        seq = {side: self.random.randrange(2**31) for side in ends}
        for outbound, flags, size in script:
            (src, sport), (dst, dport) = ends[outbound], ends[not outbound]
            ack = seq[not outbound] if "A" in flags else 0
            self.send(
                time, src, dst, TCP(sport=sport, dport=dport, flags=flags, seq=seq[outbound], ack=ack) / bytes(size)
            )
            seq[outbound] += size + ("S" in flags or "F" in flags)
            time += self.random.uniform(0.001, 0.02)

    def session(self, time, client, server, port):
        handshake = [(True, "S", 0), (False, "SA", 0), (True, "A", 0)]
        data = [(True, "PA", self.random.randrange(100, 600))] + [(False, "PA", 1400)] * self.random.randrange(1, 4)
        self.connect(time, client, server, port, [*handshake, *data, (True, "FA", 0), (False, "FA", 0), (True, "A", 0)])

    def look_up(self, time, client, name):
        port, question = self.random.randrange(32768, 61000), DNSQR(qname=name)
        answer = DNS(id=port, qr=1, qd=question, an=DNSRR(rrname=name, rdata=SITES[name]))
        self.send(time, client, RESOLVER, UDP(sport=port, dport=53) / DNS(id=port, qd=question))
        self.send(time + 0.002, RESOLVER, client, UDP(sport=53, dport=port) / answer)


SILENT = [(True, "S", 0)]
CLOSED = [(True, "S", 0), (False, "RA", 0)]
OPEN = [(True, "S", 0), (False, "SA", 0), (True, "R", 0)]


def ordinary_life(wire):
    for _ in range(900):
        time, desktop = wire.random.uniform(0, 20 * MINUTE), wire.random.choice(DESKTOPS)
        if wire.random.random() < 0.85:
            name = wire.random.choices(list(SITES), [1 / rank for rank in range(1, len(SITES) + 1)])[0]
            wire.look_up(time, desktop, name)
            wire.session(time + 0.01, desktop, SITES[name], 443)
        else:
            wire.session(time, desktop, *wire.random.choice([(FILE_SERVER, 445), (WEB_SERVER, 80)]))
    for time in range(0, 20 * MINUTE, 20):  # a printer that was switched off
        wire.connect(time, DESKTOPS[0], PRINTER, 9100, SILENT)


def port_scan(wire):
    for number, port in enumerate(wire.random.sample(range(1, 1001), 1000)):
        wire.connect(
            12 * MINUTE + number / 400, DESKTOPS[3], FILE_SERVER, port, OPEN if port in (22, 139, 445) else CLOSED
        )


def smb_sweep(wire):
    for host in range(1, 255):
        script = OPEN if host == 10 else CLOSED if host in (53, 80) else SILENT
        wire.connect(14 * MINUTE + host / 8, DESKTOPS[7], f"10.1.2.{host}", 445, script)


def syn_flood(wire):
    for number, forged in enumerate(wire.random.sample(range(2**16), 3000)):
        wire.connect(17 * MINUTE + number / 600, f"198.18.{forged >> 8}.{forged & 255}", WEB_SERVER, 80, SILENT)


def timid_scan(wire):
    """Too few ports to be sure of."""
    for number, port in enumerate([21, 22, 23, 25, 110, 135, 139, 143, 445, 1433, 3306, 3389, 5432, 5900, 6379, 8080]):
        wire.connect(2 * MINUTE + number * 55, "198.51.100.7", WEB_SERVER, port, SILENT)


def main(path):
    wire = Wire()
    for story in (ordinary_life, port_scan, smb_sweep, syn_flood, timid_scan):
        story(wire)
    with gzip.GzipFile(path, "wb", mtime=0) as file, PcapWriter(file, endianness="<") as writer:
        writer.write(sorted(wire.packets, key=lambda packet: packet.time))


if __name__ == "__main__":
    main(sys.argv[1] if sys.argv[1:] else Path(__file__).with_name("office.pcap.gz"))
