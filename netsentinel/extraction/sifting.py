"""Picking the frames of the chosen flows, with their tunnels and fragments as they were on the wire."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
import polars as pl

from netsentinel.capture.decode import read_network
from netsentinel.capture.fragments import PATIENCE, UNIT
from netsentinel.capture.ip import FRAGMENT, nothing
from netsentinel.capture.link import OTHER, first_layer
from netsentinel.capture.packets import PACKET, Fate
from netsentinel.capture.transport import read_transport
from netsentinel.capture.tunnels import MAX_TUNNELS, open_tunnel
from netsentinel.compiled import Array, Record, copy_record, helper, kernel, record, record_type
from netsentinel.compiled.hashing import mix
from netsentinel.extraction.chosen import Chosen
from netsentinel.flows.fields import flow_keys
from netsentinel.flows.records import ENDPOINTS, TCP

# The innermost packet of a frame. `datagram` is the same for the fragments of one, and else zero.
HEAD = record_type(ends=ENDPOINTS, datagram="i8")


class Piece(NamedTuple):
    data: Array
    frames: Array
    held: Array
    fragments: pl.DataFrame


@helper
def _read_head(data: Array, length: int, layer: int, packet: Record, head: Record) -> None:
    for depth in range(MAX_TUNNELS + 1):
        fate, payload = read_network(data, length, layer, nothing(), packet)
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
    held, rows = chosen.hold(flow_keys(heads["ends"]), frames["ts"], early), np.flatnonzero(heads["datagram"])
    fragments = {"row": rows, "datagram": heads["datagram"][rows], "ts": frames["ts"][rows], "held": held[rows]}
    return Piece(data, frames, held, pl.DataFrame(fragments | {"first": heads["ends"]["proto"][rows] != FRAGMENT}))


def sift(pieces: Iterable[tuple[Array, Array]], chosen: Chosen) -> Iterator[tuple[Array, Array]]:
    """Only a first fragment has ports. The others may come before or after it, so each piece waits for the next."""
    waiting: Piece | None = None
    earlier: list[pl.DataFrame] = []
    for data, frames in pieces:
        if not len(frames):
            continue
        piece = _piece(data, frames, chosen)
        if waiting:
            yield _with_fragments(waiting, [*earlier, piece.fragments])
            earlier = [waiting.fragments]
        if len(piece.fragments):
            waiting = piece._replace(data=data.copy(), frames=frames.copy())  # the reader reuses both
        else:
            waiting = None
            yield data, frames[piece.held]
    if waiting:
        yield _with_fragments(waiting, earlier)


def _with_fragments(piece: Piece, others: list[pl.DataFrame]) -> tuple[Array, Array]:
    """Hosts use a datagram's id again, so a fragment goes with the first fragment that is nearest in time."""
    firsts = pl.concat([*others, piece.fragments]).filter("first").select("datagram", "ts", wanted="held").sort("ts")
    joined = piece.fragments.sort("ts").join_asof(
        firsts, on="ts", by="datagram", strategy="nearest", tolerance=PATIENCE, check_sortedness=False
    )
    held = piece.held.copy()
    held[joined.filter("wanted", ~pl.col("first"))["row"].to_numpy()] = True
    return piece.data, piece.frames[held]
