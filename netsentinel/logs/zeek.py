"""Zeek's conn, dns, ssl and http logs, as columns or as JSON."""

import functools
import string
from collections.abc import Iterator

import numpy as np

from netsentinel.compiled import Array
from netsentinel.flows.events import CARRIER_SERVICE, FLIPPED
from netsentinel.flows.names import DNS_PORT, MAX_NAME, Kind
from netsentinel.flows.records import ICMP, ICMPV6, MAX_UID, ORIG, RESP, Locality, State, letter_bits
from netsentinel.logs.fields import MAX_PORT, Fields
from netsentinel.logs.names import Seen, host_names
from netsentinel.logs.rows import UNKNOWN_TRANSPORT, Origin, good_rows, new_rows, protocol_number

ENDS = ("ts", "id.orig_h", "id.orig_p", "id.resp_h", "id.resp_p")
CONN_NEEDS = (*ENDS, "proto", "conn_state")
COLUMNS = (
    *CONN_NEEDS, "uid", "duration", "history", "orig_pkts", "resp_pkts", "orig_ip_bytes", "resp_ip_bytes", "resp_bytes",
    "ip_proto", "local_orig", "local_resp", "query", "qtype", "rtt", "answers", "server_name", "host", "trans_depth",
    "service",
)  # fmt: skip
INTERIM_LOGS = ("conn_long", "open_conn")  # packages write these for connections that conn.log will have too
# The flows inside have rows of their own. Zeek's other tunnels are conversations, and may be nothing but signalling.
CARRIERS = frozenset({CARRIER_SERVICE, "vxlan", "geneve"})

STATES = {state.name: state.value for state in State}
TRUTHS = {"t": 1, "true": 1, "f": 0, "false": 0}
ORIG_LETTERS, RESP_LETTERS = letter_bits(string.ascii_uppercase), letter_bits(string.ascii_lowercase)
HISTORY_LETTERS = frozenset(string.ascii_letters + "^")


@functools.lru_cache(16_384)
def _history(word: str) -> int | None:
    return letter_bits(word) if HISTORY_LETTERS.issuperset(word) else None


def connections(fields: Fields) -> Iterator[Array]:
    start = fields.times("ts")
    rows = new_rows(fields, Origin.ZEEK, "id.orig_h", "id.resp_h")
    conn = rows["conn"]
    conn["start"], conn["duration"] = start, fields.durations("duration")
    conn["ends"]["src_port"] = fields.counts("id.orig_p", most=MAX_PORT)
    conn["ends"]["dst_port"] = fields.counts("id.resp_p", most=MAX_PORT)
    conn["ends"]["proto"] = _protocols(fields, conn["ends"])
    conn["state"] = fields.words("conn_state", lambda word: STATES.get(word.upper()))
    conn["letters"] = fields.words("history", _history, default=0)
    conn["ip_bytes"][:, ORIG] = fields.counts("orig_ip_bytes", default=0)
    conn["ip_bytes"][:, RESP] = fields.counts("resp_ip_bytes", default=0)
    _count_packets(fields, rows)
    rows["uid"], rows["locality"] = fields.identifiers("uid", MAX_UID), _locality(fields)
    fields.reject(fields.words("service", CARRIERS.__contains__, default=0) == 1, "only carrying a tunnel")
    yield good_rows(rows, fields)


def _protocols(fields: Fields, ends: Array) -> Array:
    named = fields.words("proto", protocol_number)
    # Older logs call ICMPv6 icmp, and have no number to tell them apart.
    named[(named == ICMP) & (ends["dst_hi"] != 0)] = ICMPV6
    if (unknown := named == UNKNOWN_TRANSPORT).any():
        numbers = fields.counts("ip_proto", default=UNKNOWN_TRANSPORT, most=MAX_PORT)  # 65535 if Zeek does not know
        named[unknown] = np.minimum(numbers[unknown], UNKNOWN_TRANSPORT)
    return named


def _count_packets(fields: Fields, rows: Array) -> None:
    conn = rows["conn"]
    sent, replies = fields.counts("orig_pkts", default=-1), fields.counts("resp_pkts", default=-1)
    if (uncounted := (sent < 0) | (replies < 0)).any():
        letters = conn["letters"]
        spoke = (letters & ORIG_LETTERS != 0) | (letters & FLIPPED == 0)
        answered = (letters & RESP_LETTERS != 0) | (fields.counts("resp_bytes", default=0, most=2**62) > 0)
        answered |= (letters == 0) & ~np.isin(conn["state"], [State.OTH, State.S0, State.SH, State.RSTOS0])
        sent, replies = np.where(uncounted, spoke, sent), np.where(uncounted, answered, replies)
        rows["uncounted"] = uncounted
    conn["packets"][:, ORIG], conn["packets"][:, RESP] = sent, replies


def _locality(fields: Fields) -> Array:
    orig, resp = (
        fields.words(name, lambda word: TRUTHS.get(word.lower()), default=-1) for name in ("local_orig", "local_resp")
    )
    return np.where((orig | resp) < 0, 0, Locality.KNOWN.value + orig * Locality.SRC.value + resp * Locality.DST.value)


def _seen(fields: Fields, texts: Array) -> Seen:
    return Seen(fields, fields.times("ts"), "id.orig_h", "id.resp_h", fields.counts("id.orig_p", most=MAX_PORT), texts)


def dns(fields: Fields) -> Iterator[Array]:
    """A row is a query with its response."""
    seen = _seen(fields, fields.texts("query", MAX_NAME))
    unicast = fields.counts("id.resp_p", most=MAX_PORT) == DNS_PORT
    seen.names["query_type"] = types = fields.counts("qtype", default=0, most=MAX_PORT)
    delays = fields.durations("rtt")
    yield seen.queries(unicast & (types > 0))
    yield seen.answers("answers", unicast, delays)


def tls(fields: Fields) -> Iterator[Array]:
    yield _seen(fields, fields.texts("server_name", MAX_NAME)).servers(Kind.TLS)


def http(fields: Fields) -> Iterator[Array]:
    yield _seen(fields, host_names(fields, "host")).servers(Kind.HTTP)
