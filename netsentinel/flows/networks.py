"""A set of networks, and which events' addresses lie in it."""

from collections.abc import Iterable
from ipaddress import IPv4Network, IPv6Network, collapse_addresses
from typing import TypeAlias

import numpy as np

from netsentinel.compiled import Array, Record, helper, kernel, record_type
from netsentinel.flows.fields import Flows
from netsentinel.flows.records import IPV4_PREFIX

Network: TypeAlias = IPv4Network | IPv6Network
ADDRESS = record_type(hi="u8", lo="u8")


@helper
def _is_before(hi: int, lo: int, address: Record) -> bool:
    return (hi < address.hi) | ((hi == address.hi) & (lo < address.lo))


@kernel
def _contain(edges: Array, his: Array, los: Array, inside: Array) -> None:
    """Edges alternate between a network's first address and the one after its last."""
    for row in range(len(inside)):
        below, remaining = 0, len(edges)
        while remaining:
            half = (remaining + 1) >> 1
            below += half * (not _is_before(his[row], los[row], edges[np.uint64(below + half - 1)]))
            remaining -= half
        inside[row] = below & 1


def _as_ipv6(network: Network) -> IPv6Network:
    if isinstance(network, IPv6Network):
        return network
    return IPv6Network((IPV4_PREFIX | int(network[0]), 96 + network.prefixlen))


class Networks:
    def __init__(self, networks: Iterable[Network]) -> None:
        merged = collapse_addresses(map(_as_ipv6, networks))
        edges = [edge for network in merged for edge in (int(network[0]), int(network[-1]) + 1) if edge < 1 << 128]
        self._edges = np.array([divmod(edge, 1 << 64) for edge in edges], ADDRESS)

    def contain(self, flows: Flows, end: str) -> Array:
        """`end` is src or dst."""
        inside = np.empty(len(flows), bool)
        _contain(self._edges, flows[f"{end}_hi"].view(np.uint64), flows[f"{end}_lo"].view(np.uint64), inside)
        return inside
