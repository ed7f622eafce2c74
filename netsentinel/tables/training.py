"""Fitting an encoder to a user's own traffic or table."""

from contextlib import closing
from typing import NamedTuple

import numpy as np

from netsentinel.compiled import Array
from netsentinel.detectors.activity import Activity
from netsentinel.detectors.encoders.fitting import MAX_FEATURES
from netsentinel.detectors.on_flows import LEARNED
from netsentinel.flows.source import Source
from netsentinel.support.errors import NetSentinelError
from netsentinel.tables.features import indicator_names, select
from netsentinel.tables.streams import Reading

SAMPLE = 2048  # rows; the largest memory in MemStream's paper


class Examples(NamedTuple):
    rows: Array
    features: tuple[str, ...]
    labels: Array | None = None


def traffic_examples(source: Source, detector: str, seed: int) -> Examples:
    """A sample of flows, weighted as in the consensus so that a flood is not taken for the usual."""
    view, _, features, _ = LEARNED[detector]
    random, activity = np.random.default_rng(seed), Activity()
    rows, keys = np.empty((0, len(features))), np.empty(0)
    with closing(iter(source)) as batches:
        for batch in batches:
            flows = activity.observe(batch.events)
            flows = flows.where(flows["opens"])
            # The smallest of these keys are a weighted sample (Efraimidis and Spirakis).
            keys = np.concatenate([keys, random.exponential(size=len(flows)) / flows["weight"]])
            rows = np.concatenate([rows, view(flows).numbers])
            kept = np.argsort(keys)[:SAMPLE]
            rows, keys = rows[kept], keys[kept]
    return Examples(rows, features)


def table_examples(reading: Reading, detector: str, supervised: bool, seed: int) -> Examples:
    """With labels, only the normal rows, unless the labels are to be learned."""
    numeric, text = reading.features()
    features = (*numeric.columns, *(indicator_names(text) if detector == "memstream" else ()))
    if not features:
        raise NetSentinelError("there is no numeric column to encode")
    if len(features) > MAX_FEATURES:
        raise NetSentinelError(f"numbers and words make over {MAX_FEATURES:,} features; --ignore some text columns")
    labels, usable = reading.labels, np.arange(len(reading.table.columns))
    if labels is not None:
        usable = (labels.is_not_null() if supervised else ~labels).arg_true().to_numpy()
    chosen = np.random.default_rng(seed).permutation(usable)[:SAMPLE]
    rows = select(features, *(frame[chosen] if frame.width else frame for frame in (numeric, text))).to_numpy()
    if labels is None or not supervised:
        return Examples(rows, features)
    if labels[chosen].n_unique() < 2:
        raise NetSentinelError(f"the bottleneck needs normal and anomalous rows among the {len(chosen):,} it draws")
    return Examples(rows, features, labels[chosen].to_numpy())
