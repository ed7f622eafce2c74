"""Capturing from veth pairs between namespaces of our own."""

import contextlib
import socket
import struct
from fcntl import ioctl
from pathlib import Path

import numpy as np
import pytest
from frames import TUNNELS, fragments, patched
from sensors import Wire, until, why_no_wire
from traffic import CLIENT, SERVER, SESSION, exchange, host, icmp, ip, tcp, udp

from netsentinel.flows.records import State
from netsentinel.live.packets.interface import Interface
from netsentinel.live.packets.ring import Rings
from netsentinel.live.packets.tap import Tap
from netsentinel.live.steady import SteadyClock
from netsentinel.support.errors import NetSentinelError
from netsentinel.support.times import DAY, SECOND

QUIC = (443).to_bytes(2)

needs_wire = pytest.mark.skipif(bool(why_no_wire()), reason=str(why_no_wire()))


@pytest.fixture
def wire(tmp_path):
    with Wire(tmp_path, links=2, mtu=9000) as wire, wire.inside(wire.near):
        yield wire


@contextlib.contextmanager
def sender(wire, link=0):
    with wire.inside(wire.far):
        raw = socket.socket(socket.AF_PACKET, socket.SOCK_RAW, 0)
        raw.bind((f"out{link}", 0))
    with raw:
        yield raw.send


@contextlib.contextmanager
def tapping(*names, **options):
    with Tap(names, **options) as tap:
        tap.rehearse()
        tap.start({})
        yield tap


def connections(tap):
    return np.concatenate([batch.connections for batch in tap.finish()])


def ports(tap):
    return sorted(connections(tap)["ends"]["dst_port"].tolist())


def probe(port):
    return tcp(CLIENT, 40000, SERVER, port, "S")


def read_into(seen, rings):
    """Each frame, with its length on the wire."""
    seen += [(rings.data[row["begin"] : row["end"]].tobytes(), row["wire_length"]) for row in rings.read(0)[0]]
    return len(seen)


def tagged(frame, *tags):
    return frame[:12] + b"".join(struct.pack(">HH", *tag) for tag in tags) + frame[12:]


@needs_wire
def test_frames_come_out_as_they_were_sent_while_the_ring_goes_round(wire):
    tags = [(), ((0x8100, 5),), ((0x8100, 0),), ((0x88A8, 0xE007), (0x8100, 9))]
    sent = [tagged(udp(host(n), 1, SERVER, 2, bytes([n % 256]) * (n % 8000)), *tags[n % 4]) for n in range(0, 9000, 3)]
    with contextlib.closing(Interface("tap0", 16)) as interface, sender(wire) as send:
        rings, seen = Rings([interface.socket.fileno()], [interface.link_type], 16), []
        read_into(seen, rings)
        assert interface.listen() is None
        assert "promiscuity 1" in wire.ip(wire.near, "-details link show tap0")
        for frame in sent:
            send(frame)
            read_into(seen, rings)
        until(lambda: read_into(seen, rings) >= len(sent))
        assert seen == [(frame, len(frame)) for frame in sent]
        assert interface.take_drops() == 0


@needs_wire
def test_two_directions_on_two_interfaces_are_merged_in_order(wire):
    with tapping("tap0", "tap1") as tap, sender(wire, 0) as out, sender(wire, 1) as back:
        for port in range(300):
            packets = exchange(SESSION.replace(":500", ":8000"), sport=10_000 + port)
            for step, (_, frame) in zip(SESSION.split(), packets, strict=True):
                (out if step[0] == ">" else back)(frame)
        found = connections(tap)
    assert len(found) == 300
    assert {(row["state"], row["history"].tobytes().strip(b"\0")) for row in found} == {(State.SF, b"ShADdFf")}


@needs_wire
@pytest.mark.parametrize(
    ("bpf", "passed"), [("not port 2", [1, 3]), ("port 3", [3]), ("vlan 7", [2]), ("vlan and port 3", [3])]
)
def test_filters(wire, bpf, passed):
    with tapping("tap0", bpf=bpf) as tap, sender(wire) as send:
        for frame in (probe(1), tagged(probe(2), (0x8100, 7)), tagged(probe(3), (0x8100, 8))):
            send(frame)
        assert ports(tap) == passed


def segment(payload, hosts=(CLIENT, SERVER), port=80, options=0):
    header = struct.pack(">HHIIBBHI", 40000, port, 1, 1, 5 + options // 4 << 4, 0x10, 8192, 0)
    return ip(*hosts, 6, header + bytes(options) + payload)


@needs_wire
@pytest.mark.parametrize("bpf", [None, "not port 2"])
def test_only_bulk_data_is_trimmed(wire, bpf):
    data, six, teredo = bytes(1000), ("2001:db8::1", "2001:db8::2"), ("2001::1", "2001:db8::2")
    bulk = [
        segment(data),
        segment(data, options=40),
        udp(CLIENT, 443, SERVER, 1, data),
        udp(CLIENT, 1, SERVER, 443, data),
    ]
    cut_at = dict.fromkeys(bulk, 114) | {segment(data, six): 134, tagged(segment(data), (0x8100, 7)): 118}
    cut_at[patched(segment(data), 14, b"\x4f")] = 154  # IP options
    whole = [
        *(segment(start + data, hosts, options=options) for start in (b"GET ", b"PATCH", b"\x16\x03")
          for hosts in ((CLIENT, SERVER), six) for options in (0, 12, 40)),
        *(segment(bytes(size), options=40) for size in range(61)),
        segment(data, port=53), udp(CLIENT, 53, SERVER, 443, data), icmp(CLIENT, SERVER, 8) + data,
        *fragments(segment(data), 504), *(wrap(segment(data)) for wrap in TUNNELS.values()),
        *(patched(wrap(segment(data)), 34, QUIC) for name, wrap in TUNNELS.items() if name.startswith("udp")),
        *(udp(CLIENT, 1, SERVER, 443, segment(data, hosts)[14:]) for hosts in (teredo, teredo[::-1])),
    ]  # fmt: skip
    with contextlib.closing(Interface("tap0", 16)) as interface, sender(wire) as send:
        rings, seen = Rings([interface.socket.fileno()], [interface.link_type], 16), []
        interface.set_filter(bpf)
        interface.listen()
        for frame in (*cut_at, *whole):
            send(frame)
        until(lambda: read_into(seen, rings) >= len(cut_at) + len(whole))
    assert seen == [(frame[: cut_at.get(frame)], len(frame)) for frame in (*cut_at, *whole)]


@needs_wire
def test_trimming_loses_no_frame_whatever_its_headers_claim(wire):
    sent = [
        patched(patched(frame, 14, bytes([0x40 | words])), 14 + 4 * words + 12, b"\xf0")[:size]
        for frame in (segment(bytes(200)), udp(CLIENT, 443, SERVER, 443, QUIC * 100))
        for words in (0, 5, 15)
        for size in range(14, 200)
    ]
    with contextlib.closing(Interface("tap0", 16)) as interface, sender(wire) as send:
        interface.set_filter(None)
        interface.listen()
        for frame in sent:
            send(frame)
        assert (interface.take_drops(), interface.arrived) == (0, len(sent))


@needs_wire
def test_a_filter_with_long_jumps(wire):
    with tapping("tap0", bpf=" or ".join(f"host {host(n)}" for n in range(150))) as tap, sender(wire) as send:
        for port in (0, 149, 150):
            send(segment(bytes(1000), (host(port), SERVER), port))
        assert ports(tap) == [0, 149]


@needs_wire
def test_a_fragmented_packet_does_not_wait_for_the_next_frame(wire):
    with tapping("tap0") as tap, sender(wire) as send:
        for piece in fragments(udp(CLIENT, 1, SERVER, 2, bytes(1000)), 504):
            send(piece)
        until(lambda: any(len(batch.events) for batch in tap.poll()), 20)


@needs_wire
def test_every_packet_is_either_received_or_counted_as_dropped(wire):
    with Tap(["tap0"], ring_megabytes=4) as tap, sender(wire) as send:
        tap._check_interfaces()  # the ring fills while nothing empties it
        for port in range(2000):
            send(udp(CLIENT, 1, SERVER, port, bytes(8000)))
        tap.start({})
        assert len(ports(tap)) == tap.received == 2000 - tap.dropped < 1000


@needs_wire
def test_capture_outlasts_its_interface(wire):
    def pause(words, trouble, remedy):
        wire.ip(wire.near, words)
        until(lambda: trouble in tap.troubles.get("tap1", ""))
        remedy()
        until(lambda: not tap.troubles)

    with tapping("tap1") as tap:
        pause("link set tap1 down", "is down", lambda: wire.ip(wire.near, "link set tap1 up"))
        with sender(wire, 1) as send:
            send(probe(1))
        pause("link delete tap1", "has gone", lambda: wire.plug(1))
        with sender(wire, 1) as send:
            send(probe(2))
        assert "promiscuity 1" in wire.ip(wire.near, "-details link show tap1")
        assert ports(tap) == [1, 2]


@needs_wire
def test_each_interface_has_a_pulse_of_its_own(wire):
    with tapping("tap0", "tap1") as tap, sender(wire, 1) as send:
        send(probe(1))
        until(lambda: list(tap.pulses().values()) == [0, 1])


@needs_wire
def test_loopback_packets_count_once(wire):
    with tapping("lo") as tap, socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as own:
        own.bind(("127.0.0.1", 7000))
        own.sendto(b"hello", ("127.0.0.1", 7000))
        assert ports(tap) == [7000]
        assert tap.received == 1


@needs_wire
def test_a_link_without_ethernet(wire):
    with Path("/dev/net/tun").open("r+b", buffering=0) as tunnel:
        ioctl(tunnel, 0x400454CA, struct.pack("16sH22x", b"vpn0", 0x1001))  # TUNSETIFF, with bare IP packets
        wire.ip(wire.near, "link set vpn0 up")
        with tapping("vpn0", bpf="port 2") as tap:
            for port in (1, 2):
                tunnel.write(probe(port)[14:])
            assert ports(tap) == [2]


@needs_wire
def test_mistakes_come_with_their_remedy(wire):
    with pytest.raises(NetSentinelError, match="no interface eth9; give -i one of lo, tap0, tap1"):
        Tap(["eth9"])
    for bpf in ("port port", "vlan port", "ip protochain 6"):
        with pytest.raises(NetSentinelError, match="BPF"):
            Tap(["tap0"], bpf)


@needs_wire
@pytest.mark.parametrize("step", [-400 * DAY, -5 * SECOND, 400 * DAY])
def test_a_step_of_the_clock_does_not_end_or_split_a_flow(wire, monkeypatch, step):
    """The machine's own clock is not ours to set, so the timestamps are moved as they leave the ring."""
    read, shift = Rings.read, [0]

    def shifted(rings, now):
        frames, more = read(rings, now - shift[0])
        frames["ts"] += shift[0]
        return frames, more

    monkeypatch.setattr(Rings, "read", shifted)
    with tapping("tap0") as tap, sender(wire) as send:
        for number, (_, frame) in enumerate(exchange(SESSION)):
            if number == 4:
                until(lambda: tap.received == 4)
                shift[0] = step
            send(frame)
        (found,) = connections(tap)
        assert found["state"] == State.SF
        assert 0 < found["duration"] < 60 * SECOND
        assert tap.oddities() == {"steps of the clock": 1}


@pytest.mark.parametrize("step", [0, -DAY, -3 * SECOND, 3 * SECOND, DAY])
def test_the_steady_clock_keeps_real_time_through_a_step(step):
    up = [0]
    clock = SteadyClock(wall=lambda: DAY * 1000, up=lambda: up[0])
    for second in range(10):
        real = second * SECOND + np.arange(1, 11) * SECOND // 10
        up[0] = int(real[-1])
        clocks = clock.place(DAY * 1000 + real + step * (second >= 5), fresh=True)
        assert (clocks - DAY * 1000 == real).all()
    assert clock.steps == bool(step)


@pytest.mark.parametrize(("downtime", "counted"), [(SECOND, SECOND), (-DAY, 0), (900 * DAY, 7 * DAY)])
def test_the_steady_clock_carries_on_after_a_restart(downtime, counted):
    assert SteadyClock((50, 1000 * DAY), wall=lambda: 1000 * DAY + downtime, up=lambda: 7).now() == 50 + counted
