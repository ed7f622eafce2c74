import functools
import gzip
import os
import signal
import subprocess
import sys

import pytest
from commands import run
from traffic import SESSION, exchange, pcap, read_log, scan

from netsentinel.compiled import cache

SCAN = pcap(scan(range(1, 501)))


def test_the_readme_shows_what_the_sample_prints(sample, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "110")
    result = run("analyze", sample, "-o", "results")
    assert result.exit_code == 0
    readme = (sample.parents[1] / "README.md").read_text()
    sentences = [line for line in result.stdout.splitlines() if " probed " in line or " flooded " in line]
    assert len(sentences) == 3 and all(line in readme for line in sentences)


def test_the_script_makes_the_sample(sample, tmp_path):
    subprocess.run([sys.executable, sample.with_name("make_office.py"), tmp_path / "made.gz"], check=True)
    assert gzip.decompress((tmp_path / "made.gz").read_bytes()) == gzip.decompress(sample.read_bytes())


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "no such file"),
        (b"", "the file is empty"),
        (gzip.compress(b""), "the file is empty"),
        (b"Dear diary", "unknown format"),
        (b'{\n  "ts": 1.0\n}', "looks like JSON"),
        (b"\x1f\x8bnonsense after the magic", "the gzip data is damaged"),
        (SCAN[:10], "cut off"),
        (SCAN[:24], "nothing after the header"),
        (SCAN[:32] + b"\xff" * 20, "a packet claims more than"),
        (pcap([(0, bytes(60))]), "everything was skipped (1 not IP)"),
        (pcap(scan([1]), link_type=220), "link type 220 (USB) is not supported"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_gets_one_line(lab, content, cause):
    if content is not None:
        lab.input.write_bytes(content)
    result = run("analyze", lab.input, "-o", lab.out)
    (line,) = (line for line in result.output.splitlines() if not line.startswith("Compiling"))
    assert (result.exit_code, lab.out.exists()) == (1, False)
    assert str(lab.input) in line and cause in line


@pytest.mark.parametrize("content", [SCAN[:-30], gzip.compress(SCAN)[:-30]], ids=["plain", "gzip"])
def test_a_cut_off_capture_keeps_its_results(lab, content):
    lab.input.write_bytes(content)
    result = run("analyze", lab.input, "-o", lab.out)
    assert result.exit_code == 0 and "ALERT" in result.stdout
    assert "cut off after packet" in result.stderr
    assert len(read_log(lab.out / "conn.log")) > 490


def test_damage_is_in_the_summary(lab):
    lab.input.write_bytes(pcap([*exchange(SESSION), (1, bytes(5))]))
    assert "Skipped  1 short link header" in run("analyze", lab.input).stdout


def test_a_file_name_cannot_steer_the_terminal(tmp_path):
    assert r"a\x1b[2Jb" in run("analyze", tmp_path / "a\x1b[2Jb").stderr


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")
@pytest.mark.parametrize("name", ["SIGTERM", "SIGHUP"])
def test_a_signal_stops_a_run_on_a_quiet_pipe_and_leaves_nothing(lab, name):
    command = [sys.executable, "-m", "netsentinel", "analyze", "/dev/stdin", "-o", lab.out]
    heed = functools.partial(signal.signal, signal.SIGHUP, signal.SIG_DFL)  # even under nohup
    with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.PIPE, preexec_fn=heed) as process:
        process.stdin.write(SCAN + SCAN[24:] * 5)  # more than a pipe holds, so it has started when this returns
        process.stdin.flush()
        process.send_signal(signal.Signals[name])
        assert process.wait(timeout=60) == 1
        assert b"Traceback" not in process.stderr.read()
    assert not lab.out.exists()


def test_wrong_usage(sample):
    assert run("analyze").exit_code == run("analyze", sample, "--scores").exit_code == 2


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "netsentinel", "analyze", "--help"]
    imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert "click" in imports and "numpy" not in imports


def test_any_change_of_source_changes_the_kernel_cache(tmp_path):
    (tmp_path / "deep").mkdir()
    digests = set()
    for limit in "12":
        (tmp_path / "deep" / "constants.py").write_text(f"LIMIT = {limit}")
        digests.add(cache.source_digest(tmp_path))
    assert len(digests) == 2


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions")
def test_a_cache_that_others_can_write_is_not_used(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    assert cache.cache_folder.__wrapped__().parent == tmp_path / "netsentinel"
    (tmp_path / "netsentinel").chmod(0o777)
    assert cache.cache_folder.__wrapped__().parent == tmp_path / f"netsentinel-cache-{os.getuid()}"
