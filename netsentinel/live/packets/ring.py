"""Walking TPACKET_V3 rings, where the kernel leaves packets in blocks that it hands over when full or timed out.

The rings lie side by side in one buffer, so that their frames can be merged in time order without being copied.
A tap often gives each direction its own interface, and an answer must not overtake its question.
"""

import ctypes
import mmap
import os
from typing import NamedTuple

import numpy as np

from netsentinel.capture.container import set_frame
from netsentinel.capture.packets import FRAME
from netsentinel.compiled import Array, Record, helper, kernel, prefetch, record_type, widen
from netsentinel.compiled.intrinsics import CACHE_LINE, load_acquire, store_release
from netsentinel.support.times import SECOND

BLOCK = 1 << 18  # room for the largest frame that offloading makes
BLOCK_TIMEOUT = SECOND // 10
LATENCY = 3 * BLOCK_TIMEOUT  # by then a packet has been handed over
FRAMES_AT_ONCE = 16_384
SHARES = 8  # no more than one such share of a ring is held at once
LOOK_AHEAD = 4096  # bytes
MAX_MEMORY = 1 << 31  # frames are placed by 32-bit offsets

# From linux/if_packet.h. Places are in 32-bit words from the start of a header, and the last two in 16-bit halves.
BLOCK_STATUS, PACKET_COUNT, FIRST_PACKET = 2, 3, 4
NEXT_PACKET, SECONDS, NANOSECONDS, CAPTURED, LENGTH, STATUS, VLAN_ID = 0, 1, 2, 3, 4, 5, 8
FRAME_START, VLAN_TYPE = 12, 18
KERNELS_TURN, OUR_TURN, HAS_VLAN, HAS_VLAN_TYPE = 0, 0x01, 0x10, 0x40
ETHERNET, ADDRESSES, TAG, DOT1Q = 1, 12, 4, 0x8100
MAP_FIXED = 0x10

CURSOR = record_type(
    base="i8",
    blocks="i8",
    link="i8",
    block="i8",  # the one being read
    at="i8",  # its next packet
    left="i8",  # its packets that are unread
    held="i8",  # blocks that have been read and not yet given back
)


class Memory(NamedTuple):
    bytes: Array
    halves: Array
    words: Array


@helper
def _block_word(cursor: Record, block: int) -> int:
    return (cursor.base + block % cursor.blocks * BLOCK) // 4


@helper
def _leave_block(cursor: Record) -> None:
    cursor.block += 1
    cursor.held += 1


@helper
def _has_packet(words: Array, cursor: Record) -> bool:
    while not cursor.left and cursor.held < cursor.blocks // SHARES:
        header = _block_word(cursor, cursor.block)
        if not load_acquire(words, header + BLOCK_STATUS) & OUR_TURN:
            break
        cursor.at, cursor.left = 4 * header + words[header + FIRST_PACKET], words[header + PACKET_COUNT]
        if not cursor.left:
            _leave_block(cursor)
    return cursor.left > 0


@helper
def _time_of(words: Array, cursor: Record) -> int:
    return widen(words[cursor.at // 4 + SECONDS]) * SECOND + widen(words[cursor.at // 4 + NANOSECONDS]) // 1000


@helper
def _restore_tag(memory: Memory, at: int, frame: Record) -> None:
    """The kernel takes the outer VLAN tag out of a frame. We asked it for room to put it back."""
    data, begin = memory.bytes, frame.begin - TAG
    for place in range(begin, begin + ADDRESSES):
        data[place] = data[place + TAG]
    kind = widen(memory.halves[at // 2 + VLAN_TYPE]) if memory.words[at // 4 + STATUS] & HAS_VLAN_TYPE else DOT1Q
    tag = kind << 16 | widen(memory.words[at // 4 + VLAN_ID])
    for place in range(TAG):
        data[begin + ADDRESSES + place] = tag >> 24 - 8 * place & 0xFF
    frame.begin, frame.wire_length = begin, frame.wire_length + TAG


@helper
def _take(memory: Memory, cursor: Record, frame: Record) -> None:
    words, at = memory.words, cursor.at
    begin = at + widen(memory.halves[at // 2 + FRAME_START])
    set_frame(frame, begin, widen(words[at // 4 + CAPTURED]), widen(words[at // 4 + LENGTH]))
    frame.link = cursor.link
    if words[at // 4 + STATUS] & HAS_VLAN and cursor.link == ETHERNET and frame.end - begin >= ADDRESSES:
        _restore_tag(memory, at, frame)
    cursor.at += widen(words[at // 4 + NEXT_PACKET])
    cursor.left -= 1
    # Each header says where the next is, so each would wait for memory in turn. Fetch what lies ahead instead.
    for line in range(at + LOOK_AHEAD, min(cursor.at, at + LOOK_AHEAD) + LOOK_AHEAD, CACHE_LINE):
        prefetch(memory.bytes, line)
    if not cursor.left:
        _leave_block(cursor)


@kernel
def _walk(memory: Memory, cursors: Array, frames: Array, now: int) -> tuple[int, bool]:
    """The frames found, earliest first, and whether more are ready."""
    for count in range(len(frames)):
        first, earliest, all_ready = -1, 0, True
        for ring in range(len(cursors)):
            cursor = cursors[ring]
            if _has_packet(memory.words, cursor):
                time = _time_of(memory.words, cursor)
                if first < 0 or time < earliest:
                    first, earliest = ring, time
            elif cursor.held == cursor.blocks // SHARES:
                return count, True
            else:
                all_ready = False
        # A ring with nothing to show may yet hand over an earlier packet.
        if first < 0 or (not all_ready and abs(now - earliest) < LATENCY):
            return count, False
        frames[count].ts = earliest
        _take(memory, cursors[first], frames[count])
    return len(frames), True


@kernel
def _give_back(words: Array, cursors: Array) -> None:
    for cursor in cursors:
        for block in range(cursor.block - cursor.held, cursor.block):
            store_release(words, _block_word(cursor, block) + BLOCK_STATUS, KERNELS_TURN)
        cursor.held = 0


@kernel
def _is_filling(words: Array, cursors: Array) -> bool:
    filling = False
    for cursor in cursors:
        header = _block_word(cursor, cursor.block + cursor.blocks // SHARES - 1)
        filling |= load_acquire(words, header + BLOCK_STATUS) & OUR_TURN != 0
    return filling


class Rings:
    def __init__(self, sockets: list[int], link_types: list[int], blocks: int) -> None:
        """Each socket has been given a ring of this many blocks."""
        size = blocks * BLOCK
        self.data = np.frombuffer(mmap.mmap(-1, size * len(sockets)), np.uint8)
        self._memory = Memory(self.data, self.data.view(np.uint16), self.data.view(np.uint32))
        self._frames = np.empty(FRAMES_AT_ONCE, FRAME)
        self._cursors = np.zeros(len(sockets), CURSOR)
        self._cursors["base"], self._cursors["blocks"] = size * np.arange(len(sockets)), blocks
        self._cursors["link"] = link_types
        for socket, base in zip(sockets, self._cursors["base"].tolist(), strict=True):
            _map_at(self.data.ctypes.data + base, size, socket)

    def read(self, now: int) -> tuple[Array, bool]:
        """Frames that lie in `data` until the next call, and whether more are ready. `now` is by the packets' clock."""
        _give_back(self._memory.words, self._cursors)
        count, more = _walk(self._memory, self._cursors, self._frames, now)
        return self._frames[:count], more

    def is_filling(self) -> bool:
        """Whether a whole share of some ring is waiting to be read."""
        return _is_filling(self._memory.words, self._cursors)


def _map_at(address: int, size: int, socket: int) -> None:
    """Python's `mmap` cannot be told where."""
    map_memory = ctypes.CDLL(None, use_errno=True).mmap
    map_memory.argtypes = [ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int, ctypes.c_int, ctypes.c_int, ctypes.c_long]
    map_memory.restype = ctypes.c_void_p
    if map_memory(address, size, mmap.PROT_READ | mmap.PROT_WRITE, mmap.MAP_SHARED | MAP_FIXED, socket, 0) != address:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
