"""`netsentinel analyze` beside two C flow meters, whole processes, in one run.

Needs nfpcapd (Debian's nfdump), suricata, GNU time, the shared folder, and 12 GB of disk. Run it on an idle machine.
"""

import argparse
import os
import re
import shutil
import tempfile
from pathlib import Path

import polars as pl
from common import SAMPLE, machine, print_table
from processes import NETSENTINEL, make_load, median, run

FAMILIES = {"midas", "anoedge", "anograph", "mstream", "memstream"}
FLOWS_ONLY = """%YAML 1.1
---
outputs:
  - eve-log: {enabled: yes, filename: eve.json, types: [flow]}
stats: {enabled: no}
flow: {memcap: 4gb}
stream: {checksum-validation: no}
"""


def fresh_run(name, capture, out):
    """With an empty output folder and the capture in the page cache."""
    shutil.rmtree(out, ignore_errors=True)
    out.mkdir()
    settings = out / "suricata.yaml"
    settings.write_text(FLOWS_ONLY)
    os.sync()
    with capture.open("rb", buffering=0) as file:
        while file.read(1 << 20):
            pass
    commands = {
        "nfpcapd": ["nfpcapd", "-r", capture, "-w", out],
        "suricata": ["suricata", "-c", settings, "-r", capture, "-l", out, "-k", "none", "--disable-detection"],
        "netsentinel": [*NETSENTINEL, "analyze", capture, "-o", out],
    }
    return run(commands[name])


def check(ours, out, totals, alerts):
    """Speed must not come from skipped work."""
    log = pl.scan_csv(out / "conn.log", separator="\t", comment_prefix="#", has_header=False, infer_schema=False)
    orig_packets, orig_bytes, resp_packets, resp_bytes = (pl.nth(n).cast(pl.Int64).sum() for n in range(16, 20))
    sums = log.select(flows=pl.len(), packets=orig_packets + resp_packets, ip_bytes=orig_bytes + resp_bytes)
    logged = sums.collect(engine="streaming").row(0, named=True)
    assert (logged["packets"], logged["ip_bytes"]) == (totals["packets"], totals["ip_bytes"]), (logged, totals)
    assert totals["flows"] <= logged["flows"] <= 1.0001 * totals["flows"]  # a timeout may split a slow flow
    learned = re.search(r"Learned +(.*) scored ([\d,]+) flows", ours.printed)
    assert {name.split("-")[0] for name in learned[1].split(", ")} == FAMILIES, learned[0]
    assert int(learned[2].replace(",", "")) == logged["flows"], learned[0]
    assert len((out / "eve.json").read_text().splitlines()) == alerts


def side_by_side(profile, folder, repeats):
    capture, out = folder / "load.pcap", folder / "out"
    totals = make_load(capture, profile)
    runs = {"nfpcapd": [], "suricata": [], "netsentinel": []}
    for _ in range(repeats):
        for name, its_runs in runs.items():
            its_runs.append(fresh_run(name, capture, out))
        check(runs["netsentinel"][-1], out, totals, alerts=int(profile == "flood"))
    cells = [f"{median(each):.2f} s, {max(one.megabytes for one in each):,.0f} MB" for each in runs.values()]
    ratios = [f"{median(runs['netsentinel']) / median(runs[peer]):.2f}" for peer in ("nfpcapd", "suricata")]
    return [f"{profile}: {totals['packets']:,} packets, {totals['flows']:,} flows", *cells, *ratios]


def tenfold_flood(folder):
    capture, out = folder / "load.pcap", folder / "out"
    totals = make_load(capture, "flood", "--flows", "20000000")
    ours = fresh_run("netsentinel", capture, out)
    check(ours, out, totals, alerts=1)
    return ["flood, 20,000,000 flows", f"{ours.seconds:.1f} s, {ours.megabytes:.0f} MB", "under 600 MB"]


def small_jobs(folder):
    analyze = [*NETSENTINEL, "analyze", SAMPLE, "-o", folder / "small"]
    first = run(analyze, NUMBA_CACHE_DIR=str(folder / "cache"))
    yield "first run, which compiles", f"{first.seconds:.1f} s", "under 45 s"
    run(analyze)
    yield "the sample capture", f"{median(run(analyze) for _ in range(5)):.2f} s", "under 1.5 s"
    yield "`--help`", f"{median(run([*NETSENTINEL, '--help']) for _ in range(5)):.2f} s", "under 0.3 s"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=3)
    repeats = parser.parse_args().repeats
    print(f"{machine()}; median of {repeats}. The target is 0.50 of nfpcapd's time.\n")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        others = list(small_jobs(folder))
        rows = [side_by_side(profile, folder, repeats) for profile in ("office", "flood")]
        print_table(["Input", "nfpcapd", "Suricata", "NetSentinel", "of nfpcapd's", "of Suricata's"], rows)
        print_table(["Job", "Measured", "Target"], [*others, tenfold_flood(folder)])


if __name__ == "__main__":
    main()
