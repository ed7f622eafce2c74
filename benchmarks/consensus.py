"""ROC-AUC of the consensus over random-subspace detectors on KDD99, beside the published figures."""

import functools
import math
import time

import numpy as np
from common import machine, print_table
from published.record_sets import thinned_kdd

from netsentinel.consensus import IncrementalConsensus, maximise_consensus
from netsentinel.detectors import Subspace
from netsentinel.tables.metrics import roc_auc

SEEDS = range(10)
RECORDS, FIRING, LABELLED, IN_BATCH = 20_000, 0.2, 0.02, 0.3
SETTINGS = {"Shuffled": (True, 17), "File order": (False, 17), "Shuffled, 2 features": (True, 2)}
PUBLISHED = {  # the range of the slides' three DARPA rows
    "Worst detector": "0.580 to 0.593",
    "Best detector": "0.607 to 0.615",
    "Mean detector": "0.598 to 0.602",
    "Majority vote": "0.774 to 0.787",
    "Unsupervised": "0.780 to 0.794",
    "Semi-supervised": "0.799 to 0.817",
    "Incremental": "0.773 to 0.784",
}
COMPARED = [
    ("Majority vote", "Mean detector"),
    ("Majority vote", "Best detector"),
    ("Unsupervised", "Majority vote"),
    ("Semi-supervised", "Unsupervised"),
    ("Semi-supervised", "Best detector"),
    ("Unsupervised", "Incremental"),
]


@functools.cache
def kdd_votes(seed, shuffled, features):
    stream = thinned_kdd(seed)
    rows = np.random.default_rng(seed).choice(len(stream.anomalous), RECORDS, replace=False)
    stream = stream.rows(rows if shuffled else np.sort(rows))
    stream = stream._replace(categories=stream.categories[:, :0])
    scores = Subspace(*stream.widths, features=features, seed=seed).member_scores(stream.records())
    return scores > np.quantile(scores, 1 - FIRING, axis=0), stream.anomalous


def incremental(votes):
    batch, rest = np.split(votes, [int(IN_BATCH * len(votes))])
    consensus = IncrementalConsensus(votes.shape[1], memory=math.inf, interval=1)
    consensus.update(batch)
    return np.r_[consensus.score(batch), consensus.update(rest)]


def taught(votes, labels):
    consensus = IncrementalConsensus(votes.shape[1])
    consensus.teach(votes, labels)
    return consensus.update(votes)


def measure(seed, shuffled, features):
    """Every method is graded on the records whose labels none of them saw."""
    votes, anomalous = kdd_votes(seed, shuffled, features)
    hidden = np.random.default_rng([seed, 1]).permutation(RECORDS) >= LABELLED * RECORDS
    labels = np.ma.array(anomalous, mask=hidden)
    combined = {
        "Majority vote": votes.mean(axis=1),
        "Unsupervised": maximise_consensus(votes).scores,
        "Semi-supervised": maximise_consensus(votes, labels).scores,
        "Incremental": incremental(votes),
        "Unsupervised, `alpha=2`": maximise_consensus(votes, alpha=2).scores,
        "Semi-supervised, `alpha=2, label_weight=1`": maximise_consensus(votes, labels, alpha=2, label_weight=1).scores,
        "Incremental with its defaults, and `teach`": taught(votes, labels),
    }
    singles = [roc_auc(anomalous[hidden], column) for column in votes[hidden].T]
    return {"Worst detector": min(singles), "Best detector": max(singles), "Mean detector": np.mean(singles)} | {
        name: roc_auc(anomalous[hidden], scores[hidden]) for name, scores in combined.items()
    }


def accuracy():
    runs = [[measure(seed, *setting) for seed in SEEDS] for setting in SETTINGS.values()]

    def spread(seeds, method):
        values = [run[method] for run in seeds]
        return f"{np.mean(values):.3f} ± {np.std(values, ddof=1):.3f}"

    def wins(seeds, method, other):
        return sum(run[method] > run[other] for run in seeds)

    rows = [[method, PUBLISHED.get(method, ""), *(spread(seeds, method) for seeds in runs)] for method in runs[0][0]]
    print_table(["ROC-AUC", "Published", *SETTINGS], rows)
    rows = [[" beats ".join(pair).capitalize(), *(wins(seeds, *pair) for seeds in runs)] for pair in COMPARED]
    print_table([f"Seeds, of {len(SEEDS)}, in which", *SETTINGS], rows)


def votes_table():
    """What the consensus has to work with."""

    def describe(seed, setting):
        votes, anomalous = kdd_votes(seed, *setting)
        varying = votes.T[votes.any(axis=0)]
        correlations = np.corrcoef(varying)[np.triu_indices(len(varying), 1)]
        return correlations.mean(), np.mean([roc_auc(anomalous, column) < 0.5 for column in votes.T])

    means = [np.mean([describe(seed, setting) for seed in SEEDS], axis=0) for setting in SETTINGS.values()]
    names = "Mean correlation of two detectors", "Share of detectors worse than chance"
    rows = [[name, *(f"{mean[index]:.2f}" for mean in means)] for index, name in enumerate(names)]
    print_table(["Votes", *SETTINGS], rows)


def speed():
    """Random votes are the slow case, since few records vote alike."""

    def seconds(detectors):
        votes = np.random.default_rng(0).random((RECORDS, detectors)) < FIRING
        start = time.process_time()
        maximise_consensus(votes)
        return f"{time.process_time() - start:.2f}"

    widths = (20, 100, 500)
    print_table(["Detectors", *widths], [[f"CPU seconds for {RECORDS:,} records", *map(seconds, widths)]])


if __name__ == "__main__":
    print(machine(), end="\n\n")
    accuracy()
    votes_table()
    speed()
