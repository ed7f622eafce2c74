"""Suricata's EVE events."""

import re
from collections.abc import Iterator

import numpy as np

from netsentinel.compiled import Array
from netsentinel.flows.names import DNS_PORT, MAX_NAME, Kind
from netsentinel.flows.records import MAX_UID, ORIG, RESP
from netsentinel.logs.fields import MAX_DURATION, MAX_PORT, Fields
from netsentinel.logs.names import QUERY_TYPES, Seen, host_names
from netsentinel.logs.rows import LINK_HEADER, Origin, good_rows, new_rows, protocol_number, set_icmp_ports, set_volume

KEYS = (
    "event_type", "timestamp", "flow_id", "vlan", "proto", "src_ip", "src_port", "dest_ip", "dest_port", "icmp_type",
    "icmp_code", "flow.start", "flow.end", "flow.state", "flow.pkts_toserver", "flow.pkts_toclient",
    "flow.bytes_toserver", "flow.bytes_toclient", "netflow.start", "netflow.end", "netflow.pkts", "netflow.bytes",
    "tcp.tcp_flags", "tcp.tcp_flags_ts", "tcp.tcp_flags_tc", "alert.signature", "dns.type", "dns.rrname", "dns.rrtype",
    "dns.answers", "tls.sni", "http.hostname",
)  # fmt: skip
# How the first and third versions of DNS events, and grouped answers, spell the keys of the second.
ALIASES = {
    "dns.queries.rrname": "dns.rrname",
    "dns.queries.rrtype": "dns.rrtype",
    "dns.rdata": "dns.answers",
    "dns.grouped": "dns.answers",
}
NOT_SIGNATURES = ("SURICATA ", "NetSentinel ")  # the engine's notes on damaged traffic, and our own alerts
VLAN_TAG = 4


def _rows(fields: Fields, origin: Origin) -> Array:
    rows = new_rows(fields, origin, "src_ip", "dest_ip")
    ends = rows["conn"]["ends"]
    ends["proto"] = fields.words("proto", protocol_number)
    ends["src_port"], ends["dst_port"] = (fields.counts(name, 0, MAX_PORT) for name in ("src_port", "dest_port"))
    set_icmp_ports(ends, fields.counts("icmp_type", 0, 255), fields.counts("icmp_code", 0, 255))
    return rows


def _flow_rows(fields: Fields, origin: Origin, key: str) -> tuple[Array, Array]:
    """With the length of each one's link header."""
    rows = _rows(fields, origin)
    start, end = fields.times(f"{key}.start"), fields.times(f"{key}.end")
    fields.reject(end - start > MAX_DURATION, f"bad {key}.end")
    rows["conn"]["start"], rows["conn"]["duration"] = start, np.maximum(end - start, 0)
    rows["uid"] = fields.identifiers("flow_id", MAX_UID)
    return rows, LINK_HEADER + VLAN_TAG * fields.words("vlan", lambda tags: len(re.findall(r"\d+", tags)), default=0)


def _flags(fields: Fields, name: str) -> Array:
    return fields.words(name, lambda word: int(word, 16) if re.fullmatch("[0-9a-fA-F]{2}", word) else None, default=0)


def flows(fields: Fields) -> Iterator[Array]:
    rows, link_header = _flow_rows(fields, Origin.EVE_FLOW, "flow")
    for side, way, short in ((ORIG, "toserver", "ts"), (RESP, "toclient", "tc")):
        set_volume(rows, side, fields.counts(f"flow.pkts_{way}"), fields.counts(f"flow.bytes_{way}"), link_header)
        rows["flags"][:, side] = _flags(fields, f"tcp.tcp_flags_{short}")
    # An ICMP error counts as a packet of the flow that it quotes, but leaves that flow new.
    rows["one_way"] = fields.words("flow.state", lambda state: state == "new", default=0)
    yield good_rows(rows, fields)


def netflows(fields: Fields) -> Iterator[Array]:
    rows, link_header = _flow_rows(fields, Origin.EVE_NETFLOW, "netflow")
    set_volume(rows, ORIG, fields.counts("netflow.pkts"), fields.counts("netflow.bytes"), link_header)
    rows["flags"][:, ORIG] = _flags(fields, "tcp.tcp_flags")
    yield good_rows(rows, fields)


def alerts(fields: Fields) -> Iterator[Array]:
    fields = fields.where(fields.words("alert.signature", lambda text: text.startswith(NOT_SIGNATURES), 0) == 0)
    rows = _rows(fields, Origin.ALERT)
    rows["conn"]["start"] = fields.times("timestamp")
    yield good_rows(rows, fields)


def _seen(fields: Fields, texts: Array, client: str = "src", server: str = "dest") -> Seen:
    ports = fields.counts(f"{client}_port", 0, MAX_PORT)
    return Seen(fields, fields.times("timestamp"), f"{client}_ip", f"{server}_ip", ports, texts)


def dns(fields: Fields) -> Iterator[Array]:
    """Versions differ on which end is the source of an answer."""
    to_server = fields.counts("dest_port", 0, MAX_PORT) == DNS_PORT
    from_server = ~to_server & (fields.counts("src_port", 0, MAX_PORT) == DNS_PORT)
    for chosen, ends in ((to_server, ("src", "dest")), (from_server, ("dest", "src"))):
        if len(some := fields.where(chosen & fields.good)):
            seen = _seen(some, some.texts("dns.rrname", MAX_NAME), *ends)
            seen.names["query_type"] = some.words("dns.rrtype", _query_type, default=0)
            asked = some.words("dns.type", lambda word: word in ("query", "request")) == 1
            yield seen.queries(asked)
            yield seen.answers("dns.answers", ~asked, np.zeros(len(some), np.int64))


def _query_type(word: str) -> int:
    return int(word) & MAX_PORT if word.isdecimal() else QUERY_TYPES.get(word, 0)


def tls(fields: Fields) -> Iterator[Array]:
    yield _seen(fields, fields.texts("tls.sni", MAX_NAME)).servers(Kind.TLS)


def http(fields: Fields) -> Iterator[Array]:
    yield _seen(fields, host_names(fields, "http.hostname")).servers(Kind.HTTP)
