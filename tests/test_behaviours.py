"""Attacks that take hours or need history, and the ordinary things that resemble them. All traffic is synthetic."""

import random

import pytest
from days import DAY, DESKTOP, HOUR, OUTSIDER, SERVER, beat, conn_log, noise, office, probe, queries, session
from traffic import host

from netsentinel.store import Store

T = 2.5 * HOUR  # by when there is history
NEIGHBOURS = [host(n, "10.0.2.0") for n in range(1, 201)]


def stranger(number):
    return host(number * 70_001, "60.0.0.0")


def guesses(count, every, port, src=DESKTOP, dst=SERVER, lasts=3):
    draw = random.Random(5).randrange
    return [session(T + n * every, src, dst, port, 2000 + draw(80), 2600, lasts) for n in range(count)]


def found(lab, rows, usual=office):
    return lab.analyze(conn_log([*rows, *usual()]))


ATTACKS = {
    "beacon": (
        lambda: [session(time) for time in beat(T, 5, 60)],
        "beacon: 10.0.0.7 called 203.0.113.9 on port 443/tcp about every 60 s, in 300 flows",
    ),
    "beacon with half its gap as jitter": (
        lambda: [session(time, port=80, sent=400) for time in beat(T, 5, 240, jitter=0.5)],
        "beacon: 10.0.0.7 called 203.0.113.9 on port 80/tcp",
    ),
    "beacon that was there from the start": (
        lambda: [session(time, port=8081) for time in beat(0, 8, 90, jitter=0.2)],
        "beacon: 10.0.0.7 called 203.0.113.9",
    ),
    "hourly beacon on an odd port": (
        lambda: [session(time, port=4444) for time in beat(0, 30, HOUR, jitter=0.1)],
        "beacon: 10.0.0.7 called 203.0.113.9 on port 4444/tcp",
    ),
    "beacon of three flows a call": (
        lambda: [session(time + 3 * n) for time in beat(T, 5, 300) for n in range(3)],
        "beacon: 10.0.0.7 called 203.0.113.9 on port 443/tcp about every 5 min",
    ),
    "beacon of a GET and a POST": (
        lambda: [session(time + n / 5, sent=500 + 900 * n) for time in beat(T, 5, 60) for n in range(2)],
        "beacon: 10.0.0.7 called 203.0.113.9 on port 443/tcp about every 60 s, in 600 flows",
    ),
    "slow ssh guessing": (lambda: guesses(1200, 15, 22), "password-guessing: 10.0.0.7 tried to log in to 10.0.1.1"),
    "guessing in bursts": (
        lambda: [(row[0] + 1200 * n, *row[1:]) for n in range(8) for row in guesses(100, 1, 22)],
        "password-guessing: 10.0.0.7 tried to log in to 10.0.1.1 on port 22/tcp with 800 flows",
    ),
    "guessing in the first hour": (
        lambda: [(row[0] - T + 1200, *row[1:]) for row in guesses(2000, 0.25, 445, dst="10.0.1.2")],
        "password-guessing: 10.0.0.7 tried to log in to 10.0.1.2 on port 445/tcp",
    ),
    "a few guesses from each of many": (
        lambda: [row for n in range(40) for row in guesses(20, 25, 22, stranger(n))],
        "password-guessing: 40 sources tried to log in to 10.0.1.1 on port 22/tcp with 800 flows",
    ),
    "gentle forged flood": (
        lambda: [probe(T + n / 80, stranger(n), SERVER, 80) for n in range(9000)],
        "flood: 9,000 sources flooded 10.0.1.1 on port 80/tcp with 9,000 flows",
    ),
    "beacon over udp": (
        lambda: [session(time, port=123, proto="udp", sent=300, packets=(1, 1)) for time in beat(T, 5, 30)],
        "beacon: 10.0.0.7 called 203.0.113.9 on port 123/udp",
    ),
    "beacon from many hosts": (
        lambda: [session(time, bot) for n, bot in enumerate(NEIGHBOURS[:30]) for time in beat(T + 7 * n, 4, 120)],
        "beacon: 30 sources called 203.0.113.9",
    ),
    "dead controllers": (
        lambda: [probe(time, dst=stranger(n), port=6667) for n in range(6) for time in beat(0, 4, 100, jitter=0.9)],
        "beacon: 10.0.0.7 kept calling 6 hosts on port 6667/tcp in vain",
    ),
    "new dead controller on the web's port": (
        lambda: [probe(time) for time in beat(T, 4, 30)],
        "beacon: 10.0.0.7 kept calling 203.0.113.9 on port 443/tcp in vain",
    ),
    "reverse shell": (
        lambda: [session(T, port=4444, sent=90_000, back=40_000, lasts=5 * HOUR, packets=(900, 700))],
        "long-connection: 10.0.0.7 stayed connected to 203.0.113.9 on port 4444/tcp for 5 h",
    ),
    "upload": (
        lambda: [session(T, sent=900_000_000, back=9_000_000, lasts=600)],
        "upload: 10.0.0.7 sent 900 MB to 203.0.113.9 on port 443/tcp",
    ),
    "upload in pieces": (
        lambda: [session(time, sent=2_000_000, back=30_000, lasts=2) for time in beat(T, 0.5, 9, jitter=0.9)],
        "upload: 10.0.0.7 sent 4",
    ),
    "dns tunnel in one flow": (lambda: [queries(T, 222, 76, lasts=25)], "dns-tunnel: 10.0.0.7 kept up a stream"),
    "dns tunnel with a port for each query": (
        lambda: [queries(T + 2 * n, 1, 190) for n in range(200)],
        "dns-tunnel: 10.0.0.7 sent 10.0.0.53 large DNS queries",
    ),
    "ssh guessing": (
        lambda: guesses(120, 5, 22, lasts=12),
        "password-guessing: 10.0.0.7 tried to log in to 10.0.1.1 on port 22/tcp with 120 flows",
    ),
    "guessing on another port": (
        lambda: guesses(700, 1.5, 2222),
        "password-guessing: 10.0.0.7 tried to log in to 10.0.1.1 on port 2222/tcp with 700 flows",
    ),
    "guessing at a web form": (lambda: guesses(900, 0.2, 443), "password-guessing: 10.0.0.7 sent 10.0.1.1 the same"),
    "guessing from a botnet": (
        lambda: [row for n in range(12) for row in guesses(100, 2, 3389, stranger(n))],
        "password-guessing: 12 sources tried to log in to 10.0.1.1 on port 3389/tcp",
    ),
    "guessing on many hosts": (
        lambda: [row for target in NEIGHBOURS[:8] for row in guesses(100, 2, 22, dst=target)],
        "password-guessing: 10.0.0.7 tried to log in to 8 hosts on port 22/tcp with 800 flows",
    ),
    "spreading": (
        lambda: [session(T + 40 * n, dst=target, port=445) for n, target in enumerate(NEIGHBOURS[:25])],
        "spreading: 10.0.0.7 began to connect to 26 hosts on port 445/tcp",  # with its file server
    ),
    "scan of a port every five minutes": (
        lambda: [probe(300 * n, dst="10.0.1.2", port=1000 + n) for n in range(150)],
        "port-scan: 10.0.0.7 slowly probed 150 ports on 10.0.1.2",
    ),
    "scan spread over many sources": (
        lambda: [probe(T + n / 4, stranger(n % 200), SERVER, 1000 + n) for n in range(1000)],
        "port-scan: 200 sources probed 1,000 ports on 10.0.1.1",
    ),
    "flood over a whole subnet": (
        lambda: [probe(T + n / 2000, stranger(n % 9000), NEIGHBOURS[n % 200], 80) for n in range(12_000)],
        "flood: 9,000 sources flooded 200 hosts on port 80/tcp with 12,000 flows",
    ),
    "outbound udp flood on random ports": (
        lambda: [probe(T + n / 2000, port=1 + n, proto="udp", size=1000) for n in range(9000)],
        "flood: 10.0.0.7 flooded 203.0.113.9 on 9,000 ports with 9,000 flows",
    ),
    "outbound flood on one five-tuple": (
        lambda: [session(T, DESKTOP, OUTSIDER, 80, 10**9, 0, 100, "udp", packets=(10**6, 0), state=("S0", "D"))],
        "flood: 10.0.0.7 flooded 203.0.113.9 on port 80/udp with 1,000,000 packets",
    ),
    "requests from one client": (
        lambda: [session(T + n / 400, OUTSIDER, SERVER, 80) for n in range(6000)],
        "flood: 203.0.113.9 flooded 10.0.1.1 on port 80/tcp with 6,000 flows",
    ),
    "requests from a botnet": (
        lambda: [session(T + n / 400, stranger(n % 500), SERVER, 80) for n in range(6000)],
        "flood: 500 sources flooded 10.0.1.1 on port 80/tcp with 6,000 flows",
    ),
}


@pytest.mark.parametrize("name", ATTACKS)
def test_an_attack_is_one_alert(lab, name):
    make, expected = ATTACKS[name]
    result = found(lab, make())
    assert [f"{each.behaviour}: {each.sentence}"[: len(expected)] for each in result.incidents] == [expected]
    assert result.alerts


DOUBTFUL = {
    "an agent that was there from the start": lambda: [session(time) for time in beat(0, 8, 60)],
    "a new monitor that logs in each minute": lambda: guesses(200, 60, 22),
    "a ping that keeps a link up": lambda: [session(t, port=0, proto="icmp", sport=8) for t in beat(T, 5, 120)],
    "telemetry over a kept connection": lambda: [session(time, lasts=100) for time in beat(T, 12, 900)],
    "an uptime monitor": lambda: [session(time, OUTSIDER, SERVER) for time in beat(T, 20, 300)],
    "a beacon of half an hour": lambda: [session(time, port=4444) for time in beat(T, 0.5, 10)],
    "a chat that stays open": lambda: [session(T, sent=90_000, lasts=14 * HOUR, packets=(900, 700))],
    "a server that was dead from the start": lambda: [probe(time) for time in beat(0, 8, 60)],
    "updates shared between desktops": lambda: [session(T + 40 * n, dst=NEIGHBOURS[n], port=7680) for n in range(25)],
}
ORDINARY = {
    "the office alone": list,
    "random visits to one site": lambda: [session(random.Random(n).uniform(T, 8 * HOUR)) for n in range(400)],
    "ntp": lambda: [session(time, port=123, proto="udp", sent=76, packets=(1, 1)) for time in beat(T, 5, 64)],
    "keep-alives": lambda: [session(time, sport=5555, state=("OTH", "DadA")) for time in beat(T, 5, 301)],
    "a speed test": lambda: [
        session(T + 15 * (n < 4), port=8080, sent=up, back=down, lasts=15)
        for n, (up, down) in enumerate([(400_000_000, 9_000_000)] * 4 + [(9_000_000, 400_000_000)] * 4)
    ],
    "a video call": lambda: [session(T, port=3478, proto="udp", sent=10**9, back=10**9, lasts=HOUR)],
    "a download": lambda: [session(T, sent=200_000_000, back=9_000_000_000, lasts=600)],
    "bytes inflated by a stray sequence number": lambda: [session(T, claimed=4_000_000_000)],
    "a stub resolver that keeps its socket": lambda: [queries(T, 900, 45, lasts=300)],
    "an application and its database": lambda: [session(time, dst=SERVER, port=5432) for time in beat(0, 3, 0.3)],
    "a check of ssh every ten seconds": lambda: [session(time, dst=SERVER, port=22) for time in beat(0, 8, 10)],
    "syslog to an outside collector": lambda: [probe(time, port=514, proto="udp") for time in beat(T, 5, 70)],
    "a management server's hourly round": lambda: [
        session(hour * HOUR + n, dst=target, port=445) for hour in range(8) for n, target in enumerate(NEIGHBOURS[:60])
    ],
}


@pytest.mark.parametrize("name", DOUBTFUL)
def test_a_doubtful_thing_is_a_lead(lab, name):
    assert [each.alert for each in found(lab, DOUBTFUL[name]()).incidents] == [False]


@pytest.mark.parametrize("name", ORDINARY)
def test_an_ordinary_thing_is_no_incident(lab, name):
    assert [each.sentence for each in found(lab, ORDINARY[name]()).incidents] == []


def test_a_nightly_backup_is_unusual_only_once_and_suggests_a_role(lab):
    def backups(sizes):
        return [session(T + n * DAY, dst=stranger(n), sent=size, lasts=600) for n, size in enumerate(sizes)]

    assert len(found(lab, backups([10**9] * 4)).incidents) == 1
    result = found(lab, backups([10**9, 10**10, 10**11]))
    assert len(result.alerts) == 3
    assert (DESKTOP, "backup") in [each[:2] for each in result.suggestions]


def test_a_hosts_leads_do_not_bury_its_attack(lab):
    rows = DOUBTFUL["telemetry over a kept connection"]() + [session(time, dst=stranger(1)) for time in beat(T, 5, 60)]
    result = found(lab, rows + guesses(120, 5, 22))
    assert sorted((each.alert, each.target) for each in result.incidents) == [
        (False, OUTSIDER),
        (True, SERVER),
        (True, stranger(1)),
    ]


def test_the_internets_noise_is_one_summary_a_day(lab):
    census = [probe(T + n, stranger(1), SERVER, 1 + n) for n in range(100)]
    sweep = [probe(T + n, stranger(2), target, 23) for n, target in enumerate(NEIGHBOURS)]
    result = found(lab, noise(48) + census + sweep + guesses(250, 4, 22, stranger(3)))
    assert [(each.alert, each.behaviour) for each in result.incidents] == [(False, "background")] * 2
    assert len(found(lab, census + sweep + guesses(250, 4, 22, stranger(3))).alerts) == 3  # behind a firewall


def test_a_determined_attack_stands_out_of_the_noise(lab):
    scan = [probe(T + n / 10, stranger(1), SERVER, 1 + n) for n in range(1000)]
    result = found(lab, noise() + scan + guesses(900, 0.5, 22, stranger(3)))
    assert sorted((each.behaviour, each.source) for each in result.alerts) == [
        ("password-guessing", stranger(3)),
        ("port-scan", stranger(1)),
    ]


def test_a_burst_that_no_rule_describes_is_a_lead(lab):
    burst = [session(T + n / 10, dst=stranger(n), port=1000 + n * 7, sent=900 + n) for n in range(400)]
    assert [(each.alert, each.behaviour, each.source) for each in found(lab, burst).incidents] == [
        (False, "anomaly", DESKTOP)
    ]


@pytest.mark.parametrize("batch_size", [97, 4000])
def test_batch_size_changes_nothing(lab, batch_size):
    names = ("beacon", "dead controllers", "upload", "spreading", "ssh guessing", "reverse shell")
    log = conn_log([row for name in names for row in ATTACKS[name][0]()] + noise() + office())
    assert lab.analyze(log, batch_size=batch_size).incidents == lab.analyze(log).incidents


def test_a_long_flood_does_not_pass_for_the_internets_noise(lab):
    flood = [probe(HOUR + n / 60, stranger(n % 9000), SERVER, 80) for n in range(45_000)]
    scan = [probe(T + n, OUTSIDER, NEIGHBOURS[0], 1 + n) for n in range(100)]
    assert sorted(each.behaviour for each in found(lab, flood + scan).alerts) == ["flood", "port-scan"]


@pytest.mark.parametrize(("pause", "incidents"), [(120, 1), (2400, 2)])
def test_a_hosts_next_behaviour_joins_its_incident_only_at_once(lab, pause, incidents):
    scans = [probe(start + n, dst="10.0.1.2", port=1 + n) for start in (T - pause - 100, T + 900) for n in range(100)]
    log = conn_log([*scans, *guesses(200, 1, 22), *office()])
    assert len(lab.analyze(log).alerts) == len(lab.analyze(log, batch_size=50).alerts) == incidents


def test_benign_labels_do_not_silence_other_hosts_like_attacks(lab):
    def scanners(first):
        hosts = enumerate(NEIGHBOURS[first : first + 8])
        return [probe(T + 600 * n + port, src, "10.0.1.2", port) for n, src in hosts for port in range(1, 41)]

    alerts = found(lab, scanners(0)).alerts
    with Store(lab.out / "state") as store:
        for alert in alerts:
            store.labels.give(alert.id, malicious=False)
    assert (len(alerts), len(found(lab, scanners(0) + scanners(8)).alerts)) == (8, 8)
