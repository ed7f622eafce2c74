"""The pcapng container. A kernel walks the blocks, and stops for Python at sections and interfaces."""

import struct
from collections.abc import Iterator

import numpy as np

from netsentinel.capture.container import MAX_PACKET, Container, Damaged, set_frame
from netsentinel.compiled import Array, Record, helper, kernel, record, record_type
from netsentinel.compiled.octets import word
from netsentinel.support.times import END_OF_TIME, SECOND

MAGIC = b"\n\r\r\n"
BYTE_ORDERS = {b"\x1a\x2b\x3c\x4d": ">", b"\x4d\x3c\x2b\x1a": "<"}
SECTION, INTERFACE, OLD_PACKET, SIMPLE_PACKET, ENHANCED_PACKET = 0x0A0D0D0A, 1, 2, 3, 6
TIME_RESOLUTION, TIME_OFFSET = 9, 14
MIN_BLOCK, MAX_BLOCK = 12, 1 << 24
MAX_INTERFACES = 4096

SECTION_STATE = record_type(big_endian="?", interfaces="i8", latest="i8")
INTERFACE_STATE = record_type(link="i8", snap_length="i8", units_per_second="i8", offset_seconds="i8")


def packed_block(kind: int, body: bytes) -> bytes:
    body += bytes(-len(body) % 4)
    length = struct.pack("<I", len(body) + MIN_BLOCK)
    return struct.pack("<I", kind) + length + body + length


@helper
def _microseconds(high: int, low: int, interface: Record) -> int:
    whole, fraction = divmod((high & 0x7FFFFFFF) << 32 | low, interface.units_per_second)
    seconds = min(max(min(whole, END_OF_TIME) + interface.offset_seconds, 0), END_OF_TIME // SECOND)
    return seconds * SECOND + int(float(fraction) * SECOND / interface.units_per_second)


@helper
def _timed_packet(block: Array, at: int, kind: int, section: Record, interfaces: Array, frame: Record) -> bool:
    if len(block) < 32:
        return False
    big_endian = section.big_endian
    number, captured = word(block, 8, big_endian), word(block, 20, big_endian)
    if kind == OLD_PACKET:  # shares the word with a count of drops
        number = number >> 16 if big_endian else number & 0xFFFF
    if number >= section.interfaces or captured > min(len(block) - 32, MAX_PACKET):
        return False
    section.latest = _microseconds(word(block, 12, big_endian), word(block, 16, big_endian), interfaces[number])
    frame.ts, frame.link = section.latest, interfaces[number].link
    set_frame(frame, at + 28, captured, word(block, 24, big_endian))
    return True


@helper
def _simple_packet(block: Array, at: int, section: Record, interfaces: Array, frame: Record) -> bool:
    """It has no time of its own, and takes that of the packet before."""
    if len(block) < 16 or not section.interfaces:
        return False
    wire_length = word(block, 8, section.big_endian)
    frame.ts, frame.link = section.latest, interfaces[0].link
    set_frame(frame, at + 12, min(wire_length, len(block) - 16, interfaces[0].snap_length), wire_length)
    return True


@kernel
def _scan(data: Array, section: Record, interfaces: Array, frames: Array) -> tuple[int, int, bool]:
    """The bytes used, the frames found, and whether damage comes next."""
    at = count = 0
    while count < len(frames) and at + MIN_BLOCK <= len(data):
        kind, length = word(data, at, section.big_endian), word(data, at + 4, section.big_endian)
        if kind in (SECTION, INTERFACE):
            break
        if not MIN_BLOCK <= length <= MAX_BLOCK or length % 4:
            return at, count, True
        if at + length > len(data):
            break
        block = data[at : at + length]
        if kind in (ENHANCED_PACKET, OLD_PACKET):
            if not _timed_packet(block, at, kind, section, interfaces, frames[count]):
                return at, count, True
            count += 1
        elif kind == SIMPLE_PACKET:
            if not _simple_packet(block, at, section, interfaces, frames[count]):
                return at, count, True
            count += 1
        at += length
    return at, count, False


class Pcapng(Container):
    name = "pcapng"

    def __init__(self) -> None:
        super().__init__()
        self._order = "<"
        self._section = record(SECTION_STATE)
        self._interfaces = np.zeros(MAX_INTERFACES, INTERFACE_STATE)

    def scan(self, data: Array, frames: Array) -> tuple[int, int]:
        used, count, damaged = _scan(data, self._section, self._interfaces, frames)
        if used or len(data) < MIN_BLOCK:
            return used, count
        if damaged:
            raise Damaged("a block has an impossible length or interface")
        return self._read_description(data), 0

    def _read_description(self, data: Array) -> int:
        """Take in a section header or an interface, if one is next and is whole."""
        head = data[:MIN_BLOCK].tobytes()
        order = BYTE_ORDERS.get(head[8:]) if head.startswith(MAGIC) else self._order
        if order is None:
            raise Damaged("a section header has no byte order")
        kind, length = struct.unpack_from(order + "II", head)
        if kind in (SECTION, INTERFACE) and (not 20 <= length <= MAX_BLOCK or length % 4):
            raise Damaged("a block has an impossible length")
        if length > len(data):
            return 0
        if kind == SECTION:
            self._order = order
            self._section["big_endian"], self._section["interfaces"] = order == ">", 0
        else:
            self._add_interface(data[8 : length - 4].tobytes())
        return length

    def _add_interface(self, body: bytes) -> None:
        if self._section["interfaces"] == MAX_INTERFACES:
            raise Damaged(f"a section has more than {MAX_INTERFACES:,} interfaces")
        link_type, _, snap_length = struct.unpack_from(self._order + "HHI", body)
        options = dict(self._options(body))
        resolution = (options.get(TIME_RESOLUTION) or b"\x06")[0]
        units = 2 ** (resolution & 0x7F) if resolution & 0x80 else 10**resolution
        offset = int.from_bytes(options.get(TIME_OFFSET, b""), "big" if self._order == ">" else "little", signed=True)
        if units > 10**18 or abs(offset) > END_OF_TIME:
            raise Damaged("an interface has an impossible clock")
        self.link_types.add(link_type)
        self._interfaces[self._section["interfaces"]] = link_type, snap_length or MAX_PACKET, units, offset
        self._section["interfaces"] += 1

    def _options(self, body: bytes) -> Iterator[tuple[int, bytes]]:
        at = 8
        while at + 4 <= len(body):
            code, length = struct.unpack_from(self._order + "HH", body, at)
            yield code, body[at + 4 : at + 4 + length]
            at += 4 + (length + 3) // 4 * 4
