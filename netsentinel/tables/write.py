"""The file of scores: `row` counts the table's rows from 1."""

from contextlib import suppress
from pathlib import Path

import polars as pl

from netsentinel.compiled import Array
from netsentinel.support.errors import NetSentinelError
from netsentinel.support.replacing import holds_earlier_result, replacing

COLUMNS = ["row", "score"]


def check_replaceable(path: Path, rows: int, overwrite: bool) -> None:
    if holds_earlier_result(path, _holds_scores) and not overwrite and len(_read(path)) != rows:
        raise NetSentinelError(f"{path} holds the scores of another table; choose another name, or pass --overwrite")


def write_scores(path: Path, scores: Array) -> None:
    frame = pl.DataFrame({"score": scores}).with_row_index("row", 1)
    with replacing(path) as scratch, scratch.open("wb") as file:
        (frame.write_parquet if _is_parquet(path) else frame.write_csv)(file)


def _holds_scores(path: Path) -> bool:
    with suppress(pl.exceptions.PolarsError):
        return _read(path).columns == COLUMNS
    return False


def _read(path: Path) -> pl.DataFrame:
    return pl.read_parquet(path.read_bytes()) if _is_parquet(path) else pl.read_csv(path.read_bytes())


def _is_parquet(path: Path) -> bool:
    return path.suffix.lower() == ".parquet"
