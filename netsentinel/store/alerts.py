"""The alerts that a sensor has raised, so that it raises none twice."""

from typing import NamedTuple

from netsentinel.incidents.incident import Incident
from netsentinel.store.database import Database


class Raised(NamedTuple):
    number: int  # rises with each alert
    id: str
    time: int


class Alerts:
    def __init__(self, database: Database) -> None:
        self._database = database

    def latest(self) -> int:
        return self._database.counter("alerts")

    def number_of(self, id: str) -> int | None:
        return self._database.value("SELECT number FROM alerts WHERE id = ?", id)

    def about(self, party: str, since: int, until: int) -> str | None:
        """The id of the latest alert on a party whose incident reaches into a span of time."""
        sql = """SELECT id FROM parties JOIN alerts ON alert = alerts.number JOIN incidents USING (id)
            WHERE party = ? AND end >= ? AND start <= ? ORDER BY alert DESC LIMIT 1"""
        return self._database.value(sql, party, since, until)

    def unwritten(self) -> list[Raised]:
        """Those that may not have reached the sensor's logs."""
        rows = self._database.run("SELECT * FROM alerts WHERE number > ?", self._database.counter("written"))
        return [Raised(*row) for row in rows]

    def add(self, incident: Incident, time: int) -> None:
        """Raise it, or if it has been, note whom it is now about. It must have been saved."""
        with self._database.transaction():
            if (number := self.number_of(incident.id)) is None:
                number = self._database.advance("alerts")
                self._database.run("INSERT INTO alerts VALUES (?, ?, ?)", number, incident.id, time)
            for party in incident.parties:
                self._database.run("INSERT OR IGNORE INTO parties VALUES (?, ?)", party, number)

    def mark_written(self) -> None:
        self._database.run("REPLACE INTO counters VALUES ('written', ?)", self.latest())

    def prune(self) -> None:
        """Forget those whose incidents have been."""
        self._database.run("DELETE FROM alerts WHERE id NOT IN (SELECT id FROM incidents)")
