"""What one panel has seen of one party, from its first flagged event until it falls quiet."""

from typing import NamedTuple

import numpy as np

from netsentinel.compiled import Array
from netsentinel.consensus.grading import ALERT
from netsentinel.consensus.panel import Jury
from netsentinel.flows.fields import Flows
from netsentinel.flows.records import SECOND, Outcome
from netsentinel.incidents.facts import Facts


class Peak(NamedTuple):
    """The strongest flagged event."""

    grade: int
    support: float  # the share of the rules' votes that fired
    values: dict[str, float]  # each rule's value, and each learned detector's tail
    event: Array
    interval: float  # seconds between the calls of its series
    name: str | None  # of its destination
    query: str | None  # its client's latest DNS query that looked like data


class Episode:
    peak: Peak

    def __init__(self, jury: Jury, party: str, opening: Flows, position: int) -> None:
        """`party` is the field whose episode it is. `opening` ends with the first flagged event."""
        self.jury, self.party, self.position = jury, party, position
        self.host = int(opening[party][-1])
        self.opened = self.last_flagged = int(opening["clock"][-1])
        self.is_backscatter = bool(2 * np.count_nonzero(opening["outcome"] == Outcome.REPLY) > len(opening))
        self.superseded = False  # a last resort, which another panel went on to explain
        self.score, self.strength = 0.0, -1.0
        self.highest = np.zeros(len(jury.panel.rules), np.float32)
        self.facts = Facts(jury.panel)
        self._quiet_seconds = jury.panel.quiet_time // SECOND

    @property
    def alert(self) -> bool:
        return self.strength >= 0 and self.peak.grade == ALERT

    def is_open(self, clock: int) -> bool:
        """In whole seconds, as the table of parties has it."""
        return clock // SECOND - self.last_flagged // SECOND <= self._quiet_seconds
