"""Every detector on flows, as the pipeline feeds it: the measurement behind the choice of defaults.

Prints ROC-AUC for each attack of the campus day against its benign flows (median of five seeds), and the cost of
a flow. The autoencoder is trained on the sample capture by `netsentinel train`, which needs torch.
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl
from common import SAMPLE, SHARED, machine, print_table
from processes import NETSENTINEL, make_load

from netsentinel.detectors.activity import Activity
from netsentinel.detectors.on_flows import LEARNED, make_learned
from netsentinel.inputs import Inputs
from netsentinel.tables.metrics import roc_auc

CAMPUS = SHARED / "labelled/campus"
KINDS = {"scans": "scan", "sweep": "sweep", "floods": "flood|amplification", "others": "c2|guessing|beacon", "all": "."}


def openings(path):
    with Inputs(path) as source:
        batches = map(Activity().observe, (batch.events for batch in source if len(batch.events)))
        return [flows.where(flows["opens"]) for flows in batches]


def scored(name, settings, batches):
    """The scores, and nanoseconds for each."""
    detector, views = make_learned(name, settings), [LEARNED[name].view(flows) for flows in batches]
    start = time.process_time()
    scores = np.concatenate([detector.score(view) for view in views])
    return scores, (time.process_time() - start) / len(scores) * 1e9


def main(folder):
    subprocess.run([*NETSENTINEL, "train", SAMPLE, "-o", folder / "encoder.npz"], check=True, stdout=sys.stderr)
    loads = []
    for profile in ("office", "flood"):
        make_load(folder / "load.pcap", profile, "--flows", "100000")
        loads.append(openings(folder / "load.pcap"))
    campus = openings(CAMPUS / "conn.log.gz")
    uids = pl.Series(np.concatenate([flows.events["uid"] for flows in campus]).astype(str))
    episodes = uids.replace_strict(*pl.read_csv(CAMPUS / "attacks.csv.gz"), default="")
    benign, names = (episodes == "").to_numpy(), episodes.filter(episodes != "").unique().sort()
    attacks = [(episodes == name).to_numpy() for name in names]
    candidates = {name: (name, {}) for name in LEARNED}
    candidates["memstream, autoencoder"] = "memstream", {"encoder": folder / "encoder.npz"}
    rows = []
    for title, (name, settings) in candidates.items():
        runs = [scored(name, settings | {"seed": seed}, campus)[0] for seed in range(5)]
        areas = np.array([[roc_auc(a[a | benign], scores[a | benign]) for a in attacks] for scores in runs])
        by_kind = [areas[:, names.str.contains(kind).to_numpy()].mean(axis=1) for kind in KINDS.values()]
        means = [f"{np.median(each):.3f}" for each in by_kind]
        means[-1] += f" ({by_kind[-1].min():.3f} to {by_kind[-1].max():.3f})"
        rows.append([title, *means, *(f"{scored(name, settings, load)[1]:,.0f}" for load in loads)])
    print(machine(), end="\n\n")
    print_table(["Detector", *KINDS, "ns, office", "ns, flood"], rows)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
