"""What a label moves: its panel is weighed without it, and then with it."""

from collections.abc import Iterable
from typing import NamedTuple

from netsentinel.store import Query, Store, Stored
from netsentinel.store.browsing import fellows
from netsentinel.store.ranking import standing

CONSIDERED, MAX_SHOWN = 30, 3
NOTICEABLE = 0.0005


class Shift(NamedTuple):
    name: str
    before: float
    after: float


class Moved(NamedTuple):
    stored: Stored
    place: int  # in the list, from 1, or where it would be if it were not hidden
    can_alert: bool
    trust: list[Shift]  # of the members that voted on it
    others: list[tuple[Stored, Shift]]  # the agreement of the panel on other incidents


def moved_by(store: Store, stored: Stored) -> Moved:
    incident, trust, others = stored.incident, [], []
    for jury in store.panels.juries(incident.panel):
        lessons, findings = store.labels.lessons(), fellows(store, incident, CONSIDERED)
        levels, says, scores = jury.levels_of(list(findings.values())), [], []
        for taught in ([lesson for lesson in lessons if lesson.about != incident.id], lessons):
            jury.teach(taught)
            says.append([each.say for each in jury.trust().values()])
            scores.append(jury.consensus.score(levels).tolist())
        trust = _largest(shift for shift in map(Shift, jury.members, *says) if shift.name in incident.finding.values)
        others = _largest(map(Shift, findings, *scores))
    place, can_alert = standing(store, Query(), stored).place, store.panels.can_alert(incident.id)
    return Moved(stored, place, can_alert, trust, [(store.incidents.get(shift.name), shift) for shift in others])


def _largest(shifts: Iterable[Shift]) -> list[Shift]:
    noticeable = (shift for shift in shifts if abs(shift.after - shift.before) >= NOTICEABLE)
    return sorted(noticeable, key=lambda shift: -abs(shift.after - shift.before))[:MAX_SHOWN]
