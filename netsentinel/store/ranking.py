"""The order of every list: worst first, but a lead which is labelled malicious comes before the other leads."""

from collections.abc import Generator
from typing import NamedTuple

from netsentinel.store.browsing import ahead_of
from netsentinel.store.incidents import Query, Stored
from netsentinel.store.store import Store

AT_ONCE = 2000
MALICIOUS = "id IN (SELECT about FROM standing WHERE malicious)"
TIERS = (
    "hidden = 0 AND alert = 1",
    f"hidden = 0 AND alert = 0 AND {MALICIOUS}",
    f"hidden = 0 AND alert = 0 AND NOT {MALICIOUS}",
    "hidden = 1",
)


class _Tier(Query):
    """What a query finds in one tier."""

    test = ""

    def where(self) -> tuple[str, list[object]]:
        where, values = super().where()
        return f"{where} AND {self.test}", values


class Standing(NamedTuple):
    place: int  # from 1, or where it would be if the query took it in
    before: Stored | None
    after: Stored | None


def ranked(store: Store, query: Query, limit: int, offset: int = 0) -> list[Stored]:
    found: list[Stored] = []
    with store.database.transaction(write=False):
        for tier in _tiers(query):
            more = store.incidents.find(tier, limit - len(found), offset)
            offset = 0 if more or not offset else offset - store.incidents.count(tier)
            found += more
    return found


def in_pages(store: Store, query: Query, limit: int | None = None) -> Generator[list[Stored], None, None]:
    """For a list that may be too long to hold."""
    with store.database.transaction(write=False):
        for offset in range(0, end := limit or store.incidents.count(query), AT_ONCE):
            if not (found := ranked(store, query, min(AT_ONCE, end - offset), offset)):
                return
            yield found


def standing(store: Store, query: Query, stored: Stored) -> Standing:
    """Among those that are not hidden."""
    query, own = query._replace(hidden=False), _rank(stored)
    *above, tier = _tiers(query)[: own[0] + 1]
    with store.database.transaction(write=False):
        ahead = sum(map(store.incidents.count, above)) + ahead_of(store, tier, stored.incident)
        near = ranked(store, query, 3, max(ahead - 1, 0))
    before = next((each for each in near if _rank(each) < own), None)
    return Standing(ahead + 1, before, next((each for each in near if _rank(each) > own), None))


def _tiers(query: Query) -> list[_Tier]:
    tiers = [_Tier(*query) for _ in TIERS]
    for tier, test in zip(tiers, TIERS, strict=True):
        tier.test = test
    return tiers


def _rank(stored: Stored) -> tuple[int, tuple[bool, float, int, str]]:
    """The tier that it has when it is not hidden, and its rank there."""
    incident, label = stored.incident, stored.label
    return 0 if incident.alert else 1 if label and label.malicious else 2, incident.rank
