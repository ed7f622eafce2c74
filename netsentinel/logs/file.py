"""One log file: what kinds of row it has, and how it ends."""

import re
from codecs import BOM_UTF8
from collections.abc import Iterator

from netsentinel.compiled import Array
from netsentinel.flows.source import Intake
from netsentinel.logs.fields import Fields
from netsentinel.logs.kinds import Kind, by_kind
from netsentinel.logs.layout import header_in
from netsentinel.logs.lines import ENDLESS, Lines
from netsentinel.logs.splitter import FILLER, Splitter
from netsentinel.support.stream import Stream

OTHER_ROWS = "of other kinds"
JSON_RECORD = re.compile(rb'[ \t\[]*\{.*"(?:ts|event_type)"\s*:')
FIRST_LINES = 100  # that are searched for a header


def is_log(head: bytes) -> bool:
    lines = head.removeprefix(BOM_UTF8).splitlines()[:FIRST_LINES]
    marked = (line.startswith(b"#separator") or JSON_RECORD.match(line) or header_in(line) for line in lines)
    return b"\0" not in head[:256] and any(marked)


def is_zeeks(head: bytes) -> bool:
    """Whether a log shows no sign of another tool."""
    return b'"event_type"' not in head and b"srcaddr" not in head[:4096].lower()


class LogFile:
    """`header` is the one in force where the stream stands, before reading and after.

    If `patient`, a last line without a line break is taken to be half written.
    """

    def __init__(self, stream: Stream, header: str = "", patient: bool = False) -> None:
        self.stream, self.header, self._patient = stream, header, patient
        self.unfinished = 0  # the bytes of a last line that a later run should read again
        self.complaint: str | None = None

    def progress(self) -> float:
        return self.stream.progress()

    def records(self, intake: Intake) -> Iterator[tuple[Kind, Array]]:
        """All the work on a file that needs no other file."""
        for kind, fields in self.read(intake):
            for records in kind.read(fields):
                yield kind, records

    def read(self, intake: Intake) -> Iterator[tuple[Kind, Fields]]:
        splitter, kinds = Splitter(self.header, intake.skipped), {}
        for batch in self._batches(splitter, intake):
            for kind, fields in by_kind(batch):
                if kind:
                    kinds[kind.format] = kind.gives_flows
                    yield kind, fields
                else:
                    splitter.other_rows += len(fields)
        if kinds:
            intake.files[max(kinds, key=kinds.__getitem__)] += 1
            splitter.faults[OTHER_ROWS] = splitter.other_rows
        else:
            intake.skipped_files["other logs" if splitter.other_rows else "without rows"] += 1
        for fault, count in (+splitter.faults).items():
            intake.skipped[fault] += count
        self.header, self.complaint = splitter.layout.header if splitter.layout else "", splitter.complaint

    def _batches(self, splitter: Splitter, intake: Intake) -> Iterator[Fields]:
        lines = Lines(self.stream, splitter.faults)
        for piece in lines:
            yield from splitter.split(piece)
        cut = f"a line is longer than {ENDLESS >> 20} MiB" if lines.is_endless else self.stream.damage
        self.unfinished = len(lines.rest)
        if lines.rest and self._patient and (cut or not self.stream.is_packed):
            intake.noted["unfinished lines left for the next run"] += 1
        elif cut:
            splitter.faults["cut off"] += not FILLER.fullmatch(lines.rest)
        elif lines.rest:
            faults = splitter.faults.total()
            for fields in splitter.split(bytearray(b"\n%s\n" % lines.rest)):
                self.unfinished = 0
                yield fields
            if splitter.faults.total() > faults:
                cut = "the file is cut off in its last row"
        if cut:
            intake.warn_of_cut(self.stream.name, cut)
