"""What an analysis returns."""

from dataclasses import dataclass
from pathlib import Path

from netsentinel.flows.source import Intake
from netsentinel.incidents.incident import Incident


@dataclass(frozen=True)
class Result:
    incidents: list[Incident]  # worst first
    intake: Intake
    learned: dict[str, int]  # how many flows each learned detector scored
    voting_from: int | None  # the flows that they took to warm up, if they did
    written: list[Path]

    @property
    def alerts(self) -> list[Incident]:
        return [incident for incident in self.incidents if incident.alert]

    @property
    def leads(self) -> list[Incident]:
        return [incident for incident in self.incidents if not incident.alert]
