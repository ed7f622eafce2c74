"""What one panel has seen of one party, from its first flagged event until it falls quiet."""

from typing import NamedTuple

import numpy as np

from netsentinel.consensus.panel import ALERT, Jury
from netsentinel.flows.fields import Flows
from netsentinel.flows.records import MINUTE, SECOND, Outcome
from netsentinel.incidents.facts import Facts

MIN_QUIET = 10 * MINUTE  # attacks come in waves, and a pause between two is no new attack


def quiet_time(jury: Jury) -> int:
    return max(jury.panel.longest_window, MIN_QUIET)


class Peak(NamedTuple):
    """The strongest flagged event."""

    strength: float
    grade: int
    support: float  # the share of the rules' votes that fired
    values: list[float]
    tails: dict[str, float]


class Episode:
    def __init__(self, jury: Jury, party: str, opening: Flows, position: int) -> None:
        """`party` is the field whose episode it is. `opening` ends with the first flagged event."""
        self.jury, self.party, self.position = jury, party, position
        self.host = int(opening[party][-1])
        self.opened = self.last_flagged = int(opening["clock"][-1])
        self.is_backscatter = bool(2 * np.count_nonzero(opening["outcome"] == Outcome.REPLY) > len(opening))
        self.score = 0.0
        self.peak = Peak(-1, 0, 0, [], {})
        self.facts = Facts(jury.panel)
        self._quiet_seconds = quiet_time(jury) // SECOND

    @property
    def alert(self) -> bool:
        return self.peak.grade == ALERT

    def is_open(self, clock: int) -> bool:
        """In whole seconds, as the table of parties has it."""
        return clock // SECOND - self.last_flagged // SECOND <= self._quiet_seconds
