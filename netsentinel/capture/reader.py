"""Capture files as batches of decoded packets, and then of flow events."""

from collections import Counter
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing, suppress

import numpy as np

from netsentinel.capture.bpf import Filter
from netsentinel.capture.container import MAX_PACKET, Damaged
from netsentinel.capture.decode import Decoder
from netsentinel.capture.file import CONTAINERS, CaptureFile
from netsentinel.capture.link import LINKS, link_name
from netsentinel.capture.meter import FlowMeter
from netsentinel.capture.packets import FRAME, Decoded, Fate
from netsentinel.compiled import Array
from netsentinel.flows.source import BATCH, Batch, Intake
from netsentinel.support.errors import NetSentinelError
from netsentinel.support.stream import Stream
from netsentinel.support.threads import ahead


def is_capture(head: bytes) -> bool:
    return head[:4] in CONTAINERS


def first_time(head: bytes) -> int | None:
    """The timestamp of a capture's first packet, if these first bytes reach its header."""
    container, frames = CONTAINERS[head[:4]](), np.empty(1, FRAME)
    data, at = np.frombuffer(bytearray(head) + bytes(MAX_PACKET), np.uint8), 0  # the packet itself may be cut off
    with suppress(Damaged):
        while at < len(head) and (found := container.scan(data[at:], frames))[0]:
            if found[1]:
                return int(frames[0]["ts"]) if at + frames[0]["begin"] <= len(head) else None
            at += found[0]
    return None


class CaptureReader:
    """Captures in time order, read as one. Each is done with before the next is asked for.

    `size` is their total on disk, for showing progress, and `bpf` is a filter in tcpdump's language.
    """

    meters_packets = True

    def __init__(
        self,
        streams: Iterable[Stream],
        size: int = 0,
        batch_size: int = BATCH,
        bpf: str | None = None,
        opener: Callable[[Stream], CaptureFile] = CaptureFile,
    ) -> None:
        self._streams, self._size, self._done = streams, size, 0.0
        self._batch_size, self._opener = batch_size, opener
        self._filter = Filter(bpf) if bpf else None
        self._link_types: set[int] = set()
        self.intake = Intake("pcap")

    def progress(self) -> float:
        return min(self._done / self._size, 1) if self._size else 0

    def __iter__(self) -> Generator[Batch, None, None]:
        meter = FlowMeter(self._batch_size)
        with closing(ahead(self.packets())) as batches:
            for packets in batches:
                yield from meter.feed(packets)
        yield from meter.finish()
        self.intake.noted += meter.oddities()

    def packets(self) -> Iterator[Decoded]:
        decoder = Decoder(self._batch_size)
        for data, frames in self.frames():
            yield from decoder.feed(data, frames)
        yield from decoder.finish()
        self.intake.noted += decoder.oddities()
        skipped = decoder.skipped()
        if unreadable := skipped.pop(str(Fate.UNSUPPORTED_LINK_TYPE), 0):
            others = ", ".join(map(link_name, sorted(self._link_types - LINKS.keys())))
            if self._link_types.isdisjoint(LINKS):
                raise NetSentinelError(f"link type {others} is not supported; docs/inputs.md lists those that are")
            skipped[f"unsupported link type {others}"] = unreadable
        self.intake.skipped += skipped

    def frames(self) -> Iterator[tuple[Array, Array]]:
        """Pieces of the files with the frames in them that pass the filter. Both are overwritten for the next."""
        formats, cuts, before, files = set(), [], 0, 0
        for stream in self._streams:
            file = self._opener(stream)
            formats.add(file.container.name)
            self.intake.format = " and ".join(sorted(formats))
            for piece in file.frames(self._batch_size, self._filter):
                yield piece
                self._done = before + stream.size * file.progress()
            self.intake.skipped += Counter({"filtered out": file.filtered})
            if file.damage:
                cuts.append((stream.path, file.damage))
            self._link_types |= file.container.link_types
            before, files = before + stream.size, files + 1
        if cuts:
            path, why = cuts[0]
            others = f", and {len(cuts) - 1:,} more files end early" if len(cuts) > 1 else ""
            self.intake.cut = f"{path.name}: {why}{others}" if files > 1 else why
