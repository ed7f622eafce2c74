import gzip
import subprocess
import sys

import pytest
from traffic import pcap, scan

from netsentinel import NetSentinelError, analyze
from netsentinel.stream import zstd


@pytest.fixture
def log(lab):
    lab.analyze(scan(range(1, 61)))
    return (lab.out / "conn.log").read_bytes()


def hours(log, count=3):
    """The same rows, rotated into several logs."""
    lines = log.splitlines(True)
    header, rows = lines[:8], lines[8:-1]
    return [b"".join(header + rows[hour::count]) for hour in range(count)]


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
    return path


def test_a_tree_of_logs_is_one_input(lab, log, tmp_path):
    whole, top = lab.analyze(log), tmp_path / "logs"
    packings = (gzip.compress, zstd.compress, bytes)
    paths = [write(top / f"day{n}" / "conn", pack(hours(log)[n])) for n, pack in enumerate(packings)]
    write(top / "notes.txt", b"Dear diary")
    write(top / "stderr.log", b"")
    (top / "day0" / "loop").symlink_to(top)
    result = analyze(top)
    assert result.incidents == analyze(paths).incidents == whole.incidents != []
    assert result.intake.files == {"Zeek conn log": 3}
    assert result.intake.skipped_files == {"of another format": 1, "empty": 1}


def test_a_growing_folder_is_the_same_input(log, tmp_path):
    top, out = tmp_path / "logs", tmp_path / "results"
    first, second, third = hours(log)
    write(top / "conn.log", first)
    analyze(top, out)
    write(top / "conn.1.log.gz", gzip.compress(first))
    write(top / "conn.log", second)
    assert analyze(top, out).intake.flows == 40
    with pytest.raises(NetSentinelError, match="results of another input"):
        analyze(top / "conn.log", out)
    (top / "conn.1.log.gz").unlink()
    assert analyze(top, out).intake.flows == 20
    write(top / "conn.log", third)
    with pytest.raises(NetSentinelError, match="results of another input"):
        analyze(top, out)


def test_standard_input():
    command = [sys.executable, "-m", "netsentinel", "analyze", "-"]
    printed = subprocess.run(command, input=pcap(scan(range(1, 61))), capture_output=True, check=True).stdout
    assert b"probed 60 ports" in printed


def test_a_filter_is_refused_for_logs(lab, log):
    with pytest.raises(NetSentinelError, match="--filter is for captures"):
        lab.analyze(log, filter="tcp")
