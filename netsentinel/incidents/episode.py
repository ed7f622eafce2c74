"""What one panel has seen of one party, from its first flagged event until it falls quiet."""

from typing import Any, NamedTuple

import numpy as np

from netsentinel.compiled import Array
from netsentinel.compiled.state import revive
from netsentinel.flows.fields import Flows
from netsentinel.flows.records import EVENT, Outcome
from netsentinel.incidents.facts import Facts
from netsentinel.scoring.grading import ALERT, QUIET
from netsentinel.scoring.panel import Jury
from netsentinel.support.times import MINUTE, SECOND

PAUSE, MAX_PAUSES = 10 * MINUTE, 64
SAVED = (
    "party", "number", "position", "host", "opened", "last_flagged", "is_backscatter", "superseded", "changed", "score",
    "pauses", "victims", "known_sources", "strength", "highest", "facts",
)  # fmt: skip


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
    def __init__(self, jury: Jury, party: str, number: int, position: int) -> None:
        """`party` is the field whose episode it is."""
        self.jury, self.party, self.number, self.position = jury, party, number, position
        self.host = self.opened = self.last_flagged = 0
        self.pauses: list[tuple[int, int]] = []  # the clocks on each side of its latest silences
        self.is_backscatter = False
        self.victims: list[int] = []  # an attacker's first few, on which it has reached an alert
        self.known_sources: list[int] = []  # those with an alert of their own, from a panel that this one yields to
        self.superseded = False  # a last resort, which another panel went on to explain
        self.changed = True  # since it was last reported
        self.score, self.strength = 0.0, -1.0
        self.peak = Peak(QUIET, 0, {}, np.empty(0, EVENT), 0, None, None)
        self.highest = np.zeros(len(jury.panel.rules), np.float32)
        self.facts = Facts(jury.panel)
        self._quiet_seconds = jury.panel.quiet // SECOND

    def begin(self, opening: Flows) -> None:
        """`opening` ends with the first flagged event."""
        self.host = int(opening[self.party][-1])
        self.opened = self.last_flagged = int(opening["clock"][-1])
        self.is_backscatter = bool(2 * np.count_nonzero(opening["outcome"] == Outcome.REPLY) > len(opening))

    def state(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in SAVED} | {"peak": self.peak._asdict()}

    def restore(self, state: dict[str, Any]) -> None:
        vars(self).update(revive({name: getattr(self, name) for name in SAVED}, state))
        self.peak = Peak(**state["peak"] | {"event": state["peak"]["event"].view(EVENT)})

    @property
    def alert(self) -> bool:
        return self.peak.grade == ALERT

    def is_open(self, clock: int) -> bool:
        """In whole seconds, as the table of parties has it."""
        return clock // SECOND - self.last_flagged // SECOND <= self._quiet_seconds

    def note_known_source(self, alerted: "Episode") -> None:
        if alerted.jury.name in self.jury.superiors:
            self.known_sources.append(alerted.host)

    def flagged_at(self, clocks: Array) -> None:
        if clocks[-1] - self.last_flagged > PAUSE:
            before = np.concatenate([[self.last_flagged], clocks[:-1]])
            long = clocks - before > PAUSE
            self.pauses = [*self.pauses, *zip(before[long].tolist(), clocks[long].tolist(), strict=True)][-MAX_PAUSES:]
        self.last_flagged = int(clocks[-1])

    def was_active(self, clock: int) -> bool:
        """It may already have taken in events from later in the batch."""
        return clock <= self.last_flagged + PAUSE and not any(
            since + PAUSE < clock < until for since, until in self.pauses
        )
