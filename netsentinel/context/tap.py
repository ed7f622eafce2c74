"""What the tap's position shows: whether it sees answers, and whether the Internet's noise reaches it."""

from functools import partial

import numpy as np

from netsentinel.compiled import Array, Record, kernel, record, record_type
from netsentinel.flows.fields import Flows, has
from netsentinel.flows.records import TCP, Direction, Outcome, Trait
from netsentinel.support.times import HOUR, MINUTE
from netsentinel.tallies.subjects import Subjects
from netsentinel.tallies.windows import Distinct, Feed, steps_of

FEWEST_SESSIONS, RECENT_SESSIONS = 5, 200
ONE_WAY = record_type(sessions="i8", share="f8")

# One probe is sampled each minute, so that a burst counts as one. A flood's share a port, and a scan's a source.
SAMPLE_EVERY, NOISE_WINDOW, NOISY = MINUTE, 6 * HOUR, 8


@kernel
def _doubt_silence(state: Record, is_session: Array, replies: Array, protos: Array, outcomes: Array) -> None:
    for row in range(len(outcomes)):
        if is_session[row]:
            state.sessions = min(state.sessions + 1, RECENT_SESSIONS)
            state.share += ((replies[row] == 0) - state.share) / state.sessions
        one_way = state.sessions >= FEWEST_SESSIONS and state.share >= 0.5
        if one_way and protos[row] != TCP and outcomes[row] in (Outcome.UNANSWERED.value, Outcome.REPLY.value):
            outcomes[row] = Outcome.UNKNOWN.value


class Answers:
    """TCP clients that go on, with no reply seen, show that the tap misses replies. Then UDP's silence is no sign."""

    KEPT = ("_state",)

    def __init__(self) -> None:
        self._state = record(ONE_WAY)
        self.unknown = 0

    def observe(self, flows: Flows) -> None:
        outcomes = flows["outcome"].copy()
        is_session = flows["opens"] & (flows["proto"] == TCP) & (outcomes == Outcome.COMPLETED)
        is_session &= (flows["packets"] > 0) & ~has(flows, Trait.MIDSTREAM)
        _doubt_silence(self._state, is_session, flows["reply_packets"], flows["proto"], outcomes)
        self.unknown += int(np.count_nonzero(outcomes == Outcome.UNKNOWN))
        flows.rewrite("outcome", outcomes)


class Exposure:
    """Behind a firewall any probe from outside is news. On an open address strangers knock all day."""

    KEPT = ("_network", "_tallies", "_sampled_at", "_noisy")

    def __init__(self) -> None:
        self._network, self._tallies = (
            Subjects(NOISE_WINDOW, capacity=2),
            {field: Distinct(1024) for field in ("src", "dst_port")},
        )
        self._sampled_at = -NOISE_WINDOW
        self._noisy = False

    def exposed(self, flows: Flows) -> Array:
        inbound, clocks = flows["direction"] == Direction.INBOUND, flows["clock"]
        failed = (flows["outcome"] == Outcome.UNANSWERED) | (flows["outcome"] == Outcome.REFUSED)
        probes = np.flatnonzero(inbound & failed & flows["opens"] & (flows["proto"] == TCP))
        rows = probes[np.diff(clocks[probes] // SAMPLE_EVERY, prepend=self._sampled_at // SAMPLE_EVERY) > 0]
        places = self._network.locate(np.zeros(len(rows), np.int64), clocks[rows])
        feed = partial(Feed, places, steps_of(clocks[rows], NOISE_WINDOW), np.ones(len(rows), bool))
        varieties = [tally.update(feed(flows[field][rows].astype(np.int64))) for field, tally in self._tallies.items()]
        noisy = np.r_[self._noisy, np.minimum(*varieties) >= NOISY]
        sampled_at = np.r_[self._sampled_at, clocks[rows]]
        self._noisy, self._sampled_at = noisy[-1], sampled_at[-1]
        until = np.where(noisy, sampled_at + NOISE_WINDOW, -1)
        return inbound & (clocks < until.repeat(np.diff(np.r_[0, rows, len(flows)])))
