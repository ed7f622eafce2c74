"""Each stage's share of an analysis, and what `--cluster local` gains on this machine's cores.

Needs the extra `cluster`, editcap, gzip, taskset, the shared folder, and 11 GB of disk. Run it on an idle machine.
"""

import contextlib
import os
import pickle
import subprocess
import tempfile
import time
from collections import Counter
from pathlib import Path

import ray  # noqa: F401, for the psutil that it brings

# isort: split
import psutil
from common import SAMPLE, machine, print_table
from logs import FORMATS, write_log
from processes import NETSENTINEL, make_load

from netsentinel.capture.abridging import abridge
from netsentinel.capture.decode import Decoder
from netsentinel.capture.file import CaptureFile
from netsentinel.capture.meter import FlowMeter
from netsentinel.flows.source import BATCH, Intake
from netsentinel.logs.file import LogFile
from netsentinel.logs.reader import LogReader
from netsentinel.outputs.conn_log import Rows
from netsentinel.pipeline.stages import Pipeline
from netsentinel.settings.configuration import configure
from netsentinel.support.stream import Stream

FLOWS, ROWS, FILES, SENSORS = 400_000, 2_000_000, 16, 4


class Stages(Counter):
    """Seconds of CPU time, by stage and where it runs on a cluster."""

    @contextlib.contextmanager
    def timing(self, *stage):
        began = time.process_time()
        yield
        self[stage] += time.process_time() - began

    def of(self, items, *stage):
        """Timing the making of each, and not what is done with it."""
        items = iter(items)
        while True:
            with self.timing(*stage):
                item = next(items, None)
            if item is None:
                return
            yield item

    def send(self, item):
        with self.timing("pack to send", "readers"):
            packed = pickle.dumps(item, pickle.HIGHEST_PROTOCOL)
        with self.timing("receive", "in order"):
            return pickle.loads(packed), len(packed)

    def score(self, batches):
        settings, behaviours, *_ = configure()
        pipeline = Pipeline(behaviours, settings)
        for batch in batches:
            with self.timing("score: observe", "in order"):
                observed = pipeline.scorer.observe(batch.events, batch.names)
            with self.timing("score: judge", "in order"):
                scored = observed and pipeline.scorer.judge(observed)
            with self.timing("incidents", "in order"):
                scored and pipeline.tracker.update(scored)


def capture_stages(files):
    stages, decoder, meter, batches, sent = Stages(), Decoder(BATCH), FlowMeter(), [], 0

    def take(decoded):
        for packets in stages.of(decoded, "decode", "in order"):
            batches.extend(stages.of(meter.feed(packets), "flow table", "in order"))

    for path in files:
        with Stream(path) as stream:
            for piece in stages.of(CaptureFile(stream).frames(BATCH, None), "read and unpack", "readers"):
                with stages.timing("decode to abridge", "readers"):
                    piece = abridge(*piece)
                piece, size = stages.send(piece)
                sent += size
                take(decoder.feed(*piece))
    take(decoder.finish())
    batches.extend(stages.of(meter.finish(), "flow table", "in order"))
    stages.score(batches)
    rows = Rows()
    with stages.timing("spell conn.log", "the caller"):
        for batch in batches:
            list(rows.spell(batch.connections))
    return stages, sent


class Parsed(LogFile):
    """A log whose reader has done its work."""

    def records(self, intake):
        return iter(self.parsed)


def log_stages(files):
    stages, logs, sent = Stages(), [], 0
    with contextlib.ExitStack() as stack:
        for path in files:
            logs.append(log := Parsed(stack.enter_context(Stream(path))))
            parsing = stages.of(LogFile.records(log, Intake("log")), "read, unpack and parse", "readers")
            log.parsed, sizes = zip(*map(stages.send, parsing), strict=True)
            sent += sum(sizes)
        with stages.timing("time order", "in order"):
            batches = list(LogReader(logs, several=True))
    stages.score(batches)
    return stages, sent


def print_stages(title, measure, files, count, unit):
    measure(files[:1])  # loads the kernels
    stages, sent = measure(files)
    print(f"{title}: {count:,} {unit}s, of which a reader sends {sent / count:.0f} bytes each\n")
    rows = [
        [*stage, f"{seconds:.2f} s", f"{seconds / stages.total():.0%}", f"{seconds / count * 1e9:,.0f} ns"]
        for stage, seconds in stages.items()
    ]
    print_table(["Stage", "Runs on", "CPU time", "Share", f"For each {unit}"], rows)


def timed(inputs, out, *options, cores=None):
    """Seconds, and the most megabytes that all its processes held together."""
    pinned = ["taskset", "-c", str(min(os.sched_getaffinity(0)))] * (cores == 1)
    command = [*pinned, *NETSENTINEL, "analyze", *inputs, "-o", out, "--overwrite", *options]
    began, peak = time.perf_counter(), 0
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    while process.returncode is None:
        with contextlib.suppress(psutil.Error):
            family = [psutil.Process(process.pid), *psutil.Process(process.pid).children(recursive=True)]
            peak = max(peak, sum(each.memory_full_info().pss for each in family))
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(1)
    assert process.returncode == 0, command
    return time.perf_counter() - began, peak / 1e6


def results(out):
    return {path.name: path.read_bytes() for path in out.iterdir() if path.suffix in (".log", ".json", ".html")}


def compare(title, inputs, folder):
    one, _ = timed(inputs, folder / "alone", cores=1)
    every, _ = timed(inputs, folder / "alone")
    spread, megabytes = timed(inputs, folder / "spread", "--cluster", "local")
    assert results(folder / "alone") == results(folder / "spread")
    return [title, f"{one:.1f} s", f"{every:.1f} s", f"{spread:.1f} s", f"{every / spread:.2f}", f"{megabytes:,.0f} MB"]


def packed(folder):
    packing = [subprocess.Popen(["gzip", "-1", path]) for path in folder.iterdir()]
    assert not any(each.wait() for each in packing)
    return sorted(folder.iterdir())


def make_captures(folder):
    folder.mkdir()
    whole = folder / "whole.pcap"
    packets = make_load(whole, "office", "--flows", str(FLOWS))["packets"]
    subprocess.run(["editcap", "-F", "pcap", "-c", str(-(-packets // FILES)), whole, folder / "part.pcap"], check=True)
    whole.unlink()
    return packed(folder), packets


def make_logs(folder):
    folder.mkdir()
    whole = folder / "whole.log"
    write_log(whole, FORMATS["Zeek JSON"][0], ROWS)
    subprocess.run(["split", "-n", f"l/{FILES}", whole, folder / "conn."], check=True)
    whole.unlink()
    return packed(folder)


def as_sensors(files):
    return [f"site{number * SENSORS // len(files)}={path}" for number, path in enumerate(files)]


def main():
    print(f"{machine()}; one run of each. The captures are synthetic.\n")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (captures, packets), logs = make_captures(folder / "captures"), make_logs(folder / "logs")
        print_stages("Captures under gzip", capture_stages, captures, packets, "packet")
        print_stages("Zeek JSON under gzip", log_stages, logs, ROWS, "flow")
        timed(captures[:2], folder / "spread", "--cluster", "local")  # compiles what is left
        jobs = {
            "the sample capture": [SAMPLE],
            f"one sensor, {FILES} captures": captures,
            f"{SENSORS} sensors, the same captures": as_sensors(captures),
            f"one sensor, {FILES} logs": logs,
            f"{SENSORS} sensors, the same logs": as_sensors(logs),
        }
        rows = [compare(title, inputs, folder) for title, inputs in jobs.items()]
        print_table(["Input", "One core", "All cores", "`--cluster local`", "Gain", "Its memory"], rows)


if __name__ == "__main__":
    main()
