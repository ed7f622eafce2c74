"""Roles that a host's incidents suggest, by coming back day after day."""

from collections import defaultdict
from collections.abc import Iterable

from netsentinel.context.roles import Role, Suggestion
from netsentinel.incidents.incident import Incident
from netsentinel.support.times import DAY

HABIT = 3  # days
SCANS: tuple[Role, str] = ("scanner", "scans on many days")
ROLES: dict[str, tuple[Role, str]] = {
    "port-scan": SCANS,
    "host-sweep": SCANS,
    "upload": ("backup", "uploads on many days"),
}


def habits(incidents: Iterable[Incident]) -> list[Suggestion]:
    days: dict[Suggestion, set[int]] = defaultdict(set)
    for incident in incidents:
        if incident.source and incident.behaviour in ROLES and incident.direction != "inbound":
            days[Suggestion(incident.source, *ROLES[incident.behaviour])].add(incident.start // DAY)
    return [suggestion for suggestion, seen in days.items() if len(seen) >= HABIT]
