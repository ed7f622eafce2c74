"""An input file as a stream of bytes, unpacked if it is gzip or zstd."""

import gzip
import io
import os
import select
import stat
import sys
import zlib
from pathlib import Path
from typing import Any, Self

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

STDIN = Path("-")
GZIP_MAGIC = b"\x1f\x8b"
ZSTD_MAGICS = (b"\x28\xb5\x2f\xfd", b"\x50\x2a\x4d\x18")  # pzstd begins with a frame to be skipped
WIDE_WINDOW = "the zstd data needs a window of over 128 MiB (unpack it with zstd -d --long=31)"
HEAD = 65_536
TAIL = 256


def name_of(path: Path) -> str:
    return "standard input" if path == STDIN else str(path)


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
        self.path, self.name = path, name_of(path)
        status = os.fstat(0) if path == STDIN else path.stat()
        ordinary = stat.S_ISREG(status.st_mode)
        self.is_pipe = path == STDIN or not ordinary
        self.size = status.st_size if ordinary else 0
        opener = io.FileIO if ordinary or os.name != "posix" else _Pipe
        self._file = io.BufferedReader(opener(os.dup(0) if path == STDIN else path))
        self.damage: str | None = None
        self._bytes: io.BufferedIOBase = self._file
        if self._file.peek(4).startswith(GZIP_MAGIC):
            self._packing, self._bytes = "gzip", gzip.GzipFile(fileobj=self._file)
        elif self._file.peek(4).startswith(ZSTD_MAGICS):
            self._packing, self._bytes = "zstd", zstd.ZstdFile(self._file)
        self.is_packed = self._bytes is not self._file
        self.offset, self.tail = 0, b""  # how many bytes have been read, after unpacking, and the last of them
        self.is_in_line = False  # `skip` stopped in the middle of a line
        self._again = self._ahead = b""
        self.head = self._peek(HEAD)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        if isinstance(self._file.raw, _Pipe):
            self._file.raw.abandoned = True
        self._file.close()

    def fileno(self) -> int:
        return self._file.fileno()

    def progress(self) -> float:
        """The share of the file that has been read, or zero for a pipe."""
        return min(self._file.tell() / self.size, 1) if self.size else 0

    def read(self, size: int) -> bytes:
        buffer = memoryview(bytearray(size))
        return bytes(buffer[: self.fill(buffer)])

    def fill(self, buffer: memoryview) -> int:
        """Fill the buffer, unless the stream ends first, and return the number of bytes."""
        again = min(len(buffer), len(self._again))
        buffer[:again], self._again = self._again[:again], self._again[again:]
        filled = again + self._fill(buffer[again:])
        self.offset += filled - again
        self.tail = (self.tail + buffer[max(again, filled - TAIL) : filled])[-TAIL:]
        return filled

    def skip(self, offset: int) -> None:
        """Go forward to an offset, or to the end."""
        if not self.is_packed and not self.is_pipe and min(offset, self.size) - TAIL > self.offset + len(self._ahead):
            self.offset, self._ahead = self._file.seek(min(offset, self.size) - TAIL), b""
        scratch = memoryview(bytearray(min(offset, 1 << 20)))
        while self.fill(scratch[: offset - self.offset]):
            pass
        self.is_in_line = self.tail[-1:] not in (b"", b"\n", b"\r")

    def repeat(self, data: bytes) -> None:
        """Put bytes that were read before the ones that were not."""
        self._again = data

    def has_more(self) -> bool:
        """Whether any byte has yet to be read for the first time."""
        return bool(self._ahead or self._peek(1))

    def _peek(self, size: int) -> bytes:
        buffer = memoryview(bytearray(size))
        self._ahead = bytes(buffer[: self._fill(buffer)])
        return self._ahead

    def _fill(self, buffer: memoryview) -> int:
        filled = min(len(buffer), len(self._ahead))
        buffer[:filled], self._ahead = self._ahead[:filled], self._ahead[filled:]
        try:
            # One read at a time, so that an error loses nothing that came before it.
            while filled < len(buffer) and not self.damage and (count := self._bytes.readinto1(buffer[filled:])):
                filled += count
        except EOFError:
            self.damage = f"the {self._packing} data is cut off"
        except (gzip.BadGzipFile, zlib.error, zstd.ZstdError) as error:
            too_wide = "too much memory" in str(error)
            self.damage = WIDE_WINDOW if too_wide else f"the {self._packing} data is damaged"
        return filled
