"""Everything that a user names, as one source."""

from collections.abc import Generator, Iterable, Iterator
from contextlib import ExitStack, closing
from os import PathLike
from pathlib import Path
from typing import Any, Self, TypeAlias

from netsentinel.capture.file import CONTAINERS, CaptureFile
from netsentinel.capture.reader import CaptureReader
from netsentinel.compiled import Array
from netsentinel.flows.source import BATCH, Batch, Intake, itemise
from netsentinel.inputs.bookmarks import Bookmarks, Unread
from netsentinel.inputs.choosing import choose, may_overlap
from netsentinel.inputs.finding import Found, find, skip_unreadable
from netsentinel.inputs.marks import digest
from netsentinel.inputs.resume import Reached
from netsentinel.logs.file import LogFile
from netsentinel.logs.reader import LogReader
from netsentinel.support.errors import NetSentinelError, naming
from netsentinel.support.stream import Stream, name_of

Paths: TypeAlias = str | PathLike[str] | Iterable[str | PathLike[str]]


class NoFlows(NetSentinelError):
    """The files could be read, and gave nothing to analyse."""


class Inputs:
    """Files, folders and `-`. Entering it finds them and tells their formats.

    To go on from an earlier run, give its `reached()` as `resume`; an empty dictionary begins such a series of runs.
    """

    def __init__(
        self, paths: Paths, batch_size: int = BATCH, bpf: str | None = None, resume: dict[str, Any] | None = None
    ) -> None:
        self.paths = [Path(paths)] if isinstance(paths, str | PathLike) else list(dict.fromkeys(map(Path, paths)))
        if not self.paths:
            raise ValueError("there must be at least one input")
        self.name = name_of(self.paths[0]) + (f" and {len(self.paths) - 1:,} more" if self.paths[1:] else "")
        self.intake = Intake("")
        self.batch_size, self.bpf = batch_size, bpf
        self.in_series = resume is not None
        self._reached = Reached.load(resume or {})
        self._bookmarks = Bookmarks(self._reached.bookmarks())
        self.read_earlier = {mark for mark, *_ in self._reached.files}
        self.begun_from = digest(self._reached.model_dump_json().encode())

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            found = list(find(self.paths, stack, self.intake))
            just_rotated = (
                self.read_earlier and found and not any(file.mark.length or file.is_damaged for file in found)
            )
            with naming(self.name):
                self.files = [] if just_rotated else choose(found, self.paths, self.intake, filtered=bool(self.bpf))
            self.size = sum(file.size for file in self.files)
            self._reader = self._new_reader()
            self._stack = stack.pop_all()
        self.meters_packets = self._reader.meters_packets
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def progress(self) -> float:
        return self._reader.progress()

    def __iter__(self) -> Generator[Batch, None, None]:
        clock, begun = self._reached.clock, False
        with naming(self.name), closing(iter(self._reader)) as batches:
            for batch in batches:
                if not begun and len(batch.events):
                    begun = True
                    clock.begin(int(batch.events["clock"][0]), self._reader, self.intake.noted)
                clock.follow(batch, self.intake.noted)
                yield batch
            self._account()
        if not begun and not (self.read_earlier and self._is_merely_quiet()):
            raise NoFlows(f"{self.name}: no flows: {self._why_no_flows()}")

    def frames(self) -> Iterator[tuple[Array, Array]]:
        """In place of iterating, when the inputs are captures: their frames, undecoded."""
        assert isinstance(self._reader, CaptureReader)
        return self._reader.frames()

    def reached(self) -> dict[str, Any]:
        """What has been read, fit for JSON. Ask after the last batch."""
        self._reached.set_bookmarks(self._bookmarks.to_keep())
        return self._reached.model_dump(mode="json")

    def _new_reader(self) -> CaptureReader | LogReader:
        if any(file.is_capture for file in self.files):
            return CaptureReader(self._captures(), self.size, self.batch_size, self.bpf, self._open_capture)
        mixed, carried = may_overlap(self.files), self._reached.matching
        return LogReader(
            self._logs(),
            self.size,
            self.batch_size,
            mixed,
            carried,
            self.in_series,
            len(self.files) > 1,
            self._reached.clock.due,
        )

    def _open_capture(self, stream: Stream) -> CaptureFile:
        return CaptureFile(stream)

    def _open_log(self, stream: Stream, header: str) -> LogFile:
        return LogFile(stream, header, self.in_series)

    def _unread(self) -> Iterator[tuple[Found, Unread]]:
        for file in self.files:
            if self.in_series and file.is_damaged:  # too little of it is there to tell whether it is a copy
                self.intake.skipped_files["half compressed"] += 1
                continue
            try:
                unread = self._bookmarks.open_unread(file)
            except FileNotFoundError as error:
                skip_unreadable(error, self.intake)
                continue
            if unread:
                with unread.stream:
                    yield file, unread
            else:
                self.intake.skipped_files["already read"] += 1

    def _captures(self) -> Iterator[Stream]:
        for file, unread in self._unread():
            yield unread.stream
            self._bookmarks.note(file, unread)
            self.intake.files[CONTAINERS[unread.stream.head[:4]].name] += 1

    def _logs(self) -> Iterator[LogFile]:
        for file, unread in self._unread():
            log = self._open_log(unread.stream, unread.after.header if unread.after else "")
            yield log
            self._bookmarks.note(file, unread, log.unfinished, log.header)

    def _account(self) -> None:
        theirs = self._reader.intake
        if self.meters_packets and theirs.cut:
            theirs.warn_of_cut(self.name, theirs.cut)
        self.intake.add(theirs)

    def _is_merely_quiet(self) -> bool:
        """Nothing new is no failure, but new rows that are all bad are one."""
        return not any(reason.startswith(("bad", "wrong")) for reason in self.intake.skipped)

    def _why_no_flows(self) -> str:
        if isinstance(self._reader, LogReader) and (cause := self._reader.why_no_flows()):
            return cause
        if self.intake.skipped.total():
            return f"everything was skipped ({itemise(self.intake.skipped)})"
        return self.intake.cut or "there is nothing after the header"
