"""The stored incidents: saving them, and finding them again."""

from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

from netsentinel.incidents.incident import Definition, Incident
from netsentinel.store.codec import decode, encode
from netsentinel.store.crowds import HAVING_HOST, place_of, save_crowd
from netsentinel.store.database import Database
from netsentinel.store.labels import Given, Labels
from netsentinel.support.errors import NetSentinelError
from netsentinel.support.times import DAY

BULKY = ("findings", "selectors", "picture")
COLUMNS = ("id", "alert", "behaviour", "score", "start", "end", "sensor", "subject")  # as the Incident has them
UNLABELLED = "id NOT IN (SELECT about FROM labels)"
ORDER = "hidden, alert DESC, score DESC, start, id"
MAX_SUGGESTED = 5


class Stored(NamedTuple):
    incident: Incident  # without its bulky fields, which `Incidents.whole` adds
    label: Given | None
    hidden: bool  # it was labelled benign, and has not come back since


class Query(NamedTuple):
    """None is any."""

    alert: bool | None = None
    behaviour: str | None = None
    host: str | None = None  # an address or a name
    since: int | None = None
    until: int | None = None
    hidden: bool | None = False
    sensor: str | None = None

    def where(self) -> tuple[str, list[object]]:
        given = {name: value for name, value in self._asdict().items() if value is not None}
        values: list[object] = []
        for name, value in given.items():
            values += [value, *place_of(value)] if name == "host" else [value]
        return " AND ".join(TESTS[name] for name in given) or "TRUE", values


TESTS = {
    "alert": "alert = ?",
    "behaviour": "behaviour = ?",
    "host": f"number IN (SELECT incident FROM hosts WHERE host = lower(?) UNION {HAVING_HOST})",
    "since": "end >= ?",
    "until": "start <= ?",
    "hidden": "hidden = ?",
    "sensor": "sensor = ?",
}
SHOWN = Query()


class Incidents:
    def __init__(self, database: Database, labels: Labels) -> None:
        self._database, self._labels = database, labels

    def find(self, query: Query = SHOWN, limit: int = -1, offset: int = 0) -> list[Stored]:
        """Worst first, and the hidden ones last."""
        where, values = query.where()
        return self._select(f"{where} ORDER BY {ORDER} LIMIT ? OFFSET ?", *values, limit, offset)

    def count(self, query: Query = SHOWN) -> int:
        where, values = query.where()
        return self._database.value(f"SELECT count(*) FROM incidents WHERE {where}", *values)

    def behaviours(self) -> list[str]:
        return [name for (name,) in self._database.run("SELECT DISTINCT behaviour FROM incidents ORDER BY behaviour")]

    def get(self, prefix: str) -> Stored:
        """By its id, or by as much of that as no other shares."""
        prefix = prefix.strip().lower()
        usable = prefix.isascii() and prefix.isalnum()
        found = self._select("id GLOB ? ORDER BY id LIMIT ?", f"{prefix}*", MAX_SUGGESTED) if usable else []
        if not found:
            raise NetSentinelError(f"there is no incident {prefix} in {self._database.path.parent}")
        if found[1:]:
            raise NetSentinelError(f"several ids begin with {prefix}: {', '.join(each.incident.id for each in found)}")
        return found[0]

    def is_alert(self, id: str) -> bool:
        return bool(self._database.value("SELECT alert FROM incidents WHERE id = ?", id))

    def whole(self, prefix: str) -> Incident:
        with self._database.transaction(write=False):
            incident = self.get(prefix).incident
            sql = f"SELECT {', '.join(BULKY)} FROM incidents JOIN evidence ON incident = number WHERE id = ?"
            bulk = map(decode, self._database.run(sql, incident.id)[0])
        return replace(incident, **dict(zip(BULKY, bulk, strict=True)))

    def save(self, incidents: Iterable[Incident], origin: int | None = None, taught: int = 0) -> None:
        """Add them, or bring them up to date.

        `taught` is the revision of the labels that applied from their first flow. An incident that was found in
        spite of one of those has grown, and is hidden no more.
        """
        with self._database.transaction():
            for incident in incidents:
                self._write(incident)
                hidden = "EXISTS (SELECT * FROM standing WHERE about = ?1 AND NOT malicious AND revision > ?2)"
                sql = f"UPDATE incidents SET hidden = {hidden}, origin = ?3 WHERE id = ?1"
                self._database.run(sql, incident.id, taught, origin)

    def prune(self, before: int) -> None:
        """Forget a sensor's that ended before a time, unless they are labelled. An analysis's are not its to drop."""
        self._database.run(f"DELETE FROM incidents WHERE end < ? AND origin ISNULL AND {UNLABELLED}", before)

    def thin_leads(self, behaviour: str, most: int) -> None:
        """Keep only each day's strongest leads of a behaviour, and the labelled."""
        place = f"row_number() OVER (PARTITION BY start / {DAY} ORDER BY score DESC, start, id)"
        leads = f"SELECT number, {place} AS place FROM incidents WHERE behaviour = ? AND NOT alert AND origin ISNULL"
        weak = f"number IN (SELECT number FROM ({leads}) WHERE place > ?)"
        self._database.run(f"DELETE FROM incidents WHERE {weak} AND {UNLABELLED}", behaviour, most)

    def withdraw(self, id: str) -> None:
        """Forget a lead that has become part of something else, unless it is labelled."""
        self._database.run(f"DELETE FROM incidents WHERE id = ? AND NOT alert AND {UNLABELLED}", id)

    def _write(self, incident: Incident) -> None:
        run = self._database.run
        evidence = account_of(incident), *(encode(getattr(incident, name)) for name in BULKY)
        sql = f"SELECT account, {', '.join(BULKY)} FROM incidents JOIN evidence ON incident = number WHERE id = ?"
        if run(sql, incident.id) == [evidence]:
            return
        run("DELETE FROM incidents WHERE id = ?", incident.id)
        row = _searchable(incident)
        run(f"INSERT INTO incidents ({', '.join(row)}) VALUES ({', '.join('?' * len(row))})", *row.values())
        number = self._database.value("SELECT last_insert_rowid()")
        run("INSERT INTO evidence VALUES (?, ?, ?, ?, ?)", number, *evidence)
        for host in _hosts(incident):
            run("INSERT INTO hosts VALUES (?, ?)", number, host)
        if incident.crowd:
            save_crowd(self._database, number, incident.crowd)

    def _select(self, clause: str, *values: object) -> list[Stored]:
        with self._database.transaction(write=False):
            found = []
            rows = self._database.run(f"SELECT number, id, hidden FROM incidents WHERE {clause}", *values)
            for number, id, hidden in rows:
                incident = from_account(self._database.value("SELECT account FROM evidence WHERE incident = ?", number))
                found.append(Stored(incident, self._labels.on(id), bool(hidden)))
        return found


def account_of(incident: Incident) -> str:
    account = {name: value for name, value in vars(incident).items() if name not in (*BULKY, "crowd")}
    return encode(account | {"definition": Definition.of(incident.definition)})


def from_account(account: str) -> Incident:
    return Incident(**decode(account), findings=(), selectors=())


def _searchable(incident: Incident) -> dict[str, object]:
    fired, shown = [vote.member for vote in incident.votes], incident.finding
    columns = {name: getattr(incident, name) for name in COLUMNS}
    likeness = " ".join([shown.panel, str(incident.port), *(name for name in fired if name in shown.highest)])
    return columns | {"panel": shown.panel, "ayes": len(fired), "voters": len(shown.values), "likeness": likeness}


def _hosts(incident: Incident) -> set[str]:
    ends = [end for sample in incident.samples for end in (sample.src, sample.dst)]
    if picture := incident.picture:
        ends += [*picture.hosts, *(host for host, _ in picture.answered)]
        ends += [end for link in picture.links for end in (link.src, link.dst) if end]
    return {host.lower() for host in (*ends, *incident.names, *incident.names.values())}
