"""A table of labels on flows, with the columns uid and label."""

from pathlib import Path

import polars as pl

from netsentinel.support.errors import NetSentinelError, naming
from netsentinel.support.stream import Stream
from netsentinel.tables.read import Table, read_table

VERDICTS = ("benign", "malicious")


def read_labels(path: Path) -> dict[str, bool]:
    """Whether each uid is malicious. A row with no label is one that nobody has judged yet."""
    with Stream(path) as stream, naming(path):
        table = _with_header(read_table(stream))
        uids, words = table.column("uid").cast(pl.String), table.column("label").cast(pl.String)
        verdicts, judged = words.str.to_lowercase(), words.is_not_null()
        table.refuse(judged & ~verdicts.is_in(VERDICTS), words, "not benign or malicious")
        table.refuse(judged & uids.is_null(), uids, "so the label is on nothing")
        labels: dict[str, bool] = {}
        for row, (uid, verdict) in enumerate(zip(uids, verdicts, strict=True)):
            if verdict and labels.setdefault(uid, verdict == "malicious") != (verdict == "malicious"):
                raise NetSentinelError(f"{table.place(row)}: {uid} is labelled both benign and malicious")
        if not labels:
            raise NetSentinelError("no row has a label")
    return labels


def _with_header(table: Table) -> Table:
    """Two columns need no header, but then their first row has been taken for one."""
    names = table.columns.columns
    if len(names) == 2 and names[1] in VERDICTS:
        raise NetSentinelError("the header is missing: put the line uid,label at the top")
    return table
