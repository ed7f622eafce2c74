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
    from netsentinel.consensus.panel import Jury
    from netsentinel.consensus.trust import Trust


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

    def trust(self) -> "dict[str, dict[str, Trust]]":
        """By panel and member. It needs numba."""
        from netsentinel.consensus.panel import Jury
        from netsentinel.rules.order import Seat

        with self._database.transaction(write=False):
            lessons = self._labels.lessons()
            rows = self._database.run("SELECT name, behaviour, learned FROM panels ORDER BY name")
        trust = {}
        for name, behaviour, learned in rows:
            jury = Jury(Seat(name, decode(behaviour), frozenset()))
            jury.consensus.restore(decode(learned))
            jury.teach(lessons)
            trust[name] = dict(zip(jury.members, jury.consensus.trust(), strict=True))
        return trust
