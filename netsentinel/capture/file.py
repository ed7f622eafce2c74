"""One capture file: the frames in it, and how it ends."""

from collections.abc import Iterator

import numpy as np

from netsentinel.capture import pcap, pcapng
from netsentinel.capture.bpf import Filter
from netsentinel.capture.container import Container, Damaged
from netsentinel.capture.packets import FRAME
from netsentinel.compiled import Array
from netsentinel.support.stream import Stream

CHUNK = 1 << 20  # still in the processor's cache when it is decoded
CONTAINERS: dict[bytes, type[Container]] = dict.fromkeys(pcap.MAGICS, pcap.Pcap) | {pcapng.MAGIC: pcapng.Pcapng}


class CaptureFile:
    def __init__(self, stream: Stream) -> None:
        self.stream, self.container = stream, CONTAINERS[stream.head[:4]]()
        self.filtered = 0  # the frames that did not pass
        self.damage: str | None = None

    def progress(self) -> float:
        return self.stream.progress()

    def frames(self, batch_size: int, filter: Filter | None) -> Iterator[tuple[Array, Array]]:
        """Pieces of the file with the frames in them that pass the filter. Both are overwritten for the next."""
        try:
            for data, frames in _walk(self.stream, self.container, batch_size):
                passed = filter.sift(data, frames, self.container.link_types) if filter else frames
                self.filtered += len(frames) - len(passed)
                yield data, passed
        except Damaged as damage:
            self.damage = str(damage)


def _walk(stream: Stream, container: Container, batch_size: int) -> Iterator[tuple[Array, Array]]:
    """Raises `Damaged` if the file ends early, for whatever reason."""
    buffer, frames = np.empty(CHUNK, np.uint8), np.empty(batch_size, FRAME)
    held = total = 0
    while read := stream.fill(buffer[held:].data):
        data = buffer[: held + read]
        try:
            while (found := container.scan(data, frames))[0]:
                used, count = found
                yield data, frames[:count]
                data, total = data[used:], total + count
        except Damaged as damage:
            raise Damaged(f"damaged after packet {total:,}: {damage}") from None
        held = len(data)
        if held == len(buffer):  # one record outgrew it; containers limit how far
            buffer = np.empty(2 * held, np.uint8)
        buffer[:held] = data
    if held or stream.damage:
        raise Damaged(f"{stream.damage or 'the file is cut off'} after packet {total:,}")
