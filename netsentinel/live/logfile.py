"""A log that the sensor appends to. It holds only whole lines, whatever happens to the process or the disk."""

import contextlib
import os
import re
import time
from collections.abc import Iterator
from pathlib import Path

from netsentinel.live.steady import wall_time
from netsentinel.outputs import zeek
from netsentinel.support.errors import explaining_os_errors

STAMP = "%Y%m%dT%H%M%SZ"
TAIL = 1 << 20  # longer than any line of ours


class LogFile:
    """`columns` are those of a Zeek log."""

    def __init__(self, path: Path, mode: int, columns: dict[str, str] | None = None) -> None:
        self.path, self._mode, self._columns = path, mode, columns
        self._descriptor: int | None = None
        self._rotated_name = re.compile(rf"{re.escape(path.name)}-\d{{8}}T\d{{6}}Z")

    def close(self) -> None:
        """The next write opens whatever is then at the path."""
        if self._descriptor is not None:
            os.close(self._descriptor)
            self._descriptor = None

    def write(self, lines: bytes | memoryview, durably: bool = False) -> None:
        with explaining_os_errors(about=self.path):
            descriptor = self._open()
            size = os.fstat(descriptor).st_size
            try:
                if self._columns and not size:
                    _write_all(descriptor, zeek.header(self.path.stem, self._columns, wall_time()))
                _write_all(descriptor, lines)
                if durably:
                    os.fdatasync(descriptor)
            except OSError:
                os.ftruncate(descriptor, size)
                raise

    def mend(self) -> None:
        """Cut off the half line that a crash may have left."""
        with explaining_os_errors(about=self.path):
            size = os.fstat(descriptor := self._open()).st_size
            tail = os.pread(descriptor, TAIL, max(size - TAIL, 0))
            if not tail.endswith(b"\n"):
                os.ftruncate(descriptor, size - len(tail.rpartition(b"\n")[2]))

    def rotate(self) -> None:
        """The name says when. It is not Zeek's or logrotate's, so that we delete no file of theirs."""
        later = (self.path.with_name(f"{self.path.name}-{stamp}") for stamp in _stamps())
        with explaining_os_errors(about=self.path):
            if self._columns:
                with contextlib.suppress(OSError):
                    _write_all(self._open(), zeek.footer(wall_time()))
            self.path.rename(next(path for path in later if not path.exists()))
        self.close()

    def rotated(self) -> list[Path]:
        return [path for path in self.path.parent.iterdir() if self._rotated_name.fullmatch(path.name)]

    def _open(self) -> int:
        """A file that was moved or deleted is left, even if nobody tells us."""
        if self._descriptor is not None:
            with contextlib.suppress(FileNotFoundError):
                if os.path.samestat(self.path.stat(), os.fstat(self._descriptor)):
                    return self._descriptor
        self.close()
        self._descriptor = os.open(self.path, os.O_RDWR | os.O_APPEND | os.O_CREAT | os.O_NOFOLLOW, self._mode)
        return self._descriptor


def _write_all(descriptor: int, data: bytes | memoryview) -> None:
    left = memoryview(data)
    while left:
        left = left[os.write(descriptor, left) :]


def _stamps() -> Iterator[str]:
    return (time.strftime(STAMP, time.gmtime(second)) for second in range(int(time.time()), 2**33))
