"""The same subject, seen by several sensors."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from netsentinel.incidents.incident import Incident


class Sighting(NamedTuple):
    subject: str
    incidents: list[Incident]  # the worst at each sensor, worst first


def sightings(incidents: Iterable[Incident]) -> list[Sighting]:
    """Of incidents that come worst first. Subjects with an alert come first, and then the more widely seen."""
    worst: defaultdict[str, dict[str, Incident]] = defaultdict(dict)
    for incident in incidents:
        if incident.sensor and incident.subject:
            worst[incident.subject].setdefault(incident.sensor, incident)
    found = [Sighting(subject, list(each.values())) for subject, each in worst.items() if len(each) > 1]
    return sorted(found, key=lambda each: (not each.incidents[0].alert, -len(each.incidents), each.subject))
