"""Logs as batches of flow events."""

import re
from collections.abc import Generator, Iterable, Iterator

import numpy as np

from netsentinel.compiled.hashing import hash_rows
from netsentinel.errors import NetSentinelError
from netsentinel.flows.records import EVENT
from netsentinel.flows.source import BATCH, Batch, Intake
from netsentinel.logs.expand import expand
from netsentinel.logs.order import Sorter
from netsentinel.logs.zeek_layout import Layout, sections
from netsentinel.logs.zeek_rows import Rows, parse
from netsentinel.stream import Stream

CHUNK = 1 << 23
MAX_LINE = 1 << 20


class LogReader:
    meters_packets = False

    def __init__(self, streams: Iterable[Stream], size: int, batch_size: int = BATCH) -> None:
        self._streams, self._size = streams, size
        self._batch_size = batch_size
        self._read = self._delivered = 0.0
        self.intake = Intake("log")

    def progress(self) -> float:
        return (2 * self._read / max(self._size, 1) + self._delivered) / 3

    def __iter__(self) -> Generator[Batch, None, None]:
        with Sorter.spill_file() as file:
            sorter, count = Sorter(file), 0
            for connections, uids, locality in self._rows():
                connections["id"] = hash_rows(np.arange(count, count + len(uids)))
                count += len(uids)
                for events in expand(connections, uids, locality):
                    sorter.add(events)
                yield Batch(np.empty(0, EVENT))  # nothing is in order yet, but there is progress to show
            for events in sorter:
                for first in range(0, len(events), self._batch_size):
                    batch = events[first : first + self._batch_size]
                    self._delivered += len(batch) / sorter.total
                    yield Batch(batch)

    def _rows(self) -> Iterator[Rows]:
        missing = ["#fields"]
        for stream in self._streams:
            layout, kind, before = None, None, self._read
            for text in self._whole_lines(stream):
                # Logs are often concatenated, so the columns can change at any line.
                for header, body in sections(text, first=layout is None):
                    if header:
                        layout = Layout.of(header)
                        missing = layout.missing
                    if layout and not layout.missing:
                        kind = "Argus CSV" if layout.is_argus else "Zeek conn log"
                        yield parse(body, layout, self.intake.skipped)
                    elif layout:
                        self.intake.skipped["not a conn row"] += len(re.findall(rb"(?m)^[^#\n]", body))
                self._read = before + stream.progress() * stream.size
            if kind:
                self.intake.files[kind] += 1
            else:
                self.intake.skipped_files["other Zeek logs"] += 1
        if not self.intake.files:
            raise NetSentinelError(f"not a Zeek conn log: its header lacks {', '.join(missing)}")

    def _whole_lines(self, stream: Stream) -> Iterator[bytes]:
        rest = b""
        while chunk := stream.read(CHUNK):
            text, _, rest = (rest + chunk.replace(b"\r", b"\n")).rpartition(b"\n")
            yield text + b"\n"
            if len(rest) > MAX_LINE:
                self.intake.warn_of_cut(stream.path, f"a line is longer than {MAX_LINE:,} bytes")
                return
        cut = stream.damage
        if rest:
            faults = self.intake.skipped.total()
            yield rest + b"\n"
            if self.intake.skipped.total() > faults:
                cut = cut or "the file is cut off in its last row"
        if cut:
            self.intake.warn_of_cut(stream.path, cut)
