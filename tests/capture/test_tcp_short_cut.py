"""`follow_in_order` must leave a flow just as `follow_tcp` would."""

import random

import numba
import numpy as np

from netsentinel.capture.flow import FLOW
from netsentinel.capture.packets import ACK, FIN, PACKET, RST, SYN
from netsentinel.capture.tcp import follow_in_order, follow_tcp


@numba.njit
def follow_both_ways(flows, packet, direction):
    """Returns whether the second flow took the short cut."""
    follow_tcp(flows[0], packet, direction)
    if follow_in_order(flows[1], packet, direction):
        return True
    follow_tcp(flows[1], packet, direction)
    return False


def conversation(rng):
    """Segments with their directions. Some are lost, early, repeated or odd, and the sequence numbers may wrap."""
    sent = [rng.choice((2**32 - 301, 2**31 - 301, 7)) for _ in range(2)]
    for step in range(60):
        direction = step if step < 2 else rng.randrange(2)
        flags = (SYN, SYN | ACK)[step] if step < 2 else rng.choices((ACK, 0, SYN, FIN | ACK, RST), (200, 3, 1, 1, 1))[0]
        size = 0 if step < 2 else rng.choice((0, 100))
        seq, ack = (
            sent[side] + rng.choices((0, -100, 100, 200), (40, 2, 1, 1))[0] for side in (direction, 1 - direction)
        )
        packet = np.zeros(1, PACKET)[0]
        packet["seq"], packet["ack"] = seq % 2**32, ack % 2**32 * (rng.random() > 0.02)
        packet["flags"], packet["payload_bytes"], packet["zero_window"] = flags, size, rng.random() < 0.02
        sent[direction] += size + bool(flags & (SYN | FIN))
        if rng.random() > 0.02:
            yield packet, direction


def test_the_short_cut_changes_nothing():
    rng, taken = random.Random(1), []
    for _ in range(400):
        flows = np.zeros(2, FLOW)
        for packet, direction in conversation(rng):
            taken.append(follow_both_ways(flows, packet, direction))
            assert flows[:1].tobytes() == flows[1:].tobytes()
    assert 0.2 < np.mean(taken) < 0.8
