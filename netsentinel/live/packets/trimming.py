"""A socket filter that keeps only the start of bulk data, so that the kernel copies less and a ring holds more.

A packet is trimmed if it is plain TCP or QUIC over Ethernet and can hold no name or tunnel. Others are kept whole.
"""

from typing import NamedTuple

import numpy as np

from netsentinel.capture import bpf
from netsentinel.capture.duplicates import COMPARED
from netsentinel.capture.ip import IPV6_DESTINATION, IPV6_HEADER, IPV6_SOURCE
from netsentinel.capture.link import IPV4, IPV6
from netsentinel.capture.naming import HTTP_METHODS, TLS_HANDSHAKE
from netsentinel.capture.transport import UDP_HEADER
from netsentinel.capture.tunnels import TEREDO_PREFIX, TUNNEL_PORTS
from netsentinel.compiled import Array
from netsentinel.flows.names import DNS_PORT
from netsentinel.flows.records import TCP, UDP

LINK, LONGEST_IP = 14, 60  # headers
QUIC_PORT = 443
ETHERTYPE, IPV4_FRAGMENT, IPV4_PROTOCOL, IPV6_PROTOCOL, TCP_LENGTH = 12, 6, 9, 6, 12  # places, each in its header
FRAGMENT_BITS = 0x3FFF
EVERYTHING = 2**32 - 1


class Step(NamedTuple):
    """A jump names the label to go to. Without one it goes on."""

    code: int
    k: int = 0
    then: str = ""
    otherwise: str = ""


def _load(width: int, at: int) -> Step:
    return Step(bpf.LOAD | width | bpf.ABSOLUTE, at)


def _load_past_x(width: int, at: int) -> Step:
    return Step(bpf.LOAD | width | bpf.INDEXED, LINK + at)


def _if_equal(value: int, then: str = "", otherwise: str = "") -> Step:
    return Step(bpf.JUMP | bpf.EQUAL, value, then, otherwise)


def _if_port(*ports: int, then: str) -> list[Step]:
    """At either end."""
    tests = [_if_equal(port, then) for port in ports]
    return [_load_past_x(bpf.HALF, 0), *tests, _load_past_x(bpf.HALF, 2), *tests]


def _go_to(label: str) -> Step:
    return _if_equal(0, then=label, otherwise=label)


# X is the length of the IP header, and later of the TCP header too. A load past the end would reject the packet, so
# none reaches further than COMPARED bytes after the IP header.
LISTING: dict[str, list[Step]] = {
    "start": [
        Step(bpf.LOAD | bpf.LENGTH),
        Step(bpf.JUMP | bpf.GREATER, LINK + LONGEST_IP + COMPARED, otherwise="whole"),
        _load(bpf.HALF, ETHERTYPE),
        _if_equal(IPV6, otherwise="ipv4"),
        Step(bpf.LOAD_X | bpf.IMMEDIATE, IPV6_HEADER),
        _load(bpf.BYTE, LINK + IPV6_PROTOCOL),
        _go_to("transport"),
    ],
    "ipv4": [
        _if_equal(IPV4, otherwise="whole"),
        _load(bpf.HALF, LINK + IPV4_FRAGMENT),
        Step(bpf.JUMP | bpf.ANY_BIT, FRAGMENT_BITS, then="whole"),
        Step(bpf.LOAD_X | bpf.BYTE | bpf.HEADER_LENGTH, LINK),
        _load(bpf.BYTE, LINK + IPV4_PROTOCOL),
    ],
    "transport": [
        Step(bpf.STORE, 0),  # the protocol
        Step(bpf.STORE_X, 1),  # the length of the IP header
        *_if_port(DNS_PORT, then="whole"),
        Step(bpf.LOAD | bpf.MEMORY, 0),
        _if_equal(TCP, then="tcp"),
        _if_equal(UDP, otherwise="whole"),
        *_if_port(QUIC_PORT, then="quic"),
        _go_to("whole"),
    ],
    "quic": [
        *_if_port(*TUNNEL_PORTS, then="whole"),
        _load_past_x(bpf.WORD, UDP_HEADER + IPV6_SOURCE),
        _if_equal(TEREDO_PREFIX, then="whole"),
        _load_past_x(bpf.WORD, UDP_HEADER + IPV6_DESTINATION),
        _if_equal(TEREDO_PREFIX, then="whole", otherwise="trimmed"),
    ],
    "tcp": [
        _load_past_x(bpf.BYTE, TCP_LENGTH),
        Step(bpf.ARITHMETIC | bpf.RIGHT, 4),
        Step(bpf.ARITHMETIC | bpf.MULTIPLY, 4),
        Step(bpf.ARITHMETIC | bpf.ADD | bpf.FROM_X),
        Step(bpf.MOVE),  # to X
        _load_past_x(bpf.HALF, 0),
        _if_equal(TLS_HANDSHAKE, then="whole"),
        _load_past_x(bpf.WORD, 0),
        *(_if_equal(method, then="whole") for method in HTTP_METHODS),
    ],
    "trimmed": [
        Step(bpf.LOAD | bpf.MEMORY, 1),
        Step(bpf.ARITHMETIC | bpf.ADD, LINK + COMPARED),
        Step(bpf.RETURN | bpf.FROM_A),
    ],
    "whole": [Step(bpf.RETURN, EVERYTHING)],
}


def with_trimming(program: Array) -> Array:
    """A filter that passes what this one does, trimmed. An empty one passes everything."""
    program = program.copy()
    accepting = np.flatnonzero((program["code"] == bpf.RETURN) & (program["k"] > 0))
    program["code"][accepting], program["k"][accepting] = bpf.JUMP | bpf.ALWAYS, len(program) - 1 - accepting
    return np.concatenate([program, _assembled()], dtype=bpf.INSTRUCTION)


def _assembled() -> Array:
    steps: list[Step] = []
    places = {}
    for label, part in LISTING.items():
        places[label] = len(steps)
        steps += part
    rows = [
        (code, places.get(then, following) - following, places.get(otherwise, following) - following, k)
        for following, (code, k, then, otherwise) in enumerate(steps, 1)
    ]
    return np.array(rows, bpf.INSTRUCTION)
