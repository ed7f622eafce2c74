"""What one panel has seen of one party, from its first flagged event until it falls quiet."""

from typing import NamedTuple

import numpy as np

from netsentinel.compiled import Array
from netsentinel.consensus.panel import ALERT, Jury
from netsentinel.flows.fields import Flows
from netsentinel.flows.records import EVENT, MINUTE, Outcome
from netsentinel.incidents.distinct import DistinctSet
from netsentinel.incidents.span import Span

MAX_SAMPLES = 10
MIN_QUIET = 10 * MINUTE  # attacks come in waves, and a pause between two is no new attack
SERVICE = ("proto", "dst_port")


def quiet_time(jury: Jury) -> int:
    return max(jury.panel.longest_window, MIN_QUIET)


class Peak(NamedTuple):
    """The strongest flagged event: an alert before a lead, then the most votes, then the furthest past its limits."""

    strength: float
    grade: int
    support: float  # the share of the rules' votes that fired
    values: Array
    tails: dict[str, float]


class Episode:
    def __init__(self, jury: Jury, party: str, opening: Flows, position: int, clock: int) -> None:
        """`opening` is what its first flagged event claimed, without bystanders; that event is the last."""
        self.jury, self.party = jury, party
        self.position, self.opened, self.last_flagged = position, clock, clock
        self.host, self._proto = int(opening[party][-1]), opening["proto"][-1]
        self.is_backscatter = bool(np.mean(opening["outcome"] == Outcome.REPLY) > 0.5)
        self.span = Span()
        self.score = 0.0
        self.peak = Peak(-1, 0, 0, np.empty(0), {})
        self.flows = self.packets = 0
        self.sources, self.targets, self.ports = DistinctSet(), DistinctSet(), DistinctSet()
        self.answered, self.subjects = DistinctSet(), DistinctSet()
        self.samples = np.empty(0, EVENT)

    @property
    def alert(self) -> bool:
        return self.peak.grade == ALERT

    def is_open(self, clock: int) -> bool:
        return clock - self.last_flagged <= quiet_time(self.jury)

    def take(self, claimed: Flows, counted: Array) -> None:
        """Bystanders are what a scanner found open, and so part of its scan; a victim's are its real clients."""
        own = claimed.where(counted)
        tried = claimed.where(counted | (claimed["proto"] == self._proto)) if self.jury.panel.party == "src" else own
        self.span.add(own)
        self.flows += int(np.count_nonzero(own["opens"]))
        self.packets += int(own["packets"].sum())
        self.sources.add(own["src"])
        self.subjects.add(own.key(self.jury.panel.subject))
        self.targets.add(tried["dst"])
        self.ports.add(tried.key(SERVICE))
        answered = (tried["outcome"] == Outcome.COMPLETED) | (tried["outcome"] == Outcome.HALF_OPEN)
        if answered.any():
            self.answered.add(tried.key(("dst", *SERVICE))[answered])
        if len(self.samples) < MAX_SAMPLES:
            self.samples = np.concatenate([self.samples, own.events[: MAX_SAMPLES - len(self.samples)]], dtype=EVENT)
