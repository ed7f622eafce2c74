"""Where a CSV file's rows begin, what separates their fields, and what the columns are called."""

import csv
import itertools
import re
from collections import Counter
from typing import NamedTuple

from netsentinel.support.errors import NetSentinelError

SEPARATORS = ",\t;| "
MAX_COLUMNS = 2000
SAMPLE_LINES = 200
NUMBER = re.compile(r"[-+]?[\d.,]*\d([eE][-+]?\d+)?")
MISSING = ["na", "n/a", "#n/a", "nan", "null", "none", "?", "-"]


class Layout(NamedTuple):
    separator: str
    first: int  # the number of lines before the first row
    width: int
    header: list[str] | None


def find_layout(text: str) -> Layout:
    if text.startswith("#separator "):
        raise NetSentinelError("this is a Zeek log, not a plain table; `netsentinel analyze` reads those")
    lines = text.split("\n", SAMPLE_LINES)[:SAMPLE_LINES]
    comments = list(itertools.takewhile(lambda line: line.startswith("#"), lines))
    separator, width = _separator(lines[len(comments) :])
    if width > MAX_COLUMNS:
        raise NetSentinelError(f"the table has more than {MAX_COLUMNS:,} columns")
    if comments and len(header := _fields(comments[-1].lstrip("# "), separator)) == width > 1:
        return Layout(separator, len(comments), width, header)
    rows = [_fields(line, separator) for line in lines[len(comments) :]]
    numeric = _numeric_columns(rows, width)
    fullest = max((sum(map(bool, row)) for row in rows), default=0)
    for first, row in enumerate(rows, len(comments)):
        if len(row) == width and _is_data(row, numeric):
            return Layout(separator, first, width, None)
        if len(row) >= width - 1 and not _is_title(row, fullest):
            return Layout(separator, first + 1, len(row), row)
    raise NetSentinelError("the table has no rows")


def _fields(line: str, separator: str) -> list[str]:
    """Any number of spaces make one separator, as in aligned columns."""
    spaced = separator == " "
    row = next(csv.reader([line.strip() if spaced else line], delimiter=separator, skipinitialspace=spaced), [])
    return [field.strip() for field in row]


def _separator(lines: list[str]) -> tuple[str, int]:
    """The one that gives the most lines the same number of fields, and that number."""
    lines = [line for line in lines if line.strip()]
    best = (len(lines) / 2, ",", 1)
    for separator in SEPARATORS if lines else "":
        width, count = Counter(len(_fields(line, separator)) for line in lines).most_common(1)[0]
        if width > 1 and count > best[0] and (separator != " " or best[2] == 1):
            best = (count, separator, width)
    return best[1:]


def _is_missing(field: str) -> bool:
    return not field or field.lower() in MISSING


def _numeric_columns(rows: list[list[str]], width: int) -> list[int]:
    columns = zip(*(row for row in rows if len(row) == width), strict=True)
    filled = ([field for field in column if not _is_missing(field)] for column in columns)
    return [place for place, fields in enumerate(filled) if 2 * sum(map(_is_number, fields)) >= max(len(fields), 1)]


def _is_number(field: str) -> bool:
    return NUMBER.fullmatch(field) is not None


def _is_data(row: list[str], numeric: list[int]) -> bool:
    """Whether it has numbers where the other rows have them."""
    fields = [row[place] for place in numeric if not _is_missing(row[place])]
    return bool(fields) and all(map(_is_number, fields)) and not _counts_columns(row)


def _counts_columns(row: list[str]) -> bool:
    """pandas calls columns 0, 1, 2..., perhaps after an unnamed index and before a label. Three may be an edge."""
    indexed = not row[0]
    names = row[indexed : None if _is_number(row[-1]) else -1]
    return (indexed or len(row) > 3) and names == [str(place) for place in range(len(names))]


def _is_title(row: list[str], fullest: int) -> bool:
    """A title fills a few columns from the left. A header may leave one unnamed, or the first few."""
    return not any(row) or (sum(map(bool, row)) < max(fullest - 1, min(fullest, 2)) and bool(row[0] or not row[-1]))
