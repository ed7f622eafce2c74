"""What a page asks of the stored incidents besides a list of them."""

from collections import Counter
from typing import TYPE_CHECKING, NamedTuple

from netsentinel.incidents.incident import Incident
from netsentinel.store.codec import decode
from netsentinel.store.incidents import ORDER, Query
from netsentinel.store.store import Store

if TYPE_CHECKING:
    from netsentinel.scoring.labels import Finding


class Tally(NamedTuple):
    behaviours: Counter[str]
    alerts: int
    first: int | None
    last: int | None

    @property
    def incidents(self) -> int:
        return self.behaviours.total()


def tally(store: Store, query: Query) -> Tally:
    where, values = query.where()
    sql = f"SELECT behaviour, count(*), sum(alert), min(start), max(end) FROM incidents WHERE {where} GROUP BY 1"
    if not (rows := store.database.run(sql, *values)):
        return Tally(Counter(), 0, None, None)
    names, counts, alerts, starts, ends = zip(*rows, strict=True)
    return Tally(Counter(dict(zip(names, counts, strict=True))), sum(alerts), min(starts), max(ends))


def beginnings(store: Store, query: Query, step: int) -> list[tuple[int, int, int]]:
    """For each step of time in which any began: its start, how many did, and how many of them are alerts."""
    where, values = query.where()
    sql = f"SELECT start / ? * ? AS step, count(*), sum(alert) FROM incidents WHERE {where} GROUP BY step"
    return store.database.run(sql, step, step, *values)


def ahead_of(store: Store, query: Query, incident: Incident) -> int:
    """How many of those that match are worse. The incident itself need not match."""
    where, values = query.where()
    sql = f"SELECT count(*) FROM incidents WHERE {where} AND (NOT alert, -score, start, id) < (?, ?, ?, ?)"
    return store.database.value(sql, *values, *incident.rank)


def fellows(store: Store, incident: Incident, limit: int) -> "dict[str, Finding]":
    """The worst others of its panel that are not hidden: what the panel saw of each, by id."""
    worst = f"SELECT number, id FROM incidents WHERE hidden = 0 AND panel = ? AND id != ? ORDER BY {ORDER} LIMIT ?"
    sql = f"SELECT id, findings FROM ({worst}) JOIN evidence ON incident = number"
    rows = store.database.run(sql, incident.panel, incident.id, limit)
    return {id: next(each for each in decode(findings) if each.panel == incident.panel) for id, findings in rows}
