"""The edge detectors on DARPA: accuracy beside the published figures, and speed beside the authors' programs."""

import functools
import statistics
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
from common import SHARED, print_table

from netsentinel.detectors import AnoEdgeG, AnoEdgeL, AnoGraph, AnoGraphK, Edges, Midas, MidasF, MidasR
from netsentinel.tables.metrics import roc_auc
from published.peers import compared, fastest, number_after, our_seconds, printed_by, write_inputs

SEEDS = range(5)
WINDOW, ATTACK_EDGES = 30, 50  # the paper calls a window anomalous when it holds this many attack edges
SYNTHETIC_EDGES = 1_000_000


class Method(NamedTuple):
    name: str
    detector: type
    slides_auc: float | None
    authors_auc: float  # of their C++, run on the same file
    command: str  # their program, with the settings of their demonstration
    target: float  # our time over theirs, on DARPA


METHODS = (
    Method("MIDAS", Midas, None, 0.894, "midas", 1),
    Method("MIDAS-R", MidasR, 0.953, 0.949, "midas-r", 0.5),
    Method("MIDAS-F", MidasF, None, 0.984, "midas-f", 0.5),
    Method("AnoEdge-G", AnoEdgeG, 0.970, 0.971, "anograph anoedge_g DARPA 2 32 0.9", 0.1),
    Method("AnoEdge-L", AnoEdgeL, 0.964, 0.963, "anograph anoedge_l DARPA 2 32 0.9", 0.5),
    Method("AnoGraph", AnoGraph, 0.835, 0.837, f"anograph anograph DARPA {WINDOW} {ATTACK_EDGES} 2 32", 0.5),
    Method("AnoGraph-K", AnoGraphK, 0.839, 0.840, f"anograph anograph_k DARPA {WINDOW} {ATTACK_EDGES} 2 32 5", 0.5),
)


@functools.cache
def darpa():
    table = pl.read_csv(SHARED / "labelled/darpa/edges.csv.gz")
    return Edges(table["src"], table["dst"], table["tick"]), table["label"].to_numpy()


def random_edges(hosts, targets, per_tick):
    random = np.random.default_rng(0)
    src, dst = (random.integers(choices, size=SYNTHETIC_EDGES) for choices in (hosts, targets))
    return Edges(src, dst, 1 + np.arange(SYNTHETIC_EDGES) // per_tick)


def as_published(detector, edges):
    return detector.score_windows(edges) if isinstance(detector, AnoGraph) else detector.score(edges)


def published_auc(detector):
    edges, labels = darpa()
    result = as_published(detector, edges)
    if isinstance(detector, AnoGraph):
        return roc_auc(np.add.reduceat(labels, result.first_edge) >= ATTACK_EDGES, result.density)
    return roc_auc(labels, result)


def summary(aucs):
    return f"{statistics.median(aucs):.3f}", f"{min(aucs):.3f} to {max(aucs):.3f}"


def accuracy():
    """ROC-AUC on DARPA with the default settings, over five seeds."""
    edges, labels = darpa()
    rows = []
    for method in METHODS:
        aucs = [published_auc(method.detector(seed=seed)) for seed in SEEDS]
        slides = f"{method.slides_auc:.3f}" if method.slides_auc else ""
        rows.append([method.name, slides, f"{method.authors_auc:.3f}", *summary(aucs)])
    for method in METHODS:
        if issubclass(method.detector, AnoGraph):
            aucs = [roc_auc(labels, method.detector(seed=seed).score(edges)) for seed in SEEDS]
            rows.append([f"{method.name}, edge by edge", "", "", *summary(aucs)])
    print_table(["ROC-AUC on DARPA", "Slides", "Authors' C++", "Ours, median", "Range"], rows)


def lay_out_for_peers(folder, edges):
    """The files that the authors' programs read. Labels play no part in their time, so these just alternate."""
    count, windows = len(edges.tick), len(np.unique(edges.tick // WINDOW))
    data = folder / "data/DARPA"
    tables = {
        "Data.csv": [edges.src, edges.dst, edges.tick],
        "Label.csv": np.arange(count) % 2,
        f"Label_{WINDOW}_{ATTACK_EDGES}.csv": np.arange(windows) % 2,
        "darpa_shape.txt": [count],
    }
    write_inputs(data, tables)
    (data / "darpa_processed.csv").symlink_to("Data.csv")
    (data / "darpa_ground_truth.csv").symlink_to("Label.csv")
    (folder / "results").mkdir()


def their_seconds(method, peers, folder):
    """The time that the program reports, which leaves out reading and writing."""
    program, *arguments = method.command.split()
    printed = printed_by([peers / program, *arguments], folder / "code")
    if not arguments:
        return number_after("Time = ", printed) / 1000
    (report,) = (folder / "results").glob(f"{arguments[0]}_DARPA*_time.csv")
    return number_after("Total time taken: ", report.read_text())


def speed(peers):
    """Scoring time beside the authors', on DARPA and on a stream whose edges rarely repeat."""
    for title, edges in ("DARPA", darpa()[0]), ("rare repeats", random_edges(25_000, 25_000, per_tick=100)):
        rows = []
        with tempfile.TemporaryDirectory() as folder:
            lay_out_for_peers(Path(folder), edges)
            for method in METHODS:
                theirs = fastest(functools.partial(their_seconds, method, peers, Path(folder)))
                ours = our_seconds(method.detector, as_published, edges)
                target = method.target if title == "DARPA" else ""
                rows.append([method.name, *compared(theirs, ours), target])
        print_table([f"Seconds on {title}", "Authors' C++", "Ours", "Ratio", "Target"], rows)


def cost_per_edge():
    """What `score` costs on the extremes of a sensor's traffic."""
    shapes = {
        "Flood": random_edges(2**32, 1, per_tick=200_000),
        "Sparse, 10 hosts to 50": random_edges(10, 50, per_tick=3),
        "Sparse, no repeats": random_edges(2**32, 2**32, per_tick=3),
    }
    rows = []
    for method in METHODS:
        seconds = [our_seconds(method.detector, method.detector.score, edges) for edges in shapes.values()]
        rows.append([method.name, *(f"{each / SYNTHETIC_EDGES * 1e9:.0f}" for each in seconds)])
    print_table(["Nanoseconds an edge", *shapes], rows)
