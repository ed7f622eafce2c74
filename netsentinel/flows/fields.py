"""A batch of events, read by the field names that rules use."""

from collections.abc import Callable, Hashable
from typing import NamedTuple

import numpy as np

from netsentinel.compiled import Array
from netsentinel.compiled.hashing import hash_rows
from netsentinel.flows.records import ENDPOINTS, IPV4_PREFIX, TCP, Direction, Trait
from netsentinel.support.times import DAY, SECOND


class Flows:
    """Flow events in clock order. `flows["dst_port"]` is a contiguous column, worked out once.

    Addresses and networks come as hashes: they can be compared and counted, but not printed.
    """

    def __init__(self, events: Array) -> None:
        self._events = events
        self._columns: dict[Hashable, Array] = {}

    def __len__(self) -> int:
        return len(self._events)

    def __getitem__(self, field: str) -> Array:
        if field in self._columns:
            return self._columns[field]
        return self.remember(field, lambda flows: np.ascontiguousarray(flows._read(field)))

    @property
    def events(self) -> Array:
        return self._events

    def key(self, fields: tuple[str, ...]) -> Array:
        """One hash per event of these fields together."""
        return self.remember(fields, lambda flows: hash_rows(*[flows[field] for field in fields] or [_zeros(flows)]))

    def remember(self, name: Hashable, work_out: Callable[["Flows"], Array]) -> Array:
        if name not in self._columns:
            self._columns[name] = work_out(self)
        return self._columns[name]

    def attach(self, **columns: Array) -> None:
        self._columns.update(columns.items())

    def rewrite(self, field: str, column: Array) -> None:
        """Change the events themselves. Nothing may have been derived from the field yet."""
        self._events[field] = self._columns[field] = column

    def take(self, rows: Array) -> "Flows":
        """Some of the events, which share the work on their columns with the rest."""
        return self if len(rows) == len(self) and (rows[1:] > rows[:-1]).all() else _Subset(self, rows)

    def where(self, chosen: Array) -> "Flows":
        return self.choose(chosen).flows

    def choose(self, chosen: Array) -> "Selection":
        rows = chosen.nonzero()[0]
        return Selection(self if len(rows) == len(self) else _Subset(self, rows), rows, len(self))

    def _read(self, field: str) -> Array:
        if field in DERIVED:
            return DERIVED[field](self)
        return self._events["ends"][field] if field in (ENDPOINTS.names or ()) else self._events[field]


class _Subset(Flows):
    def __init__(self, whole: Flows, rows: Array) -> None:
        self._whole, self._rows = whole, rows
        self._columns = {}

    def __len__(self) -> int:
        return len(self._rows)

    @property
    def events(self) -> Array:
        return self._events_at(slice(None))

    def _events_at(self, rows: Array | slice) -> Array:
        """Records are large, so a subset of a subset copies only its own."""
        whole, own = self._whole, self._rows[rows]
        return whole._events_at(own) if isinstance(whole, _Subset) else whole.events.take(own)

    def remember(self, name: Hashable, work_out: Callable[[Flows], Array]) -> Array:
        if name not in self._columns:
            self._columns[name] = self._whole.remember(name, work_out).take(self._rows, axis=0)
        return self._columns[name]


class Selection(NamedTuple):
    """Some of a batch's events, and the ways between their columns and the batch's."""

    flows: Flows
    rows: Array
    out_of: int

    def pick(self, column: Array) -> Array:
        return pick_rows(column, self.rows)

    def spread(self, values: Array, otherwise: float = np.nan) -> Array:
        if len(values) == self.out_of:
            return values
        column = np.full(self.out_of, otherwise, values.dtype)
        column[self.rows] = values
        return column


def pick_rows(column: Array, rows: Array) -> Array:
    """The rows must rise, so that as many as there are means all."""
    return column if len(rows) == len(column) else column.take(rows, axis=0)


def _zeros(flows: Flows) -> Array:
    return np.zeros(len(flows), np.int64)


def flow_keys(ends: Array) -> Array:
    """A hash of each flow's endpoints that is the same for both directions."""
    src, dst = (hash_rows(ends[f"{end}_hi"], ends[f"{end}_lo"], ends[f"{end}_port"]) for end in ("src", "dst"))
    return hash_rows(src + dst, ends["proto"])


def is_ipv4(flows: Flows, end: str) -> Array:
    return (flows[f"{end}_hi"] == 0) & (flows[f"{end}_lo"] >> 32 == IPV4_PREFIX >> 32)


def _subnet(flows: Flows, end: str) -> Array:
    """The /24 of an IPv4 address, or the /64 of an IPv6 one: the usual sizes of a subnet."""
    return hash_rows(flows[f"{end}_hi"], np.where(is_ipv4(flows, end), flows[f"{end}_lo"] >> 8, 0))


def _payload(flows: Flows) -> Array:
    """What the source sent, less the shortest IP and transport headers."""
    headers = np.where(is_ipv4(flows, "src"), 20, 40) + np.where(flows["proto"] == TCP, 20, 8)
    return np.maximum(flows["bytes"] - flows["packets"] * headers, 0)


def has(flows: Flows, trait: Trait) -> Array:
    return flows["traits"] & np.uint8(trait) != 0


DERIVED: dict[str, Callable[[Flows], Array]] = {
    "src": lambda flows: hash_rows(flows["src_hi"], flows["src_lo"]),
    "dst": lambda flows: hash_rows(flows["dst_hi"], flows["dst_lo"]),
    "src_net": lambda flows: _subnet(flows, "src"),
    "dst_net": lambda flows: _subnet(flows, "dst"),
    "direction": lambda flows: flows["locality"] >> 1,
    "remote": lambda flows: np.where(flows["direction"] == Direction.INBOUND, flows["src"], flows["dst"]),
    "local": lambda flows: np.where(flows["direction"] == Direction.INBOUND, flows["dst"], flows["src"]),
    "busier": lambda flows: np.where(has(flows, Trait.BUSIER_DST), flows["dst"], flows["src"]),
    "day": lambda flows: hash_rows(flows["clock"] // DAY),
    "payload": _payload,
    "packet_size": lambda flows: flows["payload"] // np.maximum(flows["packets"], 1),
    "suricata": lambda flows: np.where(flows["signature"], np.float32(1), np.float32("nan")),  # silence is no vote
    "age": lambda flows: (flows["ts"] + flows["span"] - flows["start"]) // SECOND,
}
