"""What a column holds: numbers, categories, ticks or labels. A doubtful cell stops the run with its place."""

from collections.abc import Sequence

import polars as pl

from netsentinel.compiled import Array
from netsentinel.support.errors import NetSentinelError
from netsentinel.tables.layout import MISSING
from netsentinel.tables.read import Table

TRUTH = {"true": "1", "false": "0"}
NORMAL = ["0", "no", "normal", "benign", "inlier", "-"]
DRESSED_NUMBER = r"^[-+\x{2212}(']?\p{Sc}? ?\d[\d.,' \x{a0}\x{202f}]*(?: ?[%\p{Sc})-])?$"  # such as $1,200.50
IPV4 = r"^\d{1,3}(\.\d{1,3}){3}$"
THOUSANDS = r"^-?[1-9]\d{0,2}(,\d{3})+$"


def _floats(text: pl.Series) -> pl.Series:
    """Null where a cell is no number. A comma is a decimal point if some cell shows that it can be nothing else."""
    text = text.replace(TRUTH)
    commas = text.filter(text.str.contains(",", literal=True))
    if not commas.str.contains(THOUSANDS).all() and not text.str.contains(".", literal=True).any():
        text = text.str.replace(",", ".", literal=True)
    return text.cast(pl.Float64, strict=False)


def numbers(table: Table, column: pl.Series) -> pl.Series | None:
    """The column as floats, null where missing; or None if it is mostly text."""
    values = column.cast(pl.Float64, strict=False)
    if table.separator == ";":
        _refuse_points_as_thousands(table, column)
    if values.null_count() > column.null_count():
        text = column.str.to_lowercase()
        text = text.set(text.is_in(MISSING), None)
        values = _floats(text)
        unread = values.is_null() & text.is_not_null()
        words = unread & (text.str.contains(IPV4) | ~text.str.contains(DRESSED_NUMBER))
        if 2 * words.sum() >= max(text.count(), 1):
            return None
        table.refuse(unread, column, f"not a plain number; if the column is text, pass --text {column.name}")
    table.refuse(values.is_infinite(), column, "not a finite number")
    return values.fill_nan(None)


def _refuse_points_as_thousands(table: Table, column: pl.Series) -> None:
    """Where the comma is the decimal mark, 1.032 among whole numbers may be a thousand and thirty-two."""
    grouped, whole = column.str.contains(THOUSANDS.replace("(,", r"(\.")), column.str.contains(r"^-?\d{1,3}$")
    if whole.any() and (grouped | whole).all():
        table.refuse(grouped, column, "which may be a decimal or thousands; save it without thousands marks")


def whole_numbers(column: pl.Series) -> pl.Series:
    """Null where a cell is not one."""
    exact = column.cast(pl.Int64, strict=False)
    if column.dtype.is_integer() or (column.dtype == pl.String and not exact.has_nulls()):
        return exact
    floats = _floats(column) if column.dtype == pl.String else column.cast(pl.Float64)
    return floats.set(floats != floats.round(), None).cast(pl.Int64, strict=False)


def ticks(table: Table, column: pl.Series) -> Array:
    values = whole_numbers(column)
    table.refuse(values.is_null(), column, "not a whole number; a tick counts units of time, such as minutes")
    return values.to_numpy()


def words(column: pl.Series) -> pl.Series:
    """Text in which letter case and the kind of space make no difference, and a missing cell is empty."""
    return column.cast(pl.String).str.normalize("NFKC").str.to_lowercase().fill_null("")


def codes(column: pl.Series) -> Array:
    """Each distinct word's number, in order of first appearance."""
    text = words(column)
    return text.cast(pl.Enum(text.unique(maintain_order=True))).to_physical().cast(pl.Int64).to_numpy()


def hosts(table: Table, src: pl.Series, dst: pl.Series, text: Sequence[str]) -> tuple[Array, Array]:
    """A number for each end of each edge: the table's own, if all are whole numbers."""
    for column in (src, dst):
        table.refuse(column.is_null(), column, "and an edge needs both of its ends")
        if column.dtype == pl.String and column.name not in text:
            distinct = column.unique()
            missing = column.is_in(distinct.filter(words(distinct).is_in(MISSING)).to_list())
            table.refuse(missing, column, f"which marks a missing host; if it is a name, pass --text {column.name}")
    ends = pl.concat([src, dst] if src.dtype == dst.dtype else [src.cast(pl.String), dst.cast(pl.String)])
    numbered = whole_numbers(ends)
    numbers = codes(ends) if numbered.has_nulls() else numbered.to_numpy()
    return numbers[: len(src)], numbers[len(src) :]


def labels(column: pl.Series, normal: str | None) -> pl.Series:
    """True for an anomaly, and null for a row without a label."""

    def plain(text: pl.Series) -> pl.Series:
        return words(text).str.replace(r"[.,]0*$", "").replace(TRUTH)  # 1.0, and KDD's "normal."

    distinct = column.unique(maintain_order=True).drop_nulls()
    spelled = plain(distinct)
    is_normal = spelled.is_in(NORMAL if normal is None else plain(pl.Series([normal])).to_list())
    if not is_normal.any() and (normal is not None or len(distinct) > 1):
        raise NetSentinelError(
            f"which label means normal? Pass --normal with one of {', '.join(distinct.cast(pl.String)[:10])}"
        )
    anomalous = (~is_normal).set(spelled.is_in([word for word in MISSING if word != "-"]) & ~is_normal, None)
    return column.replace_strict(distinct, anomalous, default=None, return_dtype=pl.Boolean)
