"""Picking the frames of the chosen flows, with their tunnels and fragments as they were on the wire."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from netsentinel.capture.fragments import PATIENCE, UNIT
from netsentinel.capture.ip import FRAGMENT, nothing, pass_extensions, read_ip
from netsentinel.capture.link import OTHER, find_ip, first_layer
from netsentinel.capture.packets import PACKET, Fate
from netsentinel.capture.transport import read_transport
from netsentinel.capture.tunnels import MAX_TUNNELS, open_tunnel
from netsentinel.compiled import Array, Record, copy_record, helper, kernel, record, record_type
from netsentinel.compiled.hashing import mix
from netsentinel.extraction.chosen import Chosen, flow_keys
from netsentinel.flows.records import ENDPOINTS, TCP

# The innermost packet of a frame. `datagram` is the same for the fragments of one, and else zero.
HEAD = record_type(ends=ENDPOINTS, datagram="i8")


class Piece(NamedTuple):
    data: Array
    frames: Array
    datagrams: Array
    held: Array


@helper
def _read_head(data: Array, length: int, layer: int, packet: Record, head: Record) -> None:
    for depth in range(MAX_TUNNELS + 1):
        payload = nothing()
        fate, at, layer = find_ip(data, layer)
        if fate == Fate.DECODED:
            fate, payload = read_ip(data, at, length, layer, packet)
        if fate == Fate.DECODED and payload.ipv6:
            fate, payload = pass_extensions(data, payload, packet)
        if fate != Fate.DECODED:
            break
        ends, segment, size = packet.ends, data[payload.begin : payload.end], payload.end - payload.begin
        if payload.fragment:
            head.datagram = mix(mix(mix(payload.ident, ends.src_lo), ends.dst_lo), depth) | 1
        if payload.fragment >= UNIT:
            ends.proto = FRAGMENT
        fate, header_length = read_transport(segment, size, head.datagram != 0, packet)
        if fate != Fate.DECODED:
            break
        copy_record(head.ends, ends)
        layer, skipped = (OTHER, 0) if ends.proto == TCP else open_tunnel(segment[header_length:], ends)
        if layer == OTHER:
            break
        data, length = segment[header_length + skipped :], size - header_length - skipped
        if head.datagram:  # what it carries goes on in later fragments
            length += 1 << 16


@kernel
def _read_heads(buffer: Array, frames: Array, packet: Record, heads: Array) -> None:
    for row in range(len(frames)):
        frame = frames[row]
        _read_head(buffer[frame.begin : frame.end], frame.wire_length, first_layer(frame.link), packet, heads[row])


def _piece(data: Array, frames: Array, chosen: Chosen) -> Piece:
    heads = np.zeros(len(frames), HEAD)
    _read_heads(data, frames, record(PACKET), heads)
    early = (heads["datagram"] != 0) * PATIENCE  # a flow hears of a datagram only once that is whole
    return Piece(data, frames, heads["datagram"], chosen.hold(flow_keys(heads["ends"]), frames["ts"], early))


def sift(pieces: Iterable[tuple[Array, Array]], chosen: Chosen) -> Iterator[tuple[Array, Array]]:
    """Only a first fragment has ports. The others may come before or after it, so each piece waits for the next."""
    waiting, wanted = None, np.empty(0, np.int64)
    for data, frames in pieces:
        if not len(frames):
            continue
        piece = _piece(data, frames, chosen)
        if waiting:
            yield _with_fragments(waiting, np.concatenate([wanted, _wanted(piece)]))
            wanted = _wanted(waiting)
        if piece.datagrams.any():
            waiting = piece._replace(data=data.copy(), frames=frames.copy())  # the reader reuses both
        else:
            waiting = None
            yield data, frames[piece.held]
    if waiting:
        yield _with_fragments(waiting, wanted)


def _wanted(piece: Piece) -> Array:
    return piece.datagrams[piece.held & (piece.datagrams != 0)]


def _with_fragments(piece: Piece, others: Array) -> tuple[Array, Array]:
    return piece.data, piece.frames[piece.held | np.isin(piece.datagrams, np.concatenate([others, _wanted(piece)]))]
