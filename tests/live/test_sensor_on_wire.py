"""The daemon on a tap, with real tools as the other parties. benchmarks/sensor.py times the same."""

import sys

import pytest
from sensors import ATTACKS, Sensor, Wire, gist, id_of, until, why_no_wire
from traffic import browsing, exchange, read_log, scan, syn_flood

pytestmark = pytest.mark.skipif(bool(why_no_wire("nmap", "hping3")), reason=str(why_no_wire("nmap", "hping3")))


@pytest.fixture
def wire(tmp_path):
    with Wire(tmp_path) as wire:
        yield wire


def test_real_attacks_alert_once_though_the_wire_then_goes_quiet(tmp_path, wire):
    with Sensor(tmp_path, "-i", "tap0", wire=wire) as sensor:
        for attack in ATTACKS.values():
            wire.run(wire.far, *attack.command.split(), check=False)
        until(lambda: len(sensor.alerts()) >= len(ATTACKS))
        sensor.stop()
        found = sorted((gist(alert)[0], alert["dest_ip"]) for alert in sensor.alerts())
        assert found == sorted((attack.behaviour, attack.target) for attack in ATTACKS.values())


def test_a_replayed_capture_gives_what_analyze_gives(tmp_path, wire, lab):
    sweep = [packet for n in range(200) for packet in exchange(">S", 1 + n / 200, "10.0.0.7", f"10.0.5.{n}", 445)]
    traffic = browsing(2) + scan(range(1, 200)) + sweep + syn_flood(2500, rate=2000, server="10.0.9.9")
    expected = lab.analyze(traffic).alerts
    with Sensor(tmp_path, "-i", "tap0", wire=wire, out=tmp_path / "live") as sensor:
        wire.replay(traffic)
        sensor.stop()
        with sensor.store() as store:
            found = [each.incident for each in store.incidents.find()]
        assert len(expected) == 3
        assert sorted(each.sentence for each in found) == sorted(each.sentence for each in expected)
        assert sorted(map(id_of, sensor.alerts())) == sorted(each.id for each in found)
    same = (
        "id.orig_h",
        "id.orig_p",
        "id.resp_h",
        "id.resp_p",
        "conn_state",
        "history",
        "orig_ip_bytes",
        "community_id",
    )
    live, offline = (
        sorted([row[name] for name in same] for row in read_log(out / "conn.log")) for out in (sensor.out, lab.out)
    )
    assert live == offline


def test_an_attack_that_outlasts_a_kill_is_still_one_incident(tmp_path, wire):
    with Sensor(tmp_path, "-i", "tap0", wire=wire) as sensor:
        wire.replay(scan(range(1, 200), pace=0.001))
        (alert,) = until(sensor.alerts)
        sensor.kill()
        sensor.start()
        wire.replay(scan(range(200, 300), pace=0.001))
        sensor.stop()
        assert "100 flows" in sensor.console().splitlines()[-1]
        assert sensor.alerts() == [alert]
        with sensor.store() as store:
            assert [each.incident.id for each in store.incidents.find()] == [id_of(alert)]


def test_without_the_capability_it_says_how_to_get_it(wire):
    words = "setpriv", "--bounding-set=-net_raw", sys.executable, "-m", "netsentinel", "run", "-i", "tap0"
    result = wire.run(wire.near, *words, check=False)
    assert (result.returncode, result.stderr.startswith("Error: capturing needs the capability CAP_NET_RAW")) == (
        1,
        True,
    )
