"""Finding the events that led up to a flagged one.

No limit is reached by an attack's first flows, yet they belong to its incident. So recent events stay in a ring,
each linked to its subject's previous one, and a flagged event claims those that nothing has claimed yet.
Bystanders, such as the ports that a scanner found open, are never flagged but are claimed with the rest.
"""

from collections import deque
from typing import Any, NamedTuple

import numpy as np

from netsentinel.compiled import Array, Record, helper, kernel, prefetch, record_type, table_of
from netsentinel.compiled.state import revive
from netsentinel.compiled.tables import occupy
from netsentinel.flows.fields import Flows
from netsentinel.flows.records import EVENT, OPAQUE_EVENT, SLICE
from netsentinel.tallies.subjects import LOOK_AHEAD, Cells, Places

RING = 1 << 18
MAX_BATCH = 1 << 16
REACH = RING - MAX_BATCH  # a batch enters the ring whole, and must not change what its first event can reach
MAX_UNLINKED = 32  # batches; a sensor's are tiny
NONE = -1

UNRELATED, BYSTANDER, COUNTED = np.arange(3, dtype=np.uint8)  # what an event is to a panel

LINK = record_type(back="i4", kind="u1")  # how far back the subject's previous unclaimed event is, or 0
TAIL = record_type(
    position="i8",  # the subject's latest unclaimed event
    flagged_at="i8",  # the clock of its latest flagged one, or NONE
    birth="i4",
    episode="i4",
)


class Seen(NamedTuple):
    """The events of a batch that a panel looked among."""

    rows: Array
    places: Places
    kinds: Array


class Flagged(NamedTuple):
    rows: Array
    episodes: Array


UNFLAGGED = Flagged(np.empty(0, np.int64), np.empty(0, np.int32))


class Claims(NamedTuple):
    """Events by their position in the stream, in the order in which they were claimed."""

    positions: Array
    episodes: Array
    kinds: Array


class Chains(NamedTuple):
    clocks: Array
    links: Array
    tails: Array
    window: int


class Ring:
    KEPT = ("_events", "clocks", "batch_position", "_added")

    def __init__(self) -> None:
        self._events = np.zeros(RING, OPAQUE_EVENT)
        self._batch = Flows(np.empty(0, EVENT))
        self.clocks = np.zeros(RING, np.int64)
        self.batch_position = self._added = 0
        self.claims = Claims(np.empty(RING, np.int64), np.empty(RING, np.int32), np.empty(RING, np.uint8))  # scratch

    def add(self, batch: Flows) -> None:
        self.batch_position, self._added = self._added, self._added + len(batch)
        self._batch, first = batch, self.batch_position % RING
        for ring, column in ((self._events, batch.events.view(OPAQUE_EVENT)), (self.clocks, batch["clock"])):
            fitting, wrapped = np.split(column, [RING - first])
            ring[first : first + len(fitting)], ring[: len(wrapped)] = fitting, wrapped

    def occupy(self) -> None:
        occupy(self._events)

    def clock_of(self, row: int) -> int:
        """In the batch that entered last."""
        return int(self._batch["clock"][row])

    def flows(self, positions: Array) -> Flows:
        if positions.min() >= self.batch_position:
            return self._batch.take(positions - self.batch_position)
        return Flows(self._events.take(positions % RING).view(EVENT))


@helper
def _slot(position: int) -> int:
    return position & (RING - 1)


@helper
def _walk(chains: Chains, position: int, found: Array) -> int:
    """List an event and the unclaimed ones before it that lie within the window, newest first."""
    oldest, earliest = position - REACH, chains.clocks[_slot(position)] - chains.window
    count = 0
    while position >= oldest and chains.clocks[_slot(position)] >= earliest:
        found[count] = position
        count += 1
        if not chains.links[_slot(position)].back:
            break
        position -= chains.links[_slot(position)].back
    return count


@helper
def _without_strays(chains: Chains, found: Array) -> int:
    """How many to keep. One failed flow an hour before a two-second scan is not when the scan began."""
    counted = 0
    for position in found:
        counted += chains.links[_slot(position)].kind == COUNTED
    now, to_go, core_age = chains.clocks[_slot(found[0])], counted - counted // 4, 0
    for kept in range(len(found)):
        age = now - chains.clocks[_slot(found[kept])]
        if to_go:  # the newest three quarters set the pace
            to_go, core_age = to_go - (chains.links[_slot(found[kept])].kind == COUNTED), age
        elif age > 3 * core_age + SLICE:
            return kept
    return len(found)


@helper
def _link(chains: Chains, tail: Record, birth: int, position: int, kind: int) -> None:
    if tail.birth != birth:
        tail.birth, tail.position, tail.flagged_at = birth, NONE, NONE
    link = chains.links[_slot(position)]
    link.back = position - tail.position if tail.position != NONE and position - tail.position <= REACH else 0
    link.kind, tail.position = kind, position


@helper
def _claim_chain(chains: Chains, tail: Record, claims: Claims, count: int) -> int:
    """Add the subject's unclaimed events to the `count` claims so far, oldest first, and return the new count."""
    found = claims.positions[count:]
    length = _walk(chains, tail.position, found)
    if tail.flagged_at == NONE:
        length = _without_strays(chains, found[:length])
    for index in range(length // 2):
        found[index], found[length - 1 - index] = found[length - 1 - index], found[index]
    for index in range(length):
        claims.episodes[count + index] = tail.episode
        claims.kinds[count + index] = chains.links[_slot(found[index])].kind
    tail.position = NONE
    return count + length


@kernel
def _claim(chains: Chains, first: int, seen: Seen, flagged: Flagged, claims: Claims) -> int:
    count = next_flagged = 0
    for index in range(len(seen.rows)):
        if seen.kinds[index] == UNRELATED:
            continue
        prefetch(chains.tails, seen.places.rows[min(index + LOOK_AHEAD, len(seen.rows) - 1)])
        row, tail = seen.rows[index], chains.tails[seen.places.rows[index]]
        clock = chains.clocks[_slot(first + row)]
        _link(chains, tail, seen.places.births[index], first + row, seen.kinds[index])
        is_flagged = next_flagged < len(flagged.rows) and flagged.rows[next_flagged] == row
        if is_flagged:
            tail.episode = flagged.episodes[next_flagged]
            next_flagged += 1
        # A scan's last probe may find an open port, and then no flagged event follows to claim it.
        if is_flagged or (tail.flagged_at != NONE and clock - tail.flagged_at <= SLICE):
            count = _claim_chain(chains, tail, claims, count)
        if is_flagged:
            tail.flagged_at = clock
    return count


class LookBack:
    """One panel's links through the ring. Most panels flag nothing for hours, so batches are linked only at need."""

    def __init__(self, ring: Ring, window: int) -> None:
        self._ring, self._window = ring, window
        self._links, self._tails = table_of(RING, LINK), Cells(TAIL)
        self._unlinked: deque[tuple[int, Seen]] = deque()  # each after the position of its batch
        self._flagged_at = NONE

    def occupy(self) -> None:
        occupy(self._links)

    def claim(self, seen: Seen, flagged: Flagged) -> Claims:
        """For the batch that entered the ring last. The arrays are overwritten by the next call, for any panel."""
        ring, count = self._ring, 0
        while self._unlinked and self._unlinked[0][0] + self._unlinked[0][1].rows[-1] < ring.batch_position - REACH:
            self._unlinked.popleft()
        if len(flagged.rows) or ring.clock_of(0) <= self._flagged_at + SLICE or len(self._unlinked) == MAX_UNLINKED:
            self._catch_up()
            count = self._claim(ring.batch_position, seen, flagged)
        else:
            self._unlinked.append((ring.batch_position, seen))
        if len(flagged.rows):
            self._flagged_at = ring.clock_of(flagged.rows[-1])
        return Claims(*(column[:count] for column in ring.claims))

    def state(self) -> dict[str, Any]:
        self._catch_up()
        return {"links": self._links, "tails": self._tails, "flagged_at": self._flagged_at}

    def restore(self, state: dict[str, Any]) -> None:
        self._links, self._tails, self._flagged_at = revive(self.state(), state).values()

    def _catch_up(self) -> None:
        while self._unlinked:
            self._claim(*self._unlinked.popleft(), UNFLAGGED)

    def _claim(self, first: int, seen: Seen, flagged: Flagged) -> int:
        chains = Chains(self._ring.clocks, self._links, self._tails.at(seen.places), self._window)
        return _claim(chains, first, seen, flagged, self._ring.claims)
