"""The stage that gives each event its destination's name, and the DNS queries that it carried."""

from collections import deque
from typing import Any, NamedTuple

import numpy as np

from netsentinel.compiled import Array, Record, helper, kernel
from netsentinel.compiled.hashing import mix
from netsentinel.compiled.state import revive
from netsentinel.flows.fields import Flows
from netsentinel.flows.names import DNS_PORT, NAME, NAME_LEAD, NO_NAMES, Kind, join_names
from netsentinel.names.shapes import is_address, looks_like_data
from netsentinel.names.texts import (
    SPARE_BIT,
    Domains,
    Texts,
    id_of,
    keep,
    mark_under,
    new_texts,
    read,
    renew,
)
from netsentinel.support.errors import printable
from netsentinel.support.times import HOUR
from netsentinel.tallies.cache import Cache, claim, find, new_cache, recall
from netsentinel.tallies.table import ABSENT

CAPACITY = 1 << 19  # addresses with a name; the other tables are in proportion
MAX_WAITING = 1 << 18  # names that came ahead of their events
RECENT = HOUR  # a name that is asked again carries nothing new; most answers are cached for less
STATED = SPARE_BIT  # the client itself gave the name, in TLS or HTTP
DATA_SHIFT = 32


class Tables(NamedTuple):
    by_address: Cache  # the latest name
    by_client: Cache  # the name that a client used for an address
    counts: Cache  # by client and resolver: queries, and above DATA_SHIFT the data queries, since their last event
    latest: Cache  # by client and resolver: the last data query
    asked: Cache  # by client and data query: when
    hosts: Texts
    queries: Texts  # apart, so that a tunnel cannot flush out the hosts
    answers: Array  # one count


class Columns(NamedTuple):
    name: Array
    nameless: Array
    queries: Array
    data_queries: Array
    query: Array


@helper
def _key(seed: int, hi: int, lo: int) -> int:
    return mix(mix(seed, hi), lo)


@helper
def _take_query(tables: Tables, name: Record) -> None:
    text, client = name.text[: name.length], _key(0, name.client_hi, name.client_lo)
    pair = _key(client, name.server_hi, name.server_lo)
    counts = claim(tables.counts, pair, name.clock)
    counts.value += 1
    if len(text) and looks_like_data(text, name.query_type):
        query = id_of(text)
        asked = claim(tables.asked, mix(client, query), name.clock)
        if asked.value <= name.clock:
            counts.value += 1 << DATA_SHIFT
            claim(tables.latest, pair, name.clock).value = query
            keep(tables.queries, query, text, name.clock)
        asked.value = name.clock + RECENT


@helper
def _take_host(tables: Tables, name: Record) -> None:
    text, stated = name.text[: name.length], name.kind != Kind.ANSWER.value
    tables.answers[0] += not stated
    if is_address(text):
        return
    host, address = id_of(text), _key(0, name.address_hi, name.address_lo)
    keep(tables.hosts, host, text, name.clock)
    claim(tables.by_address, address, name.clock).value = host
    own = claim(tables.by_client, _key(address, name.client_hi, name.client_lo), name.clock)
    if stated or not own.value & STATED:
        own.value = host | STATED if stated else host


@helper
def _name_of(tables: Tables, ends: Record, clock: int) -> int:
    address = _key(0, ends.dst_hi, ends.dst_lo)
    name = recall(tables.by_address, address, clock)
    if name:
        own = recall(tables.by_client, _key(address, ends.src_hi, ends.src_lo), clock) & ~STATED
        name = own if own else name
        renew(tables.hosts, name, clock)
    return name


@helper
def _hand_over_queries(tables: Tables, ends: Record, clock: int, columns: Columns, row: int) -> None:
    pair = _key(_key(0, ends.src_hi, ends.src_lo), ends.dst_hi, ends.dst_lo)
    place = find(tables.counts, pair)
    if place != ABSENT:
        counts = tables.counts.entries[place]
        columns.data_queries[row], columns.queries[row] = divmod(counts.value, 1 << DATA_SHIFT)
        counts.value = 0
        columns.query[row] = recall(tables.latest, pair, clock)
        if columns.query[row]:
            renew(tables.queries, columns.query[row], clock)


@kernel
def _merge(tables: Tables, names: Array, more: bool, events: Array, row: int, columns: Columns) -> tuple[int, int]:
    """Take names and events from `row` on, in turn. If `more` names follow, stop when these run out.

    Return the names taken, and the next row. With no events, take every name.
    """
    taken = 0
    while row < len(events) or (taken < len(names) and not len(events)):
        if taken < len(names) and (not len(events) or names[taken].clock < events[row].clock + NAME_LEAD):
            if names[taken].kind == Kind.QUERY.value:
                _take_query(tables, names[taken])
            else:
                _take_host(tables, names[taken])
            taken += 1
        elif taken == len(names) and more:
            break
        else:
            ends, clock = events[row].ends, events[row].clock
            if tables.hosts.written[0]:
                columns.name[row] = _name_of(tables, ends, clock)
            columns.nameless[row] = (columns.name[row] == 0) if tables.answers[0] else np.nan
            if ends.dst_port == DNS_PORT:
                _hand_over_queries(tables, ends, clock, columns, row)
            row += 1
    return taken, row


class Names:
    """Attaches these columns, whatever the size of the batches:

    - `name`: the id of the destination's name, or 0. That is the one which the source gave in TLS or HTTP, else the
      one which it looked up, else anybody's. A name is kept until its room is needed.
    - `nameless`: 1 or 0, and NaN until the input has shown a DNS answer.
    - `queries`: for an event to port 53, the queries from its source to its destination since their last such event.
    - `data_queries`: those of them that were new and looked like data.
    - `query`: the id of that pair's latest data query, or 0.

    An id is a hash of the text, so it is the same in every run.
    """

    def __init__(self, capacity: int = CAPACITY) -> None:
        self._tables = Tables(
            by_address=new_cache(capacity),
            by_client=new_cache(2 * capacity),
            counts=new_cache(capacity // 4),
            latest=new_cache(capacity // 16),
            asked=new_cache(capacity // 4),
            hosts=new_texts(capacity, 32 * capacity),
            queries=new_texts(capacity // 2, 32 * capacity),
            answers=np.zeros(1, np.int64),
        )
        self._waiting: deque[Array] = deque()

    @property
    def evictions(self) -> int:
        """Of names for addresses, and of counts of queries."""
        tables = self._tables
        return sum(int(cache.evictions[0]) for cache in (tables.by_address, tables.hosts.places, tables.counts))

    def observe(self, names: Array, flows: Flows) -> None:
        """Call this for every batch, in order, even one with no events."""
        if len(names):
            self._waiting.append(names)
        kinds = (np.int64, np.float32, np.float32, np.float32, np.int64)
        columns, row = Columns(*(np.zeros(len(flows), kind) for kind in kinds)), 0
        while row < len(flows):
            row = self._merge_next(flows.events, row, columns)
        while sum(map(len, self._waiting)) > MAX_WAITING:
            self._merge_next(flows.events[:0], 0, columns)
        flows.attach(**columns._asdict())

    def text(self, name: int) -> str | None:
        """Safe to print, or None if it is forgotten. Any thread may ask."""
        text = read(self._tables.hosts, int(name)) or read(self._tables.queries, int(name))
        return printable(text.decode("ascii", "backslashreplace")) or None

    def under(self, names: Array, domains: Domains) -> Array:
        """For each id, the number of the longest domain that its name is or lies below, or zero."""
        marks = np.zeros(len(names), np.int64)
        for texts in (self._tables.hosts, self._tables.queries):
            mark_under(texts, names, domains, marks)
        return marks

    def state(self) -> dict[str, Any]:
        return {"tables": self._tables, "waiting": join_names(list(self._waiting))}

    def restore(self, state: dict[str, Any]) -> None:
        self._tables, self._waiting = revive(self._tables, state["tables"]), deque([state["waiting"].astype(NAME)])

    def _merge_next(self, events: Array, row: int, columns: Columns) -> int:
        names = self._waiting.popleft() if self._waiting else NO_NAMES
        taken, row = _merge(self._tables, names, bool(self._waiting), events, row, columns)
        if taken < len(names):
            self._waiting.appendleft(names[taken:])
        return row
