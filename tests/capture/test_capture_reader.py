"""Several captures as one, and filters."""

import ctypes
from random import Random

import numpy as np
import pytest
from frames import DATAGRAM, LINKS, SYN, SYN6, TUNNELS, fragments, pcapng
from traffic import CLIENT, SERVER, SESSION, START, browsing, exchange, icmp, ip, pcap, udp

from netsentinel import NetSentinelError
from netsentinel.capture.reader import CaptureReader, first_time
from netsentinel.support.stream import HEAD, Stream


def reader_of(folder, captures, **options):
    def streams():
        for number, capture in enumerate(captures):
            (path := folder / f"ring{number}").write_bytes(capture)
            with Stream(path) as stream:
                yield stream

    return CaptureReader(streams(), sum(map(len, captures)), **options)


def connections(reader):
    return np.concatenate([batch.connections for batch in reader])


def test_a_ring_gives_what_one_file_gives(tmp_path):
    packets = sorted(browsing(20))
    ring = reader_of(tmp_path, [pcap(packets[first : first + 13]) for first in range(0, len(packets), 13)])
    assert (connections(ring) == connections(reader_of(tmp_path, [pcap(packets)]))).all()
    assert (ring.progress(), ring.intake.cut) == (1, None)


def test_a_flow_crosses_formats_and_a_cut_costs_only_the_rest_of_its_file(tmp_path):
    frames = [frame for _, frame in exchange(SESSION)]
    ring = reader_of(tmp_path, [pcapng(frames[:4])[:-9], pcap([(3 - START, frame) for frame in frames[3:]])])
    assert connections(ring)["packets"].tolist() == [[5, 3]]
    assert (ring.intake.format, ring.intake.cut) == ("pcap and pcapng", "ring0: the file is cut off after packet 3")


def test_first_time():
    assert first_time(pcap([(1.5, SYN + bytes(100_000))])[:HEAD]) == (START + 1.5) * 10**6
    assert first_time(pcapng([]) + pcapng([SYN], ">")) == 0
    assert [first_time(head) for head in (pcap([]), pcap([(0, SYN)])[:30], pcapng([]), pcapng([SYN])[:14])] == [
        None
    ] * 4


@pytest.fixture
def libpcap():
    try:
        from scapy.libs import winpcapy
    except OSError:
        pytest.skip("libpcap is not installed")
    return winpcapy


@pytest.mark.parametrize(
    "expression",
    [
        "tcp port 80 and not host 2001:db8::1",
        "udp portrange 50-60 or icmp",
        "tcp[tcpflags] & (tcp-syn|tcp-fin) != 0",
        "ip[2:2] - ((ip[0] & 0xf) << 2) - ((tcp[12] & 0xf0) >> 2) > 99",
        "(len * 3 + ip[9]) % 7 ^ 1 >= 4 or -ip[9] = 0xffffffef",
        "100 / tcp[13] | 1 = 5 or 100 / ip[1] = 1",
        "vlan 5 and tcp",
        "ip6 protochain 6",
        "ether[200] = 0",
    ],
)
def test_filters_pass_what_libpcap_passes(tmp_path, libpcap, expression):
    from scapy.arch.common import compile_filter

    frames = [frame for _, frame in exchange(SESSION)] + [SYN6, DATAGRAM, udp(CLIENT, 53, SERVER, 9)]
    frames += [icmp(CLIENT, SERVER, 8), LINKS["vlan"][1](SYN), ip("::1", "::2", 60, b"\6" + bytes(7) + SYN6[54:])]
    program = compile_filter(expression, linktype=1)
    theirs = [
        number
        for number, frame in enumerate(frames)
        if libpcap._lib.bpf_filter(program.bf_insns, ctypes.c_char_p(frame), len(frame), len(frame))
    ]
    reader = reader_of(tmp_path, [pcapng(frames)], bpf=expression)
    assert [ts // 10**6 for some in reader.packets() for ts in some.packets["ts"]] == theirs != []
    assert reader.intake.skipped == {"filtered out": len(frames) - len(theirs)}


@pytest.mark.parametrize("link", ["cooked", "cooked 2", "raw", "loopback", "openbsd loopback", "cisco hdlc"])
def test_filters_on_other_link_types(tmp_path, libpcap, link):
    link_type, wrap = LINKS[link]
    capture = pcapng([wrap(frame) for frame in (SYN, DATAGRAM, SYN6)], link_types=(link_type,))
    assert connections(reader_of(tmp_path, [capture], bpf="tcp port 80"))["ip_bytes"].tolist() == [[40, 0], [60, 0]]


def test_a_filter_is_compiled_for_each_interface(tmp_path, libpcap):
    capture = pcapng([SYN, SYN[14:], DATAGRAM, DATAGRAM[14:]], link_types=(1, 101))
    assert [len(some.packets) for some in reader_of(tmp_path, [capture], bpf="udp").packets()] == [2]
    with pytest.raises(NetSentinelError, match="syntax error"):
        list(reader_of(tmp_path, [capture], bpf="port and"))


def test_batch_size_and_rotation_change_nothing_in_tunnels_fragments_and_copies(tmp_path):
    random, packets = Random(1), []
    for number, (time, frame) in enumerate(sorted(browsing(100))):
        pieces = fragments(random.choice(list(TUNNELS.values()))(frame), random.choice([48, 2000]), number)
        packets += [(time, piece) for piece in pieces for _ in range(random.choice([0, 1, 1, 1, 2, 6]))]

    def outcome(per_file, batch_size):
        files = [pcap(packets[first : first + per_file]) for first in range(0, len(packets), per_file)]
        reader = reader_of(tmp_path, files, batch_size=batch_size)
        return [np.concatenate(column) for column in zip(*reader, strict=True)], reader.intake

    (whole, intake), (split, same_intake) = outcome(len(packets), 30_000), outcome(97, 3)
    assert all(map(np.array_equal, whole, split)) and intake == same_intake
    assert intake.skipped["duplicate"] and intake.noted["fragmented packets that never became whole"]
