"""Cutting out of frames the bytes that the decoder will not read, so that the rest is cheap to send elsewhere.

Fragments and mirrored copies cross from file to file, so decoding cannot be finished out of order. It is done here
only far enough to know that a packet is plain: whole, in no tunnel, and without a name. Such a packet keeps its
headers and the two ends by which duplicates.py knows it, and decodes exactly as before. Any other is kept whole.
"""

import numpy as np

from netsentinel.capture.decode import read_network
from netsentinel.capture.duplicates import HEAD_WORDS
from netsentinel.capture.ip import nothing
from netsentinel.capture.link import OTHER, first_layer
from netsentinel.capture.naming import MAX_NAMES, read_names
from netsentinel.capture.packets import PACKET, Fate
from netsentinel.capture.transport import read_transport
from netsentinel.capture.tunnels import open_tunnel
from netsentinel.compiled import Array, Record, helper, kernel, record
from netsentinel.flows.names import NAME
from netsentinel.flows.records import TCP

HEAD, TAIL = 4 * HEAD_WORDS, 8  # of a segment


@helper
def _unread(data: Array, frame: Record, packet: Record, names: Array) -> tuple[bool, int, int]:
    """Whether the packet is plain, and if so where the bytes that nothing reads begin and end."""
    fate, payload = read_network(data, frame.wire_length, first_layer(frame.link), nothing(), packet)
    if fate != Fate.DECODED or payload.fragment:
        return False, 0, 0
    segment = data[payload.begin : payload.end]
    fate, header = read_transport(segment, payload.end - payload.begin, False, packet)
    if fate != Fate.DECODED or (packet.ends.proto != TCP and open_tunnel(segment[header:], packet.ends)[0] != OTHER):
        return False, 0, 0
    is_plain = not read_names(segment[header:], packet.ends, names, 0)
    return is_plain, payload.begin + max(header, HEAD), payload.begin + len(segment) - TAIL


@helper
def _put(out: Array, at: int, data: Array) -> int:
    for place in range(len(data)):
        out[np.uint64(at + place)] = data[place]
    return at + len(data)


@kernel
def _abridge(buffer: Array, frames: Array, out: Array, packet: Record, names: Array) -> int:
    at = 0
    for frame in frames:
        data, begin = buffer[frame.begin : frame.end], at
        is_plain, first, last = _unread(data, frame, packet, names)
        is_cut = is_plain and first < last
        if is_cut:
            at = _put(out, _put(out, at, data[:first]), data[last : last + TAIL])
            is_cut = _unread(out[begin:at], frame, packet, names)[0]  # the two ends together might spell a name
        if not is_cut:
            at = _put(out, begin, data)
        frame.begin, frame.end = begin, at
    return at


def abridge(data: Array, frames: Array) -> tuple[Array, Array]:
    """Copies of both."""
    frames = frames.copy()
    out = np.empty(int((frames["end"] - frames["begin"]).sum()), np.uint8)
    return out[: _abridge(data, frames, out, record(PACKET), np.empty(MAX_NAMES, NAME))], frames
