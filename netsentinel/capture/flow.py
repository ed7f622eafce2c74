"""One live flow: its record, its direction and its history, with the meaning that Zeek gives them."""

import numpy as np

from netsentinel.capture.packets import ACK, SYN
from netsentinel.compiled import Record, helper, record_type
from netsentinel.flows.events import BROADCAST_ADDRESS, is_group, reverse
from netsentinel.flows.records import CONNECTION, MAX_HISTORY, ORIG, RESP, TCP, UDP

# One direction of a TCP connection. Offsets count from the initial sequence number, and do not wrap.
SIDE = record_type(
    sent_to="i8",  # the offset past everything that it sent
    acked_to="i8",
    whole_to="i8",  # nothing before this offset is missing from the capture
    island_from="i8",  # data that arrived ahead of a hole
    island_to="i8",
    initial="u4",
    last_seq=("u4", 3),  # of its last SYN, FIN and RST: a repeat adds no letter
    repeats=("i4", 3),  # its retransmissions, zero windows and gaps
    state="u1",
    prior_state="u1",
    sent_fin="?",
)

FLOW = record_type(
    conn=CONNECTION,
    sides=(SIDE, 2),
    history_length="u1",
    queue="u1",
    slices="u1",  # events so far, up to 2
    tunnel_changes="u1",
    tunnel="u2",  # of its last packet
    reported_closed="?",
    chain="u4",  # the next flow in its hash bucket, or the next free one
    bucket="u4",
    earlier="u4",  # neighbours in its queue
    later="u4",
    follower="u4",  # one that joined the queue a little later, and its bucket: only a hint of what to fetch next
    follower_bucket="u4",
    due="i8",  # when its slice ends or, if it is idle, when it expires
    first_clock="i8",
    counted_clock="i8",  # its last packet that counts for duration and timeouts
    closing="i8",  # when it ends, once a TCP close is complete; else zero
    slice_clock="i8",
    slice_ts="i8",
    slice_span="i8",
    slice_packets=("i8", 2),
    slice_bytes=("i8", 2),
)

FLIP_MARK, DATA_LETTER, LIMIT_LETTER = b"^DX"
MAX_TUNNEL_CHANGES = 5
LOWER_CASE = 0x20

# Zeek's `likely_server_ports` with its default scripts loaded.
TCP_SERVERS = np.isin(np.arange(65_536), [
    21, 22, 25, 53, 79, 80, 81, 88, 135, 139, 143, 389, 443, 445, 465, 502, 514, 563, 585, 587, 614, 631, 636, 989,
    990, 992, 993, 995, 1080, 1434, 1883, 2811, 3128, 3268, 3306, 3389, 5222, 5223, 5269, 5432, 6379, 6666, 6667,
    6668, 6669, 8000, 8080, 8888, 20000,
])  # fmt: skip
UDP_SERVERS = np.isin(np.arange(65_536), [
    53, 67, 88, 123, 137, 161, 162, 389, 443, 514, 1812, 2123, 2152, 3389, 3544, 4011, 4754, 4789, 5060, 5072, 5353,
    5355, 6081, 20000,
])  # fmt: skip


@helper
def _cased(letter: int, direction: int) -> int:
    return letter | LOWER_CASE if direction == RESP else letter


@helper
def has_letter(flow: Record, letter: int, direction: int) -> bool:
    return flow.conn.letters >> (_cased(letter, direction) & 63) & 1 != 0


@helper
def add_letter(flow: Record, letter: int, direction: int) -> None:
    flow.conn.letters |= 1 << (_cased(letter, direction) & 63)
    if flow.history_length < MAX_HISTORY:
        flow.conn.history[flow.history_length] = _cased(letter, direction)
        flow.history_length += 1


@helper
def add_letter_once(flow: Record, letter: int, direction: int) -> None:
    if not has_letter(flow, letter, direction):
        add_letter(flow, letter, direction)


@helper
def flip(flow: Record) -> None:
    """Swap originator and responder, with what each has sent."""
    conn = flow.conn
    reverse(conn.ends)
    for pair in (conn.packets, conn.ip_bytes, conn.payload_bytes, flow.slice_packets, flow.slice_bytes):
        pair[ORIG], pair[RESP] = pair[RESP], pair[ORIG]
    add_letter(flow, FLIP_MARK, ORIG)


@helper
def starts_flipped(packet: Record) -> bool:
    """Whether a flow's first packet looks like the server's."""
    ends = packet.ends
    if ends.dst_hi == 0 and ends.dst_lo == BROADCAST_ADDRESS:
        return False
    if ends.proto == UDP:
        return UDP_SERVERS[ends.src_port] and not UDP_SERVERS[ends.dst_port]
    if ends.proto != TCP or packet.flags & (SYN | ACK) == SYN or not TCP_SERVERS[ends.src_port]:
        return False
    return not TCP_SERVERS[ends.dst_port] or (not packet.flags & SYN and ends.src_port < ends.dst_port)


@helper
def follow_tunnel(flow: Record, packet: Record) -> None:
    if packet.tunnel != flow.tunnel:
        flow.tunnel = packet.tunnel
        if flow.tunnel_changes == MAX_TUNNEL_CHANGES:
            add_letter_once(flow, LIMIT_LETTER, ORIG)
        else:
            flow.tunnel_changes += 1


@helper
def follow_datagram(flow: Record, packet: Record, direction: int) -> int:
    """Take in a packet of any protocol but TCP. Return its direction, which it may have changed."""
    conn = flow.conn
    if conn.ends.proto == UDP:
        first_message = not conn.letters
        add_letter_once(flow, DATA_LETTER, direction)
        if first_message and packet.from_server and not is_group(packet.ends.dst_hi, packet.ends.dst_lo):
            flip(flow)
            direction = RESP
    conn.payload_bytes[direction] += packet.payload_bytes
    return direction
