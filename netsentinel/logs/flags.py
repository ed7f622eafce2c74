"""Zeek's direction, state and history, as far as they follow from the TCP flags and counts that other tools log."""

import numpy as np

from netsentinel.capture.flow import starts_flipped
from netsentinel.capture.packets import ACK, FIN, RST, SYN
from netsentinel.compiled import Array, Record, copy_record, helper, kernel, record, record_type
from netsentinel.flows.events import FLIPPED, reverse
from netsentinel.flows.records import ENDPOINTS, ORIG, RESP, TCP, UDP, State, letter_bits
from netsentinel.logs.rows import Origin

PSH = 0x08
BARE_SEGMENT = 46  # IP bytes: TCP without options or payload, padded to Ethernet's shortest frame
MAX_TRIES = 3
SHORTEST_ERROR = 56  # IP bytes: ICMP that quotes an empty datagram
FIRST_PACKET = record_type(ends=ENDPOINTS, flags="u1")


def _letters(flags: int, side: int) -> int:
    """An originator that acknowledges a SYN goes on to send more; without that, its SYN was a SYN-ACK."""
    letters = "".join(letter for flag, letter in ((FIN, "F"), (RST, "R"), (PSH, "D")) if flags & flag)
    if flags & SYN:
        letters += "H" if side == RESP else "SA" if flags & ACK else "S"
    elif flags & ACK and not flags & (FIN | RST):
        letters += "A"
    return letter_bits(letters.lower() if side == RESP else letters)


LETTERS = np.array([[_letters(flags, side) for flags in range(256)] for side in (ORIG, RESP)])
STRAY_SYN_ACK = letter_bits("H")


@helper
def _is_bare(conn: Record, side: int) -> bool:
    return 0 < conn.packets[side] <= MAX_TRIES and conn.ip_bytes[side] <= BARE_SEGMENT * conn.packets[side]


@helper
def _is_lone_syn_ack(row: Record) -> bool:
    return row.flags[ORIG] == SYN | ACK and not row.conn.packets[RESP]


@helper
def _met_errors(row: Record) -> bool:
    """Netflow has no state to tell an ICMP error from an answer, but an empty probe's error has a known size."""
    conn = row.conn
    quoted = conn.ip_bytes[RESP] == SHORTEST_ERROR * conn.packets[RESP]
    return row.origin == Origin.EVE_NETFLOW and quoted and _is_bare(conn, ORIG)


@helper
def _flip(row: Record) -> None:
    conn = row.conn
    reverse(conn.ends)
    for pair in (conn.packets, conn.ip_bytes):
        pair[ORIG], pair[RESP] = pair[RESP], pair[ORIG]
    row.flags[ORIG], row.flags[RESP] = row.flags[RESP], row.flags[ORIG]
    conn.letters = FLIPPED


@helper
def _infer_tcp(row: Record) -> None:
    conn, sent, replied = row.conn, row.flags[ORIG], row.flags[RESP]
    if _is_lone_syn_ack(row):
        conn.letters |= STRAY_SYN_ACK
    else:
        conn.letters |= LETTERS[ORIG, sent] | LETTERS[RESP, replied]
    if sent & SYN and not replied:
        conn.state = State.S0.value
    elif not sent | replied and _is_bare(conn, ORIG) and _is_bare(conn, RESP):
        conn.state = State.RSTRH.value  # Suricata logs no flags without a SYN, and this is how a FIN scan looks


@kernel
def _infer(rows: Array, first: Record) -> None:
    for index in range(len(rows)):
        row = rows[index]
        conn = row.conn
        if row.origin == Origin.ZEEK:
            continue
        if conn.ends.proto == UDP and (row.one_way or _met_errors(row)):
            conn.packets[RESP] = conn.ip_bytes[RESP] = 0
        copy_record(first.ends, conn.ends)
        first.flags = SYN if row.flags[ORIG] & SYN and not _is_lone_syn_ack(row) else row.flags[ORIG]
        if not conn.packets[ORIG]:
            conn.letters = FLIPPED  # the tool has flipped it already
        elif starts_flipped(first):
            _flip(row)
        if conn.ends.proto == TCP:
            _infer_tcp(row)
        elif conn.ends.proto == UDP:
            conn.state = State.SF.value if conn.packets[RESP] else State.S0.value


def infer_histories(rows: Array) -> None:
    _infer(rows, record(FIRST_PACKET))
