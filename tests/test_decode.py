"""Containers, link layers and headers, whole and damaged."""

import csv
import gzip
import os
import struct
import subprocess
import sys
from pathlib import Path

import dpkt
import numpy as np
import pytest
from traffic import CLIENT, SERVER, SESSION, Lab, exchange, icmp, ip, pcap, tcp, udp

from netsentinel import NetSentinelError
from netsentinel.capture.packets import Fate, byte
from netsentinel.capture.reader import CaptureReader
from netsentinel.compiled import kernel
from netsentinel.flows.text import addresses
from netsentinel.stream import Stream

SYN, SYN6 = tcp(CLIENT, 40000, SERVER, 80, "S"), tcp("2001:db8::1", 40000, "2001:db8::2", 80, "S")
DATAGRAM = udp(CLIENT, 5000, SERVER, 6000)


def patched(frame, at, data):
    return frame[:at] + data + frame[at + len(data) :]


def decoded(path):
    with Stream(path) as stream:
        reader = CaptureReader([stream])
        return np.concatenate([some.packets for some in reader.packets()]), reader.intake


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


LINKS = {
    "ethernet": (1, lambda frame: frame),
    "vlan": (1, lambda frame: frame[:12] + b"\x81\x00\x00\x05" + frame[12:]),
    "qinq": (1, lambda frame: frame[:12] + b"\x88\xa8\x00\x05\x81\x00\x00\x06" + frame[12:]),
    "mpls": (1, lambda frame: frame[:12] + b"\x88\x47\0\1\0\x40\0\1\1\x40" + frame[14:]),
    "pppoe": (1, lambda frame: frame[:12] + b"\x88\x64" + bytes(7) + (b"\x21", b"\x57")[frame[12] != 8] + frame[14:]),
    "cooked": (113, lambda frame: bytes(2) + frame),
    "cooked 2": (276, lambda frame: frame[12:14] + bytes(18) + frame[14:]),
    "raw": (101, lambda frame: frame[14:]),
}


@pytest.mark.parametrize("link", LINKS)
def test_link_layers(lab, link):
    link_type, wrap = LINKS[link]
    rows = lab.connections(pcap([(0, wrap(SYN)), (1, wrap(SYN6))], link_type))
    assert [(row["id.resp_h"], row["id.resp_p"], row["orig_ip_bytes"]) for row in rows] == [
        (SERVER, "80", "40"),
        ("2001:db8::2", "80", "60"),
    ]


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_pcapng_sections_have_their_own_order_and_interfaces(lab, pack):
    lab.input.write_bytes(pack(pcapng([SYN, SYN6]) + pcapng([SYN[14:], DATAGRAM], ">", (101, 1))))
    packets, _ = decoded(lab.input)
    assert packets[["ts", "ip_bytes"]].tolist() == [(0, 40), (10**6, 60), (0, 40), (10**6, 48)]


DAMAGE = {
    Fate.NOT_IP: patched(SYN, 12, b"\x08\x06"),
    Fate.LATER_FRAGMENT: patched(DATAGRAM, 20, b"\0\x10"),
    Fate.SHORT_LINK_HEADER: SYN[:10],
    Fate.SHORT_IP_HEADER: SYN6[:40],
    Fate.SHORT_TCP_HEADER: ip(CLIENT, SERVER, 6, bytes(10)),
    Fate.SHORT_UDP_HEADER: ip(CLIENT, SERVER, 17, bytes(4)),
    Fate.SHORT_ICMP_HEADER: ip(CLIENT, SERVER, 1, bytes(4)),
    Fate.BAD_IP_VERSION: patched(SYN, 14, b"\x65"),
    Fate.BAD_IP_LENGTH: patched(SYN, 16, b"\x10\x00"),
    Fate.BAD_TCP_LENGTH: patched(SYN, 46, b"\xf0"),
    Fate.BAD_UDP_LENGTH: patched(DATAGRAM, 38, b"\0\1"),
    Fate.TOO_MANY_HEADERS: SYN[:12] + b"\x81\x00\x00\x05" * 20 + SYN[12:],
    Fate.UNSUPPORTED_LINK_TYPE: SYN,
}


@pytest.mark.parametrize("fate", DAMAGE, ids=str)
def test_each_kind_of_damage_is_counted_and_costs_one_packet(lab, fate):
    second_link = 105 if fate == Fate.UNSUPPORTED_LINK_TYPE else 1
    intake = lab.analyze(pcapng([SYN, DAMAGE[fate], DATAGRAM], link_types=(1, second_link))).intake
    assert (intake.skipped, intake.packets) == ({str(fate): 1}, 2)


def test_a_snap_length_costs_no_bytes(lab):
    frame = tcp(CLIENT, 40000, SERVER, 80, "PA", size=1000)
    capture = patched(pcap([(0, frame[:54])]), 36, struct.pack("<I", len(frame)))
    assert lab.analyze(capture).intake.ip_bytes == 1040


def test_ipv6_extension_headers_are_passed_over(lab):
    frame = ip("2001:db8::1", "2001:db8::2", 0, b"\x3c\0" + bytes(6) + b"\x06\1" + bytes(14) + SYN6[54:])
    (row,) = lab.connections([(0, frame)])
    assert (row["proto"], row["id.resp_p"]) == ("tcp", "80")


def test_a_packet_larger_than_the_read_buffer_is_read(lab):
    giant = patched(SYN, 16, b"\0\0") + bytes(2**19 - len(SYN))
    assert lab.analyze([(0, giant), (1, DATAGRAM)]).intake.ip_bytes == 2**19 - 14 + 48


@pytest.mark.parametrize("capture", [pcap(exchange(SESSION)), pcapng([frame for _, frame in exchange(SESSION)])])
def test_a_capture_cut_anywhere_keeps_the_packets_before_the_cut(lab, capture):
    counts = []
    for length in range(4, len(capture) + 1):
        lab.input.write_bytes(capture[:length])
        packets, intake = decoded(lab.input)
        assert (intake.cut is None) == (len(packets) > counts[-1]) if len(packets) else True
        counts.append(len(packets))
    assert counts == sorted(counts) and set(counts) == set(range(9))


def test_dpkt_agrees(sample):
    packets, _ = decoded(sample)
    with gzip.open(sample) as file:
        theirs = [(round(time * 1e6), dpkt.ethernet.Ethernet(frame).data) for time, frame in dpkt.pcap.Reader(file)]
    ends = packets["ends"]
    ours = zip(
        packets["ts"],
        addresses(ends, "src").astype(str),
        ends["dst_port"],
        packets["ip_bytes"],
        packets["payload_bytes"],
        strict=True,
    )
    assert list(ours) == [(t, dpkt.utils.inet_to_str(p.src), p.data.dport, p.len, len(p.data.data)) for t, p in theirs]


def test_tshark_counts_the_same_packets_in_public_captures(shared):
    folder = shared / "conformance/formats"
    read = 0
    for case in csv.DictReader((folder / "expected.tsv").read_text().splitlines(), delimiter="\t"):
        try:
            packets, intake = decoded(folder / case["file"])
        except NetSentinelError as error:
            assert f"link type {case['link_types']}" in str(error)
            continue
        assert (len(packets) + intake.skipped.total(), intake.cut) == (int(case["packets"]), None), case["file"]
        if case["first_ts"] != "-" and len(packets) and not intake.skipped and packets["ts"][0]:
            assert abs(packets["ts"][0] - float(case["first_ts"]) * 1e6) < 2, case["file"]
        read += 1
    assert read >= 95


def read_past_the_end(data):
    return byte(data, len(data))


def fuzz(folder):
    """Truncated and mutated packets, then mutated containers, through the whole pipeline."""

    with pytest.raises(IndexError):  # or this would prove nothing
        kernel(read_past_the_end)(np.zeros(1, np.uint8))
    random, lab = np.random.default_rng(1), Lab(Path(folder))

    def mutated(data, changes):
        damaged = np.frombuffer(data, np.uint8).copy()
        damaged[random.integers(0, len(data), changes)] = random.choice(
            [0, 1, 6, 17, 44, 58, 255, *random.bytes(7)], changes
        )
        return damaged.tobytes()

    extended = ip("::1", "::2", 0, b"\x2c\0" + bytes(6) + b"\x33\0" + bytes(6) + b"\x11\1" + bytes(10) + DATAGRAM[34:])
    seeds = [SYN6, extended, udp(CLIENT, 123, SERVER, 53), icmp(CLIENT, SERVER, 8), icmp("::1", "::2", 128)]
    seeds += [frame for _, frame in exchange(">S <SA >A >PA:9 <FA >R")]
    for link_type, wrap in LINKS.values():
        whole = [wrap(seed) for seed in seeds]
        frames = [frame[:length] for frame in whole for length in range(len(frame))]
        frames += [mutated(frame, 3)[: random.integers(20, 200)] for _ in range(500) for frame in whole]
        # Each claims to have been longer on the wire, as under a snap length.
        records = [struct.pack("<4I", n // 50, 0, len(f), len(f) + n % 2 * 100) + f for n, f in enumerate(frames)]
        intake = lab.analyze(pcap([], link_type) + b"".join(records), scores=True).intake
        assert intake.packets + intake.skipped.total() == len(frames)
    simple = block(3, struct.pack("<I", len(SYN)) + SYN)
    for container in (pcap(list(enumerate(seeds))), pcapng(seeds[:3]) + simple + pcapng(seeds[:2], ">")):
        for _ in range(1500):
            lab.input.write_bytes(container[:4] + mutated(container[4:], 3))
            try:
                decoded(lab.input)
            except NetSentinelError as error:
                assert "link type" in str(error)


def test_damage_never_reads_out_of_bounds(tmp_path):
    command = [sys.executable, "-c", f"import test_decode; test_decode.fuzz({str(tmp_path)!r})"]
    subprocess.run(command, cwd=Path(__file__).parent, env=os.environ | {"NUMBA_BOUNDSCHECK": "1"}, check=True)
