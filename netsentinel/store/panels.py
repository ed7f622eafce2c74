"""What each panel has learned, and from that how far its members are trusted.

Labels are applied when trust is read. So it moves with each label at once, and a process that saves a panel before
it has heard of a label cannot take that back.
"""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from netsentinel.store.codec import decode, encode
from netsentinel.store.database import Database
from netsentinel.store.labels import Labels

if TYPE_CHECKING:
    from netsentinel.consensus.trust import Trust
    from netsentinel.scoring.panel import Jury


class Panels:
    def __init__(self, database: Database, labels: Labels) -> None:
        self._database, self._labels = database, labels

    def save(self, juries: "Iterable[Jury]") -> None:
        """These take the place of all others. Nothing may be scoring meanwhile."""
        with self._database.transaction():
            self._database.run("DELETE FROM panels")
            for jury in juries:
                behaviour = jury.behaviour.model_copy(update={"panels": {jury.name: jury.panel}})
                level = jury.grader.alert_level if jury.panel.alerts else None
                row = jury.name, level, encode(behaviour), encode(jury.consensus.state())
                self._database.run("INSERT INTO panels VALUES (?, ?, ?, ?)", *row)

    def can_alert(self, id: str) -> bool:
        """Whether the panel behind an incident ever does."""
        sql = "SELECT alert_level ISNULL FROM incidents JOIN panels ON name = panel WHERE id = ?"
        return not self._database.value(sql, id)

    def juries(self, only: str | None = None) -> "list[Jury]":
        """All of them or the one named, as they were saved and with no labels. It needs numba."""
        from netsentinel.rules.order import Seat
        from netsentinel.scoring.panel import Jury

        sql = "SELECT name, behaviour, learned FROM panels WHERE name = coalesce(?, name) ORDER BY name"
        juries = []
        for name, behaviour, learned in self._database.run(sql, only):
            juries.append(Jury(Seat(name, decode(behaviour), frozenset())))
            juries[-1].consensus.restore(decode(learned))
        return juries

    def trust(self, only: str | None = None) -> "dict[str, dict[str, Trust]]":
        """By panel and member."""
        with self._database.transaction(write=False):
            lessons, juries = self._labels.lessons(), self.juries(only)
        for jury in juries:
            jury.teach(lessons)
        return {jury.name: jury.trust() for jury in juries}
