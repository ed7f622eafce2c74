"""A CSV or Parquet file as a table of text and numbers."""

import csv
import io
import re
from collections import Counter
from typing import NamedTuple

import polars as pl

from netsentinel.support.errors import NetSentinelError
from netsentinel.support.stream import Stream
from netsentinel.tables.layout import find_layout

PARQUET_MAGIC = b"PAR1"
LINE = "\0line"  # a column name that no file has
ALIGNING_SPACES = re.compile(r"^ +| +(?= |$)", re.MULTILINE)


class Table(NamedTuple):
    columns: pl.DataFrame  # names are in lower case
    lines: pl.Series  # where each row is in the file, from 1
    separator: str | None  # None for Parquet
    has_header: bool = True  # if not, the columns are called "1", "2"...

    def place(self, row: int) -> str:
        return f"{'line' if self.separator else 'row'} {self.lines[row]:,}"

    def column(self, name: str) -> pl.Series:
        if name.lower() not in self.columns:
            known = ", ".join(self.columns.columns[:50])
            raise NetSentinelError(f"there is no column {name}; the columns are {known}")
        return self.columns[name.lower()]

    def refuse(self, bad: pl.Series, column: pl.Series, problem: str) -> None:
        """Stop at the first bad row, if there is one."""
        if bad.any():
            row = bad.arg_true()[0]
            value = "empty" if column[row] is None else repr(str(column[row])[:40])
            raise NetSentinelError(f"{self.place(row)}: {column.name} is {value}, {problem}")


def read_table(stream: Stream) -> Table:
    data = b"".join(iter(lambda: stream.read(1 << 24), b""))
    if stream.damage or not data.strip():
        raise NetSentinelError(stream.damage or "the file is empty")
    try:
        table = _parquet(data) if data.startswith(PARQUET_MAGIC) else _csv(data)
    except UnicodeDecodeError:
        raise NetSentinelError("not a Parquet file, or a CSV file in UTF-8") from None
    except (pl.exceptions.PolarsError, csv.Error) as error:
        raise NetSentinelError(f"not a readable table: {str(error).splitlines()[0]}") from None
    if table.columns.is_empty():
        raise NetSentinelError("the table has no rows")
    return table


def _parquet(data: bytes) -> Table:
    frame = pl.read_parquet(io.BytesIO(data)).drop("__index_level_0__", strict=False)
    if nested := [name for name, kind in frame.schema.items() if kind.is_nested()]:
        raise NetSentinelError(f"the column {nested[0]} holds lists or structures")
    frame.columns = _names(frame.columns)
    return Table(pl.DataFrame([_plain(column) for column in frame]), pl.int_range(1, len(frame) + 1, eager=True), None)


def _plain(column: pl.Series) -> pl.Series:
    """As numbers or text, with null for what is missing."""
    if column.dtype == pl.Duration:
        return column.dt.total_seconds(fractional=True)
    if column.dtype == pl.Binary:
        return ("0x" + column.bin.encode("hex")).alias(column.name)  # digits alone would be read as a number
    if column.dtype.is_float():
        return column.fill_nan(None)
    return column if column.dtype.is_numeric() else column.cast(pl.Int8 if column.dtype == pl.Boolean else pl.String)


def _csv(data: bytes) -> Table:
    text = io.TextIOWrapper(io.BytesIO(data), "utf-8-sig").read()
    separator, first, width, header = find_layout(text)
    body = "".join(text.split("\n", first)[first:])
    frame = _cells(ALIGNING_SPACES.sub("", body) if separator == " " else body, separator, first, width)
    names = header or [str(place + 1) for place in range(width)]
    columns = frame[:, [place for place, name in enumerate(names) if name]]  # a saved index has no name
    columns.columns = _names([name for name in names if name])
    return Table(columns, frame[LINE], separator, header is not None)


def _cells(body: str, separator: str, first: int, width: int) -> pl.DataFrame:
    """The rows that are not empty: `width` columns of text, one that is null, and `LINE`."""
    places = [f"field{place}" for place in range(width + 1)]
    source = f"{separator.join(places)}\n{body}".encode()
    frame = pl.read_csv(source, separator=separator, infer_schema=False, truncate_ragged_lines=True)
    line = pl.int_range(pl.len()) + first + 1
    if '"' in body:
        breaks = pl.sum_horizontal(pl.all().str.count_matches("\n", literal=True))
        line += breaks.cum_sum() - breaks
    frame = frame.select(pl.all().str.strip_chars().replace("", None), line.alias(LINE))
    frame = frame.filter(pl.any_horizontal(pl.col(places).is_not_null()))
    if (long := frame.filter(pl.col(places[-1]).is_not_null())).height:
        raise NetSentinelError(f"line {long[LINE][0]:,} has more than the {width} fields of the others")
    # Between spaces there is no telling which field is the missing one.
    if separator == " " and (short := frame.filter(pl.col(places[-2]).is_null())).height:
        raise NetSentinelError(f"line {short[LINE][0]:,} has fewer than the {width} fields of the others")
    return frame


def _names(names: list[str]) -> list[str]:
    names = [name.lstrip("#").strip().lower() for name in names]
    if patterns := [name for name in names if name == "*" or name.startswith("^")]:  # as Polars would read them
        raise NetSentinelError(f"rename the column {patterns[0]}: a name cannot be * or begin with ^")
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise NetSentinelError(f"two columns are called {repeated[0]}")
    return names
