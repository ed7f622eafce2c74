"""Scoring time of the record detectors, in CPU seconds on one thread, beside the authors' programs."""

import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl
from common import machine, print_table
from record_accuracy import MSTREAM_KDD_DECAY, published_memstream, published_settings
from record_sets import campus, for_memstream, whole_kdd

from netsentinel.detectors.base import Records
from netsentinel.detectors.features import one_hot
from netsentinel.detectors.fitting import fit_encoder
from netsentinel.detectors.memstream import MemStream
from netsentinel.detectors.mstream import MStream
from netsentinel.metrics import roc_auc

REPEATS = 3
FLOWS = 500_000
# The authors' MemStream reports no time, so this runs it unchanged and times its one pass over its DataLoader.
STOPWATCH = """
import runpy, sys, time, torch
def timed(loader, iterate=torch.utils.data.DataLoader.__iter__):
    start = time.process_time()
    yield from iterate(loader)
    print("@", time.process_time() - start)
torch.utils.data.DataLoader.__iter__ = timed
torch.set_num_threads(1)
runpy.run_path(sys.argv.pop(1), run_name="__main__")
"""


def _ours(make, records):
    """The best time of a few, which leaves out compiling, and the scores."""
    times = []
    for _ in range(REPEATS):
        detector, start = make(), time.process_time()
        scores = detector.score(records)
        times.append(time.process_time() - start)
    return min(times), scores


def _write(folder, **tables):
    folder.mkdir(exist_ok=True)
    for name, table in tables.items():
        pl.DataFrame(table).write_csv(folder / f"{name}.txt", include_header=False)


def _run(command, folder, **environment):
    """The seconds that a program reports after an @, and all that it printed."""
    printed = subprocess.check_output(command, cwd=folder, env=os.environ | environment, text=True)
    return float(re.search(r"@ (\S+)", printed)[1]), printed


def _row(name, target, labels, ours, their_seconds, their_auc):
    seconds, scores = ours
    times = f"{their_seconds:.2f}", f"{seconds:.3f}", f"{their_seconds / seconds:.1f}"
    return name, *times, target, f"{their_auc:.3f}", f"{roc_auc(labels, scores):.3f}"


def _mstream(program, folder):
    stream = whole_kdd()
    records = stream.records()
    _write(folder, n=records.numbers, c=records.categories, t=records.tick)
    command = [program, "-n", "n.txt", "-c", "c.txt", "-t", "t.txt", "-a", str(MSTREAM_KDD_DECAY), "-o", "scores.txt"]
    seconds = min(_run(command, folder)[0] for _ in range(REPEATS))
    auc = roc_auc(stream.anomalous, np.loadtxt(folder / "scores.txt"))
    ours = _ours(lambda: MStream(*stream.widths, decay=MSTREAM_KDD_DECAY), records)
    return _row("MStream", 2, stream.anomalous, ours, seconds, auc)


def _memstream(checkout, folder):
    stream, settings = for_memstream("KDD99"), published_settings("KDD99")
    records = stream.records()
    _write(folder / "data", kdd=one_hot(records, stream.levels), kddlabel=(~stream.anomalous).astype(int))
    options = f"--dataset KDD --dev cpu --beta {settings['beta']} --memlen {settings['memory']}".split()
    command = [sys.executable, "-c", STOPWATCH, checkout / "code/memstream.py", *options]
    seconds, printed = _run(command, folder / "data", PYTHONPATH=str(checkout / "packages"))
    ours = _ours(lambda: published_memstream("KDD99", 0, **settings), records)
    return _row("MemStream", 50, stream.anomalous, ours, seconds, float(printed.split()[-1]))


def cost_on_flows():
    """On the campus day's benign flows, over and over, and on a flood of lone packets of nearly one size."""
    flows, episodes = campus()
    benign, ticks = flows.numbers[episodes == ""], flows.tick[episodes == ""]
    lone_packets = np.zeros((FLOWS, benign.shape[1]))
    lone_packets[:, 1], lone_packets[:, 2] = 1, np.random.default_rng(0).integers(40, 60, FLOWS)
    no_categories = np.zeros((FLOWS, 0), int)
    office_ticks = np.resize(np.diff(ticks), FLOWS).cumsum()
    office = Records(np.resize(benign, lone_packets.shape), no_categories, office_ticks)
    flood = Records(np.log1p(lone_packets), no_categories, np.arange(FLOWS) // 100_000)
    autoencoder = fit_encoder("autoencoder", benign)

    def row(name, **settings):
        seconds = (_ours(lambda: MemStream(benign.shape[1], 0, **settings), each)[0] for each in (office, flood))
        return name, *(round(each / FLOWS * 1e9) for each in seconds)

    rows = [row("defaults"), row("admit=0.02", admit=0.02), row("admit=0.02, memory=512", admit=0.02, memory=512)]
    rows += [row(f"autoencoder, admit=0.02, memory={n}", encoder=autoencoder, admit=0.02, memory=n) for n in (128, 256)]
    print_table(["MemStream, ns a flow", "Office", "Flood"], rows)


def speed(peers: Path):
    """Time both sides on all of KDD99. `peers` must hold:

    MStream/mstream/mstream, built from Stream-AD/MStream with -O3 -march=native, and MemStream/code/memstream.py,
    from Stream-AD/MemStream. The latter imports torch, scipy, scikit-learn and matplotlib, from this Python or from
    MemStream/packages.
    """
    mstream, memstream = peers.resolve() / "MStream/mstream/mstream", peers.resolve() / "MemStream"
    for expected in (mstream, memstream / "code/memstream.py"):
        if not expected.is_file():
            raise SystemExit(f"{expected} is missing")
    print(machine(), end="\n\n")
    with tempfile.TemporaryDirectory() as folder:
        rows = [_mstream(mstream, Path(folder)), _memstream(memstream, Path(folder))]
    print_table(["On KDD99", "Theirs, s", "Ours, s", "Times faster", "Target", "Their ROC-AUC", "Ours"], rows)
    cost_on_flows()
