"""One sensor's files, read by several workers at once and taken in order.

What a file gives by itself is spread: unpacking, filtering, abridging packets and parsing rows. Whatever crosses from
one file to the next stays with the sensor's own worker, in the same code as on one machine.
"""

from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

from netsentinel.capture.abridging import abridge
from netsentinel.capture.bpf import Filter
from netsentinel.capture.file import CaptureFile
from netsentinel.cluster.nodes import why_unseen
from netsentinel.cluster.workers import Worker
from netsentinel.compiled import Array
from netsentinel.flows.source import Intake
from netsentinel.inputs import Inputs
from netsentinel.inputs.finding import Found
from netsentinel.logs.file import LogFile
from netsentinel.logs.kinds import Kind
from netsentinel.support.errors import NetSentinelError
from netsentinel.support.stream import Stream


class Piece(NamedTuple):
    content: Any
    progress: float


class Ending(NamedTuple):
    """What is known of a file once it has been read."""

    offset: int
    tail: bytes
    facts: Any


def check_unchanged(files: Sequence[Found]) -> None:
    """Work is done again by passing over as many items as came before, which must then be the same items."""
    for file in files:
        if not file.path.exists() or file.path.stat().st_size != file.size:
            raise NetSentinelError(f"a worker was lost, and {file.path} has changed since it began; run this again")


class SpreadInputs(Inputs):
    """Give it `readers` before iterating."""

    def share_out(self, readers: Sequence[Worker]) -> None:
        self._idle, self._waiting = list(readers), deque(self.files)
        self._begun: deque[tuple[Found, Worker, Generator[Piece | Ending, None, None]]] = deque()

    def _open_capture(self, stream: Stream) -> CaptureFile:
        pieces = self._pieces_of(stream)
        return _RelayedCapture(stream, pieces) if pieces else super()._open_capture(stream)

    def _open_log(self, stream: Stream, header: str) -> LogFile:
        pieces = self._pieces_of(stream)
        return _RelayedLog(stream, pieces) if pieces else super()._open_log(stream, header)

    def _pieces_of(self, stream: Stream) -> "_Pieces | None":
        """None for the rest of a file whose beginning was in an earlier one. A file that was a mere copy is passed."""
        while self._begin_more():
            file, reader, items = self._begun.popleft()
            if file.path == stream.path and not stream.offset:
                return _Pieces(stream, items, partial(self._idle.append, reader))
            self._idle.append(reader)
            if file.path == stream.path:
                break
        return None

    def _begin_more(self) -> bool:
        while self._idle and self._waiting:
            file, reader = self._waiting.popleft(), self._idle.pop()
            read = partial(_read, file, self.batch_size, self.bpf)
            self._begun.append((file, reader, reader.stream(read, str(file.path), partial(check_unchanged, [file]))))
        return bool(self._begun)


def _read(found: Found, batch_size: int, bpf: str | None) -> Iterator[Piece | Ending]:
    """On a reader."""
    if trouble := why_unseen([found]):
        raise NetSentinelError(trouble)
    with found.open() as stream:
        facts: Any
        if found.is_capture:
            capture = CaptureFile(stream)
            for data, frames in capture.frames(batch_size, Filter(bpf) if bpf else None):
                yield Piece(abridge(data, frames), capture.progress())
            facts = capture.container.link_types, capture.filtered, capture.damage
        else:
            log, intake = LogFile(stream), Intake("log")
            for records in log.records(intake):
                yield Piece(records, log.progress())
            facts = log.header, log.unfinished, log.complaint, intake
        yield Ending(stream.offset, stream.tail, facts)


class _Pieces:
    """A file's, as they come from its reader. The stream here is then left as if it had been read."""

    def __init__(self, stream: Stream, items: Iterator[Piece | Ending], release: Callable[[], None]) -> None:
        self._stream, self._items, self._release = stream, items, release
        self.progress = 0.0

    def __iter__(self) -> Iterator[Any]:
        for item in self._items:
            if isinstance(item, Piece):
                self.progress = item.progress
                yield item.content
            else:
                self._stream.offset, self._stream.tail, self.facts = item
        self._release()


class _RelayedCapture(CaptureFile):
    def __init__(self, stream: Stream, pieces: _Pieces) -> None:
        super().__init__(stream)
        self._pieces = pieces

    def progress(self) -> float:
        return self._pieces.progress

    def frames(self, batch_size: int, filter: Filter | None) -> Iterator[tuple[Array, Array]]:
        yield from self._pieces
        self.container.link_types, self.filtered, self.damage = self._pieces.facts


class _RelayedLog(LogFile):
    def __init__(self, stream: Stream, pieces: _Pieces) -> None:
        super().__init__(stream)
        self._pieces = pieces

    def progress(self) -> float:
        return self._pieces.progress

    def records(self, intake: Intake) -> Iterator[tuple[Kind, Array]]:
        yield from self._pieces
        self.header, self.unfinished, self.complaint, own = self._pieces.facts
        own.cut = own.cut or intake.cut
        intake.add(own)
