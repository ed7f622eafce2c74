"""Names from packets, and what they tell of flows."""

import base64
import gzip
import hashlib
import ipaddress
import struct

import dpkt
import numpy as np
import pytest
from frames import RESOLVER, A, answer, hello, message, query, request, segment
from traffic import CLIENT, SERVER, exchange, host, pcap, udp

from netsentinel.capture.reader import CaptureReader
from netsentinel.compiled.state import snapshot
from netsentinel.flows.fields import Flows
from netsentinel.flows.names import NAME, Kind, set_texts
from netsentinel.names.stage import Names
from netsentinel.names.texts import Domains
from netsentinel.support.stream import Stream

OTHER = "10.0.0.2"
NULL, PTR, MX, TXT = 10, 12, 15, 16


def batches(path, batch_size=1000):
    with Stream(path) as stream:
        return list(CaptureReader([stream], batch_size=batch_size))


def address(name, role):
    whole = ipaddress.IPv6Address(struct.pack(">qq", name[f"{role}_hi"], name[f"{role}_lo"]))
    return str(whole.ipv4_mapped or whole)


def extracted(path):
    return [
        (
            Kind(name["kind"]),
            name["text"][: name["length"]].tobytes(),
            address(name, "client"),
            address(name, "address"),
        )
        for batch in batches(path)
        for name in batch.names
    ]


def observed(path, batch_size=1000, **options):
    """The stage, and every event's columns."""
    names, parts = Names(**options), []
    for batch in batches(path, batch_size):
        parts.append(Flows(batch.events))
        names.observe(batch.names, parts[-1])
    fields = ("name", "nameless", "queries", "data_queries", "query", "dst_port")
    return names, {field: np.concatenate([flows[field] for flows in parts]) for field in fields}


@pytest.fixture
def saved(lab):
    def save(packets):
        lab.input.write_bytes(pcap(packets))
        return lab.input

    return save


def test_each_kind_of_name(saved):
    over_tcp = b"".join(struct.pack(">H", len(message(name))) + message(name) for name in (b"a.test", b"b.test"))
    frames = [
        query(b"WwW.Caf\xe9.test"),
        answer(b"www.test", "192.0.2.1", "2001:db8::1"),
        segment(over_tcp, port=53),
        segment(hello("Secure.test")),
        segment(request(b" Plain.test.:8080 ")),
        udp(CLIENT, 5353, "224.0.0.251", 5353, message(b"printer.local")),
        segment(b"POST / HTTP/1.0\r\n\r\nHost: body.test\r\n"),
    ]
    assert extracted(saved(list(enumerate(frames)))) == [
        (Kind.QUERY, b"www.caf\xe9.test", CLIENT, "::"),
        (Kind.ANSWER, b"www.test", CLIENT, "192.0.2.1"),
        (Kind.ANSWER, b"www.test", CLIENT, "2001:db8::1"),
        (Kind.QUERY, b"a.test", CLIENT, "::"),
        (Kind.QUERY, b"b.test", CLIENT, "::"),
        (Kind.TLS, b"secure.test", CLIENT, SERVER),
        (Kind.HTTP, b"plain.test", CLIENT, SERVER),
    ]


def test_a_name_that_is_cut_short_or_loops_is_no_name(saved):
    frames = [segment(whole[:n]) for whole in (hello("whole.test"), request(b"whole.test")) for n in range(1, 400)]
    frames += [udp(CLIENT, 5000, RESOLVER, 53, message(b"whole.test")[:n]) for n in range(30)]
    frames.append(udp(CLIENT, 5000, RESOLVER, 53, message(b"x")[:12] + b"\xc0\x0c\0\1\0\1"))
    found = extracted(saved(list(enumerate(frames))))
    assert {(kind, text) for kind, text, *_ in found} == {(k, b"whole.test") for k in (Kind.TLS, Kind.HTTP, Kind.QUERY)}


def dpkt_names(packet):
    transport, payload = packet.data, packet.data.data
    src, dst = map(dpkt.utils.inet_to_str, (packet.src, packet.dst))
    if isinstance(transport, dpkt.udp.UDP) and 53 in (transport.sport, transport.dport):
        dns = dpkt.dns.DNS(payload)
        asked = dns.qd[0].name.lower().encode()
        records = [dpkt.utils.inet_to_str(record.rdata) for record in dns.an if record.type in (A, 28)]
        return [(Kind.ANSWER, asked, dst, each) for each in records] if dns.qr else [(Kind.QUERY, asked, src, "::")]
    if isinstance(transport, dpkt.tcp.TCP) and payload[:2] == b"\x16\3" and payload[5:6] == b"\1":
        extensions = getattr(dpkt.ssl.TLSHandshake(dpkt.ssl.TLSRecord(payload).data).data, "extensions", [])
        return [(Kind.TLS, data[5:], src, dst) for kind, data in extensions if kind == 0]
    if isinstance(transport, dpkt.tcp.TCP) and payload.startswith((b"GET ", b"POST ")):
        headers = dpkt.http.parse_headers(dpkt.compat.BytesIO(payload.partition(b"\n")[2].rpartition(b"\n")[0]))
        return [(Kind.HTTP, headers["host"].partition(":")[0].encode(), src, dst)]
    return []


@pytest.mark.parametrize("capture", ["http_espn.pcapng", "wechat.pcap", "skype.pcap", "dns_exfiltration.pcap"])
def test_dpkt_finds_the_same_names(shared, capture):
    path = shared / f"labelled/captures/{capture}.gz"
    with gzip.open(path) as file:
        packets = [dpkt.ethernet.Ethernet(frame).data for _, frame in dpkt.pcap.UniversalReader(file)]
    carriers = [packet for packet in packets if getattr(packet, "p", None) in (6, 17)]
    assert extracted(path) == [name for packet in carriers for name in dpkt_names(packet)] != []


def test_a_flow_takes_its_own_clients_name_before_anybodys(saved):
    packets = [*exchange(">S", 0, port=1), (10, answer(b"mine.test", SERVER))]
    packets += [(11, answer(b"theirs.test", SERVER, client=OTHER)), *exchange(">S", 20, port=2)]
    packets += [*exchange(">S", 30, client="10.0.0.3", port=3), *exchange(">S", 40, server="192.0.2.9", port=4)]
    packets += [*exchange(">S <SA >A", 50, port=5), (54, segment(hello("stated.test"), port=5))]
    packets += [(60, answer(b"later.test", SERVER)), (70, segment(request(b"10.0.1.1:80"), port=6))]
    packets += [
        (80, segment(request(b"[::1]"), port=7)),
        *exchange(">S", 90_000, port=8),
        *exchange(">S", 90_001, port=9),
    ]
    names, columns = observed(saved(packets))
    chosen = columns["dst_port"] < 10
    assert [names.text(name) for name in columns["name"][chosen]] == [
        *(None, "mine.test", "theirs.test", None),
        *["stated.test"] * 5,
    ]
    np.testing.assert_array_equal(columns["nameless"][chosen], [np.nan, 0, 0, 1, 0, 0, 0, 0, 0])


def digest(number, length=32):
    return hashlib.sha512(b"%d" % number).hexdigest()[:length].encode()


@pytest.mark.parametrize(
    ("name", "kind", "data"),
    [
        (digest(1, 60) + b".t.test", A, True),
        (base64.b32encode(digest(2, 30)) + b".t.test", A, True),
        (b".".join([b"abcdefg"] * 14), A, True),
        (digest(3, 18) + b".t.test", TXT, True),
        (b"\xe1\xf2a\xc3\xd4.t.test", A, True),
        (b"paaq.t.test", NULL, True),
        (digest(4) + b".safeframe.googlesyndication.com", A, False),
        (b"r4---sn-4g5e6nsz.GoOgLeViDeO.cOm", A, False),
        (b"internal-frontend-production-1234567890.eu-central-1.elb.amazonaws.com", A, False),
        (ipaddress.ip_address("2001:db8::1").reverse_pointer.encode(), PTR, False),
        (b"selector1._domainkey.internationalshipping.test", TXT, False),
        (b"thelongestcompanyname.test", MX, False),
    ],
)
def test_what_looks_like_data(saved, name, kind, data):
    _, columns = observed(saved([(0, query(name, kind)), (1, query(name.swapcase(), kind))]))
    assert (columns["queries"].tolist(), columns["data_queries"].tolist()) == ([2], [data])


@pytest.mark.parametrize(
    ("capture", "least", "most"),
    [("dns-tunnel-iodine.pcap", 200, 222), ("dns_exfiltration.pcap", 140, 150)]
    + [(benign, 0, 0) for benign in ("http_espn.pcapng", "wechat.pcap", "skype.pcap")],
)
def test_public_tunnels_carry_data_and_benign_captures_none(shared, capture, least, most):
    _, columns = observed(shared / f"labelled/captures/{capture}.gz")
    assert least <= columns["data_queries"].sum() <= most and columns["queries"].sum() >= 14


def test_texts_are_safe_to_print_and_match_domains(saved):
    packets = [(0, query(b"\x1b[2J\xff\n\xfe.av.test")), (10, segment(request(b"www.example.test")))]
    names, columns = observed(saved(packets))
    ids = np.array([columns["query"][0], columns["name"][1], 0])
    assert names.text(ids[0]) == r"\x1b[2j\xff\n\xfe.av.test"
    assert names.under(ids, Domains.of(["AV.test.", "ample.test"])).tolist() == [1, 0, 0]
    assert names.under(ids, Domains.of(["example.test", "www.example.test"])).tolist() == [0, 2, 0]


def busy_traffic():
    """Look-ups, a tunnel, and reused ports, which send events out early."""
    random, packets = np.random.default_rng(1), []
    for n, time in enumerate(np.sort(random.uniform(0, 300, 1500))):
        server = host(int(random.integers(400)))
        packets += [(time, answer(b"host%d.test" % n, server)), (time, query(digest(n, 60) + b".test", sport=n % 9))]
        packets += exchange(">S <RA", time + random.uniform(-7, 7), server=server, initial=n)
        packets += exchange(">S <RA", time, initial=n) if n % 20 < 2 else []
    return packets


@pytest.mark.parametrize("capacity", [64, 1 << 16])
def test_batch_size_changes_nothing(saved, capacity):
    path = saved(busy_traffic())
    names, whole = observed(path, 30_000, capacity=capacity)
    assert whole["data_queries"].sum() == 1500 and (names.evictions > 0) == (capacity == 64)
    for batch_size in (1, 37):
        np.testing.assert_equal(observed(path, batch_size, capacity=capacity)[1], whole)


def test_a_checkpoint_changes_nothing(saved):
    path, names, found = saved(busy_traffic()), Names(capacity=1024), []
    for batch in batches(path, 100):
        state, names = snapshot(names), Names(capacity=1024)
        names.restore(state)
        names.observe(batch.names, flows := Flows(batch.events))
        found.append(flows["name"])
    assert np.concatenate(found).tolist() == observed(path, capacity=1024)[1]["name"].tolist()


def test_a_name_in_use_outlasts_the_ring_and_a_forgotten_one_is_never_misread(saved):
    packets = [(0, answer(b"kept.test", SERVER)), (0, answer(b"lost.test", OTHER)), *exchange(">S", 1, server=OTHER)]
    for n in range(1, 300):
        packets += [(6 * n, answer(b".".join([digest(n, 60)] * 4), "192.0.2.1")), *exchange(">S", 6 * n)]
    names, columns = observed(saved(packets), capacity=1024)
    first, *_, last = columns["name"][columns["dst_port"] == 80]
    assert first and (names.text(first), names.text(last)) == (None, "kept.test")


def test_set_texts_tidies():
    names = np.zeros(2, NAME)
    set_texts(names, np.array([b"WWW.Test.", b"x" * 300]))
    assert [name["text"][: name["length"]].tobytes() for name in names] == [b"www.test", b"x" * 255]
