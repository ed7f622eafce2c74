"""A CSV or Parquet file as a table of text and numbers."""

import csv
import io
import re
from collections import Counter
from typing import NamedTuple

import polars as pl

from netsentinel.errors import NetSentinelError
from netsentinel.stream import Stream

PARQUET_MAGIC = b"PAR1"
SEPARATORS = ",\t;| "
MAX_COLUMNS = 2000
SAMPLE_LINES = 200
LINE = "\0line"  # a column name that no file has


class Table(NamedTuple):
    columns: pl.DataFrame  # names are in lower case; a table without a header has "1", "2"...
    lines: pl.Series  # where each row is in the file, from 1
    separator: str | None  # None for Parquet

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
    frame = frame.with_columns(
        pl.selectors.boolean().cast(pl.Int8), (~pl.selectors.numeric() - pl.selectors.boolean()).cast(pl.String)
    )
    frame.columns = _names(frame.columns)
    return Table(frame, pl.int_range(1, len(frame) + 1, eager=True), None)


def _csv(data: bytes) -> Table:
    text = data.decode("utf-8-sig")
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    separator, first, header = _layout(text.split("\n", SAMPLE_LINES)[:SAMPLE_LINES])
    places = [f"field{place}" for place in range(len(header) + 1)]
    body = text.split("\n", first)[first:]
    frame = pl.read_csv(
        f"{separator.join(places)}\n{''.join(body)}".encode(),
        separator=separator,
        infer_schema=False,
        truncate_ragged_lines=True,
    )
    frame = frame.select(pl.all().str.strip_chars().replace("", None)).with_row_index(LINE, first + 1)
    frame = frame.filter(pl.any_horizontal(pl.col(places).is_not_null()))
    if (extra := frame.filter(pl.col(places[-1]).is_not_null())).height:
        raise NetSentinelError(f"line {extra[LINE][0]:,} has more than the {len(header)} fields of the others")
    named = {place: name for place, name in zip(places, header, strict=False) if name}  # not a saved index
    columns = frame.select(named.keys())
    columns.columns = _names(list(named.values()))
    return Table(columns, frame[LINE], separator)


def _layout(lines: list[str]) -> tuple[str, int, list[str]]:
    """The separator, the number of lines before the first row, and the columns' names."""
    separator, width = _separator(lines)
    rows = [[field.strip() for field in _fields(line, separator)] for line in lines]
    if width > MAX_COLUMNS:
        raise NetSentinelError(f"the table has more than {MAX_COLUMNS:,} columns")
    fullest = max(sum(map(bool, row)) for row in rows)
    # A title or a comment fills few of the columns. A header may leave one unnamed.
    enough = max(fullest - 1, min(fullest, 2))
    top = next((n for n, row in enumerate(rows) if sum(map(bool, row)) >= enough and len(row) >= width - 1), 0)
    if _is_data(rows[top], [row for row in rows[top + 1 :] if any(row)]):
        return separator, top, [str(place + 1) for place in range(len(rows[top]))]
    return separator, top + 1, rows[top]


def _fields(line: str, separator: str) -> list[str]:
    return next(csv.reader([line], delimiter=separator), [])


def _separator(lines: list[str]) -> tuple[str, int]:
    """The one that gives the most lines the same number of fields, and that number."""
    lines = [line for line in lines if line.strip()]
    best = (len(lines) / 2, ",", 1)
    for separator in SEPARATORS if lines else "":
        width, count = Counter(len(_fields(line, separator)) for line in lines).most_common(1)[0]
        if width > 1 and count > best[0] and (separator != " " or best[2] == 1):
            best = (count, separator, width)
    return best[1:]


def _is_data(first: list[str], others: list[list[str]]) -> bool:
    """Whether the first row has numbers wherever the next has them, other than pandas's 0, 1, 2..."""
    number = re.compile(r"[-+]?[\d.,]*\d([eE][-+]?\d+)?")
    numeric = [
        name for name, value in zip(first, others[0] if others else first, strict=False) if number.fullmatch(value)
    ]
    counting = len(first) > 3 and first[:-1] == [str(place) for place in range(len(first) - 1)]
    return bool(numeric) and all(map(number.fullmatch, numeric)) and not counting


def _names(names: list[str]) -> list[str]:
    names = [name.lstrip("#").strip().lower() for name in names]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise NetSentinelError(f"two columns are called {repeated[0]}")
    return names
