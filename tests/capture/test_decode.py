"""Containers, link layers and headers, whole and damaged."""

import csv
import gzip
import struct
import subprocess
import sys

import dpkt
import numpy as np
import pytest
from frames import DATAGRAM, FAR, LINKS, SYN, SYN6, TUNNELS, fragments, patched, pcapng, query, snapped
from traffic import CLIENT, SERVER, SESSION, exchange, icmp, ip, pcap, tcp, udp

from netsentinel import NetSentinelError
from netsentinel.capture.packets import Fate
from netsentinel.capture.reader import CaptureReader
from netsentinel.flows.fields import Flows
from netsentinel.flows.text import addresses
from netsentinel.support.stream import Stream


def decoded(path):
    with Stream(path) as stream:
        reader = CaptureReader([stream])
        return np.concatenate([some.packets for some in reader.packets()]), reader.intake


@pytest.mark.parametrize("link", LINKS)
def test_link_layers(lab, link):
    link_type, wrap = LINKS[link]
    lab.input.write_bytes(pcap([(0, wrap(SYN)), (1, wrap(SYN6))], link_type))
    packets, _ = decoded(lab.input)
    assert addresses(packets["ends"], "dst").tolist() == [SERVER.encode(), b"2001:db8::2"]
    assert (packets["ends"]["dst_port"].tolist(), packets["ip_bytes"].tolist()) == ([80, 80], [40, 60])


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_pcapng_sections_have_their_own_order_and_interfaces(lab, pack):
    lab.input.write_bytes(pack(pcapng([SYN, SYN6]) + pcapng([SYN[14:34] + b"\1" + SYN[35:], DATAGRAM], ">", (101, 1))))
    packets, _ = decoded(lab.input)
    assert packets[["ts", "ip_bytes"]].tolist() == [(0, 40), (10**6, 60), (0, 40), (10**6, 48)]


DAMAGE = {
    Fate.NOT_IP: patched(SYN, 12, b"\x08\x06"),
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
    Fate.ENCRYPTED_OR_AGGREGATED_WIFI: b"\x08\x41" + bytes(60),
}


@pytest.mark.parametrize("fate", DAMAGE, ids=str)
def test_each_kind_of_damage_is_counted_and_costs_one_packet(lab, fate):
    second_link = 105 if fate == Fate.ENCRYPTED_OR_AGGREGATED_WIFI else 1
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


REFUSED = {"107": "Frame Relay", "160": "private use", "230": "802.15.4", "231": "D-Bus", "271": "vsock"}
# tshark counts a frame's outer IP header, though the tunnel holds ARP or the like.
NOT_IP_INSIDE = dict.fromkeys(("suricata-erspan-type-ii.pcap", "tcpdump-vxlan.pcap", "tcpdump-vxlan_port_8472.pcap"), 2)
NOT_IP_INSIDE["tcpdump-big-endian-pptp.pcap"] = 1
COPIES = {
    "pcapng-test202-le.pcapng": 3, "tcpdump-big-endian-pptp.pcap": 8, "tcpdump-erspan-type-ii-2.pcap": 8,
    "zeek-nflog-http.pcap": 2, "zeek-vlan-pcp-dei.pcapng": 6,
}  # fmt: skip


def test_tshark_counts_the_same_packets_in_every_public_capture(shared):
    folder = shared / "conformance/formats"
    cases = list(csv.DictReader((folder / "expected.tsv").read_text().splitlines(), delimiter="\t"))
    assert len(cases) >= 117
    for case in cases:
        name, link = case["file"], case["link_types"]
        if link in REFUSED:
            with pytest.raises(NetSentinelError, match=rf"link type {link} \({REFUSED[link]}\) is not supported"):
                decoded(folder / name)
            continue
        packets, intake = decoded(folder / name)
        read = packets["frames"].sum() + COPIES.get(name, 0)
        assert (read + intake.skipped["not IP"], intake.cut) == (int(case["packets"]), None), name
        assert read + NOT_IP_INSIDE.get(name, 0) == int(case["ip_packets"]), name
        if (
            case["first_ts"] != "-"
            and (packets["frames"] == 1).sum() == len(packets) == int(case["packets"])
            and packets["ts"][0]
        ):
            theirs = [float(case[end]) * 1e6 for end in ("first_ts", "last_ts")]
            assert packets["ts"][[0, -1]] == pytest.approx(theirs, abs=2, rel=0), name


def test_another_link_type_is_named(lab):
    intake = lab.analyze(pcapng([SYN, SYN], link_types=(1, 220))).intake
    assert (intake.skipped, intake.packets) == ({"unsupported link type 220 (USB)": 1}, 1)


@pytest.mark.parametrize(("snap_length", "history"), [(38, "-"), (48, "ShADdFf")])
def test_a_snap_length_that_leaves_the_ports_leaves_the_flow(lab, snap_length, history):
    capture = pcap([]) + snapped([frame for _, frame in exchange(SESSION)], snap_length)
    (row,) = lab.connections(capture)
    assert (row["history"], row["orig_ip_bytes"], row["resp_ip_bytes"]) == (history, "300", "620")
    assert lab.analyze(capture).intake.noted["packets cut off before their TCP flags"] == 8 * (history == "-")


def test_a_routing_header_and_a_home_address_name_the_true_ends(lab):
    home, final = (bytes([0xFD, *bytes(14), last]) for last in (1, 2))
    headers = b"\x3c\2\2\1" + bytes(4) + final + b"\6\2\0\1\1\0\xc9\x10" + home
    (row,) = lab.connections([(0, ip("::8", "::9", 43, headers + SYN6[54:]))])
    assert (row["id.orig_h"], row["id.resp_h"], row["id.resp_p"]) == ("fd00::1", "fd00::2", "80")


class Metered:
    """What comes of some traffic, short of scoring it."""

    def __init__(self, lab, packets):
        lab.input.write_bytes(pcap(packets))
        with Stream(lab.input) as stream:
            reader = CaptureReader([stream])
            events, connections, names = (np.concatenate(column) for column in zip(*reader, strict=True))
        reader.intake.count(Flows(events))
        self.intake, self.names = reader.intake, [name["text"][: name["length"]].tobytes() for name in names]
        connections["id"] = 0
        outer = addresses(connections["ends"], "dst") == FAR.encode()
        self.outer, self.inner = connections[outer], connections[~outer]

    def totals(self):
        return self.intake.flows, self.intake.packets, self.intake.ip_bytes


@pytest.mark.parametrize("tunnel", TUNNELS)
def test_a_tunnel_gives_the_flows_inside_and_counts_each_packet_once(lab, tunnel):
    plain = exchange(SESSION, client="2001:db8::1", server="2001:db8::2")
    plain += [] if "teredo" in tunnel else exchange(SESSION, 1)
    alone, inside = Metered(lab, plain), Metered(lab, [(time, TUNNELS[tunnel](frame)) for time, frame in plain])
    assert np.array_equal(inside.inner, alone.inner) and inside.totals() == alone.totals()
    assert inside.outer["packets"].tolist() == [[len(plain), 0]] * ("udp" in tunnel)


@pytest.mark.parametrize(("depth", "server", "unopened"), [(4, SERVER, 0), (5, FAR, 1), (1500, FAR, 1)])
def test_tunnels_are_opened_to_a_depth_of_four(lab, depth, server, unopened):
    frame = SYN
    for _ in range(depth):
        frame = TUNNELS["ip in ip"](frame)
    assert [row["id.resp_h"] for row in lab.connections([(0, frame)])] == [server]
    assert lab.analyze([(0, frame)]).intake.noted["tunnels left unopened at depth 5"] == unopened


def test_what_only_looks_like_a_tunnel_is_a_flow_of_its_own(lab):
    frames = [TUNNELS[tunnel](DAMAGE[Fate.BAD_IP_VERSION]) for tunnel in ("udp vxlan", "gre")]
    intake = lab.analyze(list(enumerate([*frames, query(b"a.test", sport=2152)]))).intake
    assert (intake.flows, intake.packets, intake.skipped) == (3, 3, {})


@pytest.mark.parametrize(
    "whole",
    [
        tcp(CLIENT, 40000, SERVER, 80, "PA", size=77),
        udp("2001:db8::1", 5000, "2001:db8::2", 6000, bytes(5000)),
        TUNNELS["udp gtp"](tcp(CLIENT, 40000, SERVER, 80, "PA", size=1460)),
        query(b"a.long.name.in.many.pieces.test"),
    ],
    ids=["tcp", "ipv6", "tunnel", "dns"],
)
@pytest.mark.parametrize("order", ["forwards", "backwards", "overlapping", "doubled"])
def test_fragments_make_the_packet_that_they_came_from(lab, whole, order):
    pieces = fragments(whole, 8)
    pieces = {
        "forwards": pieces,
        "backwards": pieces[::-1],
        "overlapping": pieces[1::2] + fragments(whole, 24)[:1] + pieces[4::2],
        "doubled": [piece for piece in pieces for _ in range(2)],
    }[order]
    joined, alone = Metered(lab, [(0, piece) for piece in pieces]), Metered(lab, [(0, whole)])
    assert np.array_equal(joined.inner, alone.inner) and np.array_equal(joined.outer, alone.outer)
    assert joined.names == alone.names
    assert joined.intake.packets == len(set(pieces)) == len(pieces) - joined.intake.skipped["duplicate"]


def test_where_fragments_overlap_the_first_to_come_wins(lab):
    first, second = (query(letter * 50 + b".test") for letter in (b"a", b"b"))
    pieces = [*fragments(first, 8)[3:8:2], *fragments(second, 64)]
    (name,) = Metered(lab, [(0, piece) for piece in pieces]).names
    assert b"bbb" + (b"a" * 8 + b"b" * 8) * 2 + b"a" * 8 + b"b" * 7 + b".test" in name


def test_a_fragment_past_the_largest_datagram_is_skipped(lab):
    assert Metered(lab, [(0, SYN), (1, patched(DATAGRAM, 20, b"\x1f\xff"))]).intake.skipped == {"bad IP length": 1}


def test_fragments_under_a_snap_length(lab):
    (row,) = lab.connections(pcap([]) + snapped(fragments(udp(CLIENT, 1, SERVER, 2, bytes(4000)), 1480), 60))
    assert (row["id.resp_p"], row["orig_ip_bytes"]) == ("2", "4028")


def test_a_flood_of_fragments_that_never_join_is_still_counted(lab):
    whole = udp(CLIENT, 5000, SERVER, 6000, bytes(100))
    packets = [(n / 1000, fragments(whole, 64, n)[n % 2]) for n in range(10_000)] + exchange(">S", 100)
    result = lab.analyze(packets)
    assert (result.intake.packets, result.intake.ip_bytes) == (10_001, 5000 * (108 + 40) + 40)
    assert result.intake.noted["fragmented packets that never became whole"] == 10_000
    assert [(row["id.resp_p"], row["orig_pkts"]) for row in lab.connections(packets)] == [("6000", "5000"), ("80", "1")]


@pytest.mark.parametrize("hosts", [(CLIENT, SERVER), ("2001:db8::1", "2001:db8::2")])
@pytest.mark.parametrize(
    ("delays", "copy"),
    [
        ([0], bytes),
        ([0.004], bytes),
        ([0.00001, 0.0002, 0.0003], bytes),
        ([0.0001], lambda frame: LINKS["vlan"][1](patched(frame, 22 if frame[12] == 8 else 21, b"\x3f"))),
    ],
    ids=["at once", "queued", "four in all", "routed and tagged"],
)
def test_a_mirror_ports_copies_count_once(lab, hosts, delays, copy):
    plain = [*exchange(SESSION, 0, *hosts), (1, icmp(*hosts, 8))]
    plain += [(time, tcp(hosts[0], 40001, hosts[1], 80, "S")) for time in (2, 3, 5)]
    mirrored = Metered(lab, plain + [(time + delay, copy(frame)) for time, frame in plain for delay in delays])
    assert np.array_equal(mirrored.inner, Metered(lab, plain).inner)
    assert mirrored.intake.skipped == {"duplicate": len(plain) * len(delays)}


def test_copies_count_once_in_a_tunnel_that_is_fragmented(lab):
    plain = exchange(SESSION)
    mirrored = [(time, fragments(TUNNELS["erspan 2"](frame), 40, n)) for n, (time, frame) in enumerate(plain * 2)]
    joined = Metered(lab, [(time, piece) for time, pieces in mirrored for piece in pieces])
    assert np.array_equal(joined.inner, Metered(lab, plain).inner)
    assert joined.intake.packets == joined.intake.skipped["duplicate"]


def test_copies_that_begin_late_count_once(lab):
    clean = [(n / 10**4, tcp(CLIENT, 40001, SERVER, 80, "A", ack=n)) for n in range(70_000)]
    assert lab.analyze(clean + exchange(SESSION, 8) * 2).intake.skipped == {"duplicate": 8}


def test_retransmissions_and_duplicate_acks_are_no_copies(lab):
    packets = exchange(">S <SA >A >PA:100 <A <A <A")
    packets += [(0.007, packets[3][1]), (0.3, packets[3][1])]
    packets += [(1, patched(DATAGRAM, 18, bytes([0, ident]))) for ident in (1, 2)]
    intake = lab.analyze(packets).intake
    assert (intake.packets, intake.skipped) == (11, {})


@pytest.mark.parametrize("frame", [SYN, DATAGRAM, fragments(DATAGRAM, 8)[1]], ids=["syn", "udp", "fragment"])
@pytest.mark.parametrize("rate", [100, 1000, 10**6])
def test_a_flood_of_identical_packets_counts_in_full(lab, frame, rate):
    times = np.random.default_rng(1).exponential(1 / rate, 2000).cumsum()
    intake = Metered(lab, [(time, frame) for time in times]).intake
    assert (intake.packets, intake.skipped) == (2000, {})


def test_a_capture_played_twice_has_no_copies(lab):
    packets = exchange(SESSION) + exchange(SESSION, 20)
    assert lab.analyze(pcap(packets * 2, sort=False)).intake.packets == 32


def test_damage_never_reads_out_of_bounds(pytestconfig):
    subprocess.run([sys.executable, pytestconfig.rootpath / "benchmarks/fuzz_captures.py", "--rounds=2"], check=True)
