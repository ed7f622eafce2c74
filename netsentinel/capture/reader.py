"""A capture file as batches of decoded packets, and then of flow events."""

from collections import Counter
from collections.abc import Generator, Iterator
from contextlib import closing

import numpy as np

from netsentinel.capture import pcap, pcapng
from netsentinel.capture.container import Container, Damaged
from netsentinel.capture.decode import decode
from netsentinel.capture.link import LINKS, link_name
from netsentinel.capture.meter import FlowMeter
from netsentinel.capture.packets import FRAME, PACKET, Decoded, Fate
from netsentinel.compiled import Array
from netsentinel.errors import NetSentinelError
from netsentinel.flows.source import BATCH, Batch, Intake
from netsentinel.names.record import NAME, join_names
from netsentinel.stream import Stream
from netsentinel.threads import ahead

CHUNK = 1 << 19  # still in the processor's cache when it is decoded
NAMES_AT_ONCE = 8192
CONTAINERS: dict[bytes, type[Container]] = dict.fromkeys(pcap.MAGICS, pcap.Pcap) | {pcapng.MAGIC: pcapng.Pcapng}


def is_capture(head: bytes) -> bool:
    return head[:4] in CONTAINERS


class CaptureReader:
    meters_packets = True

    def __init__(self, stream: Stream, batch_size: int = BATCH) -> None:
        self._stream = stream
        self._batch_size = batch_size
        self._container = CONTAINERS[stream.head[:4]]()
        self._fates = np.zeros(len(Fate), np.int64)
        self.intake = Intake(self._container.name)

    def progress(self) -> float:
        return self._stream.progress()

    def __iter__(self) -> Generator[Batch, None, None]:
        meter = FlowMeter(self._batch_size)
        with closing(ahead(self.packets())) as batches:
            for packets in batches:
                yield from meter.feed(packets)
        yield from meter.finish()
        self.intake.noted += meter.oddities()

    def packets(self) -> Iterator[Decoded]:
        packets, names = np.empty(2 * self._batch_size, PACKET), np.empty(NAMES_AT_ONCE, NAME)
        count = named = 0
        for data, frames in self._frames():
            while len(frames):
                used, decoded, found = decode(data, frames, packets[count:], names[named:], self._fates)
                frames, count, named = frames[used:], count + decoded, named + found
                if count >= self._batch_size or len(frames):
                    yield Decoded(packets[:count], join_names([names[:named]]))
                    packets, count, named = np.empty_like(packets), 0, 0
        yield Decoded(packets[:count], names[:named])
        self.intake.skipped += Counter({str(fate): int(self._fates[fate]) for fate in Fate if fate != Fate.DECODED})
        link_types = self._container.link_types
        if self._fates[Fate.UNSUPPORTED_LINK_TYPE] and link_types.isdisjoint(LINKS):
            raise NetSentinelError(
                f"link type {', '.join(map(link_name, sorted(link_types)))} is not supported; "
                "Ethernet, Linux cooked and raw IP are"
            )

    def _frames(self) -> Iterator[tuple[Array, Array]]:
        """Pieces of the file with the frames in them. Both are overwritten for the next."""
        buffer, frames = np.empty(CHUNK, np.uint8), np.empty(self._batch_size, FRAME)
        held = 0
        while read := self._stream.fill(buffer[held:].data):
            data = buffer[: held + read]
            try:
                while (found := self._container.scan(data, frames))[0]:
                    used, count = found
                    yield data, frames[:count]
                    data = data[used:]
            except Damaged as damage:
                self.intake.cut = f"damaged after packet {self._fates.sum():,}: {damage}"
                return
            held = len(data)
            if held == len(buffer):  # one record outgrew it; containers limit how far
                buffer = np.empty(2 * held, np.uint8)
            buffer[:held] = data
        if held or self._stream.damage:
            self.intake.cut = f"{self._stream.damage or 'the file is cut off'} after packet {self._fates.sum():,}"
