"""A table as the edges or the records that a detector reads."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from netsentinel.compiled import Array
from netsentinel.detectors import Edges, Records
from netsentinel.support.errors import NetSentinelError
from netsentinel.support.stream import Stream
from netsentinel.tables import values
from netsentinel.tables.features import column_of, select
from netsentinel.tables.read import Table, read_table

EDGE_COLUMNS = {
    "src": ("src", "source", "src_ip", "from"),
    "dst": ("dst", "dest", "destination", "target", "dst_ip", "dest_ip", "to"),
    "tick": ("tick", "time", "timestamp", "ts"),
}
ROWS_PER_TICK, MIN_TICKS = 1000, 100  # the papers' for KDD; a small table still needs a past to compare with


def open_table(
    stream: Stream, label: str | None, normal: str | None, ignore: Sequence[str], text: Sequence[str]
) -> "Reading":
    table = read_table(stream)
    labels = values.labels(table.column(label), normal) if label else None
    left_out = {table.column(name).name for name in [*ignore, *([label] if label else [])]}
    notes = [] if table.has_header else [("Header", "none, so the columns are called 1, 2...")]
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
        src, dst, tick = map(self._edge_column, EDGE_COLUMNS) if self.table.has_header else self._three_columns()
        self.notes.append(("Edges", f"from {src.name} to {dst.name}, at {tick.name}"))
        return Edges(*values.hosts(self.table, src, dst, self.text), self._ticks(tick))

    def features(self) -> tuple[pl.DataFrame, pl.DataFrame]:
        """The numeric columns, each missing cell taking the value above it or else 0; and the text columns."""
        return self._split(self._columns.drop("tick", strict=False), self.text)

    def features_for(self, fitted: Sequence[str], keep_text: bool) -> tuple[pl.DataFrame, pl.DataFrame]:
        """The features that an encoder was fitted to, in its order; and the text columns, if they are kept."""
        columns = self._columns.drop("tick", strict=False)
        one_hot = {column_of(feature, columns.columns) for feature in fitted if feature not in columns}
        if not keep_text:
            columns = columns.select(name for name in columns.columns if name in fitted or name in one_hot)
        numeric, text = self._split(columns, [*self.text, *one_hot], fitted)
        if unused := [name for name in self._columns.columns if name not in (*numeric.columns, *text.columns, "tick")]:
            self.notes.append(("Left out", f"{_listed(unused)}, which the encoder was not fitted to"))
        return select(fitted, numeric, text), text if keep_text else pl.DataFrame()

    def _split(
        self, columns: pl.DataFrame, as_text: Sequence[str], wanted: Sequence[str] | None = None
    ) -> tuple[pl.DataFrame, pl.DataFrame]:
        """Into numbers, only the `wanted` ones if those are given, and text."""
        if not columns.width:
            raise NetSentinelError("no column is left to be a feature")
        found = (values.numbers(self.table, each) for each in columns if each.name not in as_text)
        numeric = pl.DataFrame([column for column in found if column is not None])
        text = columns.drop(numeric.columns)
        numeric = numeric.select(name for name in numeric.columns if wanted is None or name in wanted)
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

    def _three_columns(self) -> list[pl.Series]:
        if self._columns.width != len(EDGE_COLUMNS):
            raise NetSentinelError(
                f"without a header an edge table has three columns, src, dst and tick; this has {self._columns.width}."
                " Pass the number of any other to --ignore or --label"
            )
        return self._columns.get_columns()

    def _ticks(self, column: pl.Series) -> Array:
        ticks = values.ticks(self.table, column)
        if len(late := np.flatnonzero(ticks < np.maximum.accumulate(ticks))):
            first = self.table.place(int(late[0]))
            self.notes.append(("Late", f"{len(late):,}, first at {first}; each counted as in the latest tick so far"))
        return ticks


def _listed(names: Sequence[str]) -> str:
    return ", ".join(names[:8]) + (f" and {len(names) - 8:,} more" if len(names) > 8 else "")
