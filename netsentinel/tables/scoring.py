"""Scoring a table's rows with a detector that is given by name."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from netsentinel.compiled import Array
from netsentinel.detectors import AnoGraph, Edges, Encoder, Records, fit_encoder
from netsentinel.detectors.catalogue import EDGE_DETECTORS, checked_settings, make_detector
from netsentinel.detectors.encoders.encoder import KINDS
from netsentinel.support.errors import NetSentinelError
from netsentinel.tables.features import MAX_LEVELS
from netsentinel.tables.metrics import average_precision, roc_auc
from netsentinel.tables.streams import Reading

FIRST_RECORDS = 256  # that MStream's paper fits its encoders to
ANOMALOUS_WINDOW = 50  # attack edges, in AnoGraph's paper


def score_rows(reading: Reading, name: str, settings: Mapping[str, Any]) -> Array:
    if name in EDGE_DETECTORS:
        detector, edges = make_detector(name, settings), reading.edges()
        if isinstance(detector, AnoGraph):
            return _score_windows(detector, edges, reading)
        return detector.score(edges)
    checked = checked_settings(name, settings)
    records, more = _records(reading, name, checked)
    widths = records.numbers.shape[1], records.categories.shape[1]
    return make_detector(name, checked | more, widths).score(records)


def grades(labels: pl.Series, scores: Array) -> Iterator[tuple[str, str]]:
    known = labels.is_not_null().to_numpy()
    anomalous = labels.drop_nulls().to_numpy()
    unlabelled = f", and {labels.null_count():,} rows have no label" if labels.has_nulls() else ""
    yield "Labels", f"{anomalous.sum():,} of {len(anomalous):,} are anomalies{unlabelled}"
    if 0 < anomalous.sum() < len(anomalous):
        yield "ROC-AUC", f"{roc_auc(anomalous, scores[known]):.4f}"
        yield "AUC-PR", f"{average_precision(anomalous, scores[known]):.4f}"
    else:
        yield "Ungraded", "that takes both normal and anomalous rows"


def _score_windows(detector: AnoGraph, edges: Edges, reading: Reading) -> Array:
    """As in the paper, a window has one score. Each of its rows gets it."""
    first_edges, densities = detector.score_windows(edges)
    note = f"{len(densities):,}, each scored as a whole"
    if (labels := reading.labels) is not None:
        anomalous = np.add.reduceat(labels.fill_null(False).to_numpy().astype(int), first_edges) >= ANOMALOUS_WINDOW
        if 0 < anomalous.sum() < len(anomalous):
            note += f"; area {roc_auc(anomalous, densities):.4f} for those with {ANOMALOUS_WINDOW} anomalies or more"
    reading.notes.append(("Windows", note))
    return densities.repeat(np.diff(first_edges, append=len(edges.tick)))


def _records(reading: Reading, name: str, settings: Mapping[str, Any]) -> tuple[Records, dict[str, Any]]:
    """The records, and the settings that follow from them."""
    encoder = settings.get("encoder")
    if encoder is not None and encoder not in KINDS:
        if not Path(encoder).exists():
            raise NetSentinelError(f"the encoder {encoder} is neither a file nor one of {', '.join(KINDS)}")
        fitted = Encoder.load(encoder)
        return reading.records(*reading.features_for(fitted.features, name == "mstream")), {"encoder": fitted}
    records = reading.records(*reading.features())
    if name == "mstream" and encoder is not None:
        return records, {"encoder": _fit_to_first(encoder, records, reading.labels, settings.get("seed", 0))}
    if name == "memstream" and "levels" not in settings:
        return records, {"levels": (records.categories.max(axis=0) + 1).clip(max=MAX_LEVELS).tolist()}
    return records, {}


def _fit_to_first(kind: str, records: Records, labels: pl.Series | None, seed: int) -> Encoder:
    if not records.numbers.size:
        raise NetSentinelError("there is no numeric column to encode")
    if kind == "bottleneck" and labels is None:
        raise NetSentinelError("the bottleneck needs --label")
    first = None if labels is None else labels[:FIRST_RECORDS].fill_null(False).to_numpy()
    return fit_encoder(kind, records.numbers[:FIRST_RECORDS], first, detector="mstream", seed=seed)
