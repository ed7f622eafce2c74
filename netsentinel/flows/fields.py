"""A batch of events, read by the field names that rules use."""

from collections.abc import Callable, Hashable

import numpy as np

from netsentinel.compiled import Array
from netsentinel.compiled.hashing import hash_rows
from netsentinel.flows.records import ENDPOINTS, IPV4_PREFIX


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
        return self.remember(field, lambda flows: np.ascontiguousarray(flows._read(field)))

    @property
    def events(self) -> Array:
        return self._events

    def key(self, fields: tuple[str, ...]) -> Array:
        """One hash per event of these fields together."""
        return self.remember(fields, lambda flows: hash_rows(*(flows[field] for field in fields)))

    def remember(self, name: Hashable, work_out: Callable[["Flows"], Array]) -> Array:
        if name not in self._columns:
            self._columns[name] = work_out(self)
        return self._columns[name]

    def attach(self, **columns: Array) -> None:
        self._columns.update(columns.items())

    def take(self, rows: Array) -> "Flows":
        """Some of the events, which share the work on their columns with the rest."""
        return self if len(rows) == len(self) and (rows[1:] > rows[:-1]).all() else _Subset(self, rows)

    def where(self, chosen: Array) -> "Flows":
        return self if chosen.all() else _Subset(self, np.flatnonzero(chosen))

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
        return self._whole.events.take(self._rows)

    def remember(self, name: Hashable, work_out: Callable[[Flows], Array]) -> Array:
        return super().remember(name, lambda _: self._whole.remember(name, work_out).take(self._rows, axis=0))


def _dst_net(flows: Flows) -> Array:
    """The /24 of an IPv4 destination, or the /64 of an IPv6 one: the usual sizes of a subnet."""
    hi, lo = flows["dst_hi"], flows["dst_lo"]
    return hash_rows(hi, np.where((hi == 0) & (lo >> 32 == IPV4_PREFIX >> 32), lo >> 8, 0))


DERIVED: dict[str, Callable[[Flows], Array]] = {
    "src": lambda flows: hash_rows(flows["src_hi"], flows["src_lo"]),
    "dst": lambda flows: hash_rows(flows["dst_hi"], flows["dst_lo"]),
    "dst_net": _dst_net,
}
