"""What an analysis returns."""

from dataclasses import dataclass
from pathlib import Path

from netsentinel.context.roles import Suggestion
from netsentinel.flows.source import Intake
from netsentinel.incidents.incident import Incident


@dataclass(frozen=True)
class Result:
    incidents: list[Incident]  # worst first
    intake: Intake
    learned: dict[str, int]  # how many flows each learned detector scored
    voting_from: int | None  # the flows that they took to warm up, if they did
    written: list[Path]
    watched: int  # microseconds of history behind the last flow
    home: str  # which hosts were taken to be at home, and why
    suggestions: list[Suggestion]  # of roles for hosts
    allowed: dict[str, int]  # the flows that the allowlist hid, by reason
    vouched: int  # the flows that would have been flagged, but for a benign label
    labels: int  # how many applied
    absent: list[str]  # the uids in the file of labels that are not in the input
    state: Path | None  # the folder in which the incidents were stored
    unknown: int  # the flows whose silence was not held against them, as the tap sees one direction

    @property
    def alerts(self) -> list[Incident]:
        return [incident for incident in self.incidents if incident.alert]

    @property
    def leads(self) -> list[Incident]:
        return [incident for incident in self.incidents if not incident.alert]
