"""scores.parquet: a row for each flow.

A flow's incident and its highest score are known only at the end, so batches wait on disk until then.
"""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import polars as pl

from netsentinel.compiled import Array
from netsentinel.flows.fields import Flows
from netsentinel.flows.text import addresses, uids
from netsentinel.incidents.incident import Incident
from netsentinel.incidents.membership import Membership
from netsentinel.scoring.panel import Jury
from netsentinel.scoring.scorer import Scored
from netsentinel.support.errors import NetSentinelError
from netsentinel.support.times import SECOND

FIRST_COLUMNS = {"uid": str, "ts": float, "src": str, "dst": str, "score": float, "incident": str}


def columns_of(scored: Scored, juries: Sequence[Jury]) -> dict[str, Array]:
    columns = {"score": scored.scores()} | {f"detector.{name}": scores for name, scores in scored.learned.items()}
    for jury in juries:
        for number, (name, rule) in enumerate(jury.panel.rules.items()):
            column = columns[f"rule.{jury.name}.{name}"] = np.zeros(len(scored.flows), np.float32)
            if verdict := scored.verdicts.get(jury.name):
                values = verdict.values[number]
                column[verdict.rows] = np.nan_to_num(values if rule.sign > 0 else 1 / (1 + values))
    return columns


class ScoreTable:
    def __init__(self, scratch: Path) -> None:
        if str(scratch).encode(errors="replace").decode() != str(scratch):
            raise NetSentinelError("scores cannot be written to a folder whose name is not UTF-8")
        self._scratch = scratch
        self._parts: list[Path] = []

    def add(self, batch: tuple[Array, dict[str, Array]]) -> None:
        """Its events, and their `columns_of`."""
        events, columns = batch
        part = self._scratch / f"{len(self._parts)}.arrow"
        series = [pl.Series(name, each, nan_to_null=name.startswith("detector.")) for name, each in columns.items()]
        pl.DataFrame(series).write_ipc(part, compression="lz4")
        np.save(part.with_suffix(".npy"), events)
        self._parts.append(part)

    def write(self, path: Path, incidents: Sequence[Incident]) -> None:
        if not self._parts:  # a resumed run that found nothing new
            pl.DataFrame(schema=FIRST_COLUMNS).write_parquet(path)
            return
        membership = Membership(incidents)
        halves = self._parts, [_identify(part.with_suffix(".npy"), membership) for part in self._parts]
        events = pl.concat([pl.scan_ipc(half, glob=False) for half in halves], how="horizontal")
        flows = _by_flow(events.with_row_index("row"))
        flows.select(*FIRST_COLUMNS, r"^detector\..*$", r"^rule\..*$").sink_parquet(path, compression_level=1)


def _by_flow(events: pl.LazyFrame) -> pl.LazyFrame:
    """Each flow's opening event, with the highest scores of all its events. Most flows have no other."""
    names = events.collect_schema().names()
    highest = ["score", "incident", *(name for name in names if name.startswith("rule."))]
    is_long = pl.col("flow").is_in(events.filter(~pl.col("opens")).select("flow").unique().collect()["flow"].implode())
    long = events.filter(is_long).group_by("flow").agg(pl.exclude("flow", *highest).first(), pl.col(highest).max())
    merged = long.filter("opens").sort("row").select(names).collect(engine="streaming")
    return events.filter("opens", ~is_long).merge_sorted(merged.lazy(), "row")


def _identify(saved: Path, membership: Membership) -> Path:
    """Replace saved events with a table of who each was about, and its incident."""
    events, table = np.load(saved), saved.with_suffix(".who")
    src, dst = addresses(events["ends"], "src"), addresses(events["ends"], "dst")
    pl.select(
        flow=pl.Series(events["flow"]),
        opens=pl.Series(events["opens"]),
        uid=_strings(uids(events)),
        ts=pl.Series(events["start"] / SECOND),
        src=_strings(np.where(events["turned"], dst, src)),  # as conn.log has them
        dst=_strings(np.where(events["turned"], src, dst)),
        incident=membership.ids(Flows(events)),
    ).write_ipc(table)
    saved.unlink()
    return table


def _strings(byte_strings: Array) -> pl.Series:
    return pl.Series(byte_strings.tolist(), dtype=pl.Binary).cast(pl.String)
