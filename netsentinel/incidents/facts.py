"""What an episode's events add up to."""

from typing import NamedTuple

import numpy as np

from netsentinel.compiled import Array, Record, helper, kernel, widen
from netsentinel.compiled.hashing import mix
from netsentinel.flows.fields import Flows
from netsentinel.flows.records import EVENT, TCP, Outcome, Trait, join_events
from netsentinel.incidents.distinct import DistinctSet
from netsentinel.incidents.dots import answerer, host_hash, is_answered
from netsentinel.incidents.span import Span
from netsentinel.incidents.trace import Trace
from netsentinel.rules.model import Panel

MAX_SAMPLES = 10
WORTH_COUNTING = 64  # events; with thousands of episodes open, each gets only a few from a batch
MAX_HEADERS = 100  # bytes: IPv6, and TCP with all the options that fit
NO_EVENTS = np.empty(0, EVENT)


class Hashes(NamedTuple):
    sources: Array  # as `Flows` has these two
    targets: Array
    ports: Array
    answerers: Array  # of the events that were answered


@helper
def _is_proven(event: Record) -> bool:
    """Anyone can forge a SYN and an ACK to follow it. But a server sends data only to one who heard it."""
    shook_hands = event.ends.proto == TCP and event.outcome == Outcome.COMPLETED.value
    seen_whole = not event.traits & Trait.MIDSTREAM.value
    return shook_hands and seen_whole and event.reply_bytes > MAX_HEADERS * event.reply_packets


@kernel
def proves_source(events: Array) -> bool:
    return _is_proven(events[0])


@kernel
def _add_up(events: Array, hashes: Hashes) -> tuple[int, int, int, int, int]:
    """Count the flows, the proven flows, the packets, the bytes and the answers."""
    flows = proven = packets = size = answers = 0
    for row in range(len(events)):
        event, ends = events[row], events[row].ends
        flows, proven = flows + event.opens, proven + (event.opens and _is_proven(event))
        packets, size = packets + event.packets, size + event.bytes
        hashes.sources[row] = host_hash(ends.src_hi, ends.src_lo)
        hashes.targets[row] = host_hash(ends.dst_hi, ends.dst_lo)
        hashes.ports[row] = mix(mix(0, widen(ends.proto)), widen(ends.dst_port))
        if is_answered(event):
            hashes.answerers[answers] = answerer(ends)
            answers += 1
    return flows, proven, packets, size, answers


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
        self.samples = NO_EVENTS

    def add(self, claimed: Flows, subject: tuple[str, ...]) -> None:
        events, hashes = claimed.events, Hashes(*np.empty((4, len(claimed)), np.int64))
        flows, proven, packets, size, answers = _add_up(events, hashes)
        self.flows, self.proven = self.flows + flows, self.proven + proven
        self.packets, self.bytes = self.packets + packets, self.bytes + size
        self.span.add(events)
        self.sources.add(hashes.sources)
        self.targets.add(hashes.targets)
        self.ports.add(hashes.ports)
        self.subjects.add(subjects := claimed.key(subject))
        self.trace.add(events, subjects)
        if answers:
            self.answered.add(hashes.answerers[:answers])
        if len(self.samples) < MAX_SAMPLES:
            self.samples = join_events([self.samples, events[: MAX_SAMPLES - len(self.samples)]])


class Facts:
    """Totals, and the few events that have yet to be added to them."""

    KEPT = ("_totals", "_waiting")

    def __init__(self, panel: Panel) -> None:
        self._subject = panel.subject
        self._totals = Totals(panel)
        self._waiting = NO_EVENTS

    def add(self, claimed: Flows) -> None:
        if len(self._waiting) + len(claimed) < WORTH_COUNTING:
            self._waiting = join_events([self._waiting, claimed.events])
        else:
            self.totals().add(claimed, self._subject)

    def totals(self) -> Totals:
        if len(self._waiting):
            self._totals.add(Flows(self._waiting), self._subject)
            self._waiting = NO_EVENTS
        return self._totals
