"""What an episode's events add up to."""

import numpy as np

from netsentinel.compiled import Array
from netsentinel.flows.fields import Flows, has
from netsentinel.flows.records import EVENT, TCP, Outcome, Trait, join_events
from netsentinel.incidents.distinct import DistinctSet
from netsentinel.incidents.span import Span
from netsentinel.incidents.trace import ANSWERER, Trace
from netsentinel.rules.model import Panel

MAX_SAMPLES = 10
WORTH_COUNTING = 64  # events; with thousands of episodes open, each gets only a few from a batch
MAX_HEADERS = 100  # bytes: IPv6, and TCP with all the options that fit
SERVICE = ("proto", "dst_port")


def proves_source(flows: Flows) -> Array:
    """Anyone can forge a SYN and an ACK to follow it. But a server sends data only to one who heard it."""
    shook_hands = (flows["proto"] == TCP) & (flows["outcome"] == Outcome.COMPLETED) & ~has(flows, Trait.MIDSTREAM)
    return shook_hands & (flows["reply_bytes"] > MAX_HEADERS * flows["reply_packets"])


class Totals:
    KEPT = (
        "span", "trace", "flows", "packets", "bytes", "sources", "targets", "ports", "answered", "subjects", "samples",
        "proven",
    )  # fmt: skip

    def __init__(self, panel: Panel) -> None:
        self.span, self.trace = Span(), Trace(panel)
        self.flows = self.packets = self.bytes = self.proven = 0
        self.sources, self.targets, self.ports = DistinctSet(), DistinctSet(), DistinctSet()
        self.answered, self.subjects = DistinctSet(), DistinctSet()
        self.samples = np.empty(0, EVENT)

    def add(self, claimed: Flows, subject: tuple[str, ...]) -> None:
        self.span.add(claimed)
        self.flows += int(np.count_nonzero(claimed["opens"]))
        self.proven += int(np.count_nonzero(claimed["opens"] & proves_source(claimed)))
        self.packets += int(claimed["packets"].sum())
        self.bytes += int(claimed["bytes"].sum())
        self.sources.add(claimed["src"])
        self.subjects.add(claimed.key(subject))
        self.targets.add(claimed["dst"])
        self.ports.add(claimed.key(SERVICE))
        answered = (claimed["outcome"] == Outcome.COMPLETED) | (claimed["outcome"] == Outcome.HALF_OPEN)
        self.trace.add(claimed, answered)
        if answered.any():
            self.answered.add(claimed.key(ANSWERER)[answered])
        if len(self.samples) < MAX_SAMPLES:
            self.samples = join_events([self.samples, claimed.events[: MAX_SAMPLES - len(self.samples)]])


class Facts:
    """Totals, and the few events that have yet to be added to them."""

    KEPT = ("_totals", "_waiting")

    def __init__(self, panel: Panel) -> None:
        self._subject = panel.subject
        self._totals = Totals(panel)
        self._waiting = np.empty(0, EVENT)

    def add(self, claimed: Flows) -> None:
        if len(self._waiting) + len(claimed) < WORTH_COUNTING:
            self._waiting = join_events([self._waiting, claimed.events])
        else:
            self.totals().add(claimed, self._subject)

    def totals(self) -> Totals:
        if len(self._waiting):
            self._totals.add(Flows(self._waiting), self._subject)
            self._waiting = np.empty(0, EVENT)
        return self._totals
