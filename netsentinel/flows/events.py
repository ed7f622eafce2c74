"""From a connection to its events: who acted, and what came of it. Captures and logs share this."""

import numpy as np

from netsentinel.compiled import Record, copy_record, helper
from netsentinel.flows.records import (
    ICMP,
    ICMPV6,
    IPV4_PREFIX,
    ORIG,
    RESP,
    TCP,
    UDP,
    Outcome,
    State,
    Trait,
    letter_bits,
)

FLIPPED = letter_bits("^")
SYN = letter_bits("S")
HANDSHAKE = letter_bits("Hh")
WENT_ON = letter_bits("AD")
ACCEPTED = letter_bits("h")
RESET = letter_bits("r")
TOOK_PART = letter_bits("hadf")
PAYLOAD = letter_bits("Dd")
UNCOUNTED = letter_bits("C")  # the originator did send, but Zeek disbelieved the checksums
CARRIER = letter_bits("@")  # no letter of Zeek's: the flow only carried a tunnel, and so made no events
CARRIER_SERVICE = "tunnel"  # how our conn.log says so
OWN_ANSWER = letter_bits("HR")
ANSWERS_ONLY = letter_bits("^HRWhrw")
SILENT_RESPONDER = np.isin(np.arange(len(State)), [State.S0, State.SH, State.RSTOS0])
ICMP_REQUESTS = np.isin(np.arange(256), [8, 13, 15, 17])
ICMPV6_REQUESTS = np.isin(np.arange(256), [128, 139])
MAX_UNACKNOWLEDGED = 10  # TCP's first window: a sender that gets further is being answered
FIRST_CLIENT_PORT = 1024
IPV4_UDP_HEADERS, IPV6_UDP_HEADERS = 28, 48
BROADCAST_ADDRESS = IPV4_PREFIX | 0xFFFFFFFF


@helper
def is_ipv4(hi: int, lo: int) -> bool:
    return hi == 0 and lo >> 32 == IPV4_PREFIX >> 32


@helper
def is_group(hi: int, lo: int) -> bool:
    """Whether an address is multicast, or everybody's."""
    if is_ipv4(hi, lo):
        return lo >> 28 & 0xF == 0xE or lo == BROADCAST_ADDRESS
    return hi >> 56 & 0xFF == 0xFF


@helper
def reverse(ends: Record) -> None:
    ends.src_hi, ends.dst_hi = ends.dst_hi, ends.src_hi
    ends.src_lo, ends.dst_lo = ends.dst_lo, ends.src_lo
    ends.src_port, ends.dst_port = ends.dst_port, ends.src_port


@helper
def _tcp_outcome(conn: Record) -> int:
    letters = conn.letters
    if letters & SYN and letters & WENT_ON:
        return Outcome.COMPLETED.value  # even on a tap that misses the answers
    if letters & PAYLOAD and not letters & RESET and conn.packets[ORIG] > MAX_UNACKNOWLEDGED:
        return Outcome.COMPLETED.value
    if letters & SYN and letters & ACCEPTED:
        return Outcome.HALF_OPEN.value
    if letters & (FLIPPED | OWN_ANSWER) and not letters & ~ANSWERS_ONLY:
        return Outcome.REPLY.value
    if conn.state == State.REJ or ((conn.state == State.RSTRH or letters & RESET) and not letters & TOOK_PART):
        return Outcome.REFUSED.value
    if SILENT_RESPONDER[conn.state] or (conn.packets[ORIG] and not conn.packets[RESP]):
        return Outcome.UNANSWERED.value
    return Outcome.COMPLETED.value


@helper
def _icmp_outcome(conn: Record) -> int:
    requests = ICMP_REQUESTS if conn.ends.proto == ICMP else ICMPV6_REQUESTS
    if conn.packets[RESP]:
        return Outcome.COMPLETED.value
    return Outcome.UNANSWERED.value if requests[conn.ends.src_port & 0xFF] else Outcome.REPLY.value


@helper
def _responder_sent_data(conn: Record) -> bool:
    """Zeek's history has a D for an empty datagram too. A log without sizes gets the benefit of the doubt."""
    headers = IPV4_UDP_HEADERS if is_ipv4(conn.ends.src_hi, conn.ends.src_lo) else IPV6_UDP_HEADERS
    return conn.ends.proto == UDP and not 0 < conn.ip_bytes[RESP] <= headers * conn.packets[RESP]


@helper
def _outcome(conn: Record, turned: bool) -> int:
    proto = conn.ends.proto
    if proto == TCP:
        return _tcp_outcome(conn)
    if proto in (ICMP, ICMPV6):
        return _icmp_outcome(conn)
    if turned:  # from a server's port: a response if it carries anything and goes to a client, else a probe in disguise
        to_client = conn.ends.src_port >= FIRST_CLIENT_PORT or conn.ends.src_port == conn.ends.dst_port
        return Outcome.REPLY.value if _responder_sent_data(conn) and to_client else Outcome.UNANSWERED.value
    answered = conn.state != State.S0 if proto == UDP else conn.packets[RESP] > 0
    return Outcome.COMPLETED.value if answered else Outcome.UNANSWERED.value


@helper
def _is_midstream(conn: Record) -> bool:
    if conn.ends.proto != TCP:
        return False
    return not conn.letters & (SYN | HANDSHAKE) if conn.letters else conn.state == State.OTH


@helper
def describe(event: Record, conn: Record) -> None:
    """Fill in who is acting on whom. The event's four counts are given originator first.

    Zeek makes the victim of a reflected flood the originator, since the packets come from a server's port.
    Detection needs the sender, so such a flow is turned back.
    """
    copy_record(event.ends, conn.ends)
    event.flow = conn.id
    event.start = conn.start
    event.turned = conn.letters & FLIPPED != 0 and conn.letters & UNCOUNTED == 0 and conn.packets[ORIG] == 0
    if event.turned:
        reverse(event.ends)
        event.packets, event.reply_packets = event.reply_packets, event.packets
        event.bytes, event.reply_bytes = event.reply_bytes, event.bytes
    event.traits = Trait.MIDSTREAM.value if _is_midstream(conn) else 0
    to_group = is_group(event.ends.dst_hi, event.ends.dst_lo)
    event.outcome = Outcome.BROADCAST.value if to_group else _outcome(conn, event.turned)
