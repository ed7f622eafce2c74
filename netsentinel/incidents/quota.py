"""Keeping leads to a list that a person can read."""

from netsentinel.incidents.incident import Incident
from netsentinel.support.times import DAY

MAX_LISTS = 1000


class LeadQuota:
    """Admits each behaviour's best leads of each day. Offered the worst first, it admits just its number of them."""

    def __init__(self) -> None:
        self._best: dict[tuple[str, int], dict[str, float]] = {}
        self.refused = 0

    def admits(self, incident: Incident) -> bool:
        if incident.alert:
            return True
        best = self._best.setdefault((incident.behaviour, incident.start // DAY), {})
        best[incident.id] = incident.score
        if len(best) > incident.definition.leads_a_day:
            del best[min(reversed(best), key=best.__getitem__)]
        if len(self._best) > MAX_LISTS:
            del self._best[next(iter(self._best))]
        self.refused += incident.id not in best
        return incident.id in best
