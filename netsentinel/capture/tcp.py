"""TCP as Zeek follows it: each side's state, the history letters, byte counts and `conn_state`."""

import numpy as np

from netsentinel.capture.flow import DATA_LETTER, add_letter, add_letter_once, flip, has_letter
from netsentinel.capture.packets import ACK, FIN, RST, SYN
from netsentinel.compiled import Record, copy_record, helper, widen
from netsentinel.flows.records import ORIG, RESP, State, letter_bits
from netsentinel.support.times import SECOND

INACTIVE, PARTIAL, SYN_SENT, SYN_ACK_SENT, ESTABLISHED, CLOSED, RESET = range(7)
LAST_SYN, LAST_FIN, LAST_RST = range(3)  # in `SIDE.last_seq`
RETRANSMISSION, ZERO_WINDOW, GAP = range(3)  # in `SIDE.repeats`
REPEAT_LETTERS = tuple(b"TWG")
SYN_LETTER, SYN_ACK_LETTER, ACK_LETTER, FIN_LETTER, RST_LETTER, FIN_RST_LETTER, MIXED_LETTER = b"SHAFRIQ"
LONE_SYN_ACK = letter_bits("H")
NOT_BEFORE_ABORT = letter_bits("HAFGIQ")
LINGER = 5 * SECOND  # after a close
MAX_CONTROL_JUMP = 1 << 20  # a SYN or RST further from the stream than this is ignored


@helper
def _offset(side: Record, seq: int, near: int) -> int:
    """The offset of a sequence number, taken to lie within 2 GiB of the offset `near`."""
    return near + widen(np.int32(widen(seq) - widen(side.initial) - near))


@helper
def _enter(side: Record, state: int) -> None:
    if side.state != state:
        side.prior_state, side.state = side.state, state


@helper
def _begin_sequence(side: Record, packet: Record) -> None:
    side.initial = widen(packet.seq) - (0 if packet.flags & SYN else 1)
    side.sent_to = side.whole_to = 1
    side.acked_to = side.island_from = side.island_to = 0


@helper
def _note_repeat(flow: Record, direction: int, kind: int) -> None:
    """These letters appear at a side's 1st, 10th, 100th... occurrence."""
    repeats = flow.sides[direction].repeats
    repeats[kind] += 1
    rest = widen(repeats[kind])
    while rest >= 10 and rest % 10 == 0:
        rest //= 10
    if rest == 1:
        add_letter(flow, REPEAT_LETTERS[kind], direction)


@helper
def _note_control(flow: Record, direction: int, letter: int, kind: int, seq: int) -> None:
    """S, H, F and R repeat only with another sequence number."""
    side = flow.sides[direction]
    seen = has_letter(flow, letter, direction)
    if kind == LAST_SYN:
        seen = has_letter(flow, SYN_LETTER, direction) or has_letter(flow, SYN_ACK_LETTER, direction)
    if not seen or side.last_seq[kind] != seq & 0xFFFFFFFF:
        add_letter(flow, letter, direction)
    side.last_seq[kind] = seq


@helper
def _note_class(flow: Record, packet: Record, direction: int) -> None:
    control, seq = packet.flags & (SYN | FIN | RST), widen(packet.seq)
    if control == 0:
        if packet.payload_bytes or packet.flags & ACK:
            add_letter_once(flow, DATA_LETTER if packet.payload_bytes else ACK_LETTER, direction)
    elif control == SYN:
        _note_control(flow, direction, SYN_ACK_LETTER if packet.flags & ACK else SYN_LETTER, LAST_SYN, seq)
    elif control == FIN:
        _note_control(flow, direction, FIN_LETTER, LAST_FIN, seq + packet.payload_bytes)
    elif control == RST:
        _note_control(flow, direction, RST_LETTER, LAST_RST, seq)
    else:
        add_letter_once(flow, FIN_RST_LETTER if control & FIN and control & RST else MIXED_LETTER, direction)


@helper
def _note_data(side: Record, begin: int, end: int) -> None:
    """Follow what the capture holds of a stream. Of several islands, only the outer edges are kept."""
    if begin <= side.whole_to:
        side.whole_to = max(side.whole_to, end)
    elif side.island_to > side.whole_to:
        side.island_from, side.island_to = min(side.island_from, begin), max(side.island_to, end)
    else:
        side.island_from, side.island_to = begin, end
    if side.island_from <= side.whole_to:
        side.whole_to = max(side.whole_to, side.island_to)


@helper
def _advance_sequence(flow: Record, packet: Record, direction: int) -> None:
    side, flags = flow.sides[direction], packet.flags
    payload = 0 if flags & RST else packet.payload_bytes
    begin = _offset(side, packet.seq, side.sent_to) + (flags & SYN != 0)
    end = begin + payload + (flags & FIN != 0)
    if flags & (SYN | RST) and abs(end - side.sent_to) > MAX_CONTROL_JUMP:
        return
    if side.state != RESET:
        if end > side.sent_to:
            side.sent_to = end
        elif packet.payload_bytes:
            _note_repeat(flow, direction, RETRANSMISSION)
    if payload:
        _note_data(side, begin, begin + payload)
    side.sent_fin |= flags & FIN != 0


@helper
def _is_clean(side: Record) -> bool:
    return side.state == ESTABLISHED or (side.state == CLOSED and side.prior_state == ESTABLISHED)


@helper
def _acknowledge(flow: Record, packet: Record, direction: int) -> None:
    """Data that is acknowledged but was never captured is a gap."""
    peer = flow.sides[1 - direction]
    acked = _offset(peer, packet.ack, peer.acked_to)
    if packet.ack == 0 and acked - peer.acked_to > MAX_CONTROL_JUMP:
        return
    if not packet.flags & RST:
        peer.acked_to = max(peer.acked_to, acked)
    if peer.sent_fin:
        acked = min(acked, peer.sent_to - 1)
    while acked > peer.whole_to:
        hole_end = min(acked, peer.island_from) if peer.island_to > peer.whole_to else acked
        if _is_clean(peer) and _is_clean(flow.sides[direction]):
            flow.conn.missed_bytes += hole_end - peer.whole_to
            _note_repeat(flow, 1 - direction, GAP)
        _note_data(peer, peer.whole_to, hole_end)


@helper
def _leave_inactive(side: Record, peer: Record, packet: Record, direction: int) -> None:
    if packet.flags & SYN and direction == ORIG:
        _enter(side, SYN_ACK_SENT if packet.flags & ACK else SYN_SENT)
    elif packet.flags & SYN:
        _enter(side, ESTABLISHED)
        if peer.state == SYN_SENT:
            _enter(peer, ESTABLISHED)
    elif not packet.flags & (FIN | RST) and (direction == ORIG or packet.payload_bytes or peer.state != SYN_SENT):
        _enter(side, ESTABLISHED if packet.flags & ACK and peer.state == ESTABLISHED else PARTIAL)


@helper
def _change_state(side: Record, peer: Record, packet: Record, direction: int) -> None:
    flags = packet.flags
    if side.state == INACTIVE:
        _leave_inactive(side, peer, packet, direction)
    elif side.state == PARTIAL and peer.state == INACTIVE and flags & (SYN | ACK) == SYN:
        _enter(side, SYN_SENT)
    if flags & RST:
        if side.state != CLOSED or peer.state != CLOSED:
            _enter(side, RESET)
    elif flags & FIN and side.state < CLOSED:
        _enter(side, CLOSED)
        if peer.state == RESET and peer.prior_state == CLOSED:
            _enter(peer, CLOSED)


@helper
def _answers_lone_syn_ack(flow: Record, packet: Record) -> bool:
    """Whether this is the SYN that belongs before the SYN-ACK which began the flow."""
    orig, resp = flow.sides[ORIG], flow.sides[RESP]
    awaited = orig.state == SYN_ACK_SENT and resp.state == INACTIVE
    return awaited and packet.flags & (SYN | ACK) == SYN and packet.seq == resp.initial


@helper
def _flip_after_syn_ack(flow: Record, packet: Record) -> None:
    """The capture began with the server's SYN-ACK, and here is the client."""
    if not packet.flags & SYN:
        flow.history_length = flow.conn.letters = 0
    flip(flow)
    if not packet.flags & SYN:
        add_letter(flow, SYN_ACK_LETTER, RESP)
    copy_record(flow.sides[RESP], flow.sides[ORIG])
    _enter(flow.sides[RESP], ESTABLISHED)
    flow.sides[ORIG].state = flow.sides[ORIG].prior_state = INACTIVE


@helper
def follow_in_order(flow: Record, packet: Record, direction: int) -> bool:
    """Take in a segment if it is just what an established connection expects next, as most are."""
    side, peer = flow.sides[direction], flow.sides[1 - direction]
    acked = _offset(peer, packet.ack, peer.acked_to)
    letter = DATA_LETTER if packet.payload_bytes else ACK_LETTER
    if not (
        (packet.flags & (SYN | FIN | RST | ACK) == ACK) & (side.state == ESTABLISHED) & (peer.state == ESTABLISHED)
        & (_offset(side, packet.seq, side.sent_to) == side.sent_to) & (side.whole_to == side.sent_to)
        & (side.island_to <= side.whole_to) & (acked <= peer.whole_to) & (packet.ack != 0)
        & has_letter(flow, letter, direction) & (not packet.zero_window)
    ):  # fmt: skip
        return False
    side.sent_to = side.whole_to = side.sent_to + packet.payload_bytes
    peer.acked_to = max(peer.acked_to, acked)
    return True


@helper
def follow_tcp(flow: Record, packet: Record, direction: int) -> int:
    """Take in a segment. Return its direction, which it may have changed."""
    flags = packet.flags
    if direction == RESP and flow.conn.letters == LONE_SYN_ACK:
        late_syn = _answers_lone_syn_ack(flow, packet)
        if late_syn or flags & (SYN | FIN | RST | ACK) == ACK:
            _flip_after_syn_ack(flow, packet)
            direction = ORIG
    side, peer = flow.sides[direction], flow.sides[1 - direction]
    if side.state == INACTIVE or (flags & SYN and side.state < CLOSED and packet.seq != side.initial):
        _begin_sequence(side, packet)
    _note_class(flow, packet, direction)
    if packet.zero_window and not flags & RST and peer.state != CLOSED and side.state != RESET:
        _note_repeat(flow, direction, ZERO_WINDOW)
    _advance_sequence(flow, packet, direction)
    was_open = side.state < CLOSED
    _change_state(side, peer, packet, direction)
    if was_open and side.state >= CLOSED and (side.state == RESET or peer.state >= CLOSED or peer.state == INACTIVE):
        flow.closing = flow.counted_clock + LINGER
    if side.state == SYN_SENT and peer.state == ESTABLISHED:  # the SYN came after its answer
        _enter(side, ESTABLISHED)
    if flags & ACK and peer.state == INACTIVE:
        peer.initial = widen(packet.ack) - 1
    elif flags & ACK:
        _acknowledge(flow, packet, direction)
    return direction


@helper
def is_reuse(flow: Record, packet: Record) -> bool:
    """Whether a segment starts a new connection on this flow's ports."""
    orig, resp = flow.sides[ORIG], flow.sides[RESP]
    if not packet.flags & SYN or (packet.flags & ACK and orig.state != INACTIVE):
        return False
    if orig.state >= CLOSED or resp.state >= CLOSED:
        return True
    opener = resp if packet.flags & ACK else orig
    late_syn = orig.state == INACTIVE and resp.state == ESTABLISHED and packet.seq == orig.initial
    return packet.seq != opener.initial and not late_syn and not _answers_lone_syn_ack(flow, packet)


@helper
def both_closed(flow: Record) -> bool:
    return flow.sides[ORIG].state >= CLOSED and flow.sides[RESP].state >= CLOSED


@helper
def is_reset(flow: Record) -> bool:
    return max(flow.sides[ORIG].state, flow.sides[RESP].state) == RESET


@helper
def is_attempt(flow: Record) -> bool:
    return SYN_SENT <= flow.sides[ORIG].state <= SYN_ACK_SENT and flow.sides[RESP].state == INACTIVE


@helper
def _size(side: Record) -> int:
    return max(0, max(side.sent_to, side.acked_to) - 1 - side.sent_fin)


@helper
def _is_aborted_attempt(flow: Record) -> bool:
    """Whether the history is an S, then an R before the originator did any of NOT_BEFORE_ABORT."""
    history = flow.conn.history
    for letter in history:
        if letter == RST_LETTER or NOT_BEFORE_ABORT >> (letter & 63) & 1:
            return letter == RST_LETTER and history[int(flow.conn.letters >> (ord("^") & 63) & 1)] == SYN_LETTER
    return False


@helper
def _conn_state(flow: Record) -> State:
    orig, resp = flow.sides[ORIG].state, flow.sides[RESP].state
    orig_quiet, resp_quiet = orig <= PARTIAL, resp <= PARTIAL
    if resp == RESET:
        empty = flow.conn.payload_bytes[ORIG] + flow.conn.payload_bytes[RESP] == 0
        if orig in (SYN_SENT, SYN_ACK_SENT) or (orig == RESET and empty):
            return State.REJ
        return State.RSTRH if orig_quiet else State.RSTR
    if orig == RESET:
        return State.RSTO if not resp_quiet else State.RSTOS0 if _is_aborted_attempt(flow) else State.OTH
    if orig == CLOSED:
        return State.SF if resp == CLOSED else State.SH if resp_quiet else State.S2
    if resp == CLOSED:
        return State.SHR if orig_quiet else State.S3
    if orig == SYN_SENT and resp == INACTIVE:
        return State.S0
    return State.S1 if orig == ESTABLISHED and resp == ESTABLISHED else State.OTH


@helper
def summarise_tcp(flow: Record) -> None:
    """Bring the connection's byte counts and state up to date."""
    for direction in range(2):
        flow.conn.payload_bytes[direction] = _size(flow.sides[direction])
    flow.conn.state = _conn_state(flow).value
