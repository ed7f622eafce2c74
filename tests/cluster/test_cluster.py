"""Analyses on real Ray clusters, on loopback. Ray is set up as the product sets it up, so it looks nowhere else."""

import gzip
import os
import shutil
import signal
import sqlite3
import stat
import subprocess
import sys
import tempfile
import threading
from contextlib import closing
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer
from importlib.util import find_spec
from pathlib import Path
from unittest import mock

import polars as pl
import pytest
from commands import run
from frames import answer, fragments, query
from logbook import eve, rows_of, tsv, write
from receivers import free_port, program
from traffic import CLIENT, SERVER, SESSION, browsing, exchange, pcap, scan, udp

import netsentinel
from netsentinel import NetSentinelError, analyze
from netsentinel.cluster import connection

needs_ray = pytest.mark.skipif(not find_spec("ray"), reason="needs the extra `cluster`")
FILES = 6


@pytest.fixture(scope="module")
def two_nodes():
    with (
        mock.patch.dict(os.environ, connection.QUIET | {"RAY_AUTH_TOKEN": "for the tests"}),
        tempfile.TemporaryDirectory(prefix="ray-") as private,
        mock.patch.dict(os.environ, RAY_TMPDIR=private),
    ):
        from ray._raylet import AuthenticationTokenLoader
        from ray.cluster_utils import Cluster

        AuthenticationTokenLoader.instance().reset_cache()
        quick = {"health_check_initial_delay_ms": 0, "health_check_period_ms": 300}  # to notice a dead node
        with connection.discreetly():
            cluster = Cluster(initialize_head=True, head_node_args={"num_cpus": 1, "_system_config": quick})
            cluster.add_node(num_cpus=2)
        yield cluster
        cluster.shutdown()


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    """Every cut between two captures parts a packet from its mirrored copy, and falls within a fragmented datagram."""
    folder = tmp_path_factory.mktemp("archive")
    packets = browsing(600) + scan(range(1, 601), 95, pace=0.1) + exchange(SESSION, 1, sport=7)[:3]
    packets += [(5, query(b"a.test")), (5.1, answer(b"a.test", SERVER))]
    packets += [(time, udp(CLIENT, 9, SERVER, 9, bytes([time % 256]) * 900)) for time in range(0, 600, 7)]
    for cut in range(100, 100 * FILES, 100):
        mirrored, parts = udp(CLIENT, cut, SERVER, 5, bytes(500)), fragments(udp(CLIENT, cut, SERVER, 6, bytes(90)), 64)
        packets += [(cut - 2e-5, parts[0]), (cut - 1e-5, mirrored), (cut, mirrored), (cut + 1e-5, parts[1])]
    for number in range(FILES):
        content = pcap([packet for packet in packets if packet[0] // 100 == number])
        write(folder / "hq" / f"{number}.pcap", gzip.compress(content) if number % 2 else content)
    whole = (folder / "hq" / "2.pcap").read_bytes()
    write(folder / "hq" / "copy.pcap", whole)
    write(folder / "hq" / "begun.pcap", whole[: len(whole) // 2])
    os.truncate(last := folder / "hq" / f"{FILES - 1}.pcap", last.stat().st_size - 99)

    analyze(folder / "hq", folder / "metered")
    rows = rows_of((folder / "metered" / "conn.log").read_text())
    for number in range(3):
        write(folder / "branch" / f"conn.{number}.log.gz", gzip.compress(tsv(rows[number::3]).encode()))
    write(folder / "branch" / "eve.json", eve(rows[::5]) + '{"timestamp": "cut')
    write(folder / "labels.csv", f"uid,label\n{rows[9]['uid']},malicious\nCabsent,benign\n")
    return folder


def everything(inputs, out, **options):
    """All that an analysis returns, writes and stores."""
    result = analyze(inputs, out, scores=True, **options)
    files = {
        path.name: pl.read_parquet(path).rows() if path.suffix == ".parquet" else path.read_bytes()
        for path in result.written
    }
    with closing(sqlite3.connect(out / "state" / "netsentinel.db")) as database:
        tables = [sorted(database.execute(f"SELECT * FROM {name}")) for name in ("incidents", "evidence", "panels")]
    return replace(result, written=[], state=None), files, tables


@needs_ray
@pytest.mark.parametrize(("site", "options"), [("hq", {"filter": "not port 1030"}), ("branch", {})])
def test_one_sensors_files_are_spread_and_give_the_same(two_nodes, archive, tmp_path, site, options):
    alone = everything(archive / site, tmp_path / "alone", **options)
    assert everything(archive / site, tmp_path / "spread", cluster=two_nodes.address, **options) == alone
    intake = alone[0].intake
    assert alone[0].alerts and intake.warnings
    assert site != "hq" or (intake.skipped["duplicate"] == FILES - 1 and intake.skipped_files["already read"] == 1)


@needs_ray
def test_several_sensors_with_labels_give_the_same(two_nodes, archive, tmp_path):
    sites = {"hq": archive / "hq", "branch": archive / "branch", "twin": archive / "hq" / "0.pcap"}
    for out in ("alone", "spread"):
        (scanning,) = analyze({"hq": sites["hq"]}, state=tmp_path / out / "state").alerts
        assert run("label", scanning.id, "benign", "--state", tmp_path / out).exit_code == 0
    alone = everything(sites, tmp_path / "alone", labels=archive / "labels.csv")
    assert everything(sites, tmp_path / "spread", labels=archive / "labels.csv", cluster=two_nodes.address) == alone
    assert alone[0].vouched and alone[0].labels == 2 and alone[0].absent == ["Cabsent"]


@needs_ray
def test_killed_workers_and_a_lost_machine_change_nothing(two_nodes, archive, tmp_path, monkeypatch, caplog, capsys):
    import ray

    from netsentinel.analysis import spreading

    for room in ("READ_AHEAD", "STEPS_AHEAD"):  # or the workers would have finished before the first step came
        monkeypatch.setattr(spreading, room, 1)

    def kill(readers):
        alive = [actor for actor in ray._private.state.actors().values() if actor["State"] == "ALIVE"]
        ports = {actor["Address"]["Port"] for actor in alive}
        victims = [actor["Pid"] for actor in alive if (actor["OwnerAddress"]["Port"] in ports) == readers]
        assert victims
        for victim in victims:
            os.kill(victim, signal.SIGKILL)

    def lose_a_machine():
        two_nodes.remove_node(next(iter(two_nodes.worker_nodes)), allow_graceful=False)

    blows = [(0.05, lambda: kill(readers=True)), (0.25, lose_a_machine), (0.45, lambda: kill(readers=False))]

    def strike(done):
        if blows and done > blows[0][0]:
            blows.pop(0)[1]()

    hurt = everything(archive / "hq", tmp_path / "hurt", batch_size=50, cluster=two_nodes.address, progress=strike)
    with connection.discreetly():
        two_nodes.add_node(num_cpus=2)
    assert hurt == everything(archive / "hq", tmp_path / "alone")
    assert not capsys.readouterr().out
    assert not blows and ".pcap is being read again" in caplog.text and "hq is being read again" in caplog.text


def command(*arguments, **options):
    done = subprocess.run(
        [sys.executable, "-m", "netsentinel", "analyze", *map(str, arguments)],
        capture_output=True,
        text=True,
        **options,
    )
    assert done.returncode == 1 and "Traceback" not in done.stderr, done.stderr
    return done.stderr


@needs_ray
def test_a_path_that_workers_cannot_see(two_nodes, sample):
    with sample.open("rb") as file:
        os.dup2(file.fileno(), 900)
    with (
        os.fdopen(900),
        pytest.raises(NetSentinelError, match=r"cannot read /proc/self/fd/900 .* mount it at the same"),
    ):
        analyze("/proc/self/fd/900", cluster=two_nodes.address)


@needs_ray
def test_another_version_on_the_workers(two_nodes, sample, tmp_path):
    package = Path(netsentinel.__file__).parent
    shutil.copytree(package, tmp_path / "newer" / "netsentinel", ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copytree(package.parent / "rules", tmp_path / "newer" / "rules")
    (tmp_path / "newer" / "netsentinel" / "feature.py").write_text("NEW = True\n")
    environment = os.environ | {"PYTHONPATH": str(tmp_path / "newer"), "NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    write(tmp_path / "conn.log", tsv([{"ts": 1, "conn_state": "S0"}]))  # looking at a log compiles nothing
    said = command("conn.log", "--cluster", two_nodes.address, env=environment, cwd=tmp_path)
    assert "install the same on every machine" in said


@needs_ray
def test_another_version_of_ray(two_nodes, sample, monkeypatch):
    monkeypatch.setattr("ray.__version__", "2.99.0")
    with pytest.raises(NetSentinelError, match=r"has Ray 2\.\d+\.\d+ on Python .* this is Ray 2\.99\.0 on"):
        analyze(sample, cluster=two_nodes.address)


@needs_ray
@pytest.mark.parametrize(
    ("address", "cause"), [("127.0.0.1:{}", "connection refused"), ("ray://127.0.0.1:{}", "HOST:PORT")]
)
def test_an_address_that_is_of_no_use(sample, tmp_path, address, cause):
    result = run("analyze", sample, "--cluster", address.format(free_port()), "-o", tmp_path / "out")
    assert result.exit_code == 1 and cause in result.stderr and not (tmp_path / "out").exists()


@needs_ray
def test_another_server_at_the_address(sample):
    with HTTPServer(("127.0.0.1", 0), BaseHTTPRequestHandler) as server:
        threading.Thread(target=server.handle_request).start()
        assert "something else" in run("analyze", sample, "--cluster", f"127.0.0.1:{server.server_port}").stderr


def test_without_ray_or_from_a_pipe(sample, monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)
    assert "pip install '.[cluster]'" in run("analyze", sample, "--cluster", "local").stderr
    with sample.open("rb") as capture:
        assert "cannot read a pipe" in command("-", "--cluster", "local", stdin=capture)


@needs_ray
def test_local_is_private_and_leaves_nothing(sample, monkeypatch):
    ray = pytest.importorskip("ray")
    import psutil  # which Ray brings

    seen = {}

    def look(done):
        if not seen:
            family = {str(process.pid): process for process in set(psutil.Process().children(recursive=True)) - before}
            sockets = subprocess.check_output([program("ss"), "-Hltunp"], text=True).splitlines()
            seen["listening"] = {
                line.split()[4].rpartition(":")[0] for line in sockets if any(f"pid={pid}," in line for pid in family)
            }
            seen["commands"] = str([process.as_dict(["cmdline"]) for process in family.values()])
            stranger = os.environ | {"RAY_AUTH_TOKEN": "another user's"}
            seen["said"] = command(sample, "--cluster", ray.get_runtime_context().gcs_address, env=stranger)
            seen["modes"] = [stat.S_IMODE(path.stat().st_mode) for path in Path(scratch).iterdir()]
            seen["family"] = family.values()

    before = set(psutil.Process().children(recursive=True))
    with tempfile.TemporaryDirectory() as scratch:
        monkeypatch.setattr(tempfile, "tempdir", scratch)
        assert analyze(sample, cluster="local", progress=look).alerts
        assert seen["modes"] == [0o700] and not list(Path(scratch).iterdir())
    assert seen["listening"] and seen["listening"] <= {"127.0.0.1", "[::1]", "[::ffff:127.0.0.1]"}
    assert "raylet" in seen["commands"] and "dashboard.py" not in seen["commands"]
    assert "authentication failed" in seen["said"]
    assert not psutil.wait_procs(seen["family"], timeout=10)[1]


@needs_ray
@pytest.mark.parametrize(("blow", "status", "words"), [("SIGTERM", 1, "Aborted!"), ("SIGKILL", -9, "was cut short")])
def test_a_local_run_that_is_ended_says_so_and_leaves_no_logs(sample, blow, status, words):
    script = f"""
import os, signal
from netsentinel import cli
from netsentinel.outputs.files import FlowFiles
FlowFiles.finish = lambda *_: os.kill(os.getpid(), signal.{blow})
cli.main()
"""
    with tempfile.TemporaryDirectory() as scratch:
        arguments = [sys.executable, "-c", script, "analyze", sample, "--cluster", "local"]
        done = subprocess.run(arguments, capture_output=True, text=True, env=os.environ | {"TMPDIR": scratch})
        assert done.returncode == status and words in done.stderr and not list(Path(scratch).iterdir())
