"""Scoring time of the record detectors, in CPU seconds on one thread, beside the authors' programs."""

import functools
import sys
import tempfile
from pathlib import Path

import numpy as np
from common import print_table

from netsentinel.detectors import MStream, one_hot
from netsentinel.tables.metrics import roc_auc
from published.peers import compared, fastest, number_after, our_seconds, printed_by, write_inputs
from published.record_accuracy import MSTREAM_KDD_DECAY, published_memstream, published_settings
from published.record_sets import for_memstream, whole_kdd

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


def _row(name, target, make, stream, their_seconds, their_auc):
    records = stream.records()
    ours = our_seconds(make, type(make()).score, records)
    our_auc = roc_auc(stream.anomalous, make().score(records))
    return name, *compared(their_seconds, ours), target, f"{their_auc:.3f}", f"{our_auc:.3f}"


def _mstream(program, folder):
    stream = whole_kdd()
    write_inputs(folder, {"n.txt": stream.numbers, "c.txt": stream.categories, "t.txt": stream.records().tick})
    command = [program, "-n", "n.txt", "-c", "c.txt", "-t", "t.txt", "-a", str(MSTREAM_KDD_DECAY), "-o", "scores.txt"]
    seconds = fastest(lambda: number_after("@ ", printed_by(command, folder)))
    auc = roc_auc(stream.anomalous, np.loadtxt(folder / "scores.txt"))
    make = functools.partial(MStream, *stream.widths, decay=MSTREAM_KDD_DECAY)
    return _row("MStream", 0.5, make, stream, seconds, auc)


def _memstream(script, folder):
    stream, settings = for_memstream("KDD99"), published_settings("KDD99")
    attacks = (~stream.anomalous).astype(int)
    write_inputs(folder / "data", {"kdd.txt": one_hot(stream.records(), stream.levels), "kddlabel.txt": attacks})
    options = f"--dataset KDD --dev cpu --beta {settings['beta']} --memlen {settings['memory']}".split()
    printed = printed_by([sys.executable, "-c", STOPWATCH, script, *options], folder / "code")
    make = functools.partial(published_memstream, "KDD99", 0, **settings)
    return _row("MemStream", 0.02, make, stream, number_after("@ ", printed), number_after("ROC-AUC ", printed))


def speed(peers):
    with tempfile.TemporaryDirectory() as folder:
        rows = [_mstream(peers / "mstream", Path(folder)), _memstream(peers / "memstream.py", Path(folder))]
    print_table(["Seconds on KDD99", "Authors'", "Ours", "Ratio", "Target", "Their ROC-AUC", "Our ROC-AUC"], rows)
