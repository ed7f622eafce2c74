"""Matching many events against many entries, in time that grows with their sum and not their product.

Each field of an entry is some ranges on an axis of small integers, and each event is a point on every axis.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from netsentinel.compiled import Array
from netsentinel.flows.conditions import LAST_PORT, Range
from netsentinel.flows.fields import Flows
from netsentinel.flows.networks import Edges, Network, spans_of
from netsentinel.names.stage import Names
from netsentinel.names.texts import Domains

STRIDE = 1 << 32  # longer than any axis


class Axis:
    def __init__(self, ranges: Sequence[Sequence[Range]], place: Callable[[Flows], Array]) -> None:
        """For each entry its ranges, which stop short of their second number. An entry with none takes any event."""
        self.place, self.is_used = place, any(ranges)
        rows = [(entry, *each) for entry, own in enumerate(ranges) for each in own or [(0, STRIDE)]]
        self._entries, self._lows, self._highs = np.array(rows, np.int64).reshape(-1, 3).T
        self._opening, self._closing = (np.sort(self._entries * STRIDE + ends) for ends in (self._lows, self._highs))

    def counts(self, points: Array) -> Array:
        """About how many of the points each entry takes."""
        return np.bincount(self._entries, self._stretches(points)[1])

    def pairs(self, points: Array, wanted: Array) -> tuple[Array, Array]:
        """Each wanted entry beside each row that it takes."""
        begins, lengths = self._stretches(points)
        lengths *= wanted[self._entries]
        places = np.arange(lengths.sum()) + np.repeat(begins + lengths - lengths.cumsum(), lengths)
        return np.repeat(self._entries, lengths), np.argsort(points)[places] if len(places) else places

    def takes(self, entries: Array, points: Array) -> Array:
        keys = entries * STRIDE + points
        return self._opening.searchsorted(keys, "right") > self._closing.searchsorted(keys, "right")

    def _stretches(self, points: Array) -> tuple[Array, Array]:
        """Where each range begins among the sorted points, and how many it has."""
        below = np.append(0, np.bincount(points).cumsum())
        begins, ends = (below.take(each, mode="clip") for each in (self._lows, self._highs))
        return begins, ends - begins


def matches(axes: Sequence[Axis], flows: Flows) -> tuple[Array, Array]:
    """Entries beside the rows that they take on every axis, perhaps twice. Each is sought on its narrowest axis."""
    placed = [(axis, axis.place(flows)) for axis in axes if axis.is_used] or [(axes[0], axes[0].place(flows))]
    narrowest = np.argmin([axis.counts(points) for axis, points in placed], axis=0)
    found = []
    for number, (axis, points) in enumerate(placed):
        entries, rows = axis.pairs(points, narrowest == number)
        for other, its_points in placed[:number] + placed[number + 1 :]:
            taken = other.takes(entries, its_points[rows])
            entries, rows = entries[taken], rows[taken]
        found.append((entries, rows))
    entries, rows = np.hstack(found)
    return entries, rows


def port_axis(ports: Sequence[Sequence[Range]]) -> Axis:
    ranges = [[(low, min(high, LAST_PORT) + 1) for low, high in own] for own in ports]
    return Axis(ranges, lambda flows: flows["dst_port"])


def address_axis(networks: Sequence[Sequence[Network]], end: str) -> Axis:
    spans = list(map(spans_of, networks))
    edges = sorted({edge for own in spans for span in own for edge in span})
    ranges = [[(bisect_right(edges, first), bisect_right(edges, after)) for first, after in own] for own in spans]
    return Axis(ranges, partial(Edges(edges).ranks, end=end))


def domain_axis(domains: Sequence[Sequence[str]], names: Names) -> Axis:
    """Spelled backwards with a final dot, a domain sorts just before those below it. A slash sorts after the dot."""
    backwards = sorted({domain[::-1] + "." for own in domains for domain in own})
    ranges = [
        [(1 + bisect_left(backwards, d[::-1] + "."), 1 + bisect_left(backwards, d[::-1] + "/")) for d in own]
        for own in domains
    ]
    listed = Domains.of(each[-2::-1] for each in backwards)
    return Axis(ranges, lambda flows: names.under(np.where(flows["query"], flows["query"], flows["name"]), listed))
