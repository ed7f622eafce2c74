"""ROC-AUC of the record detectors, beside the published figures. Each figure is the median of five seeds."""

import functools

import numpy as np
from common import print_table

from netsentinel.detectors import MemStream, MStream, Subspace, fit_encoder, one_hot
from netsentinel.tables.metrics import average_precision, roc_auc
from published.record_sets import for_memstream, thinned_kdd

SEEDS = range(5)
MEMSTREAM = {  # beta, memory, published ROC-AUC
    "KDD99": (1, 256, 0.980),
    "NSL": (0.1, 2048, 0.978),
    "syn": (1, 16, 0.955),
    "ionosphere": (0.001, 4, 0.821),
    "cardio": (1, 64, 0.884),
    "satellite": (0.01, 32, 0.727),
    "satimage-2": (10, 256, 0.991),
    "mammography": (0.1, 128, 0.894),
    "pima": (0.001, 64, 0.742),
    "cover": (0.0001, 2048, 0.952),
}
ABLATIONS = {  # on KDD99: for each setting, the published ROC-AUC of its values
    "replacement": {"none": 0.938, "lru": 0.946, "random": 0.946, "fifo": 0.980},
    "kind": {"identity": 0.822, "pca": 0.863, "bottleneck": 0.959, "autoencoder": 0.980},
    "memory": {128: 0.950, 256: 0.980, 512: 0.946, 1024: 0.811},
    "widening": {0.5: 0.951, 1: 0.928, 2: 0.980, 5: 0.983},
    "beta": {1: 0.980, 0.1: 0.938, 0.01: 0.938, 0.001: 0.938},
    "gamma": {0: 0.980, 0.25: 0.939, 0.5: 0.937, 1: 0.936},
}
POISONED = {1: {0: 0.771, 0.25: 0.823}, 0.001: {0: 0.933, 0.25: 0.966}}  # by beta, then gamma
MSTREAM = {None: 0.91, "pca": 0.92, "bottleneck": 0.96, "autoencoder": 0.96}
MSTREAM_KDD_DECAY, MSTREAM_FITTED_TO = 0.8, 256
REDUCED_WIDTH = 12  # of the authors' PCA and bottleneck


def median(measure, seeds=SEEDS):
    return f"{np.median([measure(seed) for seed in seeds]):.3f}"


def published_settings(name):
    beta, memory, _ = MEMSTREAM[name]
    kind = "identity" if name == "syn" else "autoencoder"  # as the authors do for its one feature
    return {"beta": beta, "memory": memory, "kind": kind, "widening": 2, "replacement": "fifo", "gamma": 0}


@functools.cache
def published_encoder(name, kind, memory, widening, seed):
    """Fitted to the first normal rows, or for the bottleneck, which needs both labels, to the first rows of all."""
    stream = for_memstream(name)
    first = stream.rows(slice(memory) if kind == "bottleneck" else np.flatnonzero(~stream.anomalous)[:memory])
    matrix = one_hot(first.records(), stream.levels)
    width = {"identity": None, "autoencoder": int(widening * matrix.shape[1])}.get(kind, REDUCED_WIDTH)
    return fit_encoder(kind, matrix, first.anomalous, width=width, seed=seed)


def published_memstream(name, seed, *, kind, widening, memory, poison=0, **settings):
    """Warmed up on the first rows that are labelled normal, after `poison` anomalous ones."""
    stream = for_memstream(name)
    encoder = published_encoder(name, kind, memory, widening, seed)
    detector = MemStream(*stream.widths, memory=memory, encoder=encoder, levels=stream.levels, seed=seed, **settings)
    first = np.r_[np.flatnonzero(stream.anomalous)[:poison], np.flatnonzero(~stream.anomalous)[:memory]]
    detector.warm_up(stream.rows(first).records())
    return detector


@functools.cache
def _graded(name, seed, **settings):
    stream = for_memstream(name)
    scores = published_memstream(name, seed, **settings).score(stream.records())
    return roc_auc(stream.anomalous, scores), average_precision(stream.anomalous, scores)


def by_protocol(name, metric=0, **changes):
    settings = published_settings(name) | changes
    draws = settings["kind"] not in ("identity", "pca") or settings["replacement"] == "random"
    return median(lambda seed: _graded(name, seed, **settings)[metric], SEEDS if draws else [0])


def memstream_sets():
    def row(name):
        stream = for_memstream(name)
        label_free = roc_auc(stream.anomalous, MemStream(*stream.widths).score(stream.records()))  # draws nothing
        beta, memory, published = MEMSTREAM[name]
        return name, beta, memory, f"{published:.3f}", by_protocol(name), by_protocol(name, 1), f"{label_free:.3f}"

    header = ["MemStream on", "β", "N", "Published", "Ours, same protocol", "Its AUC-PR", "Label-free defaults"]
    print_table(header, map(row, MEMSTREAM))


def memstream_ablations():
    def cells(setting):
        for value, published in ABLATIONS[setting].items():
            yield f"{value}: {by_protocol('KDD99', **{setting: value})} ({published:.3f})"

    print_table(["KDD99: ours (published)", "", "", "", ""], ([setting, *cells(setting)] for setting in ABLATIONS))


def recovery():
    """MemStream with one attack in its warm-up, and retrained. The slides do not say which set they used."""

    def cell(beta, gamma):
        ours = by_protocol("NSL", beta=beta, gamma=gamma, poison=1)
        return f"{ours} ({POISONED[beta][gamma]:.3f})"

    rows = [(gamma, *(cell(beta, gamma) for beta in POISONED)) for gamma in POISONED[1]]
    print_table(["Poisoned NSL, gamma: ours (published)", *(f"β = {beta}" for beta in POISONED)], rows)
    halfway = len(for_memstream("NSL").numbers) // 2 + 1
    retrained = [("never", by_protocol("NSL")), ("halfway", by_protocol("NSL", retrain_every=halfway))]
    print_table(["Retrained on NSL", "ROC-AUC"], retrained)


def mstream_variants():
    def graded(seed, kind, tick):
        stream = thinned_kdd(seed)
        first = stream.rows(slice(MSTREAM_FITTED_TO))
        encoder = kind and fit_encoder(kind, first.numbers, first.anomalous, detector="mstream", seed=seed)
        detector = MStream(*stream.widths, decay=MSTREAM_KDD_DECAY, encoder=encoder, seed=seed)
        return roc_auc(stream.anomalous, detector.score(stream.records(tick)))

    def row(kind):
        ours = (median(functools.partial(graded, kind=kind, tick=tick)) for tick in (1000, 100))
        return kind or "plain", MSTREAM[kind], *ours

    # Our file is a tenth of the paper's, so 100 of its records span as much traffic as 1,000 of theirs.
    print_table(["MStream on thinned KDD99", "Published", "Tick of 1,000", "Tick of 100"], map(row, MSTREAM))


def subspace_sets():
    def row(name):
        stream = for_memstream(name)
        members = [Subspace(*stream.widths, seed=seed).member_scores(stream.records()) for seed in SEEDS]
        single = median(lambda seed: np.mean([roc_auc(stream.anomalous, each) for each in members[seed].T]))
        return name, single, median(lambda seed: roc_auc(stream.anomalous, members[seed].mean(axis=1)))

    names = ["ionosphere", "cardio", "satellite", "satimage-2", "mammography", "pima"]
    print_table(["Subspace on", "Mean member", "Combined"], map(row, names))


def accuracy():
    memstream_sets()
    memstream_ablations()
    recovery()
    mstream_variants()
    subspace_sets()
