"""The same subject, seen by several sensors."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from netsentinel.incidents.incident import Incident
from netsentinel.support.addresses import is_private


class Sighting(NamedTuple):
    subject: str
    incidents: list[Incident]  # the worst at each sensor, worst first

    @property
    def is_private(self) -> bool:
        """Then it may be a different host at each sensor."""
        return is_private(self.subject)


def rank(subject: str, alert: bool, sensors: int) -> tuple[bool, bool, int, str]:
    """Subjects with an alert come first, then those that are surely one host, then the more widely seen."""
    return not alert, is_private(subject), -sensors, subject


def sightings(incidents: Iterable[Incident]) -> list[Sighting]:
    """Of incidents that come worst first."""
    worst: defaultdict[str, dict[str, Incident]] = defaultdict(dict)
    for incident in incidents:
        if incident.sensor and incident.subject:
            worst[incident.subject].setdefault(incident.sensor, incident)
    found = [Sighting(subject, list(each.values())) for subject, each in worst.items() if len(each) > 1]
    return sorted(found, key=lambda each: rank(each.subject, each.incidents[0].alert, len(each.incidents)))
