"""How fast the review page is with many stored incidents, and what the report costs.

python benchmarks/review.py [--incidents N] [CAPTURE...]

The stored incidents are synthetic: copies of the sample's, with other hosts, ports, times and scores.
"""

import argparse
import random
import statistics
import subprocess
import sys
import tempfile
import time
import urllib.request
from dataclasses import replace
from pathlib import Path

from common import SAMPLE, machine, print_table
from processes import NETSENTINEL

from netsentinel import analyze
from netsentinel.store import Store
from netsentinel.support.times import DAY

REPEATS, LABELS = 7, 200

# A new process each time, since imports are most of a small report's cost.
ONE_ANALYSIS = """
import sys, time
from netsentinel import analyze
from netsentinel.outputs.files import Files
from netsentinel.incidents.trace import Trace

spent = 0
def timed(function):
    def timing(*arguments):
        global spent
        began = time.thread_time()
        function(*arguments)
        spent += time.thread_time() - began
    return timing

Files.finish, Trace.add = map(timed, (Files.finish, Trace.add))
analyze(sys.argv[1], sys.argv[2], overwrite=True)
print(spent)
"""


def copies(originals, count):
    draw = random.Random(1)
    for number in range(count):
        incident, shift = draw.choice(originals), draw.randrange(90 * DAY)
        source, alert = f"10.{draw.randrange(8)}.{draw.randrange(250)}.7", draw.random() < 0.1
        yield replace(
            incident,
            id=f"{draw.getrandbits(28):07x}{number:05x}",
            alert=alert,
            score=draw.uniform(0.5, 1) if alert else draw.uniform(0.3, 0.5),
            start=incident.start + shift,
            end=incident.end + shift,
            port=draw.randrange(2000),
            samples=tuple(sample._replace(src=source) for sample in incident.samples),
        )


def fill(state, count):
    originals = [each for each in analyze(SAMPLE, state=state).incidents if each.behaviour != "host-sweep"]
    with Store(state) as store, store.database.transaction():
        store.incidents.save(copies(originals, count))
        ids = [each.incident.id for each in store.incidents.find(limit=LABELS + 1, offset=count // 2)]
        for number, id in enumerate(ids[1:]):
            store.labels.give(id, malicious=number % 2)
    return ids[0]


def milliseconds(url, form=None):
    times = []
    for _ in range(REPEATS):
        began = time.perf_counter()
        urllib.request.urlopen(url, form).read()
        times.append(1000 * (time.perf_counter() - began))
    return f"{statistics.median(times):.0f}", f"{max(times):.0f}"


def time_pages(state, count):
    id = fill(state, count)
    pages = {
        "The list": "",
        "Its last page": f"?page={max((count - LABELS) // 50, 1)}",
        "Filtered by level, behaviour and time": "?level=lead&behaviour=flood&since=2026-02-01",
        "A host in two thirds of them": "host?host=10.1.2.80",
        "An incident": f"incidents/{id}",
        "The queue": "queue",
        "Detectors": "detectors",
        "Labels": "labels",
    }
    command = [*NETSENTINEL, "review", "--state", state]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as server:
        try:
            url = server.stdout.readline().split()[1]
            rows = [(name, *milliseconds(url + path)) for name, path in pages.items()]
            label = f"{url}incidents/{id}/label", b"verdict=benign"
            rows.append(("A label, and the list with what it moved", *milliseconds(*label)))
            rows.append(("The queue with what it moved", *milliseconds(f"{url}queue?labelled={id}")))
        finally:
            server.terminate()
    print_table([f"With {count:,} incidents and {LABELS} labels", "Median ms", "Slowest ms"], rows)


def time_reports(folder, captures):
    rows = []
    for capture in captures:
        command = [sys.executable, "-c", ONE_ANALYSIS, capture, folder]
        spent = statistics.median(float(subprocess.check_output(command)) for _ in range(3))
        rows.append((capture.name, f"{(folder / 'report.html').stat().st_size / 1000:.0f}", f"{spent:.3f}"))
    print_table(["Report on", "kB", "CPU s"], rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("captures", nargs="*", type=Path)
    parser.add_argument("--incidents", type=int, default=100_000)
    options = parser.parse_args()
    print(machine(), end="\n\n")
    with tempfile.TemporaryDirectory() as folder:
        time_reports(Path(folder, "results"), [SAMPLE, *options.captures])
        if options.incidents:
            time_pages(Path(folder, "state"), options.incidents)


if __name__ == "__main__":
    main()
