"""Suricata's EVE, Argus, and the names in logs."""

import csv
import gzip
import ipaddress
import shutil
import subprocess

import logbook
import numpy as np
import pytest
from logbook import Reading, alert, eve_flow, lines, netflow, rows_of, tsv, write, zeek_record
from name_logs import NAME_LOGS, WEB
from traffic import CLIENT, SERVER, SESSION, exchange, udp

from netsentinel import NetSentinelError, analyze
from netsentinel.flows.names import NAME_LEAD, Kind
from netsentinel.logs import reader
from netsentinel.support.times import SECOND

SAME = ["start", "ends", "outcome", "turned", "packets", "bytes", "reply_packets", "reply_bytes"]


@pytest.fixture
def rows(lab):
    """A flow of each outcome."""
    scripts = (">S <RA", ">S", ">S <SA >R", SESSION, ">F <RA")
    traffic = [packet for n, script in enumerate(scripts) for packet in exchange(script, time=n, port=7000 + n)]
    traffic += [(6, udp(CLIENT, 999, SERVER, 7000)), (7, udp(CLIENT, 998, SERVER, 7000))]
    traffic += [(7.1, udp(SERVER, 7000, CLIENT, 998)), (8, udp("2001:db8::1", 999, "2001:db8::2", 7000))]
    lab.analyze(traffic)
    return sorted(rows_of((lab.out / "conn.log").read_text()), key=lambda row: row["ts"])


@pytest.mark.parametrize("spell", [logbook.eve, netflow, logbook.argus])
def test_each_tool_gives_the_same_flows(lab, rows, spell):
    assert (
        Reading(write(lab.input, spell(rows))).flows[SAME].tolist()
        == Reading(lab.out / "conn.log").flows[SAME].tolist()
    )


def test_a_flow_counts_once_however_many_report_it(lab, rows, tmp_path):
    top = tmp_path / "logs"
    write(top / "netflow.json", netflow(rows))
    write(top / "eve.json", logbook.eve(rows[:7]))
    write(top / "argus.csv", logbook.argus(rows))
    write(top / "conn.log", tsv(rows[:4]))
    write(top / "conn.json", lines(map(zeek_record, rows[:4])))
    flows = Reading(top).flows
    assert flows[SAME].tolist() == Reading(lab.out / "conn.log").flows[SAME].tolist()
    assert [uid.startswith(b"C") for uid in flows["uid"]] == [True] * 4 + [False] * 4


def test_a_port_that_is_used_again_makes_a_new_flow(lab, rows):
    again = [rows[0] | {"ts": str(1700000000 + time)} for time in (0, 0.5, 9)]
    for spell in (netflow, logbook.eve):
        assert len(Reading(write(lab.input, spell(again) * 2)).flows) == 3


@pytest.mark.parametrize("spell", [logbook.eve, netflow, tsv])
def test_signatures_mark_their_flows(rows, tmp_path, spell):
    alerts = [
        alert(rows[0], "ET SCAN Something"),
        alert(rows[1], "SURICATA STREAM Packet with invalid ack"),
        alert(rows[2], "NetSentinel port-scan"),
        alert(rows[3], "ET MALWARE Response", turned=True),
        alert(rows[4] | {"ts": "1700009000"}, "ET SCAN A later flow with the same ports"),
    ]
    flows = Reading([write(tmp_path / "flows", spell(rows)), write(tmp_path / "alerts", lines(alerts))]).flows
    assert np.flatnonzero(flows["signature"]).tolist() == [0, 3]


def test_an_alert_waits_for_its_flow_until_the_next_run(lab, rows):
    first = lines([eve_flow(rows[0], 0), alert(rows[1], "ET SCAN Something")])
    reached = Reading(write(lab.input, first), resume={}).reached
    later = Reading(write(lab.input, first + logbook.eve(rows[1:3])), resume=reached)
    assert (later.flows["signature"].tolist(), later.reached["matching"]["alerts"]) == ([True, False], [])


def test_a_series_of_runs_takes_its_flows_from_one_tool(rows, tmp_path):
    write(tmp_path / "logs/conn.log", tsv(rows))
    reached = Reading(tmp_path / "logs", resume={}).reached
    write(tmp_path / "logs/eve.json", logbook.eve(rows))
    later = Reading(tmp_path / "logs", resume=reached)
    assert (len(later.flows), later.intake.skipped) == (0, {"from a second tool": 8})


def test_argus_as_ra_prints_it(lab):
    text = """StartTime,Dur,Proto,SrcAddr,Sport,Dir,DstAddr,Dport,State,TotPkts,TotBytes,SrcBytes
1700000000.0,0,man,0,0,,0,0,STA,0,0,0
1700000001.0,0,arp,10.0.0.1,,  who,10.0.0.2,,INT,1,60,60
1700000002.0,1.5,6,10.0.0.1,40000,   ->,10.0.0.2,443,FIN,9,1126,570
1700000003.0,0,tcp,10.0.0.1,40001,   ->,10.0.0.2,23,RST,2,128,74
1700000004.0,0,icmp,10.0.0.2,0x0103,   ->,10.0.0.1,0x4e1a,URH,1,70,70
"""
    read = Reading(write(lab.input, text))
    assert read.intake.skipped == {"not IP": 2}
    assert read.flows["ends"][["src_port", "dst_port"]].tolist() == [(40000, 443), (40001, 23), (3, 1)]
    assert read.flows[["outcome", "packets", "bytes"]].tolist() == [(0, 5, 500), (2, 1, 60), (4, 1, 56)]
    with pytest.raises(NetSentinelError, match="StartTime is not a date with a time; use ra"):
        Reading(write(lab.input, text.replace("170000000", "17:20:3")))


def address(name, role):
    packed = ipaddress.IPv6Address(int(name[f"{role}_hi"]) % 2**64 << 64 | int(name[f"{role}_lo"]) % 2**64)
    return str(packed.ipv4_mapped or packed)


@pytest.mark.parametrize("form", NAME_LOGS)
def test_names(rows, tmp_path, form):
    names = Reading([write(tmp_path / "conn", tsv(rows)), write(tmp_path / "names", NAME_LOGS[form])]).names
    assert {(address(name, "client"), address(name, "server")) for name in names} == {(CLIENT, SERVER)}
    assert sorted(
        (name["clock"] / SECOND % 10, name["kind"], name["text"][: name["length"]].tobytes(), address(name, "address"))
        for name in names
    ) == [
        (0.5, Kind.QUERY, b"www.example.com", "::"),
        (0.75, Kind.ANSWER, b"www.example.com", "192.0.2.7"),
        (0.75, Kind.ANSWER, b"www.example.com", "2001:db8::7"),
        (1.5, Kind.TLS, b"a\tb.example", SERVER),
        (2.5, Kind.HTTP, b"example.org", SERVER),
    ]


@pytest.mark.parametrize(("batch_size", "at_once"), [(1, 1), (7, 3), (3, 50), (1000, 1000)])
def test_names_come_in_order_and_in_time(rows, tmp_path, monkeypatch, batch_size, at_once):
    monkeypatch.setattr(reader, "NAMES_AT_ONCE", at_once)
    times = (1700000000 + np.random.default_rng(1).permutation(300)).tolist()
    conn = tsv([rows[0] | {"ts": time} for time in times if 50 < time % 1000 < 200 and time % 3])
    ssl = tsv([WEB | {"ts": time, "server_name": "example.com"} for time in times])
    read = Reading([write(tmp_path / "conn", conn), write(tmp_path / "ssl", ssl)], batch_size=batch_size)
    assert read.names["clock"].tolist() == sorted(time * SECOND for time in times)
    assert len(read.events) == len(rows_of(conn)) and (np.diff(read.events["clock"]) > 0).all()
    delivered = 0
    for events, _, names in read.batches:
        delivered += len(names)
        assert len(names) <= at_once
        if len(events):
            assert delivered >= np.count_nonzero(read.names["clock"] < events["clock"][-1] + NAME_LEAD)


REFUSALS = {"empty": "the file is empty", "eve": "no flow or netflow events", "zeek-tsv": "nothing after the header"}


def test_public_logs(shared):
    folder = shared / "conformance/logs"
    cases = list(csv.DictReader((folder / "expected.tsv").read_text().splitlines(), delimiter="\t"))
    assert len(cases) == 35
    for case in cases:
        path, flows = folder / case["file"], int(case["flow_rows"])
        if not flows and case["netflow_rows"] not in "0-":
            flows = int(cases[cases.index(case) - 1]["flow_rows"])  # the same capture, as flow events
        if not flows:
            with pytest.raises(NetSentinelError, match=REFUSALS[case["kind"]]):
                analyze(path)
            continue
        intake = analyze(path).intake
        assert intake.skipped.pop("reported twice", 0) == (
            int(case["netflow_rows"]) if "and-netflow" in path.name else 0
        )
        broken = intake.skipped.total() - intake.skipped["of other kinds"]
        assert (intake.flows, broken) == (flows, int(case["broken_lines"])), path.name


SURICATA = """%YAML 1.1
---
outputs:
  - eve-log: {enabled: yes, filename: eve.json, types: [flow, dns, http, tls: {extended: yes}]}
  - eve-log: {enabled: yes, filename: netflow.json, types: [netflow]}
stats: {enabled: no}
"""


def check_beside_suricata(capture, folder):
    if not shutil.which("suricata"):
        pytest.skip("needs Suricata")
    plain, settings = write(folder / "capture", gzip.decompress(capture.read_bytes())), write(folder / "yaml", SURICATA)
    command = ["suricata", "-c", settings, "-r", plain, "-l", folder, "-k", "none", "--disable-detection"]
    subprocess.run([*command, "--runmode", "single"], check=True, capture_output=True)
    results = [analyze(plain, folder / "ours")]
    results += [analyze(folder / name) for name in ("ours/conn.log", "eve.json", "netflow.json")]
    expected, *others = ({(a.behaviour, a.source, a.target) for a in result.alerts} for result in results)
    assert others == [expected] * 3
    return expected


def test_a_capture_and_its_logs_alert_alike(sample, tmp_path):
    assert len(check_beside_suricata(sample, tmp_path)) == 3


def test_public_captures_and_their_logs_alert_alike(shared, tmp_path):
    captures = sorted((shared / "labelled/captures").glob("*.gz"))
    assert sum(bool(check_beside_suricata(capture, tmp_path / capture.name)) for capture in captures) >= 9
