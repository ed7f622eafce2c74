"""One log path, followed through every file that stands there in turn.

A file is known by how it begins, so it is known again after a rename, a copy, compression or our own restart.
"""

import contextlib
import os
import time
from collections.abc import Container
from pathlib import Path
from typing import Any, NamedTuple

from netsentinel.capture.reader import is_capture
from netsentinel.flows.source import Intake
from netsentinel.inputs.formats import why_unreadable
from netsentinel.inputs.marks import digest
from netsentinel.live.logs.feeds import BACKLOG, Feed
from netsentinel.live.logs.rotation import rotated
from netsentinel.logs.file import is_log
from netsentinel.logs.layout import Layout
from netsentinel.logs.lines import Lines
from netsentinel.support.errors import NetSentinelError
from netsentinel.support.stream import Stream

KNOWN_BY = 4096  # bytes: past Zeek's header, and well into the rows
MAX_BOOKMARKS = 64
MAX_ABSENCE = 300  # seconds; after rotating, Zeek makes a log again only when it has a row for it


class Bookmark(NamedTuple):
    length: int  # of the beginning that it is known by
    digest: str
    offset: int  # of its first unread line
    unfinished: int  # the bytes of that line that were there
    header: str

    def fits(self, head: bytes) -> bool:
        return digest(head[: self.length]) == self.digest


class Reading:
    """An open file. It stays ours if it is renamed or deleted, but not if it is truncated."""

    def __init__(self, stream: Stream, bookmark: Bookmark | None, intake: Intake) -> None:
        self.stream, self.marked, self._intake = stream, bookmark, intake
        self._head = stream.head[:KNOWN_BY]
        stream.skip(bookmark.offset if bookmark else 0)
        self._lines = Lines(stream, intake.skipped)

    def status(self) -> os.stat_result:
        return os.fstat(self.stream.fileno())

    def was_truncated(self) -> bool:
        if self.stream.is_packed:
            return False
        head = os.pread(self.stream.fileno(), KNOWN_BY, 0)
        if not head.startswith(self._head) or self.status().st_size < self.stream.offset:
            return True
        self._head = head
        return False

    def next_piece(self) -> bytearray | None:
        if self.was_truncated() or not self.stream.has_more():
            return None
        if self._lines.is_endless:  # a writer that does not append leaves a hole where its file was truncated
            self.stream.is_in_line = True
            self._lines = Lines(self.stream, self._intake.skipped)
        piece = next(iter(self._lines), bytearray(b"\n"))
        self.was_truncated()  # the head may have grown
        return piece.replace(b"\0", b"") if b"\0" in piece else piece

    @property
    def unfinished(self) -> int:
        return len(self._lines.rest)

    def bookmark(self, header: str) -> Bookmark:
        offset = self.stream.offset - self.unfinished
        return Bookmark(len(self._head), digest(self._head), offset, self.unfinished, header)


class Followed(Feed):
    """`others` are the paths that are followed in their own right."""

    def __init__(self, path: Path, others: Container[Path], intake: Intake, position: dict[str, Any]) -> None:
        super().__init__(intake)
        self.path, self._others = path, others
        self.trouble: str | None = None
        self._bookmarks = [Bookmark(*each) for each in position.get("bookmarks", [])]
        self._since: int = position.get("since", time.time_ns())  # a file last written before this has been read
        self._inode: int = position.get("inode", 0)
        self._reading: Reading | None = None
        self._seen = time.monotonic()  # when it was last at its path, or had lines
        self._spent: dict[Path, tuple[int, int]] = {}  # the inode and size of files that had nothing new

    @property
    def is_alive(self) -> bool:
        return self._reading is not None and (time.monotonic() < self._seen + MAX_ABSENCE or self._is_at_path())

    def close(self) -> None:
        if self._reading:
            self._note(self._reading)
            self._reading.stream.close()
            self._reading = None

    def position(self) -> dict[str, Any]:
        if self._reading:
            self._note(self._reading)
        return {"bookmarks": [*self._bookmarks], "since": self._since, "inode": self._inode}

    def has_backlog(self) -> bool:
        reading = self._reading
        return not (reading and self._is_at_path() and 0 <= reading.status().st_size - reading.stream.offset < BACKLOG)

    def next_piece(self) -> bytearray | None:
        try:
            self.trouble = None
            if (piece := self._next_piece()) or self._is_at_path():
                self._seen = time.monotonic()
            return piece
        except OSError as error:
            self.trouble = f"{error.filename or self.path}: {str(error.strerror).lower()}"
        except NetSentinelError as error:
            self.trouble = str(error)
        return None

    def _next_piece(self) -> bytearray | None:
        """A writer keeps to a renamed file until it is told to reopen. So that is left only once another has lines."""
        if reading := self._reading:
            if piece := self._read(reading):
                return piece
            if reading.was_truncated():
                self.close()
            elif self._is_at_path():
                return None
        if not (successor := self._successor()):
            return None
        if reading := self._reading:
            if piece := self._read(reading):
                successor.stream.close()
                return piece
            self._intake.skipped["cut off"] += bool(reading.unfinished) and not successor.marked
            self.close()
        self._reading = successor
        if successor.marked and successor.marked.header:
            self.splitter.layout = Layout.of(successor.marked.header)
        return self._read(successor)

    def _read(self, reading: Reading) -> bytearray | None:
        status = reading.status()
        if piece := reading.next_piece():
            self._since = status.st_mtime_ns
        self._inode = status.st_ino
        return piece

    def _is_at_path(self) -> bool:
        with contextlib.suppress(OSError):
            return self._reading is not None and os.path.samestat(self.path.stat(), self._reading.status())
        return False

    def _successor(self) -> Reading | None:
        """The oldest file that has unread lines."""
        if self._reading:
            self._note(self._reading)
        is_back = self.path.exists() and self.path.stat().st_size > 0
        older = rotated(self.path, self._since, self._inode, archived=is_back)
        self._spent = {path: self._spent[path] for path in older if path in self._spent}
        for path, sure in older.items():
            with contextlib.suppress(FileNotFoundError):
                if path not in self._others and self._has_news(path, sure):
                    return self._open(path)
        return self._open(self.path) if is_back else None

    def _has_news(self, path: Path, sure: bool) -> bool:
        status = path.stat()
        if self._spent.get(path) != (status.st_ino, status.st_size):
            with Stream(path) as stream:
                if bookmark := self._bookmark_of(stream):
                    stream.skip(bookmark.offset + bookmark.unfinished)
                if (bookmark or (sure and is_log(stream.head))) and stream.has_more() and not stream.damage:
                    return True
        self._spent[path] = status.st_ino, status.st_size
        return False

    def _open(self, path: Path) -> Reading:
        if not path.is_file():
            raise NetSentinelError(f"{path} is not an ordinary file")
        stream = Stream(path)
        if len(stream.head) >= KNOWN_BY and not is_log(stream.head) and not self._bookmarks:
            stream.close()
            cause = "a capture cannot be followed" if is_capture(stream.head) else why_unreadable(stream)
            raise NetSentinelError(f"{path}: {cause}")
        return Reading(stream, self._bookmark_of(stream), self._intake)

    def _bookmark_of(self, stream: Stream) -> Bookmark | None:
        fitting = (bookmark for bookmark in self._bookmarks if bookmark.fits(stream.head))
        return max(fitting, key=lambda bookmark: bookmark.offset, default=None)

    def _note(self, reading: Reading) -> None:
        bookmark = reading.bookmark(self.splitter.layout.header if self.splitter.layout else "")
        others = [each for each in self._bookmarks if each != reading.marked]
        self._bookmarks, reading.marked = [*others[1 - MAX_BOOKMARKS :], bookmark], bookmark
