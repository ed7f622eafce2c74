"""The daemon as a process, following a log."""

import json
import os
import random
import shutil
import socket
import subprocess
import sys
import time
import urllib.request
from dataclasses import replace

import numpy as np
import pytest
from click.testing import CliRunner
from live_logs import append, header, row, scan_rows
from prometheus_client.parser import text_string_to_metric_families
from sensors import Sensor, gist, id_of, small_disk, until, why_no_wire
from traffic import SERVER, host, read_log

from netsentinel.cli import main
from netsentinel.detectors.encoders.fitting import fit_encoder
from netsentinel.detectors.on_flows import LEARNED
from netsentinel.store import Query, Store

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the sensor needs Linux")


@pytest.fixture
def log(tmp_path):
    (tmp_path / "zeek").mkdir()
    (path := tmp_path / "zeek" / "conn.log").write_text(header())
    return path


def scanner(number):
    return host(number, "10.7.0.0")


def attack(log, number, time=None, first=None):
    """Scans are minutes apart, since scanners that come together are one incident."""
    append(
        log,
        scan_rows(200 * number if first is None else first, 120 * number if time is None else time, scanner(number)),
    )


def scanners(sensor):
    return [alert["src_ip"] for alert in sensor.alerts()]


def fill(disk):
    with pytest.raises(OSError, match="No space"):
        (disk / "filler").write_bytes(bytes(shutil.disk_usage(disk).total))


def command(*words):
    return CliRunner().invoke(main, list(map(str, words)))


def test_a_day_in_the_life(tmp_path, log):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    (settings := tmp_path / "settings.yaml").write_text(place := "sensor: {follow: zeek}\n")
    with Sensor(tmp_path, "--config", settings, "--metrics", port) as sensor:
        attack(log, 1)
        (first,) = until(sensor.alerts)
        assert gist(first) == ("port-scan", scanner(1), SERVER)
        until(lambda: sensor.status() == "204 lines, 0 dropped, 200 flows, 0 evictions, lag 0 s, 1 alert")
        assert "WATCHDOG=1" in sensor.told
        with urllib.request.urlopen(f"http://127.0.0.1:{port}/metrics") as reply:
            families = text_string_to_metric_families(reply.read().decode())
        values = {sample.name: sample.value for family in families for sample in family.samples}
        assert (values["netsentinel_flows_total"], values["netsentinel_alerts_total"]) == (200, 1)

        second = command("run", "--follow", log, "--state", sensor.out)
        assert (second.exit_code, "another NetSentinel is running" in second.output) == (1, True)

        # A label reaches it, and the same scan a day later is no news.
        assert command("label", id_of(first), "benign", "--state", sensor.out).exit_code == 0
        until(lambda: "Using 1 label" in sensor.console())
        attack(log, 1, time=90_000)

        # An allowlist entry is taken up, and stays when the file is then broken. Logs are reopened.
        settings.write_text(place + f"allow: [{{src: {scanner(2)}, reason: Inventory}}]")
        sensor.reload()
        settings.write_text(place + "alow: []")
        (sensor.out / "eve.json").rename(sensor.out / "eve.json.1")
        sensor.reload()
        assert 'settings.yaml:2: unknown key "alow"' in sensor.status()
        assert (sensor.out / "eve.json").read_text() == ""
        attack(log, 2, time=90_200)
        attack(log, 3, time=90_400)
        until(lambda: len(sensor.alerts()) > 1)
        sensor.stop()
        assert scanners(sensor) == [scanner(3), scanner(1)]
        assert [notice["src"] for notice in read_log(sensor.out / "notice.log")] == [scanner(1), scanner(3)]
        assert "STOPPING=1" in sensor.told


def test_a_restart_carries_on_and_a_damaged_checkpoint_costs_no_labels(tmp_path, log):
    with Sensor(tmp_path, "--follow", log) as sensor:
        append(log, scan_rows(0, 0, scanner(1), count=15))  # too few to alert, until as many again come
        until(lambda: sensor.count("flow") == 15)
        sensor.stop()
        append(log, scan_rows(15, 1, scanner(1), count=15))
        sensor.start()
        (alert,) = until(sensor.alerts)
        assert alert["alert"]["metadata"]["netsentinel_flows"] == ["30"]
        command("label", id_of(alert), "malicious", "--state", sensor.out)
        sensor.stop()
        assert "Stopped after 15 lines" in sensor.console()

        os.truncate(checkpoint := sensor.out / "state" / "checkpoint.zip", checkpoint.stat().st_size // 2)
        sensor.start()
        attack(log, 2)
        until(lambda: len(sensor.alerts()) > 1)
        assert scanners(sensor) == [scanner(1), scanner(2)]
        assert "checkpoint was damaged" in sensor.console()
        assert "Using 1 label" in sensor.console()
        assert checkpoint.with_name("checkpoint.zip.damaged").exists()


@pytest.mark.parametrize("crash", [False, True])
def test_what_outgrows_a_benign_label_alerts(tmp_path, log, crash):
    with Sensor(tmp_path, "--follow", log) as sensor, sensor.store() as store:
        attack(log, 1)
        (first,) = until(sensor.alerts)
        if crash:  # the attack's beginning is lost, so the pipeline knows it by another id
            sensor.kill()
            log.write_text(header(1))
            sensor.start()
            attack(log, 1, time=150, first=400)
            until(lambda: sensor.count("flow") == 200)
        store.labels.give(id_of(first), malicious=False)
        until(lambda: "Using 1 label" in sensor.console())
        append(log, scan_rows(1000, 180, scanner(1), count=3000))
        until(lambda: sensor.count("flow") == 3200)
        sensor.stop()
        assert scanners(sensor) == [scanner(1)] * 2
        assert [each.incident.id for each in store.incidents.find(Query(alert=True))] == [id_of(sensor.alerts()[1])]


def test_a_reload_survives_what_it_cannot_use(tmp_path, log):
    def fit(width):
        features = LEARNED["memstream"].features
        rows = np.random.default_rng(0).normal(size=(100, len(features)))
        replace(fit_encoder("pca", rows, width=width), features=features).save(tmp_path / "encoder.npz")

    fit(width=2)
    (settings := tmp_path / "settings.yaml").write_text("detectors: {memstream: {encoder: encoder.npz}}")
    with Sensor(tmp_path, "--follow", log, "--config", settings) as sensor:
        fit(width=3)
        sensor.reload()
        assert "cannot carry on" not in sensor.status()  # a new encoder begins afresh
        settings.write_text("outputs: {again: {file: out/eve.json}}")
        sensor.reload()
        until(lambda: "one of the sensor's own logs" in sensor.status())
        attack(log, 1)
        until(sensor.alerts)
        sensor.stop()
        assert scanners(sensor) == [scanner(1)]


def test_a_stalled_log_and_a_reload_that_half_fails_are_told(tmp_path, log):
    (settings := tmp_path / "settings.yaml").write_text("sensor: {max_silence: 1s}")
    with Sensor(tmp_path, "--follow", log, "--config", settings) as sensor, sensor.store() as store:
        until(lambda: f"no flows are coming from {log}" in sensor.status())
        store.database.run("CREATE TRIGGER full BEFORE INSERT ON outputs BEGIN SELECT raise(FAIL, 'no room'); END")
        settings.write_text("outputs: {new: {file: alerts}}")
        sensor.reload()
        until(lambda: "no flows" not in sensor.status())
        assert "no room; the new rules are in force, but the earlier outputs stay" in sensor.status()


def test_labels_reach_a_results_folder_that_is_also_the_state_folder(tmp_path, log, monkeypatch):
    monkeypatch.setenv("JOURNAL_STREAM", "8:1")  # inherited, as in a desktop's terminal
    with Store(tmp_path, create=True) as store, Sensor(tmp_path, "--follow", log.parent, out=tmp_path) as sensor:
        attack(log, 1)
        store.labels.give(id_of(until(sensor.alerts)[0]), malicious=True)
        until(lambda: "Using 1 label" in sensor.console())
        assert "<6>" not in sensor.console()


def test_old_incidents_are_pruned_unless_labelled(tmp_path, log):
    (settings := tmp_path / "settings.yaml").write_text("sensor: {keep: {incidents: 1d}}")
    with Sensor(tmp_path, "--follow", log, "--config", settings) as sensor, sensor.store() as store:
        for number, moment in enumerate([0, 120, 80_000]):
            attack(log, number, moment)
        until(lambda: len(sensor.alerts()) == 3)
        store.labels.give(id_of(sensor.alerts()[scanners(sensor).index(scanner(1))]), malicious=True)
        attack(log, 3, 100_000)
        until(lambda: len(sensor.alerts()) == 4)
        sensor.stop()
        assert sorted(each.incident.source for each in store.incidents.find()) == [scanner(n) for n in (1, 2, 3)]


def test_kills_lose_and_repeat_nothing(tmp_path, log):
    """benchmarks/sensor.py does it twenty times, on a tap."""
    (settings := tmp_path / "settings.yaml").write_text("sensor: {checkpoint_every: 1s}")
    draw = random.Random(1)
    with Sensor(tmp_path, "--follow", log, "--config", settings) as sensor:
        attack(log, 0)
        command("label", id_of(until(sensor.alerts)[0]), "malicious", "--state", sensor.out)
        for number in (1, 2):
            attack(log, number)
            attack(log, 0, time=120 * number + 60, first=10_000 + 200 * number)  # the first goes on throughout
            time.sleep(draw.uniform(0, 2))
            sensor.kill()
            log.rename(log.with_name(f"conn.log.{number}"))
            append(log, header(number))
            sensor.start()
        attack(log, 3)
        until(lambda: scanner(3) in scanners(sensor))
        sensor.stop()
        assert sorted(scanners(sensor)) == [scanner(number) for number in range(4)]
        assert len(read_log(sensor.out / "notice.log")) == 4
        with sensor.store() as store:
            assert {each.incident.id for each in store.incidents.find()} == set(map(id_of, sensor.alerts()))
            assert len(store.labels.given()) == 1


@pytest.mark.skipif(bool(why_no_wire()), reason="mounting needs root")
def test_a_full_disk_delays_alerts_and_loses_none(tmp_path, log):
    (settings := tmp_path / "settings.yaml").write_text("sensor: {checkpoint_every: 1s}")
    with (
        small_disk(tmp_path / "disk") as disk,
        Sensor(tmp_path, "--follow", log, "--config", settings, out=disk / "out") as sensor,
    ):
        fill(disk)
        append(log, row(1))
        until(lambda: "a restart would go back" in sensor.status())
        attack(log, 1)
        until(lambda: "eve.json: no space left on device" in sensor.status())
        assert "ALERT  port-scan" in sensor.console()
        (disk / "filler").unlink()
        until(lambda: "Warning" not in sensor.status())
        sensor.stop()
        assert scanners(sensor) == [scanner(1)]
        with sensor.store() as store:
            assert [each.incident.source for each in store.incidents.find()] == [scanner(1)]


@pytest.mark.skipif(bool(why_no_wire()), reason="mounting needs root")
def test_a_sensor_starts_again_on_a_full_disk(tmp_path, log):
    with small_disk(tmp_path / "disk") as disk, Sensor(tmp_path, "--follow", log, out=disk / "out") as sensor:
        sensor.stop()
        fill(disk)
        first_time = command("run", "--follow", log, "-o", disk / "new")
        assert (first_time.exit_code, "disk is full" in first_time.output) == (1, True), first_time.output
        with socket.create_server(("127.0.0.1", 0)) as taken:  # a start that fails must not give up the reserve
            failed = command("run", "--follow", log, "-o", sensor.out, "--metrics", taken.getsockname()[1])
        assert "choose another address" in failed.output
        fill(disk)
        sensor.start()
        attack(log, 1)
        until(lambda: "ALERT  port-scan" in sensor.console())
        (disk / "filler").unlink()
        assert gist(until(sensor.alerts)[0]) == ("port-scan", scanner(1), SERVER)


@pytest.mark.skipif(not shutil.which("suricata"), reason="suricata is not installed")
def test_suricata_over_a_socket(tmp_path, sample, monkeypatch):
    monkeypatch.chdir(tmp_path)  # a socket's path must be short
    subprocess.run(["sh", "-c", 'gzip -dc "$0" > office.pcap', sample], check=True)
    output = {"eve-log": {"enabled": True, "filetype": "unix_stream", "filename": "eve.sock", "types": ["flow"]}}
    (tmp_path / "suricata.yaml").write_text("%YAML 1.1\n---\noutputs: " + json.dumps([output]))
    with Sensor(tmp_path, "--socket", "eve.sock") as sensor:
        words = "suricata -c suricata.yaml -r office.pcap -l . -k none --runmode single"
        subprocess.run(words.split(), check=True, capture_output=True)
        sensor.stop()
        assert sorted(gist(alert)[0] for alert in sensor.alerts()) == ["flood", "host-sweep", "port-scan"]


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        ("", 2, "give one kind of source"),
        ("-i lo --follow zeek", 2, "give one kind of source"),
        ("--follow zeek --filter tcp", 2, "--filter needs -i"),
        ("--follow zeek --metrics web", 2, "write a port"),
        ("--follow zeek -o zeek", 1, "holds the logs that are followed"),
        ("--follow elsewhere.log -o zeek", 1, "conn.log was not written by this sensor"),
        ("--follow zeek -o out --config twice.yaml", 1, "out/eve.json is one of the sensor's own logs"),
        ("--socket zeek/conn.log", 1, "is not a socket"),
    ],
)
def test_mistakes(log, monkeypatch, words, status, message):
    monkeypatch.chdir(log.parents[1])
    (log.parents[1] / "twice.yaml").write_text("outputs: {again: {file: out/eve.json}}")
    result = command("run", *words.split())
    assert (result.exit_code, message in result.output) == (status, True), result.output
    assert [path.read_text() for path in log.parent.iterdir()] == [header()]
