"""Everything that users call, on tiny inputs and on shapes that nobody tuned for, beside ordinary traffic.

Each case is a whole process. All traffic is synthetic. Needs GNU time; run it on an idle machine.
"""

import argparse
import gzip
import os
import signal
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Callable
from fnmatch import fnmatch
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
from common import machine, print_table

from netsentinel.compiled.cache import cache_folder
from netsentinel.store import Store
from netsentinel.support.stream import zstd

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
import frames
import traffic

SAMPLE = Path(__file__).parents[1] / "pcaps" / "office.pcap.gz"
NETSENTINEL = sys.executable, "-m", "netsentinel"
FLOWS, SESSIONS, INCIDENTS, FILES = 500_000, 100_000, 10_000, 2000  # --scale multiplies these
RULES, ALLOWED, LABELS = 200, 10_000, 1000  # but not these, which are settings
HOUR, DAY = 3600, 86_400
HOME, OUTSIDE = 10 << 24, 100 << 24
PROBES, CALLS = 30, 60  # enough for an alert
scale = 1.0


class Job(NamedTuple):
    command: tuple
    stdin: Path | str = os.devnull
    visit: Callable | None = None  # given the process of a server, which is stopped when this returns


def job(*arguments, **more):
    return Job((*NETSENTINEL, *arguments), **more)


def analyze(*arguments, **more):
    return job("analyze", *arguments, "-o", tempfile.mkdtemp(dir="."), **more)


def measure(job):
    """CPU seconds, wall seconds and peak megabytes."""
    command, began = ["time", "-o", "usage", "-f", "%U %S %M", *job.command], time.perf_counter()
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True, "start_new_session": True}
    with Path(job.stdin).open("rb") as stdin, subprocess.Popen(command, stdin=stdin, **pipes) as process:
        try:
            if job.visit:
                job.visit(process)
                os.killpg(process.pid, signal.SIGINT)
            printed = process.communicate()[0]
        except BaseException:
            os.killpg(process.pid, signal.SIGKILL)
            raise
    if process.returncode or "\nSkipped" in printed:  # speed must not come from skipped work
        raise SystemExit(f"{job.command} failed:\n{printed}")
    user, system, kilobytes = map(float, Path("usage").read_text().split())
    return user + system, time.perf_counter() - began, kilobytes * 1024 / 1e6


def cost(case):
    """A run that had to compile a kernel does not count."""
    before, spent = _kernels(), measure(case())
    return spent if _kernels() == before else measure(case())


def _kernels():
    return sum(1 for _ in cache_folder().glob("*/*.nbc"))


def made(name):
    """For a function that writes a file or folder. It then runs at most once, and returns the path."""

    def decorate(write):
        def path(*variant):
            place = Path("-".join(map(str, (*variant, name))))
            if not place.exists():
                write(place, *variant)
            return place

        return path

    return decorate


def sized(count):
    return int(count * scale)


def dotted(numbers):
    parts = [pl.lit(pl.Series(numbers >> shift & 255)) for shift in (24, 16, 8, 0)]
    return pl.select(pl.concat_str(parts, separator=".")).to_series()


def flows(seconds, src, dst, port=443, refused=False):
    sizes = np.random.default_rng(1).integers(200, 3000, len(seconds)) * (not refused)
    columns = {"ts": traffic.START + seconds.round(6), "uid": dotted(np.arange(len(seconds)) + (refused << 31))}
    columns |= {"id.orig_h": dotted(src), "id.orig_p": 33_000 + sizes * 7, "id.resp_h": dotted(dst), "id.resp_p": port}
    columns |= {"proto": "tcp", "duration": sizes / 1000, "conn_state": "REJ" if refused else "SF"}
    columns |= {"history": "Sr" if refused else "ShADadFf", "orig_pkts": 1 + sizes // 100, "orig_ip_bytes": 40 + sizes}
    columns |= {"resp_pkts": 1 + sizes // 50, "resp_ip_bytes": 40 + 9 * sizes}
    return pl.DataFrame(columns).cast({"id.resp_p": pl.Int64})


def office(seconds=HOUR, clients=500, servers=5000):
    count, draw = sized(FLOWS), np.random.default_rng(2)
    src, dst = draw.integers(clients, size=count), (servers * draw.random(count) ** 3).astype(int)
    return flows(np.sort(draw.uniform(0, sized(seconds), count)), HOME + src, OUTSIDE + 97 * dst)


def scans(seconds):
    """Each scanner has a victim of its own."""
    scanner, port = np.divmod(np.arange(sized(INCIDENTS) * PROBES), PROBES)
    times = scanner / INCIDENTS * seconds + port
    return flows(times, HOME + (1 << 20) + scanner, HOME + (1 << 23) + 61 * scanner, 1 + port, True).sort("ts")


def controllers():
    """One bot, which tries each of its dead controllers every ten minutes. They make a single incident."""
    controller, call = np.divmod(np.arange(sized(INCIDENTS) * CALLS), CALLS)
    times, bot = 600 * (call + controller / sized(INCIDENTS)), np.full(len(call), HOME)
    return flows(times, bot, OUTSIDE + 997 * controller, 2000 + controller % 30_000, True).sort("ts")


def strangers():
    hosts = np.arange(sized(FLOWS))
    return flows(hosts * HOUR / FLOWS, HOME + hosts, OUTSIDE + 97 * hosts)


SHAPES = {
    "office": office,
    "ipv6": lambda: office().with_columns(pl.format("2001:db8::{}", pl.col("^id.*_h$").str.replace_all(r"\.", ":"))),
    "hosts": strangers,
    "month": lambda: office(30 * DAY, clients=20),
    "together": lambda: scans(10),
    "joined": controllers,
    "spread": lambda: scans(30 * DAY),
}


def write_tsv(path, table):
    with path.open("wb") as file:
        file.write(("#separator \\x09\n#path\tconn\n#fields\t" + "\t".join(table.columns) + "\n").encode())
        table.write_csv(file, separator="\t", include_header=False, float_precision=6)


@made("conn.log")
def log(path, shape):
    write_tsv(path, SHAPES[shape]())


@made("packed")
def packed(path, codec):
    plain = log("office").read_bytes()
    path.write_bytes(gzip.compress(plain, 1) if codec == "gzip" else zstd.compress(plain))


@made("logs")
def small_logs(path):
    path.mkdir()
    for number, part in enumerate(office().iter_slices(FLOWS // FILES)):
        write_tsv(path / f"conn.{number}.log", part)


@made("other.log")
def other_log(path, dialect):
    table, col = office(), pl.col
    start, end = ((time * 1e6).cast(pl.Datetime("us")) for time in (col("ts"), col("ts") + col("duration")))
    ends = col("id.orig_h", "id.orig_p", "id.resp_h", "id.resp_p", "proto")
    counts = col("orig_pkts", "orig_ip_bytes", "resp_pkts", "resp_ip_bytes")
    if dialect == "json":
        table.write_ndjson(path)
    elif dialect == "eve":
        start, end = (time.dt.strftime("%FT%T%.6f+0000") for time in (start, end))
        names = ["pkts_toserver", "bytes_toserver", "pkts_toclient", "bytes_toclient"]
        flow = pl.struct(counts, start=start, end=end).struct.rename_fields([*names, "start", "end"])
        tcp = pl.struct(**dict.fromkeys(("tcp_flags", "tcp_flags_ts", "tcp_flags_tc"), pl.lit("1b")))
        table = table.select(ends, timestamp=end, event_type=pl.lit("flow"), flow=flow, tcp=tcp)
        table.columns = ["src_ip", "src_port", "dest_ip", "dest_port", *table.columns[4:]]
        table.write_ndjson(path)
    else:
        totals = {
            "TotPkts": col("orig_pkts") + col("resp_pkts"),
            "TotBytes": col("orig_ip_bytes") + col("resp_ip_bytes"),
        }
        table = table.select(ends, start.dt.strftime("%Y/%m/%d %T%.6f"), "duration", "^orig_.*$", **totals)
        names = "SrcAddr Sport DstAddr Dport Proto StartTime Dur SrcPkts SrcBytes TotPkts TotBytes"
        table.columns = names.split()
        table.with_columns(State=pl.lit("FSPA_FSPA")).write_csv(path)


def sessions(container, wrap=lambda frame: frame, client="10.0.171.205", server="192.0.220.186"):
    """Copies of one session, a row of bytes each, in which the last two bytes of the addresses vary."""
    script = [wrap(frame) for _, frame in traffic.exchange(traffic.SESSION, client=client, server=server, sport=0xFEDC)]
    count, draw = sized(SESSIONS), np.random.default_rng(3)
    times = traffic.START * 10**6 + np.arange(count) * (HOUR * 10**6 // SESSIONS)
    varied = {b"\xab\xcd": draw.integers(500, size=count), b"\xdc\xba": (5000 * draw.random(count) ** 3)}
    varied[b"\xfe\xdc"] = 33_000 + np.arange(count) % 30_000
    records = []
    for number, frame in enumerate(script):
        head = container([])
        record = container([frame])[len(head) :]
        rows = np.tile(np.frombuffer(record, np.uint8), (count, 1))
        for mark, values in varied.items():
            rows[:, record.index(mark) :][:, :2] = values.astype(">u2")[:, None].view(np.uint8)
        at, unit = (12, 1 << 32) if container is frames.pcapng else (0, 10**6)
        rows[:, at : at + 8] = np.column_stack(np.divmod(times + 1000 * number, unit)).astype("<u4").view(np.uint8)
        records.append(rows)
    return head, np.hstack(records)


def pcap(some):
    return traffic.pcap([(0, frame) for frame in some])


def endless():
    """One upload of as many packets as the sessions have, ten a second."""
    count, head = 8 * sized(SESSIONS), pcap([])
    record = pcap([traffic.tcp(traffic.CLIENT, 40_000, "192.0.2.1", 443, "PA", size=80)])[len(head) :]
    rows, numbers = np.tile(np.frombuffer(record, np.uint8), (count, 1)), np.arange(count)
    rows[:, :8] = np.column_stack([traffic.START + numbers // 10, numbers % 10 * 10**5]).astype("<u4").view(np.uint8)
    rows[:, 54:58] = (80 * numbers).astype(">u4")[:, None].view(np.uint8)
    return head, rows


def vxlan(frame):
    return traffic.udp("172.16.0.1", 50_000, "172.16.0.2", 4789, b"\x08" + bytes(7) + frame)


PACKETS = {
    "pcap": lambda: sessions(pcap),
    "pcapng": lambda: sessions(frames.pcapng),
    "ipv6": lambda: sessions(pcap, client="fd00::abcd", server="2001:db8::dcba"),
    "vxlan": lambda: sessions(pcap, vxlan),
    "gre": lambda: sessions(pcap, lambda frame: traffic.ip("172.16.0.1", "172.16.0.2", 47, bytes(2) + frame[12:])),
    "endless": endless,
}


@made("capture")
def capture(path, shape):
    with path.open("wb") as file:
        file.writelines(PACKETS[shape]())


@made("captures")
def small_captures(path):
    path.mkdir()
    head, rows = sessions(pcap)
    for number, part in enumerate(np.array_split(rows, sized(FILES))):
        (path / f"{number}.pcap").write_bytes(head + part.tobytes())


@made("rules")
def rules(path):
    """Four in each behaviour, and no two alike."""
    path.mkdir()
    for n in range(RULES // 4):
        measures = ("count: flows", "count: bytes", "distinct: dst", "distinct: dst_port")
        own = ", ".join(f"r{m}: {{{each}, over: {n + 1}m, at_least: 1000000000}}" for m, each in enumerate(measures))
        panel = f"{{says: '{{sources}} did it', subject: src, alerts: null, rules: {{{own}}}}}"
        head = f"behaviour: b{n}\nnumber: {100 + n}\nattack: T1046\ncategory: Misc\nseverity: 3\nresembles: x\n"
        (path / f"b{n}.yaml").write_text(f"{head}panels: {{p{n}: {panel}}}")


@made("allow.yaml")
def allowlist(path):
    hosts = dotted(OUTSIDE + 97 * (1000 + np.arange(ALLOWED)))
    kinds = ("dst: {1}", "src: 10.0.1.{2}, dst: {1}, port: 443", "domain: d{0}.example", "dst: {1}, behaviour: beacon")
    entries = (kinds[n % 4].format(n, host, n % 256) for n, host in enumerate(hosts))
    path.write_text("allow:\n" + "".join(f"- {{{entry}, reason: r{n % 20}}}\n" for n, entry in enumerate(entries)))


@made("send.yaml")
def to_file(path):
    path.write_text("outputs: {siem: {file: sent.json}}")


@made("table.csv")
def table(path):
    office().select(
        "duration", "^.*_(pkts|bytes)$", src="id.orig_h", dst="id.resp_h", tick=pl.col("ts") // 10
    ).write_csv(path)


@made("results")
def results(path, shape):
    measure(job("analyze", SAMPLE if shape == "tiny" else log(shape), "-o", path))


def worst(shape):
    with Store(results(shape)) as store:
        return store.incidents.find(limit=1)[0].incident.id


@made("labelled")
def labelled(path):
    measure(job("analyze", log("spread"), "-o", path))
    with Store(path) as store, store.database.transaction():
        for number, each in enumerate(store.incidents.find(limit=LABELS)):
            store.labels.give(each.incident.id, malicious=number % 2)


def review(shape):
    def visit(server):
        url = next(line for line in server.stdout if "http://" in line).split()[1]
        for page in ("", "queue", "detectors", "labels", "host?host=10.16.0.1", f"incidents/{worst(shape)}"):
            urllib.request.urlopen(url + page).read()

    return job("review", "--state", results(shape), visit=visit)


def sensor():
    """Until it is ready, and its way out."""
    folder, output = tempfile.mkdtemp(dir="."), tempfile.mkdtemp(dir=".")
    return job("run", "--follow", folder, "-o", output, visit=lambda run: any("Watching" in s for s in run.stdout))


def python(path):
    return Job((sys.executable, "-c", "import sys, netsentinel; netsentinel.analyze(sys.argv[1])", path))


def stored(shape, *arguments):
    return job(*arguments, "--state", results(shape))


# The first of each group is its baseline.
GROUPS = {
    "The sample capture": {
        "tiny": lambda: analyze(SAMPLE),
        "tiny-python": lambda: python(SAMPLE),
        "tiny-scores": lambda: analyze(SAMPLE, "--scores"),
        "tiny-send": lambda: analyze(SAMPLE, "--send", "--config", to_file()),
        "tiny-resume": lambda: analyze(SAMPLE, "--resume"),
        "tiny-help": lambda: job("--help"),
        "tiny-check": lambda: job("check"),
        "tiny-run": sensor,
        "tiny-incidents": lambda: stored("tiny", "incidents"),
        "tiny-explain": lambda: stored("tiny", "incidents", worst("tiny")),
        "tiny-label": lambda: stored("tiny", "label", worst("tiny"), "malicious"),
        "tiny-extract": lambda: stored("tiny", "extract", worst("tiny"), SAMPLE, "-o", "extract", "--overwrite"),
        "tiny-review": lambda: review("tiny"),
        "tiny-train": lambda: job("train", SAMPLE, "--encoder", "pca", "-o", "encoder.npz", "--overwrite"),
    },
    "Logs of {flows:,} flows": {
        "log": lambda: analyze(log("office")),
        "log-python": lambda: python(log("office")),
        "log-stdin": lambda: analyze("-", stdin=log("office")),
        **{f"log-{codec}": lambda codec=codec: analyze(packed(codec)) for codec in ("gzip", "zstd")},
        **{f"log-{kind}": lambda kind=kind: analyze(other_log(kind)) for kind in ("json", "eve", "argus")},
        **{f"log-{shape}": lambda shape=shape: analyze(log(shape)) for shape in ("ipv6", "hosts", "month")},
        "log-files": lambda: analyze(small_logs()),
        "log-scores": lambda: analyze(log("office"), "--scores"),
        "log-rules": lambda: analyze(log("office"), "--rules", rules()),
        "log-allowlist": lambda: analyze(log("office"), "--config", allowlist()),
        "log-labels": lambda: analyze(log("office"), "--state", labelled() / "state"),
        "log-score": lambda: job("score", table(), "--detector", "midas-r"),
    },
    "Captures of {packets:,} packets": {
        **{f"capture-{shape}": lambda shape=shape: analyze(capture(shape)) for shape in PACKETS},
        "capture-stdin": lambda: analyze("-", stdin=capture("pcap")),
        "capture-filter": lambda: analyze(capture("pcap"), "--filter", "tcp"),
        "capture-files": lambda: analyze(small_captures()),
    },
    "{incidents:,} incidents": {
        **{f"many-{shape}": lambda shape=shape: analyze(log(shape)) for shape in ("spread", "together", "joined")},
        "many-scores": lambda: analyze(log("spread"), "--scores"),
        "many-send": lambda: analyze(log("spread"), "--send", "--config", to_file()),
        "many-incidents": lambda: stored("spread", "incidents"),
        "many-json": lambda: stored("spread", "incidents", "--json"),
        "many-teach": lambda: stored("spread", "incidents", "--teach"),
        "many-review": lambda: review("spread"),
    },
}


def main():
    global scale
    names = [name for cases in GROUPS.values() for name in cases]
    parser = argparse.ArgumentParser(description=__doc__, epilog=f"The cases are {', '.join(names)}.")
    parser.add_argument("cases", nargs="*", default=["*"], help="names, or patterns such as 'log-*'")
    parser.add_argument("--scale", type=float, default=1, help="multiply the size of the traffic")
    parser.add_argument("--keep", type=Path, help="make the inputs in this folder, and use those that it has")
    options = parser.parse_args()
    if unknown := [each for each in options.cases if not any(fnmatch(name, each) for name in names)]:
        parser.error(f"there is no case {unknown[0]}")
    scale = options.scale
    sizes = {"flows": sized(FLOWS), "packets": 8 * sized(SESSIONS), "incidents": sized(INCIDENTS)}
    print(machine(), end="\n\n")
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(options.keep or scratch, f"scale-{scale:g}")
        folder.mkdir(parents=True, exist_ok=True)
        os.chdir(folder)
        for title, cases in GROUPS.items():
            if chosen := [name for name in cases if any(fnmatch(name, each) for each in options.cases)]:
                costs = {name: cost(cases[name]) for name in dict.fromkeys([next(iter(cases)), *chosen])}
                base = next(iter(costs.values()))[0]
                rows = [[n, f"{c:.2f}", f"{c / base:.1f}", f"{w:.2f}", f"{m:.0f}"] for n, (c, w, m) in costs.items()]
                print_table([title.format_map(sizes), "CPU s", "of the first", "Wall s", "Peak MB"], rows)


if __name__ == "__main__":
    main()
