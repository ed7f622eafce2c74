"""The file of scores: `row` counts the table's rows from 1."""

from pathlib import Path

import polars as pl

from netsentinel.compiled import Array
from netsentinel.support.errors import NetSentinelError
from netsentinel.support.replacing import replacing

COLUMNS = ["row", "score"]


def check_replaceable(path: Path, rows: int, overwrite: bool) -> None:
    if not path.exists() or (path.is_file() and not path.stat().st_size):
        return
    try:
        earlier = pl.read_parquet(path.read_bytes()) if _is_parquet(path) else pl.read_csv(path.read_bytes())
    except pl.exceptions.PolarsError:
        earlier = pl.DataFrame()
    if earlier.columns != COLUMNS:
        raise NetSentinelError(f"{path} was not written by NetSentinel; choose another name")
    if len(earlier) != rows and not overwrite:
        raise NetSentinelError(f"{path} holds the scores of another table; choose another name, or pass --overwrite")


def write_scores(path: Path, scores: Array) -> None:
    frame = pl.DataFrame({"score": scores}).with_row_index("row", 1)
    with replacing(path) as scratch, scratch.open("wb") as file:
        (frame.write_parquet if _is_parquet(path) else frame.write_csv)(file)


def _is_parquet(path: Path) -> bool:
    return path.suffix.lower() == ".parquet"
