"""conn.log. A kernel spells the rows: a CSV library takes several times as long, and a flood has millions."""

from collections.abc import Iterator
from typing import BinaryIO

import numpy as np

from netsentinel.compiled import Array, Record, helper, kernel, widen
from netsentinel.flows.community_id import community_ids
from netsentinel.flows.events import CARRIER, CARRIER_SERVICE
from netsentinel.flows.records import ORIG, PROTOCOL_NAMES, RESP, SCTP, State
from netsentinel.flows.text import (
    DOT,
    NEWLINE,
    ascii_array,
    put_address,
    put_byte,
    put_digits,
    put_number,
    put_text,
    put_uid,
)
from netsentinel.outputs import zeek
from netsentinel.support.times import SECOND

COLUMNS = {
    "ts": "time", "uid": "string", "id.orig_h": "addr", "id.orig_p": "port", "id.resp_h": "addr", "id.resp_p": "port",
    "proto": "enum", "service": "string", "duration": "interval", "orig_bytes": "count", "resp_bytes": "count",
    "conn_state": "string", "local_orig": "bool", "local_resp": "bool", "missed_bytes": "count", "history": "string",
    "orig_pkts": "count", "orig_ip_bytes": "count", "resp_pkts": "count", "resp_ip_bytes": "count",
    "tunnel_parents": "set[string]", "ip_proto": "count", "community_id": "string",
}  # fmt: skip
MAX_ROW = 512  # every field at its longest comes to 425
ROWS_AT_ONCE = 2048  # their text is still in the processor's cache when it is written

TAB = ord("\t")
UNSET = ascii_array("-\t")
TUNNEL = ascii_array(CARRIER_SERVICE)


def _padded(words: list[str]) -> Array:
    return np.array(words, "S").view(np.uint8).reshape(len(words), -1)


PROTOCOLS = _padded([PROTOCOL_NAMES.get(number, "unknown_transport") for number in range(256)])
STATES = _padded([state.name for state in State])


@helper
def _number_field(out: Array, at: int, number: int) -> int:
    return put_byte(out, put_number(out, at, number), TAB)


@helper
def _time_field(out: Array, at: int, time: int) -> int:
    at = put_byte(out, put_number(out, at, time // SECOND), DOT)
    return put_byte(out, put_digits(out, at, time, 6, 10), TAB)


@helper
def _text_field(out: Array, at: int, text: Array) -> int:
    return put_byte(out, put_text(out, at, text), TAB)


@helper
def _unset_fields(out: Array, at: int, count: int) -> int:
    for _ in range(count):
        at = put_text(out, at, UNSET)
    return at


@helper
def _endpoint_fields(out: Array, at: int, hi: int, lo: int, port: int) -> int:
    return _number_field(out, put_byte(out, put_address(out, at, hi, lo), TAB), port)


@helper
def _row(out: Array, at: int, conn: Record, community_id: Array) -> int:
    ends = conn.ends
    has_ports = ends.proto != SCTP  # to Zeek
    at = _time_field(out, at, conn.start)
    at = put_byte(out, put_uid(out, at, conn.id, conn.start), TAB)
    at = _endpoint_fields(out, at, ends.src_hi, ends.src_lo, widen(ends.src_port) * has_ports)
    at = _endpoint_fields(out, at, ends.dst_hi, ends.dst_lo, widen(ends.dst_port) * has_ports)
    at = _text_field(out, at, PROTOCOLS[ends.proto])
    at = _text_field(out, at, TUNNEL) if conn.letters & CARRIER else _unset_fields(out, at, 1)
    if conn.duration:
        at = _time_field(out, at, conn.duration)
        at = _number_field(out, _number_field(out, at, conn.payload_bytes[ORIG]), conn.payload_bytes[RESP])
    else:
        at = _unset_fields(out, at, 3)
    at = _text_field(out, at, STATES[conn.state])
    at = _unset_fields(out, at, 2)  # local_orig, local_resp
    at = _number_field(out, at, conn.missed_bytes)
    at = _text_field(out, at, conn.history) if conn.letters else _unset_fields(out, at, 1)
    for direction in range(2):
        at = _number_field(out, _number_field(out, at, conn.packets[direction]), conn.ip_bytes[direction])
    at = _unset_fields(out, at, 1)  # tunnel_parents
    at = _number_field(out, at, widen(ends.proto))
    return put_byte(out, put_text(out, at, community_id), NEWLINE)


@kernel
def _rows(connections: Array, ids: Array, out: Array) -> int:
    at = 0
    for row in range(len(connections)):
        at = _row(out, at, connections[row], ids[row])
    return at


class Rows:
    def __init__(self) -> None:
        self._text = np.empty(ROWS_AT_ONCE * MAX_ROW, np.uint8)

    def spell(self, connections: Array) -> Iterator[memoryview]:
        """Each piece of text is overwritten by the next."""
        for first in range(0, len(connections), ROWS_AT_ONCE):
            some = connections[first : first + ROWS_AT_ONCE]
            yield self._text[: _rows(some, community_ids(some), self._text)].data


class ConnLog:
    def __init__(self, file: BinaryIO) -> None:
        self._file, self._rows = file, Rows()

    def write(self, connections: Array) -> None:
        if len(connections) and not self._file.tell():
            self._file.write(zeek.header("conn", COLUMNS, int(connections[0]["start"])))
        self._file.writelines(self._rows.spell(connections))

    def close(self, time: int) -> None:
        self._file.write(zeek.footer(time))
