"""The alerts that a sensor has raised, so that it raises none twice."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from netsentinel.incidents.incident import Incident
from netsentinel.store.database import Database
from netsentinel.store.incidents import account_of, from_account


class Raised(NamedTuple):
    incident: Incident  # as it was then
    time: int
    reached: int  # the end of the traffic that was known by then


def due(raised: Mapping[str, int], stages: Iterable[Incident]) -> list[Incident]:
    """Which stages of an incident to raise, given the behaviours that it was `raised` as, each with its `reached`.

    It is raised once, and again only for another behaviour that began since, such as a flood after a scan.
    """
    alerts = [stage for stage in stages if stage.alert]
    if not raised:
        return alerts[:1]
    return [stage for stage in alerts if stage.behaviour not in raised and stage.start > max(raised.values())]


class Alerts:
    def __init__(self, database: Database) -> None:
        self._database = database

    def latest(self) -> int:
        return self._database.counter("alerts")

    def number_of(self, id: str) -> int | None:
        """Of an incident's first alert."""
        return self._database.value("SELECT min(number) FROM alerts WHERE id = ?", id)

    def get(self, number: int) -> Raised:
        account, *times = self._database.run("SELECT account, time, reached FROM alerts WHERE number = ?", number)[0]
        return Raised(from_account(account), *times)

    def behaviours_of(self, id: str) -> dict[str, int]:
        """Those that an incident has been raised as, each with its `reached`."""
        return dict(self._database.run("SELECT behaviour, reached FROM alerts WHERE id = ?", id))

    def about(self, party: str, since: int, until: int) -> str | None:
        """The id of the latest alert on a party whose incident reaches into a span of time."""
        sql = """SELECT id FROM parties JOIN alerts ON parties.alert = alerts.number JOIN incidents USING (id)
            WHERE party = ? AND end >= ? AND start <= ? ORDER BY alerts.number DESC LIMIT 1"""
        return self._database.value(sql, party, since, until)

    def unwritten(self) -> list[Raised]:
        """Those that may not have reached the sensor's logs."""
        rows = self._database.run("SELECT number FROM alerts WHERE number > ?", self._database.counter("written"))
        return [self.get(number) for (number,) in rows]

    def add(self, incident: Incident, time: int) -> None:
        """Raise it, or if it has been, note whom it is now about. It must have been saved."""
        with self._database.transaction():
            if (number := self.number_of(incident.id)) is None:
                number = self.append(Raised(incident, time, incident.end))
            for party in incident.parties:
                self._database.run("INSERT OR IGNORE INTO parties VALUES (?, ?)", party, number)

    def append(self, alert: Raised) -> int:
        incident, number = alert.incident, self._database.advance("alerts")
        row = number, incident.id, alert.time, incident.behaviour, alert.reached, account_of(incident)
        self._database.run("INSERT INTO alerts VALUES (?, ?, ?, ?, ?, ?)", *row)
        self._database.run("INSERT INTO outbox (output, alert) SELECT name, ? FROM outputs", number)
        return number

    def rename(self, old: str, new: str) -> None:
        self._database.run("UPDATE alerts SET id = ? WHERE id = ?", new, old)

    def mark_written(self) -> None:
        self._database.run("REPLACE INTO counters VALUES ('written', ?)", self.latest())

    def prune(self) -> None:
        """Forget those whose incidents have been."""
        self._database.run("DELETE FROM alerts WHERE id NOT IN (SELECT id FROM incidents)")
