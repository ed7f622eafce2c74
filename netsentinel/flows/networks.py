"""A set of networks, and which events' addresses lie in it."""

from collections.abc import Iterable
from ipaddress import IPv4Network, IPv6Network
from typing import TypeAlias

import numpy as np

from netsentinel.compiled import Array, Record, helper, kernel, record_type
from netsentinel.compiled.hashing import hash_rows
from netsentinel.flows.fields import Flows
from netsentinel.flows.records import IPV4_PREFIX

Network: TypeAlias = IPv4Network | IPv6Network
ADDRESS = record_type(hi="u8", lo="u8")


@helper
def _is_before(hi: int, lo: int, address: Record) -> bool:
    return (hi < address.hi) | ((hi == address.hi) & (lo < address.lo))


@kernel
def _rank(edges: Array, his: Array, los: Array, ranks: Array) -> None:
    for row in range(len(ranks)):
        below, remaining = 0, len(edges)
        while remaining:
            half = (remaining + 1) >> 1
            below += half * (not _is_before(his[row], los[row], edges[np.uint64(below + half - 1)]))
            remaining -= half
        ranks[row] = below


def _edges_of(network: Network) -> tuple[int, int]:
    """Its first address and the one after its last, as IPv6."""
    first = int(network.network_address) | IPV4_PREFIX * (network.version == 4)
    return first, first + (1 << network.max_prefixlen - network.prefixlen)


def spans_of(networks: Iterable[Network]) -> list[tuple[int, int]]:
    """IPv4 is kept inside IPv6's space, but `::/0` does not mean it.

    >>> from ipaddress import ip_network
    >>> [len(spans_of([ip_network(text)])) for text in ("0.0.0.0/0", "2000::/3", "::/0")]
    [1, 1, 2]
    """
    spans = []
    for first, after in map(_edges_of, networks):
        around_ipv4 = first < IPV4_PREFIX < after
        spans += [(first, IPV4_PREFIX), (IPV4_PREFIX + (1 << 32), after)] if around_ipv4 else [(first, after)]
    return spans


def hash_of(network: Network) -> Array:
    """Of its first address, as `Flows` gives a `src` or a `dst`."""
    return hash_rows(*np.array([divmod(_edges_of(network)[0], 1 << 64)], np.uint64).view(np.int64).T)


class Edges:
    """Addresses, in order, that divide all the others into stretches."""

    def __init__(self, edges: Iterable[int]) -> None:
        self._edges = np.array([divmod(edge, 1 << 64) for edge in edges if edge < 1 << 128], ADDRESS)

    def ranks(self, flows: Flows, end: str) -> Array:
        """How many of them each event's address has reached. `end` is src or dst."""
        ranks = np.empty(len(flows), np.int32)
        _rank(self._edges, flows[f"{end}_hi"].view(np.uint64), flows[f"{end}_lo"].view(np.uint64), ranks)
        return ranks


class Networks:
    def __init__(self, networks: Iterable[Network]) -> None:
        edges: list[int] = []  # they alternate between entering and leaving
        for first, after in sorted(spans_of(networks)):
            if edges and first <= edges[-1]:
                edges[-1] = max(edges[-1], after)
            else:
                edges += first, after
        self._edges = Edges(edges)

    def contain(self, flows: Flows, end: str) -> Array:
        return (self._edges.ranks(flows, end) & 1).astype(bool)
