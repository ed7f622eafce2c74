"""Sorting records in bounded memory. A log is written as flows end, hours out of order."""

import bisect
import tempfile
from collections.abc import Iterator, Sequence
from typing import IO

import numpy as np

from netsentinel.compiled import Array
from netsentinel.support.errors import explaining_os_errors

RUN_BYTES = 1 << 24  # sorted in memory at once
BLOCK = 128  # records


def _ascending(keys: Sequence[Array]) -> Array:
    """The order of the distinct rows of these columns."""
    first = np.ascontiguousarray(keys[0])
    nearly_sorted = np.count_nonzero(first[64::64] < first[:-64:64]) < len(first) // 256
    order = np.argsort(first, kind="stable" if nearly_sorted else "quicksort")
    repeats = _repeats(first.take(order))
    for key in keys[1:]:
        # Only ties need the next key. One quicksort on their run and rank together is faster than `lexsort`.
        tied = np.flatnonzero(repeats | np.roll(repeats, -1))
        rows = order[tied]
        ranks = np.cumsum(~repeats[tied]) * len(tied) + np.unique(key[rows], return_inverse=True)[1]
        among = np.argsort(ranks)
        order[tied], repeats[tied] = rows[among], _repeats(ranks[among])
    return order[~repeats]


def _repeats(values: Array) -> Array:
    """Whether each value equals the one before."""
    repeats = np.zeros(len(values), bool)
    repeats[1:] = values[1:] == values[:-1]
    return repeats


class Sorter:
    """An external merge sort on integer fields. Records with equal keys come out once.

    Sorted runs go to a private file in blocks. The merge reads all blocks in the order of their first records, so
    whatever sorts before the next unread block is final, and at most a block of each run has to wait.
    """

    def __init__(
        self, dtype: np.dtype[np.void], keys: tuple[str, ...], run: int | None = None, block: int = BLOCK
    ) -> None:
        self._dtype, self._keys, self._block = dtype, keys, block
        self._opaque = np.dtype(f"V{dtype.itemsize}")  # NumPy copies records faster when it cannot see their fields
        self._buffer, self._held = np.empty(run or RUN_BYTES // dtype.itemsize, self._opaque), 0
        self._file: IO[bytes] | None = None
        self._spilled = 0
        self._blocks: list[Array] = []  # a row for each: where it begins and ends in the file, and its first keys
        self.total = 0

    def close(self) -> None:
        self._buffer = self._buffer[:0].copy()
        if self._file:
            self._file.close()

    def add(self, records: Array) -> None:
        self.total += len(records)
        while len(records):
            if self._held == len(self._buffer):
                self._spill()
            some, records = np.split(records, [len(self._buffer) - self._held])
            self._buffer[self._held : self._held + len(some)] = some.view(self._opaque)
            self._held += len(some)

    def pieces(self, size: int) -> Iterator[Array]:
        """Everything in order, once. Only the last piece is short, since later stages pay by the batch."""
        piece, filled = np.empty(min(size, self.total), self._opaque), 0
        for records, order in self._merge(self._file) if self._file else [self._sort(self._buffer[: self._held])]:
            while len(order):
                some, order = np.split(order, [size - filled])
                records.take(some, out=piece[filled : filled + len(some)], mode="clip")  # "raise" would copy twice
                filled += len(some)
                if filled == size:
                    yield piece.view(self._dtype)
                    piece, filled = np.empty_like(piece), 0
        self.close()
        if filled:
            yield piece[:filled].view(self._dtype)

    def _sort(self, opaque: Array) -> tuple[Array, Array]:
        """Returns the records as they are, and their order."""
        return opaque, _ascending([opaque.view(self._dtype)[key] for key in self._keys])

    def _spill(self) -> None:
        records = np.take(*self._sort(self._buffer[: self._held])).view(self._dtype)
        with explaining_os_errors(about=f"sorting in {tempfile.gettempdir()} (set TMPDIR to change it)"):
            self._file = self._file or tempfile.TemporaryFile(prefix="netsentinel-")  # noqa: SIM115
            self._file.write(records.view(np.uint8).data)
            self._file.flush()
        begins = np.arange(0, len(records), self._block)
        places = self._spilled + begins, self._spilled + np.minimum(begins + self._block, len(records))
        self._blocks.append(np.column_stack([*places, *(records[key][begins] for key in self._keys)]))
        self._spilled, self._held = self._spilled + len(records), 0

    def _merge(self, file: IO[bytes]) -> Iterator[tuple[Array, Array]]:
        self._spill()
        step = len(self._buffer) // 4
        blocks = np.concatenate(self._blocks)
        blocks = blocks[np.lexsort(blocks.T[:1:-1])]
        waiting = np.empty(0, self._opaque)
        while len(blocks):
            now, blocks = np.split(blocks, [max(step, len(waiting)) // self._block + 1])
            records, order = self._sort(self._load(file, now, waiting))
            final = self._count_before(records, order, blocks[0, 2:]) if len(blocks) else len(order)
            waiting = records.take(order[final:])
            yield records, order[:final]

    def _load(self, file: IO[bytes], blocks: Array, waiting: Array) -> Array:
        """Neighbouring blocks are read together."""
        begins, ends = np.sort(blocks[:, 0]), np.sort(blocks[:, 1])
        records, at = np.empty(len(waiting) + (ends - begins).sum(), self._opaque), len(waiting)
        records[:at] = waiting
        apart = begins[1:] != ends[:-1]
        for begin, end in zip(begins[np.append(True, apart)], ends[np.append(apart, True)], strict=True):
            file.seek(begin * records.itemsize)
            file.readinto(records[at : at + end - begin].view(np.uint8).data)  # type: ignore[attr-defined]
            at += end - begin
        return records

    def _count_before(self, opaque: Array, order: Array, bound: Array) -> int:
        keys = opaque.view(self._dtype)[list(self._keys)]
        return bisect.bisect_left(order, tuple(bound), key=lambda row: keys[row].item())
