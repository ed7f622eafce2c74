"""An input file as a stream of bytes, unpacked if it is gzip."""

import gzip
import io
import os
import select
import zlib
from pathlib import Path
from typing import Any, Self

GZIP_MAGIC = b"\x1f\x8b"
HEAD = 65_536


class _Pipe(io.FileIO):
    """A thread that waits on a quiet pipe must still notice that the run was stopped."""

    abandoned = False

    def readinto(self, buffer: Any) -> int | None:
        while not select.select([self], [], [], 0.1)[0]:
            if self.abandoned:
                return 0
        return super().readinto(buffer)


class Stream:
    """Reading never raises for damaged compression: the stream ends there, and `damage` says why."""

    def __init__(self, path: Path) -> None:
        raw = _Pipe(path) if os.name == "posix" and path.is_fifo() else io.FileIO(path)
        self._file = io.BufferedReader(raw)
        self.size = path.stat().st_size if raw.seekable() else 0
        self.damage: str | None = None
        packed = self._file.peek(2).startswith(GZIP_MAGIC)
        self._bytes: io.BufferedIOBase = gzip.GzipFile(fileobj=self._file) if packed else self._file
        self._unread = b""
        self.head = self._unread = self.read(HEAD)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if isinstance(self._file.raw, _Pipe):
            self._file.raw.abandoned = True
        self._file.close()

    def progress(self) -> float:
        """The share of the file that has been read, or zero for a pipe."""
        return min(self._file.tell() / self.size, 1) if self.size else 0

    def read(self, size: int) -> bytes:
        buffer = memoryview(bytearray(size))
        return bytes(buffer[: self.fill(buffer)])

    def fill(self, buffer: memoryview) -> int:
        """Fill the buffer, unless the stream ends first, and return the number of bytes."""
        filled = min(len(buffer), len(self._unread))
        buffer[:filled], self._unread = self._unread[:filled], self._unread[filled:]
        try:
            # One read at a time, so that an error loses nothing that came before it.
            while filled < len(buffer) and not self.damage and (count := self._bytes.readinto1(buffer[filled:])):
                filled += count
        except EOFError:
            self.damage = "the gzip data is cut off"
        except (gzip.BadGzipFile, zlib.error):
            self.damage = "the gzip data is damaged"
        return filled
