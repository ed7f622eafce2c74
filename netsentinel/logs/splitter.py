"""Whole lines as batches of split rows. Logs are often concatenated, so the format can change at any line."""

import re
from codecs import BOM_UTF8
from collections import Counter
from collections.abc import Iterator

import numpy as np

from netsentinel.compiled import Array
from netsentinel.logs import zeek
from netsentinel.logs.fields import Fields
from netsentinel.logs.kinds import JSON_ALIASES, JSON_SLOTS
from netsentinel.logs.layout import Layout, header_in
from netsentinel.logs.split_columns import split_columns
from netsentinel.logs.split_json import LEVEL, MAX_DEPTH, name_table, split_json

ROWS = 20_000  # in a batch
SHORTEST_ROW = 32  # bytes; shorter rows only make more batches
SEARCH = 65_536  # bytes at a time, for the end of a log of another kind
JSON_TABLE = name_table(JSON_SLOTS | {alias: JSON_SLOTS[name] for alias, name in JSON_ALIASES.items()})
NO_COLUMNS = Layout.of("#fields")
HEADLESS = "before any header"
MAX_TITLE = 10  # lines above a header that are not worth counting

JSON_START = re.compile(rb"(\xef\xbb\xbf)?[ \t\[,]*\{")
PATH = re.compile(rb"#path\W(\w+)")
FILLER = re.compile(rb'[\s,;|"]*|"?#(?!N/A|[A-Z/0]+[!?]).*')  # an empty row, or a comment that is no cell's error
LINE_END = re.compile(rb"\n+")


class Splitter:
    def __init__(self, header: str, skipped: Counter[str]) -> None:
        """`header` is the one in force. Rows that fail later, when they are converted, are counted in `skipped`."""
        self.layout = Layout.of(header) if header else None
        self.faults: Counter[str] = Counter()
        self.other_rows = 0
        self.complaint: str | None = None  # about a header that was meant to give flows
        self._skipped = skipped
        self._is_interim = self._has_json = False
        self._levels = np.zeros(MAX_DEPTH, LEVEL)

    def split(self, piece: bytearray) -> Iterator[Fields]:
        """The piece begins and ends with a line feed."""
        at, room = 1, min(ROWS, len(piece) // SHORTEST_ROW + 1)
        while at < len(piece):
            start = JSON_START.match(piece, at)
            if is_json := bool(start or (self._has_json and not self.layout)):
                slots = JSON_SLOTS
                spans = np.zeros((len(slots), room, 2), np.int32)
                at, count = self._fill_json(piece, start.end() - 1 if start else at, spans)
            elif self.layout and self.layout.is_useful:
                slots = self.layout.slots
                spans = np.zeros((len(slots), room, 2), np.int32)
                at, count = self._fill_columns(piece, at, spans, self.layout)
            else:
                at, count = self._pass_over(piece, at), 0
            if count:
                yield Fields(np.frombuffer(piece, np.uint8), slots, spans[:, :count], self._skipped, is_json, None)

    def _fill_columns(self, piece: bytearray, at: int, spans: Array, layout: Layout) -> tuple[int, int]:
        """Until the spans are full, or the piece or the layout ends. Returns the position and the number of rows."""
        data, row = np.frombuffer(piece, np.uint8), 0
        separator, slots, fewest = ord(layout.separator), layout.column_slots, layout.fewest_fields
        while self.layout is layout:
            at, row, whole = split_columns(data, at, separator, slots, fewest, spans, row)
            if at == len(piece) or row == spans.shape[1] or JSON_START.match(piece, at):
                break
            at = self._odd_line(piece, at, f"bad {next(iter(layout.slots))}" if whole else "wrong number of fields")
        return at, row

    def _fill_json(self, piece: bytearray, at: int, spans: Array) -> tuple[int, int]:
        data, row, layout, self._has_json = np.frombuffer(piece, np.uint8), 0, self.layout, True
        while self.layout is layout:
            at, row = split_json(data, at, JSON_TABLE, self._levels, spans, row)
            if at == len(piece) or row == spans.shape[1] or piece.startswith(BOM_UTF8 + b"{", at):
                break
            if layout and not piece.startswith(b"{", at):
                break
            at = self._odd_line(piece, at, "torn JSON")
        return at, row

    def _pass_over(self, piece: bytearray, at: int) -> int:
        """A log of another kind is only searched for a line that may begin a new log."""
        end = at
        if self.layout and not piece.startswith(b"#", at):
            end = min(at + SEARCH, len(piece))
            for mark in (b"\n#", b"\n{", b"orig_h", b"SrcAddr"):
                end = found + 1 if (found := piece.find(mark, at, end)) >= 0 else end
            end = piece.rfind(b"\n", at, end) + 1
        if end > at:
            self.other_rows += piece.count(b"\n", at, end)
            return end
        return self._odd_line(piece, at, None if self.layout else HEADLESS)

    def _odd_line(self, piece: bytearray, at: int, fault: str | None) -> int:
        """Take in a line that is no row of ours, and return the position of the next."""
        end, after = LINE_END.search(piece, at).span()  # type: ignore[union-attr]
        line = bytes(piece[at:end]).removeprefix(BOM_UTF8)
        if path := PATH.match(line):
            self._is_interim = path[1].decode() in zeek.INTERIM_LOGS
        elif layout := header_in(line):
            self._begin(NO_COLUMNS if self._is_interim else layout)
        elif FILLER.fullmatch(line):
            pass
        elif fault:
            self.faults[fault] += 1
        else:
            self.other_rows += 1
        return after

    def _begin(self, layout: Layout) -> None:
        self.layout, self._is_interim = layout, False
        self.complaint = layout.complaint or self.complaint
        if self.faults[HEADLESS] <= MAX_TITLE:
            del self.faults[HEADLESS]
