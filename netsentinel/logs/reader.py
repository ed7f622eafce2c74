"""A Zeek conn log as batches of flow events."""

import re
from collections.abc import Generator, Iterator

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


class ZeekReader:
    meters_packets = False

    def __init__(self, stream: Stream, batch_size: int = BATCH) -> None:
        self._stream = stream
        self._batch_size = batch_size
        self._layout: Layout | None = None
        self._met_conn_header = False
        self._delivered = 0.0
        self.intake = Intake("Zeek conn log")

    def progress(self) -> float:
        return (2 * self._stream.progress() + self._delivered) / 3

    def __iter__(self) -> Generator[Batch, None, None]:
        with Sorter.spill_file() as file:
            sorter, count = Sorter(file), 0
            for connections, uids in self._rows():
                connections["id"] = hash_rows(np.arange(count, count + len(uids)))
                count += len(uids)
                for events in expand(connections, uids):
                    sorter.add(events)
                yield Batch(np.empty(0, EVENT))  # nothing is in order yet, but there is progress to show
            for events in sorter:
                for first in range(0, len(events), self._batch_size):
                    batch = events[first : first + self._batch_size]
                    self._delivered += len(batch) / sorter.total
                    yield Batch(batch)

    def _rows(self) -> Iterator[Rows]:
        for text in self._whole_lines():
            # Logs are often concatenated, so the columns can change at any line.
            for header, body in sections(text, first=self._layout is None):
                if header:
                    self._layout = Layout.of(header)
                    self._met_conn_header |= not self._layout.missing
                if self._layout and not self._layout.missing:
                    yield parse(body, self._layout, self.intake.skipped)
                elif self._layout:
                    self.intake.skipped["not a conn row"] += len(re.findall(rb"(?m)^[^#\n]", body))
        if not self._met_conn_header:
            missing = ", ".join(self._layout.missing) if self._layout else "#fields"
            raise NetSentinelError(f"not a Zeek conn log: its header lacks {missing}")

    def _whole_lines(self) -> Iterator[bytes]:
        rest = b""
        while chunk := self._stream.read(CHUNK):
            text, _, rest = (rest + chunk.replace(b"\r", b"\n")).rpartition(b"\n")
            yield text + b"\n"
            if len(rest) > MAX_LINE:
                self.intake.cut = f"a line is longer than {MAX_LINE:,} bytes"
                return
        self.intake.cut = self._stream.damage
        if rest:
            faults = self.intake.skipped.total()
            yield rest + b"\n"
            if self.intake.skipped.total() > faults:
                self.intake.cut = self.intake.cut or "the file is cut off in its last row"
