"""The stored subjects that several sensors saw."""

from netsentinel.incidents.sightings import Sighting, rank, sightings
from netsentinel.store.incidents import ORDER, SHOWN, Query
from netsentinel.store.store import Store

NAMED = "sensor != ''"  # as the index has it


def sensors(store: Store) -> list[str]:
    return [name for (name,) in store.database.run(f"SELECT DISTINCT sensor FROM incidents WHERE {NAMED} ORDER BY 1")]


def widely_seen(store: Store, query: Query, limit: int) -> list[Sighting]:
    """The first few that `sightings` would give of all the incidents that match."""
    where, values = query.where()
    sql = f"""SELECT subject, max(alert), count(DISTINCT sensor) AS sensors FROM incidents
        WHERE {NAMED} AND subject NOTNULL AND {where} GROUP BY subject HAVING sensors > 1"""
    with store.database.transaction(write=False):
        subjects = sorted(store.database.run(sql, *values), key=lambda row: rank(*row))[:limit]
        return [each for subject, *_ in subjects for each in of_subject(store, subject, query)]


def of_subject(store: Store, subject: str | None, query: Query = SHOWN) -> list[Sighting]:
    """One, or none."""
    where, values = query.where()
    place = f"row_number() OVER (PARTITION BY sensor ORDER BY {ORDER})"
    placed = f"SELECT id, {place} AS place FROM incidents WHERE {NAMED} AND subject = ? AND {where}"
    with store.database.transaction(write=False):
        ids = store.database.run(f"SELECT id FROM ({placed}) WHERE place = 1", subject, *values)
        worst = [store.incidents.get(id).incident for (id,) in ids]
    return sightings(sorted(worst, key=lambda incident: incident.rank))
