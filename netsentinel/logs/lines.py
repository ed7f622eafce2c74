"""A stream as large pieces of whole lines."""

from collections import Counter
from collections.abc import Iterator
from typing import Protocol

MAX_LINE = 1 << 21  # with its line break; it is also the size of a piece
ENDLESS = 1 << 26  # a line this long is not a log's, and reading stops


class Bytes(Protocol):
    """A `Stream`, or the like."""

    is_in_line: bool

    def fill(self, buffer: memoryview) -> int: ...


class Lines:
    """Each piece has a line feed before its first line too. `rest` is what follows the last one."""

    def __init__(self, stream: Bytes, skipped: Counter[str]) -> None:
        self._stream, self._skipped = stream, skipped
        self.rest = b""
        self._dropped = int(stream.is_in_line)  # bytes of a line that is being passed over

    @property
    def is_endless(self) -> bool:
        return self._dropped > ENDLESS

    def __iter__(self) -> Iterator[bytearray]:
        while not self.is_endless and (piece := self._read()):
            if self._dropped:
                end = piece.find(b"\n", 1)
                self._dropped = self._dropped + len(piece) if end < 0 else 0
                del piece[1 : len(piece) if end < 0 else end]
            end = piece.rfind(b"\n") + 1
            if len(piece) - end >= MAX_LINE:
                self._skipped[f"longer than {MAX_LINE >> 20} MiB"] += 1
                self._dropped, self.rest = MAX_LINE, b""
                continue
            self.rest = bytes(piece[end:])
            del piece[end:]
            yield piece

    def _read(self) -> bytearray | None:
        piece, held = bytearray(1 + MAX_LINE), 1 + len(self.rest)
        piece[:held] = b"\n" + self.rest
        read = self._stream.fill(memoryview(piece)[held:])
        del piece[held + read :]
        if b"\r" in piece:
            piece = piece.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        return piece if read else None
