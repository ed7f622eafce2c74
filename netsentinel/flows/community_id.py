"""Community ID version 1, the flow hash that Zeek, Suricata and SIEMs share.

A `hashlib` call per flow would cost more than the rest of conn.log together. Every message fits one SHA-1
block, so many flows are hashed side by side, one in each lane of the processor's vector registers.
"""

import string

import numpy as np

from netsentinel.compiled import Array, Record, helper, kernel, widen
from netsentinel.flows.events import is_ipv4
from netsentinel.flows.records import ICMP, ICMP_PARTNERS, ICMPV6, SCTP, TCP, UDP
from netsentinel.flows.text import ascii_array, put_byte, put_text

LENGTH = 30
LANES = 64
ROUNDS = 80
INITIAL = np.array([0x67452301, 0xEFCDAB89, 0x98BADCFE, 0x10325476, 0xC3D2E1F0], np.uint32)
BASE64 = ascii_array(string.ascii_uppercase + string.ascii_lowercase + string.digits + "+/")
VERSION = ascii_array("1:")
PADDING = ord("=")


@helper
def _is_ordered(ends: Record) -> bool:
    """Whether the source is hashed first: it is the smaller end, or the flow is one-way ICMP."""
    if (ends.proto == ICMP or ends.proto == ICMPV6) and ICMP_PARTNERS[int(ends.proto == ICMPV6), ends.src_port] < 0:
        return True
    if ends.src_hi != ends.dst_hi:
        return bool(np.uint64(ends.src_hi) < np.uint64(ends.dst_hi))
    if ends.src_lo != ends.dst_lo:
        return bool(np.uint64(ends.src_lo) < np.uint64(ends.dst_lo))
    return ends.src_port <= ends.dst_port


@helper
def _append(words: Array, lane: int, length: int, value: int, size: int) -> int:
    """Add a big-endian value to a lane's message. Lengths and sizes count 16-bit halves."""
    for half in range(size):
        bits = value >> 16 * (size - 1 - half) & 0xFFFF
        words[((length + half) >> 1) * LANES + lane] |= bits if (length + half) & 1 else bits << 16
    return length + size


@helper
def _load(words: Array, lane: int, ends: Record) -> None:
    source, destination = (ends.src_hi, ends.src_lo, ends.src_port), (ends.dst_hi, ends.dst_lo, ends.dst_port)
    first, second = (source, destination) if _is_ordered(ends) else (destination, source)
    length = 1  # the seed, which is zero
    if is_ipv4(ends.src_hi, ends.src_lo):
        length = _append(words, lane, length, first[1] << 32 | second[1] & 0xFFFFFFFF, 4)
    else:
        for half_address in (first[0], first[1], second[0], second[1]):
            length = _append(words, lane, length, half_address, 4)
    length = _append(words, lane, length, ends.proto << 8, 1)
    if ends.proto in (TCP, UDP, ICMP, ICMPV6, SCTP):
        length = _append(words, lane, length, first[2] << 16 | second[2], 2)
    _append(words, lane, length, 0x8000, 1)
    words[15 * LANES + lane] = 16 * length


@helper
def _rotate(word: int, bits: int) -> int:
    return word << bits | word >> (32 - bits)


@helper
def _blend(step: int, b: int, c: int, d: int) -> int:
    if step < 20:
        return (b & c | ~b & d) + 0x5A827999
    if 40 <= step < 60:
        return (b & c | b & d | c & d) + 0x8F1BBCDC
    return (b ^ c ^ d) + (0x6ED9EBA1 if step < 40 else 0xCA62C1D6)


@helper
def _compress(words: Array, states: Array) -> None:
    """SHA-1's rounds. Row n of `states` is its variable `a` after step n - 5; b to e are the rows before."""
    for at in range(16 * LANES, ROUNDS * LANES):
        mixed = words[at - 3 * LANES] ^ words[at - 8 * LANES] ^ words[at - 14 * LANES] ^ words[at - 16 * LANES]
        words[at] = _rotate(widen(mixed), 1)
    for step in range(ROUNDS):
        for lane in range(LANES):
            at = step * LANES + lane
            a, b = widen(states[at + 4 * LANES]), widen(states[at + 3 * LANES])
            c, d, e = widen(states[at + 2 * LANES]), widen(states[at + LANES]), widen(states[at])
            states[at + 5 * LANES] = _rotate(a, 5) + _blend(step, b, c, d) + e + widen(words[at])
            states[at + 3 * LANES] = _rotate(b, 30)


@helper
def _put_digest(out: Array, states: Array, lane: int) -> None:
    at = put_text(out, 0, VERSION)
    bits = pending = 0
    for index in range(len(INITIAL)):
        word = widen(states[(ROUNDS + 4 - index) * LANES + lane] + INITIAL[index]) & 0xFFFFFFFF
        bits, pending = bits << 32 | word, pending + 32
        while pending >= 6:
            pending -= 6
            at = put_byte(out, at, BASE64[bits >> pending & 63])
    put_byte(out, put_byte(out, at, BASE64[bits << (6 - pending) & 63]), PADDING)


@kernel
def _hash_all(records: Array, words: Array, states: Array, out: Array) -> None:
    for first in range(0, len(records), LANES):
        lanes = min(LANES, len(records) - first)
        for at in range(16 * LANES):
            words[at] = 0
        for at in range(5 * LANES):
            states[at] = INITIAL[4 - at // LANES]
        for lane in range(lanes):
            _load(words, lane, records[first + lane].ends)
        _compress(words, states)
        for lane in range(lanes):
            _put_digest(out[first + lane], states, lane)


def community_ids(records: Array) -> Array:
    """The IDs of these connections or events with the default seed, as a row of ASCII each."""
    out = np.empty((len(records), LENGTH), np.uint8)
    _hash_all(records, np.empty(ROUNDS * LANES, np.uint32), np.empty((ROUNDS + 5) * LANES, np.uint32), out)
    return out
