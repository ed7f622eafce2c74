"""How far each file has been read, in this run or an earlier one. Files are known by content, not by name."""

from collections import defaultdict
from contextlib import ExitStack
from typing import NamedTuple

from netsentinel.inputs.captures import drop_packets
from netsentinel.inputs.finding import Found
from netsentinel.inputs.marks import Mark, Marks, digest
from netsentinel.support.errors import NetSentinelError
from netsentinel.support.stream import Stream

MAX_ABSENT = 10_000  # bookmarks of files that this run did not meet


class Bookmark(NamedTuple):
    mark: Mark
    end: int  # how many bytes were read, after unpacking
    tail: str  # a digest of the last of them
    unfinished: int  # how many of them make half a line, to be read again
    header: str  # the one in force there
    size: int  # on disk: a compressed file that still has it need not be unpacked


class Unread(NamedTuple):
    stream: Stream  # standing at the first byte to be read
    after: Bookmark | None


class Bookmarks:
    def __init__(self, earlier: list[Bookmark]) -> None:
        self._by_mark: defaultdict[Mark, list[Bookmark]] = defaultdict(list)
        self._marks = Marks()
        self._absent, self._present = dict.fromkeys(earlier), dict[Bookmark, None]()
        self._made: set[Bookmark] = set()
        for bookmark in earlier:
            self._index(bookmark)

    def to_keep(self) -> list[Bookmark]:
        return [*list(self._absent)[-MAX_ABSENT:], *self._present]

    def open_unread(self, file: Found) -> Unread | None:
        """The part of a file that is new, if any is."""
        marks = self._marks.of_beginnings(file.head()) if self._by_mark else ()
        for bookmark in sorted((each for mark in marks for each in self._by_mark[mark]), key=lambda each: -each.end):
            if _is_unchanged(file, bookmark):
                self._keep(bookmark)
                return None
            with ExitStack() as stack:
                stream = stack.enter_context(file.open())
                same = _reach(stream, bookmark, file.is_capture)
                if same and (stream.has_more() or (bookmark.unfinished and stream.is_packed)):
                    stack.pop_all()
                    return Unread(stream, bookmark)
            # A shorter file is a copy in the making, unless it is a log of this run, whose repeated rows will show.
            if same or (same is None and (file.is_capture or file.pipe or bookmark not in self._made)):
                self._keep(bookmark)
                if same and not file.pipe and (file.is_packed or file.is_capture):
                    self._keep(self._index(bookmark._replace(size=file.size)))
                return None
            if file.pipe:
                raise NetSentinelError("a pipe begins like a file that was already read, and then differs from it")
        return Unread(file.open(), None)

    def note(self, file: Found, read: Unread, unfinished: int = 0, header: str = "") -> None:
        if read.after:
            self._absent.pop(read.after, None)
        bookmark = Bookmark(file.mark, read.stream.offset, digest(read.stream.tail), unfinished, header, file.size)
        self._keep(self._index(bookmark))
        self._made.add(bookmark)

    def _index(self, bookmark: Bookmark) -> Bookmark:
        self._marks.add(bookmark.mark)
        self._by_mark[bookmark.mark].append(bookmark)
        return bookmark

    def _keep(self, bookmark: Bookmark) -> None:
        self._absent.pop(bookmark, None)
        self._present[bookmark] = None


def _is_unchanged(file: Found, bookmark: Bookmark) -> bool:
    """For files that are slow to check. Plain logs can be sought in."""
    slow = (file.is_packed or file.is_capture) and not file.pipe
    return slow and (file.mark, file.size) == (bookmark.mark, bookmark.size)


def _reach(stream: Stream, bookmark: Bookmark, is_capture: bool) -> bool | None:
    """Pass what was read. Returns whether it ends as it did then, or None if the file ends sooner."""
    if is_capture:
        again = drop_packets(stream, bookmark.end)
    else:
        stream.skip(bookmark.end - bookmark.unfinished)
        again = stream.read(bookmark.unfinished)
    if stream.offset < bookmark.end:
        return None
    same = digest(stream.tail) == bookmark.tail
    stream.repeat(again)
    return same
