"""A table as the edges or the records that a detector reads."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from netsentinel.compiled import Array
from netsentinel.detectors import Edges, Records
from netsentinel.errors import NetSentinelError
from netsentinel.stream import Stream
from netsentinel.tables import values
from netsentinel.tables.read import Table, read_table

EDGE_COLUMNS = {
    "src": ("src", "source", "src_ip", "from", "1"),
    "dst": ("dst", "dest", "destination", "target", "dst_ip", "dest_ip", "to", "2"),
    "tick": ("tick", "time", "timestamp", "ts", "3"),
}
ROWS_PER_TICK, MIN_TICKS = 1000, 100  # the papers' for KDD; a small table still needs a past to compare with
MAX_LEVELS = 64  # one-hot columns for a text column


def open_table(
    stream: Stream, label: str | None, normal: str | None, ignore: Sequence[str], text: Sequence[str]
) -> "Reading":
    table = read_table(stream)
    labels = values.labels(table.column(label), normal) if label else None
    left_out = {table.column(name).name for name in [*ignore, *([label] if label else [])]}
    notes = []
    if "label" in table.columns and "label" not in left_out:
        notes.append(("Left out", "label; pass --label label to grade the scores by it"))
    columns = table.columns.drop(left_out | {"label"}, strict=False)
    return Reading(table, columns, labels, [table.column(name).name for name in text], notes)


@dataclass
class Reading:
    table: Table
    _columns: pl.DataFrame  # those that may be features
    labels: pl.Series | None
    text: Sequence[str]  # columns that are categories, whatever they look like
    notes: list[tuple[str, str]]  # how the table was read, as labelled lines

    def edges(self) -> Edges:
        src, dst, tick = map(self._edge_column, EDGE_COLUMNS)
        for column in (src, dst):
            self.table.refuse(column.is_null(), column, "and an edge needs both of its ends")
        hosts = (
            pl.concat([src.cast(pl.String), dst.cast(pl.String)]) if src.dtype != dst.dtype else pl.concat([src, dst])
        )
        numbered = values.whole_numbers(hosts)
        ends = values.codes(hosts) if numbered.has_nulls() else numbered.to_numpy()
        self.notes.append(("Edges", f"from {src.name} to {dst.name}, at {tick.name}"))
        return Edges(ends[: len(src)], ends[len(src) :], self._ticks(tick))

    def features(self) -> tuple[pl.DataFrame, pl.DataFrame]:
        """The numeric columns, each missing cell taking the value above it or else 0; and the text columns."""
        columns = self._columns.drop("tick", strict=False)
        if not columns.width:
            raise NetSentinelError("no column is left to be a feature")
        found = {each.name: values.numbers(self.table, each) for each in columns if each.name not in self.text}
        numeric = pl.DataFrame([column for column in found.values() if column is not None])
        text = columns.drop(numeric.columns)
        self.notes += [
            (kind, _listed(frame.columns)) for kind, frame in (("Numbers", numeric), ("Text", text)) if frame.width
        ]
        if gaps := [column for column in numeric if column.has_nulls()]:
            first = self.table.place(min(column.is_null().arg_true()[0] for column in gaps))
            count = sum(column.null_count() for column in gaps)
            self.notes.append(("Missing", f"{count:,}, first at {first}; each took the number above it, or 0"))
        return numeric.fill_null(strategy="forward").fill_null(0), text

    def records(self, numeric: pl.DataFrame, text: pl.DataFrame) -> Records:
        count = len(self._columns)
        if "tick" in self._columns:
            ticks = self._ticks(self._columns["tick"])
        else:
            ticks = 1 + np.arange(count) // min(ROWS_PER_TICK, max(count // MIN_TICKS, 1))
        numbers = numeric.to_numpy(order="c") if numeric.width else np.empty((count, 0))
        return Records(numbers, np.array([values.codes(column) for column in text], int).reshape(-1, count).T, ticks)

    def _edge_column(self, role: str) -> pl.Series:
        for name in EDGE_COLUMNS[role]:
            if name in self._columns:
                return self._columns[name]
        raise NetSentinelError(
            f"an edge table has the columns src, dst and tick; this has {_listed(self._columns.columns)}"
        )

    def _ticks(self, column: pl.Series) -> Array:
        ticks = values.ticks(self.table, column)
        if len(late := np.flatnonzero(ticks < np.maximum.accumulate(ticks))):
            first = self.table.place(int(late[0]))
            self.notes.append(("Late", f"{len(late):,}, first at {first}; each counted as in the latest tick so far"))
        return ticks


def indicator_names(text: pl.DataFrame) -> list[str]:
    """One-hot features, as "column=word", for the commonest words of each column."""
    return [
        f"{column.name}={word}"
        for column in text
        for word, _ in sorted(values.words(column).value_counts(name="\0").rows(), key=lambda row: (-row[1], row[0]))[
            :MAX_LEVELS
        ]
    ]


def select(features: Sequence[str], numeric: pl.DataFrame, text: pl.DataFrame) -> pl.DataFrame:
    """The features that an encoder names, in its order."""
    words = {column.name: values.words(column) for column in text}
    chosen = []
    for feature in features:
        name, _, word = feature.partition("=")
        if feature not in numeric and name not in words:
            raise NetSentinelError(f"the encoder was fitted to {feature}, which this table lacks")
        chosen.append(numeric[feature] if feature in numeric else (words[name] == word).cast(pl.Float64).alias(feature))
    return pl.DataFrame(chosen)


def _listed(names: Sequence[str]) -> str:
    return ", ".join(names[:8]) + (f" and {len(names) - 8:,} more" if len(names) > 8 else "")
