"""A series of runs with --resume finds what one long run does."""

import gzip
import json
import shutil
import subprocess
import sys

import pytest
from attacks import ATTACKS
from days import HOUR, conn_log, office, probe
from logbook import write
from traffic import CLIENT, host, pcap, read_log, scan, syn_flood, tcp

from netsentinel import NetSentinelError, analyze
from netsentinel.analysis import resuming
from netsentinel.pipeline import checkpoint
from netsentinel.store import Store

ROWS = [row for name in ("beacon", "dead controllers", "ssh guessing") for row in ATTACKS[name][0]()] + office()


def hours(first, last):
    """Uids are numbered within the whole day, as Zeek's differ from file to file."""
    separator, fields, *lines = conn_log(ROWS).splitlines(keepends=True)
    times = sorted(row[0] for row in ROWS)
    chosen = [line for line, time in zip(lines, times, strict=True) if first * HOUR <= time < last * HOUR]
    return b"".join([separator, fields, *chosen])


def alerted(out):
    return [
        json.loads(line)["alert"]["metadata"]["incident"][0] for line in (out / "eve.json").read_text().splitlines()
    ]


def stored(out):
    with Store(out / "state") as store:
        return {each.incident.id: each.incident.sentence for each in store.incidents.find()}


def test_a_job_over_a_growing_folder(tmp_path):
    logs, out, flows = tmp_path / "logs", tmp_path / "out", 0
    logs.mkdir()
    for first in range(0, 9, 3):
        (logs / "conn.log").write_bytes(hours(first, first + 3))
        flows += analyze(logs, out, resume=True).intake.flows
        (logs / f"conn.{first}.log.gz").write_bytes(gzip.compress((logs / "conn.log").read_bytes()))
        (logs / "conn.log").unlink()
    assert analyze(logs, out, resume=True, scores=True).intake.flows == 0
    whole = analyze(logs, tmp_path / "whole")
    assert (flows, stored(out)) == (whole.intake.flows, stored(tmp_path / "whole"))
    assert sorted(alerted(out)) == sorted(alert.id for alert in whole.alerts)
    assert len(read_log(out / "notice.log")) == len(whole.alerts) == 3
    with pytest.raises(NetSentinelError, match="results of several runs"):
        analyze(logs, out)


def test_it_goes_on_from_a_plain_run_on_another_file(tmp_path):
    (tmp_path / "early").write_bytes(hours(0, 3.2))
    (tmp_path / "late").write_bytes(hours(3.2, 4))
    assert "203.0.113.9" not in [each.target for each in analyze(tmp_path / "late").alerts]
    assert "203.0.113.9" not in [each.target for each in analyze(tmp_path / "early", tmp_path / "out").alerts]
    assert "203.0.113.9" in [each.target for each in analyze(tmp_path / "late", tmp_path / "out", resume=True).alerts]


def test_an_incident_labelled_between_runs_stays_away(lab):
    lab.input.write_bytes(hours(0, 5))
    beacon = next(each for each in analyze(lab.input, lab.out, resume=True).alerts if each.target == "203.0.113.9")
    with Store(lab.out / "state") as store:
        store.labels.give(beacon.id, malicious=False)
    lab.input.write_bytes(hours(0, 9))
    assert "203.0.113.9" not in [each.target for each in analyze(lab.input, lab.out, resume=True).incidents]
    assert beacon.id not in stored(lab.out)


def test_a_scan_across_two_captures_is_one_alert(lab):
    for time, ports in ((0, range(1, 20)), (100, range(20, 60)), (200, range(60, 100))):
        lab.input.write_bytes(pcap(scan(ports, time)))
        result = analyze(lab.input, lab.out, resume=True)
    assert [alert.sentence for alert in result.alerts] == ["10.0.0.1 probed 99 ports on 10.0.1.1; none answered"]
    assert (len(alerted(lab.out)), len(read_log(lab.out / "conn.log"))) == (1, 99)


def test_two_runs_cannot_resume_at_once(lab):
    lab.input.write_bytes(hours(0, 1))
    with resuming.alone_in(lab.out / "state"), pytest.raises(NetSentinelError, match="wait for it to end"):
        analyze(lab.input, lab.out, resume=True)


def test_a_benign_label_does_not_hide_what_the_host_does_next(lab):
    lab.input.write_bytes(pcap(scan(range(1, 60))))
    (first,) = analyze(lab.input, lab.out, resume=True).alerts
    with Store(lab.out / "state") as store:
        store.labels.give(first.id, malicious=False)
    lab.input.write_bytes(pcap(scan(range(1, 60), 100) + scan(range(1, 200), 200, server="10.0.1.2")))
    assert [alert.target for alert in analyze(lab.input, lab.out, resume=True).alerts] == ["10.0.1.2"]
    assert len(alerted(lab.out)) == 2


def test_a_flood_that_follows_an_alerted_scan_is_raised_too(lab):
    flood = [(300 + n / 2000, tcp(CLIENT, 1024 + n, "10.0.2.2", 80, "S")) for n in range(3000)]
    for packets in (scan(range(1, 200)), flood, scan(range(200, 300), 400)):
        lab.input.write_bytes(pcap(packets))
        analyze(lab.input, lab.out, resume=True)
    assert [notice["note"] for notice in read_log(lab.out / "notice.log")] == [
        "NetSentinel::Port_Scan",
        "NetSentinel::Flood",
    ]
    assert len(set(alerted(lab.out))) == 1


def test_a_series_that_follows_a_single_look_keeps_its_alert(lab):
    lab.analyze(scan(range(1, 60)))
    (alert,) = analyze(lab.input, lab.out, resume=True).alerts
    assert alerted(lab.out) == [alert.id]


@pytest.mark.parametrize(
    ("failing", "module", "step"), [(0, checkpoint, "save"), (1, checkpoint, "save"), (1, shutil, "copyfileobj")]
)
def test_a_run_that_fails_at_its_end_is_done_again(lab, monkeypatch, failing, module, step):
    def fill_the_disk(source, target, *_):
        if module is shutil:
            target.write(source.read(10))
        raise OSError(28, "No space left on device")

    for number in range(2):
        lab.input.write_bytes(pcap(scan(range(1, 60), 9000 * number, client=f"10.0.0.{number + 1}")))
        if number == failing:
            with monkeypatch.context() as patch, pytest.raises(NetSentinelError, match="space left"):
                patch.setattr(module, step, fill_the_disk)
                analyze(lab.input, lab.out, resume=True)
            (lab.out / ".netsentinel-run-killed").mkdir()
        analyze(lab.input, lab.out, resume=True)
    assert sorted(alerted(lab.out)) == sorted(stored(lab.out))
    assert (len(alerted(lab.out)), len(read_log(lab.out / "conn.log"))) == (2, 118)
    assert not list(lab.out.glob(".netsentinel-*"))


def test_results_among_the_input_are_left_alone(tmp_path):
    out, seen = tmp_path / "out", []
    take_lock = "import sqlite3, sys; sqlite3.connect(sys.argv[1], timeout=0).execute('BEGIN EXCLUSIVE')"

    def try_lock(_):
        command = [sys.executable, "-c", take_lock, out / "state/resume.lock"]
        seen.append(subprocess.run(command, capture_output=True, check=False).stderr)

    (tmp_path / "first").write_bytes(pcap(scan(range(1, 60))))
    assert not analyze(tmp_path, out, resume=True, progress=try_lock).intake.skipped_files
    assert b"locked" in seen[0]
    (out / "conn.log").rename(out / "conn.log.1")
    (tmp_path / "second").write_bytes(pcap(scan(range(1, 10), 100)))
    intake = analyze(tmp_path, out, resume=True).intake
    assert (intake.flows, intake.files, intake.warnings) == (9, {"pcap": 1}, [])


def test_a_lost_checkpoint_is_named(lab):
    lab.input.write_bytes(hours(0, 1))
    for _ in range(2):
        analyze(lab.input, lab.out, resume=True)
    (lab.out / "state" / resuming.SERIES).unlink()
    with pytest.raises(NetSentinelError, match="checkpoint is gone"):
        analyze(lab.input, lab.out, resume=True)


def test_a_file_that_was_just_rotated_is_nothing_new(lab):
    lab.input.write_bytes(pcap(scan(range(1, 60))))
    analyze(lab.input, lab.out, resume=True)
    before = [(lab.out / name).read_bytes() for name in ("conn.log", "notice.log", "eve.json")]
    lab.input.write_bytes(b"")
    assert analyze(lab.input, lab.out, resume=True).intake.flows == 0
    assert [(lab.out / name).read_bytes() for name in ("conn.log", "notice.log", "eve.json")] == before


@pytest.mark.parametrize("as_log", [False, True])
@pytest.mark.parametrize("with_fresh", [False, True])
def test_a_file_that_comes_late_is_no_flood(tmp_path, as_log, with_fresh):
    def arrives(name, time):
        """Ten minutes of a server that refuses four clients a second."""
        path = tmp_path / "in" / name
        write(path, pcap(syn_flood(2400, time, rate=4, script=">S <RA")))
        if as_log:
            analyze(path, tmp_path / name)
            (tmp_path / name / "conn.log").replace(path)

    arrives("second", 600)
    assert not analyze(tmp_path / "in", tmp_path / "out", resume=True).alerts
    arrives("first", 0)
    if with_fresh:
        arrives("third", 1200)
    result = analyze(tmp_path / "in", tmp_path / "out", resume=True)
    assert (result.alerts, result.intake.flows) == ([], 2400 * (1 + with_fresh))


def test_a_log_that_half_overlaps_the_last_is_no_flood(tmp_path):
    for name, start in (("first", 0), ("second", HOUR // 2)):
        rows = [probe(start + n / 2, host(10 * start + n), "10.0.1.1", 80) for n in range(2 * HOUR)]
        write(tmp_path / "in" / name, conn_log(rows))
        result = analyze(tmp_path / "in", tmp_path / "out", resume=True)
        assert (result.alerts, result.intake.flows) == ([], len(rows))
