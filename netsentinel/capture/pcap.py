"""The classic pcap container."""

import struct

from netsentinel.capture.container import MAX_PACKET, Container, Damaged, set_frame
from netsentinel.compiled import Array, Record, kernel, record, record_type
from netsentinel.compiled.octets import word
from netsentinel.support.times import SECOND

FILE_HEADER, RECORD_HEADER = 24, 16
# Magic number: (big-endian, fraction units in a microsecond).
MAGICS = {
    b"\xa1\xb2\xc3\xd4": (True, 1),
    b"\xd4\xc3\xb2\xa1": (False, 1),
    b"\xa1\xb2\x3c\x4d": (True, 1000),
    b"\x4d\x3c\xb2\xa1": (False, 1000),
}
LAYOUT = record_type(big_endian="?", units="i8", link="i8")


@kernel
def _scan(data: Array, layout: Record, frames: Array) -> tuple[int, int, bool]:
    """The bytes used, the frames found, and whether damage comes next."""
    at = count = 0
    big_endian = layout.big_endian
    while count < len(frames) and at + RECORD_HEADER <= len(data):
        captured = word(data, at + 8, big_endian)
        if captured > MAX_PACKET:
            return at, count, True
        if at + RECORD_HEADER + captured > len(data):
            break
        frame = frames[count]
        fraction = word(data, at + 4, big_endian)
        frame.ts = word(data, at, big_endian) * SECOND + (fraction if layout.units == 1 else fraction // layout.units)
        frame.link = layout.link
        set_frame(frame, at + RECORD_HEADER, captured, word(data, at + 12, big_endian))
        at += RECORD_HEADER + captured
        count += 1
    return at, count, False


class Pcap(Container):
    name = "pcap"
    _layout: Record = None

    def scan(self, data: Array, frames: Array) -> tuple[int, int]:
        if self._layout is None:
            return self._read_header(data[:FILE_HEADER].tobytes()), 0
        used, count, damaged = _scan(data, self._layout, frames)
        if damaged and not used:
            raise Damaged(f"a packet claims more than {MAX_PACKET:,} bytes")
        return used, count

    def _read_header(self, header: bytes) -> int:
        if len(header) < FILE_HEADER:
            return 0
        big_endian, units = MAGICS[header[:4]]
        # The upper bits describe the frame check sequence.
        link_type = struct.unpack_from(">I" if big_endian else "<I", header, 20)[0] & 0xFFFF
        self.link_types.add(link_type)
        self._layout = record(LAYOUT, big_endian=big_endian, units=units, link=link_type)
        return FILE_HEADER
