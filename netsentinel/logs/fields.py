"""Some rows of a log, read a column at a time."""

import json
import re
import secrets
import socket
from collections import Counter
from collections.abc import Callable

import numpy as np

from netsentinel.compiled import Array
from netsentinel.logs import values
from netsentinel.logs.times import NEGATIVE, read_times
from netsentinel.logs.values import BAD, MAYBE_IPV6, UNSET
from netsentinel.support.times import DAY, END_OF_TIME, SECOND

MAX_COUNT = 2**40  # a terabyte; sums over a batch must not overflow
MAX_PORT = 65_535
MAX_DURATION = 3650 * DAY
MILLISECONDS_FROM = 10**11 * SECOND  # as seconds it is the year 5138, and as milliseconds 1973
MAX_WORD = 64  # bytes; the rest of a word is not looked at
ZEEK_ESCAPE = re.compile(rb"\\(?:x([0-9a-fA-F]{2})|\\)")
SEED = secrets.randbits(62)  # changes no result, and keeps chosen addresses from colliding


class Fields:
    """A field that cannot be read gives zero, and its row is no longer `good`. A row's first fault is counted.

    A column without a `default` must be set.
    """

    def __init__(
        self, data: Array, slots: dict[str, int], spans: Array, skipped: Counter[str], is_json: bool, rows: Array | None
    ) -> None:
        self._data, self._slots, self._spans, self._rows = data, slots, spans, rows
        self._skipped, self.is_json = skipped, is_json
        self.good = np.ones(spans.shape[1] if rows is None else len(rows), bool)

    def __len__(self) -> int:
        return len(self.good)

    def where(self, chosen: Array) -> "Fields":
        rows = self._rows
        if not chosen.all():
            rows = np.flatnonzero(chosen) if rows is None else rows[chosen]
        return Fields(self._data, self._slots, self._spans, self._skipped, self.is_json, rows)

    def has(self, name: str) -> Array:
        """Whether each row has the column or key, even if unset."""
        return self._column(name)[:, 1] > 0

    def reject(self, bad: Array, reason: str) -> None:
        if count := int(np.count_nonzero(bad & self.good)):
            self._skipped[reason] += count
            self.good &= ~bad

    def counts(self, name: str, default: int | None = None, most: int = MAX_COUNT) -> Array:
        return self._checked(name, self._convert(values.read_counts, self._column(name)), default, most)

    def times(self, name: str) -> Array:
        times = self._convert(read_times, self._column(name))
        if times.max(initial=0) >= MILLISECONDS_FROM:
            times[(times >= MILLISECONDS_FROM) & (times % SECOND == 0)] //= 1000
        return self._checked(name, times, None, END_OF_TIME)

    def durations(self, name: str) -> Array:
        durations = self._convert(read_times, self._column(name))
        durations[durations == NEGATIVE] = 0  # Zeek writes these when packets come out of order
        return self._checked(name, durations, 0, MAX_DURATION)

    def words(self, name: str, meaning: Callable[[str], int | None], default: int | None = None) -> Array:
        """For a column with few distinct values. A meaning is not negative, or else None for a bad word."""
        words, numbers = self._distinct(self._column(name))
        meanings = (meaning(word) if word else UNSET for word in words)
        known = np.array([BAD if each is None else each for each in meanings], np.int64)
        return self._checked(name, known.take(numbers), default, 2**63 - 1)

    def addresses(self, name: str) -> tuple[Array, Array]:
        hi, lo, valid = self._addresses(self._column(name))
        self.reject(~valid, f"bad {name}")
        return hi, lo

    def listed_addresses(self, name: str) -> tuple[Array, Array, Array]:
        """Every address in a column of lists: its row, and its halves."""
        lists = self._column(name)
        room = int((lists[:, 1] - lists[:, 0]).sum()) // 3
        items, rows = np.empty((room, 2), np.int32), np.empty(room, np.int64)
        count = values.split_lists(self._data, lists, items, rows)
        hi, lo, valid = self._addresses(items[:count])
        return rows[:count][valid], hi[valid], lo[valid]

    def identifiers(self, name: str, width: int) -> Array:
        """Printable ASCII, as rows of bytes."""
        texts, plain = self._texts(self._column(name), width)
        self.reject(~plain, f"bad {name}")
        return texts

    def texts(self, name: str, width: int) -> Array:
        """Any bytes, with escapes undone, and cut to the width."""
        spans = self._column(name)
        texts, plain = self._texts(spans, width)
        texts = texts.view(f"S{width}")[:, 0]
        for row in np.flatnonzero(~plain):
            texts[row] = _unescape(self._data[spans[row, 0] : spans[row, 1]].tobytes(), self.is_json)
        return texts

    def _column(self, name: str) -> Array:
        if name not in self._slots:
            return np.zeros((len(self), 2), np.int32)
        spans = self._spans[self._slots[name]]
        return spans if self._rows is None else spans.take(self._rows, axis=0)

    def _convert(self, read: Callable[[Array, Array, Array], None], spans: Array) -> Array:
        out = np.empty(len(spans), np.int64)
        read(self._data, spans, out)
        return out

    def _checked(self, name: str, numbers: Array, default: int | None, most: int) -> Array:
        if numbers.min(initial=0) >= 0 and numbers.max(initial=0) <= most:
            return numbers
        unset = numbers == UNSET
        bad = (numbers < UNSET) | (numbers > most)
        self.reject(bad | unset if default is None else bad, f"bad {name}")
        return np.where(unset, default or 0, numbers * ~bad)

    def _distinct(self, spans: Array) -> tuple[list[str], Array]:
        table = np.zeros(2 << len(spans).bit_length(), np.int32)
        numbers, firsts = np.empty((2, len(spans)), np.int64)
        count = values.number_words(self._data, spans, SEED, table, numbers, firsts)
        texts, _ = self._texts(spans[firsts[:count]], MAX_WORD)
        return [text.decode("latin-1") for text in texts.view(f"S{MAX_WORD}")[:, 0].tolist()], numbers

    def _addresses(self, spans: Array) -> tuple[Array, Array, Array]:
        lo = self._convert(values.read_ipv4, spans)
        hi, valid = np.zeros_like(lo), lo >= 0
        if len(rows := np.flatnonzero(lo == MAYBE_IPV6)):
            words, numbers = self._distinct(spans[rows])
            packed = np.array([_pack_ipv6(word) for word in words], "S17").view([("halves", ">i8", 2), ("valid", "?")])
            (hi[rows], lo[rows]), valid[rows] = packed["halves"][numbers].T, packed["valid"][numbers]
        return hi, lo, valid

    def _texts(self, spans: Array, width: int) -> tuple[Array, Array]:
        texts, plain = np.zeros((len(spans), width), np.uint8), np.empty(len(spans), bool)
        values.read_texts(self._data, spans, texts, plain)
        return texts, plain


def _pack_ipv6(word: str) -> bytes:
    """Sixteen bytes and a one, or nothing."""
    try:
        return socket.inet_pton(socket.AF_INET6, word) + b"\1"
    except (OSError, ValueError):
        return b""


def _unescape(text: bytes, is_json: bool) -> bytes:
    """Zeek writes a byte that is not UTF-8 as \\xNN in JSON too."""
    if is_json:
        try:
            text = json.loads(b'"%s"' % text, strict=False).encode(errors="replace")
        except ValueError:
            return text
    return ZEEK_ESCAPE.sub(lambda found: bytes([int(found[1], 16)]) if found[1] else b"\\", text)
