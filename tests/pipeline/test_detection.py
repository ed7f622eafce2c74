"""One attack is one incident, rightly named, and ordinary traffic is none."""

import polars as pl
import pytest
from traffic import CLIENT, SERVER, SESSION, browsing, exchange, host, icmp, pcap, scan, syn_flood, tcp, udp

from netsentinel import analyze
from netsentinel.capture.meter import FlowMeter
from netsentinel.capture.reader import CaptureReader
from netsentinel.flows.names import NO_NAMES
from netsentinel.incidents.tracker import Tracker
from netsentinel.rules.loader import load_rules
from netsentinel.scoring.scorer import Scorer
from netsentinel.settings.model import Settings
from netsentinel.support.stream import Stream
from netsentinel.support.times import SECOND

PORTS = range(1000, 1200)
RESPONSE = b"\0\1\x81\x80" + bytes(400)


def paced(frames, rate, time=0):
    return [(time + number / rate, frame) for number, frame in enumerate(frames)]


def sweep(hosts, script=">S", pace=0.01, port=445):
    return [p for n, server in enumerate(hosts) for p in exchange(script, n * pace, server=server, port=port)]


def alerts(result):
    return [f"{alert.behaviour}: {alert.sentence}" for alert in result.alerts]


SUBNET = [host(n, "10.5.0.0") for n in range(1, 201)]
SCAN = "port-scan: 10.0.0.1 probed 200 ports on 10.0.1.1; none answered"
ATTACKS = {
    "syn scan": (lambda: scan(PORTS), SCAN),
    "filtered scan": (lambda: scan(PORTS, script=">S"), SCAN),
    "fin scan": (lambda: scan(PORTS, script=">F <RA"), SCAN),
    "xmas scan": (lambda: scan(PORTS, script=">FPU"), SCAN),
    "null scan": (lambda: scan(PORTS, script="> <RA"), SCAN),
    "ack scan": (lambda: scan(PORTS, script=">A <R"), SCAN),
    "slow scan": (lambda: scan(PORTS, pace=15), SCAN),
    "udp scan and its errors": (
        lambda: paced(
            [f for port in PORTS for f in (udp(CLIENT, 999, SERVER, port, b""), icmp(SERVER, CLIENT, 3, 3))], 99
        ),
        SCAN,
    ),
    "udp scan from port 53": (lambda: paced([udp(CLIENT, 53, SERVER, port, b"") for port in PORTS], 99), SCAN),
    "connect scan": (
        lambda: scan(PORTS) + scan([22, 80], 0.1, 1, ">S <SA >A >RA"),
        "port-scan: 10.0.0.1 probed 202 ports on 10.0.1.1; 2 answered",
    ),
    "sweep whose last host answers": (
        lambda: sweep(SUBNET) + exchange(">S <SA >R", 2, server="10.5.0.254", port=445),
        "host-sweep: 10.0.0.1 swept 201 hosts on port 445/tcp; 1 answered",
    ),
    "sweep with decoys": (
        lambda: [p for n in range(8) for m, to in enumerate(SUBNET) for p in exchange(">S", m / 99, host(n), to, 445)],
        "host-sweep: 8 sources swept 200 hosts on port 445/tcp; none answered",
    ),
    "botnet on a subnet": (
        lambda: paced([tcp(host(n % 101), 1024 + n, SUBNET[n % 12], 80, "S") for n in range(30_000)], 10_000),
        "flood: 101 sources flooded 12 hosts on port 80/tcp with 30,000 flows",
    ),
    "few reflectors on random ports": (
        lambda: paced([udp(host(n % 60), 11211, SERVER, 21_000 + n, RESPONSE) for n in range(12_000)], 5000),
        "flood: 60 sources flooded 10.0.1.1 on 12,000 ports with 12,000 flows",
    ),
    "ipv6 scan": (
        lambda: scan(PORTS, client="2001:db8::1", server="2001:db8::2"),
        "port-scan: 2001:db8::1 probed 200 ports on 2001:db8::2; none answered",
    ),
    "scan as fast as a flood": (
        lambda: scan(range(1, 20_001), pace=0.0001),
        "port-scan: 10.0.0.1 probed 20,000 ports on 10.0.1.1; none answered",
    ),
    "scan of a subnet": (
        lambda: [p for n, server in enumerate(SUBNET[:60]) for p in scan(range(1, 101), n, server=server)],
        "port-scan: 10.0.0.1 probed 100 ports on 60 hosts; none answered",
    ),
    "scan with decoys": (
        lambda: [p for n in range(8) for p in scan(PORTS, n / 1000, client=host(n))],
        "port-scan: 8 sources probed 200 ports on 10.0.1.1; none answered",
    ),
    "sweep": (lambda: sweep(SUBNET), "host-sweep: 10.0.0.1 swept 200 hosts on port 445/tcp; none answered"),
    "slow sweep": (
        lambda: sweep(SUBNET, pace=15),
        "host-sweep: 10.0.0.1 swept 200 hosts on port 445/tcp; none answered",
    ),
    "ping sweep": (
        lambda: paced([icmp(CLIENT, h, 8) for h in SUBNET] + [icmp(h, CLIENT, 0) for h in SUBNET[5:50:5]], 200),
        "host-sweep: 10.0.0.1 swept 200 hosts on ICMP; 9 answered",
    ),
    "worm, and the errors that it draws": (
        lambda: (
            sweep([host(n * 999) for n in range(3000)], pace=0.001, port=23)
            + paced([icmp(host(n * 999), CLIENT, 3, 1) for n in range(3000)], 1000, 0.01)
        ),
        "host-sweep: 10.0.0.1 swept 3,000 hosts on port 23/tcp; none answered",
    ),
    "forged syn flood": (
        lambda: syn_flood(3000),
        "flood: 3,000 sources flooded 10.0.1.1 on port 80/tcp with 3,000 flows",
    ),
    "syn flood that is answered": (
        lambda: syn_flood(3000, script=">S <SA"),
        "flood: 3,000 sources flooded 10.0.1.1 on port 80/tcp with 3,000 flows",
    ),
    "syn flood in waves": (
        lambda: syn_flood(3000) + syn_flood(3000, time=200),
        "flood: 3,000 sources flooded 10.0.1.1 on port 80/tcp with 6,000 flows",
    ),
    "syn flood from one host": (
        lambda: paced([tcp(CLIENT, 1024 + n, SERVER, 80, "S") for n in range(3000)], 1000),
        "flood: 10.0.0.1 flooded 10.0.1.1 on port 80/tcp with 3,000 flows",
    ),
    "dns reflection": (
        lambda: paced([udp(host(n % 700), 53, SERVER, 30000 + n, RESPONSE) for n in range(3000)], 1000),
        "flood: 700 sources flooded 10.0.1.1 on 3,000 ports with 3,000 flows",
    ),
    "syn-ack reflection": (
        lambda: paced([tcp(host(n), 443, SERVER, 30000, "SA") for n in range(3000)], 1000),
        "flood: 3,000 sources flooded 10.0.1.1 on port 30000/tcp with 3,000 flows",
    ),
    "botnet on random ports": (
        lambda: paced([udp(host(n % 600), 999, SERVER, 20001 + n) for n in range(30_000)], 5000),
        "flood: 600 sources flooded 10.0.1.1 on 30,000 ports with 30,000 flows",
    ),
    "ping flood": (
        lambda: paced([icmp(CLIENT, SERVER, 8), icmp(SERVER, CLIENT, 0)] * 60_000, 20_000),
        "flood: 10.0.0.1 flooded 10.0.1.1 on ICMP with 60,000 packets",
    ),
}


@pytest.mark.parametrize("warm", [False, True], ids=["alone", "in an office"])
@pytest.mark.parametrize("name", ATTACKS)
def test_an_attack_is_one_alert(lab, name, warm):
    make, expected = ATTACKS[name]
    result = lab.analyze(make() + (browsing(700, time=-690) if warm else []))
    assert (alerts(result), result.leads) == ([expected], [])
    assert result.voting_from or not warm


ORDINARY = {
    "browsing": lambda: browsing(600),
    "a busy server with some failures": lambda: syn_flood(5000, script=SESSION) + syn_flood(1500, rate=300, sport=2000),
    "a tap that sees clients only": lambda: (
        syn_flood(3000, script=">S >A >PA:50 >FA") + scan(PORTS, script=">S >A >FA")
    ),
    "passive ftp": lambda: scan(range(50000, 50500), script=SESSION) + scan(range(51000, 51060), 5, script=">S"),
    "traceroute": lambda: paced([udp(CLIENT, 999, SERVER, 33434 + n, b"") for n in range(90)], 20),
    "retries to a dead server": lambda: [p for n in range(500) for p in exchange(">S", n, sport=2000 + n)],
    "one-way calls": lambda: paced([udp(CLIENT, 999, SERVER, 16000 + n % 120) for n in range(12_000)], 2000),
    "one-way calls that time out": lambda: (
        paced([udp(CLIENT, 40000, SERVER, 16000 + n % 40) for n in range(12_000)], 999)
        + exchange(SESSION, 30)
        + exchange(SESSION, 200)
    ),
    "a router answering discovery": lambda: paced([udp(SERVER, 1900, CLIENT, 50000 + n) for n in range(60)], 1 / 50),
    "a server closing idle connections": lambda: scan(range(50000, 50060), script=">FA <R", sport=9200),
    "health checks": lambda: sweep(SUBNET, ">S <SA >RA"),
    "an upload on a one-way tap": lambda: (
        exchange(">A:1 " * 2)
        + paced([tcp(CLIENT, 40000, SERVER, 80, "A", 1002 + n, 1, 1) for n in range(70_000)], 20_000, 1)
    ),
    "multicast": lambda: paced([udp(host(n), 999, "239.255.255.250", 1900) for n in range(3000)], 1000),
}


@pytest.mark.parametrize("name", ORDINARY)
def test_ordinary_traffic_is_no_incident(lab, name):
    assert lab.analyze(ORDINARY[name]()).incidents == []


def test_a_doubtful_scan_is_a_lead_and_stays_out_of_the_siem(lab):
    result = lab.analyze(scan(range(1, 16)))
    assert [lead.behaviour for lead in result.leads] == ["port-scan"]
    assert (lab.out / "eve.json").read_text() == ""


def test_separate_attacks_stay_separate(lab):
    result = lab.analyze(scan(PORTS) + scan(PORTS, client="10.0.0.2") + syn_flood(3000, time=30) + scan(PORTS, 86400))
    assert sorted(alert.behaviour for alert in result.alerts) == ["flood", "port-scan", "port-scan", "port-scan"]
    assert len({alert.id for alert in result.alerts}) == 4


@pytest.mark.parametrize(("apart", "pace", "batch_size"), [(20, 0.01, 7), (100, 0.01, 30_000), (100, 1, 30_000)])
def test_five_scanners_in_turn_are_no_distributed_scan_and_hide_none(lab, apart, pace, batch_size):
    five = [p for n in range(5) for p in scan(range(1 + 300 * n, 200 + 300 * n), apart * n, pace, client=host(n))]
    assert [each.panel for each in lab.analyze(five, batch_size=batch_size).incidents] == ["scan"] * 5
    botnet = [p for n in range(300) for p in scan([5000 + n], 4 * apart + 30 + n / 9, client=host(100 + n // 3))]
    found = lab.analyze(five + botnet, batch_size=batch_size).alerts
    assert sorted(each.panel for each in found) == ["distributed-scan"] + ["scan"] * 5


@pytest.mark.parametrize("batch_size", [50, 30_000])
def test_scanners_in_turn_are_no_distributed_scan_of_their_second_target(lab, batch_size):
    probes = [
        packet
        for n in range(10)
        for time, server in ((90 * n, SERVER), (90 * n + 5, "10.0.2.1"))
        for packet in scan(range(1 + 300 * n, 100 + 300 * n), time, client=host(n), server=server)
    ]
    assert [each.panel for each in lab.analyze(probes, batch_size=batch_size).incidents] == ["scan"] * 10


def test_an_attackers_second_behaviour_has_its_own_sentence_and_time(lab):
    flood = paced([tcp(CLIENT, 1024 + n, "10.0.2.2", 80, "S") for n in range(6000)], 2000, 300)
    (alert,) = lab.analyze(scan(PORTS) + flood).alerts
    (also,) = alert.also
    assert (f"{alert.behaviour}: {alert.sentence}", also.start - alert.start) == (SCAN, 300 * SECOND)
    assert also.sentence == "10.0.0.1 flooded 10.0.2.2 on port 80/tcp with 6,000 flows"


@pytest.mark.parametrize("pause", [3599.5, 3600.2, 3600.9, 3601.5])
def test_batch_size_does_not_decide_whether_a_pause_ends_an_incident(lab, pause):
    traffic = syn_flood(1200, rate=10_000) + browsing(10, 3595) + syn_flood(1200, pause, 10_000)
    assert lab.analyze(traffic, batch_size=101).incidents == lab.analyze(traffic).incidents


def test_stray_failures_do_not_stretch_a_scan(lab):
    (alert,) = lab.analyze(scan([9], -2000) + scan(PORTS) + scan([9, 9], 1000, 1000)).alerts
    assert alert.end - alert.start < 3 * SECOND


def test_a_forged_flood_does_not_flush_out_a_slow_scan(lab):
    probes = scan(range(1, 31), pace=5, script=">S")
    forged = tcp("100.64.0.0", 999, SERVER, 80, "S")
    flood = paced([forged[:26] + (0x64400000 + n).to_bytes(4) + forged[30:] for n in range(600_000)], 10_000, 40)
    result = lab.analyze(probes + flood, scores=True)
    scanner = next(alert for alert in result.alerts if alert.behaviour == "port-scan")
    assert (len(result.alerts), scanner.source) == (2, CLIENT)
    assert next(vote.value for vote in scanner.votes if vote.member == "slow-ports") == 30
    flows = pl.read_parquet(lab.out / "scores.parquet").filter(pl.col("src") == CLIENT)
    assert (flows["incident"] == scanner.id).sum() >= 15


def test_a_flow_alerts_while_it_is_still_open(lab):
    lab.input.write_bytes(pcap(paced([udp(CLIENT, 999, SERVER, 7000)] * 120_000, 20_000)))
    meter, scorer = FlowMeter(), Scorer(load_rules(), Settings())
    tracker = Tracker(scorer, "sensor")
    with Stream(lab.input) as stream:
        assert [batch for packets in CaptureReader([stream]).packets() for batch in meter.feed(packets)] == []
    events, ended, _ = meter.drain()
    tracker.update(scorer.judge(scorer.observe(events, NO_NAMES)))
    assert len(ended) == 0 and not events["closes"].any()
    assert [(incident.alert, incident.behaviour) for incident in tracker.incidents()] == [(True, "flood")]


def test_the_sample(sample):
    result = analyze(sample)
    assert sorted(alerts(result)) == [
        "flood: 3,000 sources flooded 10.1.2.80 on port 80/tcp with 3,000 flows",
        "host-sweep: 10.1.1.27 swept 254 hosts on port 445/tcp; 1 answered",
        "port-scan: 10.1.1.23 probed 1,000 ports on 10.1.2.10; 3 answered",
    ]
    assert [lead.source for lead in result.leads] == ["198.51.100.7"]


@pytest.mark.parametrize("batch_size", [61, 1000])
def test_batch_size_changes_nothing(sample, tmp_path, batch_size):
    whole = analyze(sample, tmp_path / "whole", scores=True)
    parts = analyze(sample, tmp_path / "parts", scores=True, batch_size=batch_size)
    assert (parts.incidents, parts.intake) == (whole.incidents, whole.intake)
    for name in ("eve.json", "notice.log", "conn.log"):
        assert (tmp_path / "parts" / name).read_bytes() == (tmp_path / "whole" / name).read_bytes()
    assert pl.read_parquet(tmp_path / "parts/scores.parquet").equals(pl.read_parquet(tmp_path / "whole/scores.parquet"))
