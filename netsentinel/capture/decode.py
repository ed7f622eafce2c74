"""From frames to packets: through link layers, IP, fragments and tunnels, to the transport and its names."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from netsentinel.capture.clock import MAX_DISORDER, NEVER
from netsentinel.capture.duplicates import MAX_COPIES, Sightings, forget, new_sightings, times_to_count, warm
from netsentinel.capture.fragments import (
    NONE,
    Fragments,
    add_fragment,
    fits,
    is_whole,
    new_fragments,
    next_done,
    take_done,
)
from netsentinel.capture.ip import Payload, nothing, pass_extensions, read_ip
from netsentinel.capture.link import OTHER, find_ip, first_layer
from netsentinel.capture.naming import MAX_NAMES, read_names
from netsentinel.capture.packets import FRAME, PACKET, Decoded, Fate
from netsentinel.capture.transport import read_transport
from netsentinel.capture.tunnels import MAX_TUNNELS, open_tunnel, tunnel_mark
from netsentinel.compiled import Array, Record, copy_record, helper, kernel, prefetch, record, record_type
from netsentinel.compiled.intrinsics import CACHE_LINE
from netsentinel.flows.names import NAME, join_names
from netsentinel.flows.records import TCP, UDP

MAX_PACKETS = MAX_TUNNELS + MAX_COPIES  # from one frame
NAMES_AT_ONCE = 8192
LOOK_AHEAD = 8  # frames
WHOLE_DATAGRAM, PARTIAL_DATAGRAM = -1, -2  # in place of a link layer: the IP header was read with the fragments

COUNTS = record_type(packets="i8", names="i8", fates=("i8", len(Fate)), ports_only="i8", too_deep="i8")


class Work(NamedTuple):
    packets: Array
    names: Array
    counts: Record
    fragments: Fragments
    sightings: Sightings


@helper
def read_network(data: Array, length: int, layer: int, payload: Payload, packet: Record) -> tuple[Fate, Payload]:
    fate = Fate.DECODED
    if layer >= 0:
        fate, at, layer = find_ip(data, layer)
        if fate == Fate.DECODED:
            fate, payload = read_ip(data, at, length, layer, packet)
    if fate == Fate.DECODED and payload.ipv6:
        fate, payload = pass_extensions(data, payload, packet)
    if fate == Fate.DECODED and payload.fragment and not fits(payload):
        fate = Fate.BAD_IP_LENGTH
    return fate, payload


@helper
def _enter(outer: Record, inner: Record) -> None:
    inner.ts, inner.frames, inner.names = outer.ts, outer.frames, 0
    inner.depth, inner.tunnel = outer.depth + 1, tunnel_mark(outer)


@helper
def _keep_carriers(work: Work, inner: int) -> None:
    """A tunnel over UDP is a connection too, as in Zeek. But its packets count in events only as what they carry."""
    packets, counts = work.packets, work.counts
    for row in range(counts.packets, inner + 1):
        if row == inner or packets[row].ends.proto == UDP:
            if row != counts.packets:
                copy_record(packets[counts.packets], packets[row])
            if row != inner:
                packets[counts.packets].frames = 0
                counts.packets += 1


@helper
def _deliver(work: Work, packet: Record, payload: Array, times: int) -> None:
    packets, counts = work.packets, work.counts
    for copy in range(1, times):
        copy_record(packets[counts.packets + copy], packet)
        packets[counts.packets + copy].frames = 1
    counts.packets += times
    counts.ports_only += packet.ports_only
    packet.names = read_names(payload, packet.ends, work.names, counts.names)
    counts.names += packet.names


@helper
def _decode(work: Work, data: Array, length: int, layer: int, payload: Payload) -> None:
    """The next of `work.packets` has been begun. The packet inside a tunnel goes in the row after it."""
    first = row = work.counts.packets
    joined = layer < 0
    while True:
        packet, header_length = work.packets[np.uint64(row)], 0
        fate, payload = read_network(data, length, layer, payload, packet)
        segment, size = data[payload.begin : payload.end], payload.end - payload.begin
        if fate == Fate.DECODED and not payload.fragment:
            fate, header_length = read_transport(segment, size, layer == PARTIAL_DATAGRAM, packet)
        if fate != Fate.DECODED or payload.fragment or packet.ends.proto == TCP:
            break
        layer, skipped = open_tunnel(segment[header_length:], packet.ends)
        if layer == OTHER or packet.depth == MAX_TUNNELS:
            work.counts.too_deep += layer != OTHER
            break
        data, length, row = segment[header_length + skipped :], size - header_length - skipped, row + 1
        _enter(packet, work.packets[row])

    times = 1
    if fate == Fate.DECODED and (row > first or not joined):  # fragments were compared one by one
        times = times_to_count(work.sightings, segment, payload, payload.begin, packet)
        if times != 1:
            work.counts.fates[Fate.DUPLICATE.value] += 1 - times if times else packet.frames
    if row > first and times:
        if fate != Fate.DECODED and fate != Fate.NOT_IP:  # it only looked like a tunnel
            fate, row, segment, payload = Fate.DECODED, row - 1, segment[:0], nothing()
        _keep_carriers(work, row)
        packet = work.packets[work.counts.packets]
    if fate != Fate.DECODED:
        work.counts.fates[fate.value] += packet.frames
    elif times and payload.fragment:
        add_fragment(work.fragments, segment, payload, packet, times)
    elif times:
        _deliver(work, packet, segment[header_length:], times)


@kernel
def _decode_frames(work: Work, buffer: Array, frames: Array, last: bool) -> tuple[int, bool]:
    """Return the frames used, and whether the work is done. It is not if the output fills first."""
    used, fragments = 0, work.fragments
    warm(work.sightings)
    while work.counts.packets + MAX_PACKETS <= len(work.packets) and work.counts.names + MAX_NAMES <= len(work.names):
        packet, done = work.packets[np.uint64(work.counts.packets)], NONE
        if fragments.ring.first < fragments.ring.next and (used < len(frames) or last or fragments.ring.whole != NONE):
            done = next_done(fragments, frames[used].ts if used < len(frames) else NEVER)
        if done != NONE:
            begin, end, payload = take_done(fragments, done, packet)
            layer = WHOLE_DATAGRAM if is_whole(fragments.datagrams[done]) else PARTIAL_DATAGRAM
            data, length = fragments.heads[begin:end], payload.end
        elif used < len(frames):
            prefetch(work.packets, work.counts.packets + LOOK_AHEAD)
            coming = frames[np.uint64(min(used + LOOK_AHEAD, len(frames) - 1))].begin
            prefetch(buffer, coming)
            prefetch(buffer, coming + CACHE_LINE)
            frame, used = frames[np.uint64(used)], used + 1
            if frame.ts < fragments.ring.latest - MAX_DISORDER:  # the same packets again are a replay, not copies
                forget(work.sightings)
            packet.ts = fragments.ring.latest = frame.ts
            packet.frames, packet.names, packet.depth, packet.tunnel = 1, 0, 0, 0
            data, length = buffer[frame.begin : frame.end], frame.wire_length
            layer, payload = first_layer(frame.link), nothing()
        else:
            return used, True
        _decode(work, data, length, layer, payload)
    return used, False


class Decoder:
    def __init__(self, batch_size: int) -> None:
        self._work = Work(
            np.empty(batch_size + MAX_PACKETS - 1, PACKET),
            np.empty(NAMES_AT_ONCE, NAME),
            record(COUNTS),
            new_fragments(),
            new_sightings(),
        )

    def feed(self, data: Array, frames: Array, last: bool = False) -> Iterator[Decoded]:
        """Take in frames that lie in `data`, and yield each batch that fills."""
        while True:
            used, done = _decode_frames(self._work, data, frames, last)
            if done:
                return
            frames = frames[used:]
            yield self.drain()

    def finish(self) -> Iterator[Decoded]:
        """Give up waiting for fragments."""
        yield from self.feed(np.empty(0, np.uint8), np.empty(0, FRAME), last=True)
        yield self.drain()

    def drain(self) -> Decoded:
        """What has come out since the last batch."""
        packets, names, counts, *_ = self._work
        decoded = Decoded(packets[: counts["packets"]], join_names([names[: counts["names"]]]))
        counts["packets"] = counts["names"] = 0
        self._work = self._work._replace(packets=np.empty_like(packets))
        return decoded

    def skipped(self) -> Counter[str]:
        return +Counter({str(fate): int(self._work.counts["fates"][fate]) for fate in Fate})

    def oddities(self) -> Counter[str]:
        return Counter(
            {
                "packets cut off before their TCP flags": int(self._work.counts["ports_only"]),
                f"tunnels left unopened at depth {MAX_TUNNELS + 1}": int(self._work.counts["too_deep"]),
                "fragmented packets that never became whole": int(self._work.fragments.ring["incomplete"]),
            }
        )
