"""Which alerts each output has yet to receive. `Alerts.append` puts them here, in the transaction that raises them."""

from collections.abc import Iterable

from netsentinel.incidents.incident import Incident
from netsentinel.store.incidents import from_account
from netsentinel.store.store import Store


class Outbox:
    """One output's, by its name in the settings. Alerts go by their numbers."""

    def __init__(self, store: Store, output: str) -> None:
        self._database, self._output = store.database, output

    def open(self, owed: Iterable[int] = ()) -> None:
        """An output that is new to the store gets the `owed` alerts and all later ones, but none of the past."""
        if not self._database.run("SELECT * FROM outputs WHERE name = ?", self._output):
            with self._database.transaction():
                self._database.run("INSERT OR IGNORE INTO outputs VALUES (?)", self._output)
                self._for_each(owed, "INSERT OR IGNORE INTO outbox (output, alert) VALUES (?, ?)")

    def after(self, number: int) -> list[tuple[int, int]]:
        """Each waiting alert, and how often sending it has failed."""
        sql = "SELECT alert, failures FROM outbox WHERE output = ? AND alert > ? ORDER BY alert"
        return self._database.run(sql, self._output, number)

    def incident(self, number: int) -> Incident | None:
        """As it was raised. None if it has been pruned."""
        account = self._database.value("SELECT account FROM alerts WHERE number = ?", number)
        return account and from_account(account)

    def settle(self, done: Iterable[int], failed: Iterable[int]) -> None:
        with self._database.transaction():
            self._for_each(done, "DELETE FROM outbox WHERE output = ? AND alert = ?")
            self._for_each(failed, "UPDATE outbox SET failures = failures + 1 WHERE output = ? AND alert = ?")

    def _for_each(self, numbers: Iterable[int], sql: str) -> None:
        for number in numbers:
            self._database.run(sql, self._output, number)
