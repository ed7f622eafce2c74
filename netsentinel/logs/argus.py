"""The CSV that Argus's `ra` prints."""

import functools
import re
import socket
from collections.abc import Iterator

import numpy as np

from netsentinel.capture.packets import ACK, FIN, RST, SYN
from netsentinel.compiled import Array
from netsentinel.flows.records import ICMP, ICMPV6, ORIG, RESP
from netsentinel.logs.fields import MAX_PORT, Fields
from netsentinel.logs.flags import PSH
from netsentinel.logs.rows import LINK_HEADER, Origin, good_rows, new_rows, protocol_number, set_icmp_ports, set_volume

NEEDS = (
    "starttime",
    "dur",
    "proto",
    "srcaddr",
    "sport",
    "dstaddr",
    "dport",
    "state",
    "totpkts",
    "totbytes",
    "srcbytes",
)
COLUMNS = (*NEEDS, "srcpkts")
ADVICE = "use ra -n -u -Zb -c , -s stime dur proto saddr sport daddr dport state pkts spkts bytes sbytes"

FLAGS = {"F": FIN, "S": SYN, "R": RST, "P": PSH, "A": ACK}
# Without -Zb a state is a word. These are the flags that it implies.
STATES = {"REQ": "S_", "INT": "S_", "ACC": "S_SA", "RST": "SRPA_SPA"}
SESSION = "SPA_SPA"
NOT_IP = ("man", "arp", "rarp", "llc", "ipx/spx", "lldp", "loop")  # man is Argus's report on itself


def _flags(state: str) -> int:
    """The source's in the low byte, and the destination's in the next."""
    sides = (state if "_" in state else STATES.get(state, SESSION)).split("_")[:2]
    return sum(flag << 8 * side for side in (ORIG, RESP) for letter, flag in FLAGS.items() if letter in sides[side])


@functools.lru_cache(MAX_PORT)
def _port(word: str) -> int | None:
    if re.fullmatch("[0-9]{1,5}|0x[0-9a-fA-F]{1,4}", word):
        port = int(word, 16 if "x" in word else 10)
        return port if port <= MAX_PORT else None
    try:
        return socket.getservbyname(word)
    except (OSError, ValueError):
        return None


def _is_not_ip(proto: str) -> bool:
    return proto in NOT_IP or (proto.isdecimal() and int(proto) > 255)  # an Ethernet type


def flows(fields: Fields) -> Iterator[Array]:
    fields.reject(fields.words("proto", _is_not_ip, default=0) == 1, "not IP")
    protocols = fields.words("proto", protocol_number)
    start = fields.times("starttime")
    rows = new_rows(fields, Origin.ARGUS, "srcaddr", "dstaddr")
    conn, ends = rows["conn"], rows["conn"]["ends"]
    conn["start"], conn["duration"], ends["proto"] = start, fields.durations("dur"), protocols
    sport, dport = fields.words("sport", _port, default=0), fields.words("dport", _port, default=0)
    ends["src_port"], ends["dst_port"] = sport, dport
    set_icmp_ports(ends, sport & 0xFF, np.where(protocols == ICMP, sport >> 8, dport * (protocols == ICMPV6) & 0xFF))
    _share_out(fields, rows)
    flags = fields.words("state", _flags, default=0)
    refused = (fields.words("state", lambda word: word == "RST", default=0) == 1) & (conn["packets"] == 1).all(axis=1)
    flags[refused] = _flags("S_RA")
    rows["flags"][:, ORIG], rows["flags"][:, RESP] = flags & 0xFF, (flags >> 8) * (conn["packets"][:, RESP] > 0)
    yield good_rows(rows, fields)


def _share_out(fields: Fields, rows: Array) -> None:
    """Without `SrcPkts`, the packets of a flow in which both sides sent are halved."""
    packets, total, sent = (fields.counts(name) for name in ("totpkts", "totbytes", "srcbytes"))
    stated = fields.counts("srcpkts", default=-1)
    fields.reject((sent > total) | (stated > packets), "more from the source than in all")
    replies = np.select([stated >= 0, sent == total, sent == 0], [packets - stated, 0, packets], packets // 2)
    set_volume(rows, ORIG, packets - replies, sent, LINK_HEADER)
    set_volume(rows, RESP, replies, total - sent, LINK_HEADER)
