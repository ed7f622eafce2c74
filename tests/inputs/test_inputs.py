import gzip
import subprocess
import sys

import logbook
import numpy as np
import pytest
from frames import pcapng
from logbook import Reading, lines, rows_of, tsv, write, zeek_record
from traffic import pcap, scan

from netsentinel import NetSentinelError, analyze
from netsentinel.inputs import Inputs
from netsentinel.logs import order
from netsentinel.support.stream import HEAD, zstd
from netsentinel.support.times import SECOND

PACKINGS = {"plain": bytes, "gzip": gzip.compress, "zstd": zstd.compress}
SCAN = scan(range(1, 1501))


@pytest.fixture(scope="module")
def rows(tmp_path_factory):
    """A third of them is more than the head by which a file is known."""
    folder = tmp_path_factory.mktemp("scan")
    analyze(write(folder / "capture", pcap(SCAN)), folder / "out")
    rows = sorted(rows_of((folder / "out/conn.log").read_text()), key=lambda row: row["ts"])
    assert len(tsv(rows[:500])) > HEAD
    return rows


def log(rows):
    return tsv(rows).encode()


def as_json(rows):
    return lines(map(zeek_record, rows)).encode()


def ports(reading):
    return sorted(reading.flows["ends"]["dst_port"].tolist())


def test_the_same_flows_in_any_files_give_the_same_incidents(sample, tmp_path, monkeypatch):
    analyze(sample, tmp_path / "out")
    whole, rows = analyze(tmp_path / "out/conn.log"), rows_of((tmp_path / "out/conn.log").read_text())
    assert len(whole.alerts) == 3
    hours = [log(rows[hour::3]) for hour in range(3)]
    paths = [
        write(tmp_path / "logs" / name / "conn", pack(hours[n])) for n, (name, pack) in enumerate(PACKINGS.items())
    ]
    json, joined = write(tmp_path / "json", as_json(rows)), write(tmp_path / "joined", b"".join(hours[::-1]))
    monkeypatch.setattr(order, "RUN_BYTES", 100_000)
    for inputs in (tmp_path / "logs", paths[::-1], json, joined, [json, joined, *paths]):
        result = analyze(inputs)
        assert (result.incidents, result.intake.flows) == (whole.incidents, whole.intake.flows)


def test_a_folder_is_accounted_for(rows, tmp_path):
    write(tmp_path / "day/conn.log", log(rows[:60]))
    write(tmp_path / "day/conn.log.gz", gzip.compress(log(rows[:60])))
    write(tmp_path / "day/weird.log", tsv([{"ts": "1.0", "name": "odd"}]))
    write(tmp_path / "day/old.log.bz2", b"BZh9")
    write(tmp_path / "notes.txt", b"Dear diary")
    write(tmp_path / "stderr.log", b"")
    (tmp_path / "day/loop").symlink_to(tmp_path)
    intake = analyze(tmp_path).intake
    assert (intake.flows, intake.files, intake.skipped) == (60, {"Zeek conn log": 1}, {})
    assert intake.skipped_files == {"of another format": 2, "empty": 1, "already read": 1, "other logs": 1}
    (warning,) = intake.warnings
    assert "old.log.bz2: this looks like bzip2" in warning


@pytest.mark.parametrize(
    "spell", [log, lambda rows: logbook.argus(rows).encode(), lambda rows: pcap(SCAN[: 2 * len(rows)])]
)
@pytest.mark.parametrize("count", [10, 1000])
def test_copies_count_once(rows, tmp_path, spell, count):
    whole = write(tmp_path / "a", spell(rows))
    write(tmp_path / "b", gzip.compress(spell(rows)))
    write(tmp_path / "c", spell(rows[:count]))
    read = Reading([tmp_path, whole])
    assert (len(read.flows), read.events["packets"].sum()) == (1500, 1500)


def test_a_concatenation_beside_a_later_part_counts_once(rows, tmp_path):
    write(tmp_path / "all", log(rows[:500]) + log(rows[500:]))
    write(tmp_path / "late", log(rows[500:]))
    reading = Reading(tmp_path)
    assert (ports(reading), reading.intake.skipped) == (list(range(1, 1501)), {"reported twice": 1000})


@pytest.mark.parametrize(
    ("start", "cause"),
    [
        (bytes(4096), "copytruncate"),
        (b"Jan  1 00:00:00 ids suricata[7]: ", "syslog"),
        (b"1700000000.1\tC1\t", "header"),
    ],
    ids=["hole", "syslog", "headless"],
)
def test_a_spoilt_log_in_a_folder_is_named(rows, tmp_path, start, cause):
    write(tmp_path / "spoilt", start + logbook.eve(rows[:1]).encode())
    with pytest.raises(NetSentinelError, match=f"spoilt: .*{cause}"):
        Reading(tmp_path)
    write(tmp_path / "good", log(rows))
    assert cause in Reading(tmp_path).intake.warnings[0]


def test_a_series_outlives_its_most_trusted_tool(rows, tmp_path):
    first = Reading(write(tmp_path / "zeek", log(rows[:10])), resume={})
    later = [row | {"ts": str(float(row["ts"]) + 90_000)} for row in rows[20:25]]
    second = Reading(write(tmp_path / "eve", logbook.eve(rows[:20] + later)), resume=first.reached)
    assert (ports(second), second.intake.skipped) == ([21, 22, 23, 24, 25], {"from a second tool": 20})


def test_logs_that_begin_alike_are_both_read(rows, tmp_path):
    write(tmp_path / "a", log(rows[:1400]))
    write(tmp_path / "b", gzip.compress(log(rows[:600] + rows[1400:])))
    assert ports(Reading(tmp_path)) == list(range(1, 1501))


def test_a_ring_of_captures_is_one_stream(tmp_path):
    for name, part in (("2", SCAN[:1001]), ("0", SCAN[1001:2001]), ("1", SCAN[2001:])):
        write(tmp_path / "ring" / name, pcap(part))
    ring, whole = analyze(tmp_path / "ring"), analyze(write(tmp_path / "whole", pcap(SCAN)))
    assert (ring.incidents, ring.intake.flows, ring.intake.files) == (whole.incidents, 1500, {"pcap": 3})


def test_captures_beside_logs(rows, tmp_path):
    write(tmp_path / "capture", pcap(SCAN))
    write(tmp_path / "eve.json", lines([logbook.eve_event(rows[0], "stats")]))
    assert analyze(tmp_path).intake.skipped_files == {"logs beside captures": 1}
    write(tmp_path / "conn.log", log(rows[:60]))
    intake = analyze(tmp_path).intake
    assert (intake.flows, intake.skipped_files["captures beside logs"], len(intake.warnings)) == (60, 1, 1)
    assert analyze(tmp_path, filter="port 7").intake.flows == 1
    with pytest.raises(NetSentinelError, match="--filter is for captures"):
        analyze(tmp_path / "conn.log", filter="tcp")


@pytest.mark.parametrize("results", [".", "results"])
def test_our_results_are_not_taken_for_input(tmp_path, results):
    write(tmp_path / "capture", pcap(SCAN))
    first, second = (analyze(tmp_path, tmp_path / results) for _ in range(2))
    assert (second.incidents, second.intake.files) == (first.incidents, {"pcap": 1})
    assert second.intake.skipped_files == {"written by NetSentinel": 4}


def test_a_growing_folder_is_the_same_input(rows, tmp_path):
    top, out = tmp_path / "logs", tmp_path / "results"
    write(top / "conn.log", log(rows[:20]))
    analyze(top, out)
    write(top / "conn.1.log.gz", gzip.compress(log(rows[:20])))
    write(top / "conn.log", log(rows[20:1020]))
    assert analyze(top, out).intake.flows == 1020
    with pytest.raises(NetSentinelError, match="results of another input"):
        analyze(top / "conn.log", out)
    (top / "conn.1.log.gz").unlink()
    assert analyze(top, out).intake.flows == 1000
    for other in (rows[20:900], rows[1020:]):
        write(top / "conn.log", log(other))
        with pytest.raises(NetSentinelError, match="results of another input"):
            analyze(top, out)


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ([], "there are no files"),
        (["Dear diary"], r"no captures or logs among the files \(1 of another format\)"),
        (["#fields\tts\tname\n1.0\todd\n"], "there is no conn log"),
        (['{"ts":1.0,"name":"odd"}\n'], "there is no conn log"),
        (['{"timestamp":"","event_type":"stats"}\n'], "no flow or netflow events"),
        (["StartTime,SrcAddr,DstAddr\n"], "its header lacks dur, proto"),
    ],
)
def test_no_flows_has_a_cause(tmp_path, files, cause):
    for number, text in enumerate(files):
        write(tmp_path / str(number), text)
    with pytest.raises(NetSentinelError, match=cause):
        analyze(tmp_path)


def test_a_log_that_is_rotated_during_the_run_is_left_for_the_next(rows, tmp_path):
    write(tmp_path / "a", log(rows[:10]))
    write(tmp_path / "b", log(rows[10:20]))
    with Inputs(tmp_path, resume={}) as inputs:
        (tmp_path / "b").rename(tmp_path / "c")
        write(tmp_path / "b", log(rows[20:30]))
        assert sum(len(batch.events) for batch in inputs) == 10
    assert "replaced during the run" in inputs.intake.warnings[0]
    assert ports(Reading(tmp_path, resume=inputs.reached())) == list(range(11, 31))


def test_a_zstd_window_has_a_limit(rows, tmp_path):
    packer = zstd.ZstdCompressor(options={zstd.CompressionParameter.window_log: 28})
    with pytest.raises(NetSentinelError, match="window of over 128 MiB"):
        Reading(write(tmp_path / "wide", packer.compress(log(rows)) + packer.flush()))


def test_standard_input():
    command = [sys.executable, "-m", "netsentinel", "analyze", "-"]
    printed = subprocess.run(command, input=zstd.compress(pcap(SCAN)), capture_output=True, check=True).stdout
    assert b"probed 1,500 ports" in printed


GROWING = {
    "tsv": log,
    "crlf": lambda rows: log(rows).replace(b"\n", b"\r\n"),
    "two headers": lambda rows: log(rows[:700]) + log([dict(reversed(row.items())) for row in rows[700:]]),
    "json": as_json,
    "eve": lambda rows: logbook.eve(rows).encode(),
    "pcap": lambda rows: pcap(SCAN[::2]),
    "pcapng": lambda rows: pcapng([frame for _, frame in SCAN[::2]]),
}


@pytest.mark.parametrize("form", GROWING)
def test_a_growing_file_is_read_from_where_it_stopped(rows, tmp_path, form):
    content, reached, seen = GROWING[form](rows), {}, []
    ends = sorted(np.random.default_rng(1).integers(2000, len(content), 12).tolist())
    for end in (1500, 1501, 1501, *ends, len(content)):
        read = Reading(write(tmp_path / "growing", content[:end]), resume=reached)
        reached, seen = read.reached, seen + ports(read)
        assert not read.intake.skipped
    assert seen == list(range(1, 1501))
    assert len(reached["files"]) == 1


@pytest.mark.parametrize("packing", PACKINGS)
@pytest.mark.parametrize("count", [10, 600])
def test_an_hourly_job_over_rotated_logs(rows, tmp_path, packing, count):
    pack, current = PACKINGS[packing], tmp_path / "current/conn.log"
    write(current, log(rows[:count]))
    first = Reading(tmp_path, resume={})
    archive = pack(log(rows[: count + 5]) + b"#close\n")
    write(tmp_path / "day/conn.1", archive)
    write(current, log(rows[count + 5 : count + 8]))
    second = Reading(tmp_path, resume=first.reached)
    assert ports(second) == list(range(count + 1, count + 9))
    (tmp_path / "day/conn.1").rename(tmp_path / "day/conn.2")
    write(tmp_path / "day/conn.3", gzip.compress(current.read_bytes()))
    third = Reading(tmp_path, resume=second.reached)
    assert (len(third.events), third.intake.skipped_files) == (0, {"already read": 3})


def test_a_log_that_is_still_being_compressed_is_not_read_again(rows, tmp_path):
    reached = Reading(write(tmp_path / "conn.log", log(rows)), resume={}).reached
    packed = gzip.compress(log(rows))
    for length in (len(packed) // 8, len(packed) * 3 // 4, len(packed)):
        write(tmp_path / "conn.log.gz", packed[:length])
        read = Reading(tmp_path, resume=reached)
        assert not len(read.events)
        reached = read.reached


def test_a_last_line_that_was_used_is_not_used_again(rows, tmp_path):
    path = write(tmp_path / "conn.log", log(rows[:10])[:-5])
    first = Reading(path)
    later = Reading(write(path, log(rows[:12])), resume=first.reached)
    assert (ports(first), ports(later), later.intake.skipped) == (list(range(1, 11)), [11, 12], {})


def test_the_clock_never_steps_back_between_runs(rows, tmp_path):
    def run(reached, *times):
        path = write(tmp_path / "conn.log", log([rows[0] | {"ts": str(1_700_000_000 + time)} for time in times]))
        read = Reading(path, resume=reached)
        return read, (read.events["clock"] // SECOND - 1_700_000_000).tolist()

    late, clocks = run(run({}, 100)[0].reached, 50, 150, 10**9)
    assert (clocks, late.intake.noted) == ([100, 150, 10**9], {"late flows": 1})
    after_wild, clocks = run(late.reached, 200, 260)
    assert (clocks, after_wild.intake.noted) == ([10**9, 10**9 + 60], {"steps back in time": 1})


@pytest.mark.parametrize("record", [{"format": 2}, {"files": [[[1, "", ""], 1, "", 0, 5, 1]]}])
def test_a_record_that_makes_no_sense_is_refused(sample, record):
    with pytest.raises(NetSentinelError, match="damaged or from a newer version"):
        Inputs(sample, resume=record)
