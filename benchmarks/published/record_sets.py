"""The labelled record streams, read as the papers read them."""

import functools
from typing import NamedTuple

import numpy as np
import polars as pl
from common import SHARED

from netsentinel.detectors import Records

TICK = 1000  # records
TEXT = ["protocol_type", "service", "flag"]
FLAGS = ["land", "logged_in", "is_host_login", "is_guest_login"]
KDD_FILES = {"KDD99": "kdd99/kddcup-10-percent.csv.gz", "NSL": "nsl-kdd/kddtrain-plus.csv.gz"}


class Labelled(NamedTuple):
    numbers: np.ndarray
    categories: np.ndarray
    anomalous: np.ndarray

    @property
    def widths(self):
        return self.numbers.shape[1], self.categories.shape[1]

    @property
    def levels(self):
        """As many columns as each category has values."""
        return [int(column.max()) + 1 for column in self.categories.T]

    def rows(self, chosen):
        return Labelled(*(array[chosen] for array in self))

    def records(self, tick=TICK):
        return Records(self.numbers, self.categories, np.arange(len(self.numbers)) // tick + 1)


def _kdd(name, categorical):
    table = pl.read_csv(SHARED / "labelled" / KDD_FILES[name], infer_schema_length=None)
    numbers = table.drop(*categorical, "label", "difficulty", strict=False).to_numpy(order="c").astype(float)
    categories = table.select(pl.col(categorical).rank("dense") - 1).to_numpy(order="c").astype(np.int64)
    return Labelled(numbers, categories, ~table["label"].str.starts_with("normal").to_numpy())


@functools.cache
def for_memstream(name):
    """In KDD99 the normal rows are the fewer, and MemStream's paper counts them as the anomalies."""
    if name in KDD_FILES:
        stream = _kdd(name, TEXT)
        return stream._replace(anomalous=~stream.anomalous) if name == "KDD99" else stream
    table = pl.read_csv(SHARED / "labelled/odds" / f"{name}.csv.gz", infer_schema_length=None)
    numbers = table.drop("label").to_numpy(order="c").astype(float)
    return Labelled(numbers, np.zeros((len(table), 0), np.int64), table["label"].to_numpy() > 0)


@functools.cache
def whole_kdd():
    return _kdd("KDD99", TEXT + FLAGS)


def thinned_kdd(seed):
    """Every normal row, and enough attacks, drawn at random, to make a fifth of the stream."""
    stream = whole_kdd()
    attacks, kept = np.flatnonzero(stream.anomalous), ~stream.anomalous
    kept[np.random.default_rng(seed).choice(attacks, kept.sum() // 4, replace=False)] = True
    return stream.rows(kept)
