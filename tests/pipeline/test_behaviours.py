"""Attacks that take hours or need history, and the ordinary things that resemble them. All traffic is synthetic."""

import random

import pytest
from attacks import ATTACKS, NEIGHBOURS, T, guesses, stranger
from days import DAY, DESKTOP, HOUR, OUTSIDER, SERVER, beat, conn_log, noise, office, probe, queries, session

from netsentinel.store import Store


def found(lab, rows, usual=office):
    return lab.analyze(conn_log([*rows, *usual()]))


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
