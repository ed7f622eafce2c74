"""Cutting out of frames the bytes that the decoder will not read, so that the rest is cheap to send elsewhere.

Fragments and mirrored copies cross from file to file, so decoding cannot be finished out of order. It is done here
only far enough to know that a packet is plain: whole, in no tunnel, and without a name. Such a packet keeps its
headers and the bytes that duplicates.py compares, and decodes exactly as before. Any other is kept whole.
"""

import numpy as np

from netsentinel.capture.decode import read_network
from netsentinel.capture.duplicates import COMPARED
from netsentinel.capture.ip import nothing
from netsentinel.capture.link import OTHER, first_layer
from netsentinel.capture.naming import MAX_NAMES, read_names
from netsentinel.capture.packets import PACKET, Fate
from netsentinel.capture.transport import read_transport
from netsentinel.capture.tunnels import open_tunnel
from netsentinel.compiled import Array, Record, helper, kernel, record
from netsentinel.flows.names import NAME
from netsentinel.flows.records import TCP


@helper
def _needed(data: Array, frame: Record, packet: Record, names: Array) -> int:
    """How many of a plain packet's bytes are read, or zero for any other."""
    fate, payload = read_network(data, frame.wire_length, first_layer(frame.link), nothing(), packet)
    if fate != Fate.DECODED or payload.fragment:
        return 0
    segment = data[payload.begin : payload.end]
    fate, header = read_transport(segment, payload.end - payload.begin, False, packet)
    if fate != Fate.DECODED or (packet.ends.proto != TCP and open_tunnel(segment[header:], packet.ends)[0] != OTHER):
        return 0
    return 0 if read_names(segment[header:], packet.ends, names, 0) else payload.begin + COMPARED


@kernel
def _abridge(buffer: Array, frames: Array, out: Array, packet: Record, names: Array) -> int:
    at = 0
    for frame in frames:
        data = buffer[frame.begin : frame.end]
        needed = _needed(data, frame, packet, names) if len(data) > COMPARED else 0
        if 0 < needed < len(data) and _needed(data[:needed], frame, packet, names):  # cut, it might pass for a tunnel
            data = data[:needed]
        for place in range(len(data)):
            out[np.uint64(at + place)] = data[np.uint64(place)]
        frame.begin, frame.end = at, at + len(data)
        at += len(data)
    return at


def abridge(data: Array, frames: Array) -> tuple[Array, Array]:
    """Copies of both."""
    frames = frames.copy()
    out = np.empty(int((frames["end"] - frames["begin"]).sum()), np.uint8)
    return out[: _abridge(data, frames, out, record(PACKET), np.empty(MAX_NAMES, NAME))], frames
