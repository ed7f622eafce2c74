"""Writing pcapng, which unlike pcap can hold frames of several link types."""

import struct
from pathlib import Path
from typing import BinaryIO

import numpy as np

from netsentinel.capture.pcapng import ENHANCED_PACKET, INTERFACE, SECTION, packed_block
from netsentinel.compiled import Array, kernel

BYTE_ORDER, UNKNOWN_LENGTH, APPLICATION = 0x1A2B3C4D, -1, 4
NAME = b"NetSentinel"
HEADER_WORDS = 7  # of a packet's block, which ends with its length again


# Its one option names the program, and an empty one ends the options.
HEADER = packed_block(
    SECTION, struct.pack("<IHHqHH12sI", BYTE_ORDER, 1, 0, UNKNOWN_LENGTH, APPLICATION, len(NAME), NAME, 0)
)


def is_ours(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(len(HEADER)) == HEADER


@kernel
def _copy_frames(data: Array, frames: Array, places: Array, out: Array) -> None:
    for row in range(len(frames)):
        frame = data[frames[row].begin : frames[row].end]
        room = out[places[row] :]
        for at in range(len(frame)):
            room[at] = frame[at]


class Writer:
    def __init__(self, file: BinaryIO) -> None:
        self._file, self.packets = file, 0
        self._interfaces: dict[int, int] = {}  # by link type
        file.write(HEADER)

    def write(self, data: Array, frames: Array) -> None:
        links, which = np.unique(frames["link"], return_inverse=True)
        interfaces = np.array([self._interface(link) for link in links.tolist()], np.int64)[which]
        captured = (frames["end"] - frames["begin"]).astype(np.int64)
        words = HEADER_WORDS + (captured + 3) // 4 + 1
        firsts, out = np.cumsum(words) - words, np.zeros(words.sum(), "<u4")
        high, low = np.divmod(frames["ts"], 1 << 32)
        for place, field in enumerate(
            (ENHANCED_PACKET, 4 * words, interfaces, high, low, captured, frames["wire_length"])
        ):
            out[firsts + place] = field
        out[firsts + words - 1] = 4 * words
        _copy_frames(data, frames, 4 * (firsts + HEADER_WORDS), out.view(np.uint8))
        self._file.write(out.data)
        self.packets += len(frames)

    def _interface(self, link: int) -> int:
        if link not in self._interfaces:
            self._interfaces[link] = len(self._interfaces)
            self._file.write(packed_block(INTERFACE, struct.pack("<HHI", link, 0, 0)))
        return self._interfaces[link]
