"""What an analysis returns."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from netsentinel.context.roles import Suggestion
from netsentinel.flows.source import Intake
from netsentinel.incidents.incident import Incident
from netsentinel.incidents.sightings import Sighting, sightings
from netsentinel.support.words import joined


@dataclass(frozen=True)
class Result:
    incidents: list[Incident]  # worst first
    intake: Intake
    learned: dict[str, int]  # how many flows each learned detector scored
    voting_from: int | None  # the flows that they took to warm up, if they did
    watched: int  # microseconds of history behind the last flow
    home: str  # which hosts were taken to be at home, and why; empty if sensors differ on it
    suggestions: list[Suggestion]  # of roles for hosts
    allowed: dict[str, int]  # the flows that the allowlist hid, by reason
    vouched: int  # the flows that would have been flagged, but for a benign label
    unknown: int  # the flows whose silence was not held against them, as the tap sees one direction
    written: list[Path] = field(default_factory=list)
    labels: int = 0  # how many applied
    absent: list[str] = field(default_factory=list)  # the uids in the file of labels that are not in the input
    state: Path | None = None  # the folder in which the incidents were stored
    sensors: "dict[str, Result]" = field(default_factory=dict)  # each one's part, if there are several

    @property
    def alerts(self) -> list[Incident]:
        return [incident for incident in self.incidents if incident.alert]

    @property
    def leads(self) -> list[Incident]:
        return [incident for incident in self.incidents if not incident.alert]

    @property
    def sightings(self) -> list[Sighting]:
        """The subjects that several sensors saw."""
        return sightings(self.incidents)


def together(sensors: Mapping[str, Result]) -> Result:
    """Counts add up. Warm-up and history are those of the sensor that fared worst, of those that saw anything."""
    parts = list(sensors.values())
    if len(parts) == 1:
        return parts[0]
    busy = [part for part in parts if part.intake.flows] or parts
    return replace(
        busy[0],
        incidents=sorted((each for part in parts for each in part.incidents), key=lambda incident: incident.rank),
        intake=_summed([part.intake for part in parts]),
        learned={name: sum(part.learned.get(name, 0) for part in parts) for part in parts for name in part.learned},
        voting_from=max(part.voting_from or 0 for part in busy) if all(part.voting_from for part in busy) else None,
        watched=min(part.watched for part in busy),
        home=busy[0].home if len({part.home for part in busy}) == 1 else "",
        suggestions=list(dict.fromkeys(each for part in parts for each in part.suggestions)),
        allowed=dict(sum((Counter(part.allowed) for part in parts), Counter[str]())),
        vouched=sum(part.vouched for part in parts),
        unknown=sum(part.unknown for part in parts),
        sensors=dict(sensors),
    )


def _summed(intakes: list[Intake]) -> Intake:
    whole = Intake("")
    for each in intakes:
        whole.add(each)
        whole.flows, whole.packets = whole.flows + each.flows, whole.packets + each.packets
        whole.ip_bytes += each.ip_bytes
    whole.format = joined(sorted({each.format for each in intakes}))
    whole.first = min((each.first for each in intakes if each.first is not None), default=None)
    whole.last = max((each.last for each in intakes if each.last is not None), default=None)
    return whole
