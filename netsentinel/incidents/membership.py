"""Which incident each event belongs to, by the incidents' selectors."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from netsentinel.flows.conditions import Filter, pass_all
from netsentinel.flows.fields import Flows
from netsentinel.incidents.incident import Incident


class Membership:
    def __init__(self, incidents: Sequence[Incident]) -> None:
        self._ids = pl.Series([incident.id for incident in incidents], dtype=pl.String)
        kinds: dict[tuple[bool, tuple[Filter, ...], tuple[str, ...]], list[tuple[int, int, int, list[int]]]] = {}
        for number, incident in enumerate(incidents):
            for flows, fields, keys, start, end in incident.selectors:
                kinds.setdefault((incident.alert, flows, fields), []).append((number, start, end, keys.tolist()))
        columns = ["number", "start", "end", "key"]
        # Where selectors overlap an alert wins, and then the one that names a source: a scan hides in no flood.
        self._tables = {
            kind: pl.DataFrame(kinds[kind], columns, orient="row").explode("key").pipe(_without_nested)
            for kind in sorted(kinds, key=lambda kind: (kind[0], "src" in kind[2], len(kind[2])))
        }

    def ids(self, flows: Flows) -> pl.Series:
        """Null where an event is in no incident."""
        numbers = np.full(len(flows), -1)
        first, last = flows["ts"].min(), flows["ts"].max()
        for (_, passing, fields), whole in self._tables.items():
            table = whole.filter((whole["start"] <= last) & (whole["end"] >= first))
            if table.is_empty():
                continue
            rows = np.flatnonzero(pass_all(passing, flows))
            found = (
                pl.DataFrame({"row": rows, "key": flows.key(fields)[rows], "ts": flows["ts"][rows]})
                .filter(pl.col("key").is_in(table["key"].implode()))
                .sort("ts")
                .join_asof(table, left_on="ts", right_on="start", by="key", check_sortedness=False)
                .filter(pl.col("ts") <= pl.col("end"))
            )
            numbers[found["row"].to_numpy()] = found["number"].to_numpy()
        return self._ids.gather(pl.Series(numbers).replace(-1, None))


def _without_nested(table: pl.DataFrame) -> pl.DataFrame:
    """In order of start. A span inside another would hide the rest of that from a join on the latest start."""
    earlier_end = pl.col("end").cum_max().shift(fill_value=-1).over("key")
    return table.sort("start", maintain_order=True).filter(pl.col("end") > earlier_end)
